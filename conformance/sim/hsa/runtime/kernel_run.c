#include "kernel_run.h"

#include "../../gfx90a/gfx90a.h"
#include "clocks.h"
#include "faults.h"
#include "packet_processor.h"
#include "report.h"

// Changing threads costs more than a tiny kernel, so most kernels keep the lead for this long.
enum { HAND_OVER_AFTER_NS = 100000, IMMEDIATE_HAND_OVER_ODDS = 64 };

#define SCRATCH_GRANULE (2 * MIB)

typedef struct run {
  queue *queue;
  packet *packet;
  bool leads;
  uint64_t hand_over_ns;
} run;

// ROCr runs fewer groups at once when memory is short, but cannot go below one.
static uint64_t scratch_needed(const packet *packet) {
  const hsa_kernel_dispatch_packet_t *dispatch = &packet->aql.dispatch;
  uint64_t items =
      dispatch->workgroup_size_x * dispatch->workgroup_size_y * dispatch->workgroup_size_z;
  return round_up(round_up(items, 64) * dispatch->private_segment_size, SCRATCH_GRANULE);
}

static void grant_scratch(void *context) {
  queue *queue = context;
  LOCK_MODEL_FOR_SCOPE();
  queue->scratch_granted = queue->scratch_wanted;
  bell_ring(&queue->work_arrived);
}

bool scratch_is_ready(queue *queue, const packet *packet) {
  uint64_t needed = scratch_needed(packet);
  if (!settings.execute || needed <= queue->scratch_granted)
    return true;
  if (needed > queue->scratch_wanted) {
    queue->scratch_wanted = needed;
    queue->scratch_errand.run = grant_scratch;
    queue->scratch_errand.context = queue;
    errand_post(&queue->scratch_errand);
  }
  return false;
}

static bool map_in_place(uint64_t address, void *bytes, uint64_t size, bool writable,
                         gfx_mapping *mapping) {
  *mapping = (gfx_mapping){(uintptr_t)bytes, (uintptr_t)bytes + size, bytes, writable};
  return address - mapping->begin < size;
}

static gfx_mapping map_allocation(allocation *memory, uint64_t address) {
  gfx_mapping mapping = {.begin = memory->begin, .end = memory->end, .writable = true};
  if (memory->kind == LOADED_CODE && address < memory->writable_begin)
    mapping = (gfx_mapping){.begin = memory->begin, .end = memory->writable_begin};
  else if (memory->kind == LOADED_CODE)
    mapping.begin = memory->writable_begin;
  mapping.bytes = allocation_bytes(memory, mapping.begin);
  return mapping;
}

static bool find_mapping(void *context, uint64_t address, gfx_mapping *mapping) {
  const run *run = context;
  const agent *gpu = run->queue->gpu;
  LOCK_MODEL_FOR_SCOPE();
  allocation *memory = allocation_at(address);
  if (memory) {
    if (!(memory->visitors & agent_bit(gpu)))
      return false;
    packet_touch(run->packet, memory);
    *mapping = map_allocation(memory, address);
    return true;
  }
  if (map_in_place(address, &run->packet->aql, sizeof(aql_packet), false, mapping) ||
      map_in_place(address, &run->queue->shared, sizeof(amd_queue_t), false, mapping) ||
      map_in_place(address, signal_array, signal_array_bytes, true, mapping))
    return true;
  return gpu->target.xnack == FEATURE_ON && host_has_pages(address, 1) &&
         map_in_place(address, (void *)(address - address % PAGE_BYTES), PAGE_BYTES, true, mapping);
}

static uint64_t read_clock(void *context) {
  (void)context;
  return gpu_ticks_now();
}

static bool should_stop(void *context) {
  run *run = context;
  if (run->leads && now_ns() >= run->hand_over_ns) {
    LOCK_MODEL_FOR_SCOPE();
    run->leads = !packet_processor_hand_over(run->queue);
    run->hand_over_ns = now_ns() + HAND_OVER_AFTER_NS;
  }
  return run->queue->is_halted;
}

static gfx_dispatch describe_dispatch(queue *queue, const packet *packet) {
  const hsa_kernel_dispatch_packet_t *aql = &packet->aql.dispatch;
  return (gfx_dispatch){
      .kernel_object = aql->kernel_object,
      .kernarg_address = (uintptr_t)aql->kernarg_address,
      .packet_address = (uintptr_t)aql,
      .queue_address = (uintptr_t)&queue->shared,
      .dispatch_id = packet->id,
      .grid_size = {aql->grid_size_x, aql->grid_size_y, aql->grid_size_z},
      .group_size = {aql->workgroup_size_x, aql->workgroup_size_y, aql->workgroup_size_z},
      .group_segment_size = aql->group_segment_size,
      .private_segment_size = aql->private_segment_size,
      .seed = chance_next(&queue->chance),
  };
}

bool kernel_run(queue *queue, packet *packet) {
  agent *gpu = queue->gpu;
  if (!processor_is_interpreted(packet->code->code_processor))
    fatal("running %s code is not modelled; only gfx90a code runs",
          packet->code->code_processor->name);
  uint64_t scratch = scratch_needed(packet);
  if (!agent_reserve_memory(gpu, scratch)) {
    queue_fail(queue, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    return true;
  }

  run run = {queue, packet, true, now_ns() + HAND_OVER_AFTER_NS};
  if (chance_one_in(&queue->chance, IMMEDIATE_HAND_OVER_ODDS))
    run.leads = !packet_processor_hand_over(queue);
  gfx_machine machine = {&run, find_mapping, read_clock, should_stop};
  gfx_dispatch dispatch = describe_dispatch(queue, packet);
  unlock_model();
  gfx_outcome outcome = gfx_run(&machine, &dispatch);
  lock_model();
  gpu->used_bytes -= scratch;

  if (outcome.status == GFX_NOT_MODELLED)
    fatal("the interpreter does not model this: %s", outcome.message);
  if (outcome.status == GFX_TRAPPED)
    queue_fail(queue, HSA_STATUS_ERROR_EXCEPTION);
  if (outcome.status == GFX_MEMORY_FAULT)
    raise_memory_fault(gpu, outcome.fault_address, outcome.message);
  return run.leads;
}
