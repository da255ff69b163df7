#include "kernel_run.h"

#include "report.h"

// Changing threads costs more than a tiny kernel, so most kernels keep the lead for this long.
enum { HAND_OVER_AFTER_NS = 100000, IMMEDIATE_HAND_OVER_ODDS = 64 };

typedef struct run {
  hardware_queue *queue;
  job *job;
  bool leads;
  uint64_t hand_over_ns;
  _Atomic bool must_forget;
  LIST_ENTRY(run) link;
} run;

static LIST_HEAD(, run) runs;
static bell has_forgotten;

const gfx_watcher *kernel_watcher;

void kernels_start(void) { LIST_INIT(&runs); }

bool map_in_place(uint64_t address, void *bytes, uint64_t size, bool writable,
                  gfx_mapping *mapping) {
  *mapping = (gfx_mapping){(uintptr_t)bytes, (uintptr_t)bytes + size, bytes, writable};
  return address - mapping->begin < size;
}

static bool find_mapping(void *context, uint64_t address, gfx_mapping *mapping) {
  const run *run = context;
  LOCK_MODEL_FOR_SCOPE();
  return map_in_place(address, &run->job->aql, sizeof(aql_packet), false, mapping) ||
         kernel_find_mapping(run->queue, run->job, address, mapping);
}

static uint64_t read_clock(void *context) {
  (void)context;
  return gpu_ticks_at(now_ns());
}

static gfx_request poll(void *context) {
  run *run = context;
  if (run->leads && now_ns() >= run->hand_over_ns) {
    LOCK_MODEL_FOR_SCOPE();
    run->leads = !hardware_queue_hand_over(run->queue);
    run->hand_over_ns = now_ns() + HAND_OVER_AFTER_NS;
  }
  if (run->queue->is_halted)
    return GFX_STOP;
  if (!run->must_forget)
    return GFX_GO_ON;
  LOCK_MODEL_FOR_SCOPE();
  run->must_forget = false;
  bell_ring(&has_forgotten);
  return GFX_FORGET_MAPPINGS;
}

static bool any_must_forget(void) {
  const run *run;
  LIST_FOREACH(run, &runs, link) {
    if (run->must_forget)
      return true;
  }
  return false;
}

void kernels_forget_mappings(void) {
  run *run;
  LIST_FOREACH(run, &runs, link) { run->must_forget = true; }
  while (any_must_forget())
    bell_await(&has_forgotten, NEVER);
}

static gfx_dispatch describe_dispatch(hardware_queue *queue, const job *job) {
  const hsa_kernel_dispatch_packet_t *aql = &job->aql.dispatch;
  return (gfx_dispatch){
      .kernel_object = aql->kernel_object,
      .kernarg_address = (uintptr_t)aql->kernarg_address,
      .packet_address = (uintptr_t)aql,
      .queue_address = (uintptr_t)queue->shared,
      .dispatch_id = job->id,
      .grid_size = {aql->grid_size_x, aql->grid_size_y, aql->grid_size_z},
      .group_size = {aql->workgroup_size_x, aql->workgroup_size_y, aql->workgroup_size_z},
      .group_segment_size = aql->group_segment_size,
      .private_segment_size = aql->private_segment_size,
      .seed = chance_next(&queue->chance),
  };
}

bool kernel_run(hardware_queue *queue, job *job) {
  const processor *built_for = kernel_begin(queue, job);
  if (!built_for)
    return true;
  if (!processor_is_interpreted(built_for))
    fatal("running %s code is not modelled; only gfx90a code runs", built_for->name);

  run run = {.queue = queue, .job = job, .hand_over_ns = now_ns() + HAND_OVER_AFTER_NS};
  run.leads =
      !chance_one_in(&queue->chance, IMMEDIATE_HAND_OVER_ODDS) || !hardware_queue_hand_over(queue);
  gfx_machine machine = {&run, find_mapping, read_clock, poll, kernel_watcher};
  gfx_dispatch dispatch = describe_dispatch(queue, job);
  LIST_INSERT_HEAD(&runs, &run, link);
  unlock_model();
  gfx_outcome outcome = gfx_run(&machine, &dispatch);
  lock_model();
  LIST_REMOVE(&run, link);
  bell_ring(&has_forgotten);

  if (outcome.status == GFX_NOT_MODELLED)
    fatal("the interpreter does not model this: %s", outcome.message);
  if (outcome.status == GFX_TRAPPED)
    hardware_queue_fail(queue, HSA_STATUS_ERROR_EXCEPTION);
  kernel_end(queue, job, &outcome);
  return run.leads;
}
