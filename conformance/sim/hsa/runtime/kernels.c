// Gives a kernel the memory and scratch of its GPU.
#include "kernel_run.h"

#include "code_object.h"
#include "faults.h"
#include "queues.h"
#include "report.h"

#define SCRATCH_GRANULE (2 * MIB)

// ROCr runs fewer groups at once when memory is short, but cannot go below one.
static uint64_t scratch_needed(const job *job) {
  const hsa_kernel_dispatch_packet_t *dispatch = &job->aql.dispatch;
  uint64_t items =
      dispatch->workgroup_size_x * dispatch->workgroup_size_y * dispatch->workgroup_size_z;
  return round_up(round_up(items, 64) * dispatch->private_segment_size, SCRATCH_GRANULE);
}

static void grant_scratch(void *context) {
  queue *queue = context;
  LOCK_MODEL_FOR_SCOPE();
  queue->scratch_granted = queue->scratch_wanted;
  bell_ring(&queue->hardware.work_arrived);
}

// Asks the event thread for more scratch if the queue has too little, as ROCr does.
bool job_may_start(hardware_queue *hardware, job *job, uint64_t *wake_ns) {
  (void)wake_ns;
  queue *queue = queue_of(hardware);
  uint64_t needed = settings.execute && aql_is_dispatch(&job->aql) ? scratch_needed(job) : 0;
  if (needed <= queue->scratch_granted)
    return true;
  if (needed > queue->scratch_wanted) {
    queue->scratch_wanted = needed;
    queue->scratch_errand.run = grant_scratch;
    queue->scratch_errand.context = queue;
    errand_post(&queue->scratch_errand);
  }
  return false;
}

const processor *kernel_begin(hardware_queue *hardware, job *job) {
  agent *gpu = queue_of(hardware)->gpu;
  const char *empty =
      code_object_empty_kernel(packet_of(job)->code, job->aql.dispatch.kernel_object);
  if (empty)
    fatal("the kernel %.*s has no code. The compiler removes a kernel whose behaviour is "
          "undefined, as with "
          "an uninitialised pointer; build it with -O0 to see where",
          (int)strlen(empty) - 3, empty);
  if (!agent_reserve_memory(gpu, scratch_needed(job))) {
    hardware_queue_fail(hardware, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    return NULL;
  }
  gpu->running_jobs++;
  return packet_of(job)->code->code_processor;
}

static gfx_mapping map_allocation(allocation *memory, uint64_t address) {
  gfx_mapping mapping = {.begin = memory->range.begin, .end = memory->range.end, .writable = true};
  if (memory->kind == LOADED_CODE && address < memory->writable_begin)
    mapping = (gfx_mapping){.begin = memory->range.begin, .end = memory->writable_begin};
  else if (memory->kind == LOADED_CODE)
    mapping.begin = memory->writable_begin;
  mapping.bytes = allocation_bytes(memory, mapping.begin);
  return mapping;
}

bool kernel_find_mapping(hardware_queue *hardware, job *job, uint64_t address,
                         gfx_mapping *mapping) {
  const agent *gpu = queue_of(hardware)->gpu;
  allocation *memory = allocation_at(address);
  if (memory) {
    if (!(memory->visitors & agent_bit(gpu)))
      return false;
    packet_touch(packet_of(job), memory);
    *mapping = map_allocation(memory, address);
    return true;
  }
  if (map_in_place(address, hardware->shared, sizeof(amd_queue_t), false, mapping) ||
      map_in_place(address, signal_array, signal_array_bytes, true, mapping))
    return true;
  return (gpu->target.xnack == FEATURE_ON || lock_reaches(gpu, address, 1)) &&
         host_has_pages(address, 1) &&
         map_in_place(address, (void *)(address - address % PAGE_BYTES), PAGE_BYTES, true, mapping);
}

void kernel_end(hardware_queue *hardware, job *job, const gfx_outcome *outcome) {
  queue *queue = queue_of(hardware);
  queue->gpu->used_bytes -= scratch_needed(job);
  queue->gpu->running_jobs--;
  if (outcome->status == GFX_MEMORY_FAULT) {
    queue->has_faulted_wave = true;
    raise_memory_fault(queue->gpu, outcome->fault_address, outcome->message);
  }
  errands_reconsider();
}
