// What the command processor does with an AQL queue's packets, and how it calls on ROCr.
#include "queues.h"

#include "buffers.h"
#include "events.h"

enum { PM4_JUMP = 1, BARRIER_VALUE = 2 };
enum { IS_PROFILED = 1 << 3, SCRATCH_IS_FOR_ONE_USE = 1 << 4 };
// What the inactive signal tells ROCr.
enum { NEEDS_SCRATCH = 1, RETURNS_SCRATCH = 512 };
enum { WAVE_FAULT = 5 };

typedef struct packet {
  job job;
  unsigned met; // a bit for each dependency that has been seen at 0
} packet;

// In a queue's save area.
typedef struct save_header {
  uint64_t unused[3];
  uint64_t error_word;
  uint32_t error_event;
} save_header;

// An error, as each of the two paths reports it.
static const struct {
  hsa_status_t status;
  unsigned code;
  uint32_t inactive_value;
} errors[] = {
    {HSA_STATUS_ERROR_EXCEPTION, 1, 0x80000000},
    {HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS, 16, 2},
    {HSA_STATUS_ERROR_INVALID_ALLOCATION, 17, 4},
    {HSA_STATUS_ERROR_INVALID_CODE_OBJECT, 18, 8},
    {HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, 20, 32},
    {HSA_STATUS_ERROR_INVALID_ARGUMENT, 21, 64},
};

static amd_signal_t *signal_at(queue *queue, hsa_signal_t handle) {
  return gpu_bytes(queue->gpu, handle.handle, sizeof(amd_signal_t));
}

static int64_t value_of(const amd_signal_t *signal) {
  return __atomic_load_n(&signal->value, __ATOMIC_SEQ_CST);
}

static void add_to(queue *queue, amd_signal_t *signal, int64_t change) {
  // The signal may be reused as soon as it has changed.
  uint64_t mailbox_address = signal->event_mailbox_ptr;
  uint32_t event = signal->event_id;
  __atomic_fetch_add(&signal->value, change, __ATOMIC_SEQ_CST);
  uint64_t *mailbox = mailbox_address ? gpu_bytes(queue->gpu, mailbox_address, 8) : NULL;
  if (mailbox) {
    *mailbox = event;
    event_raise(event);
  }
  queues_notice_progress();
}

static void call_runtime(queue *queue, uint32_t value) {
  amd_signal_t *inactive = signal_at(queue, queue->hardware.shared->queue_inactive_signal);
  if (inactive)
    add_to(queue, inactive, value - value_of(inactive));
}

// Returns false if the queue has nowhere to put one.
static bool raise_exception(queue *queue, unsigned code) {
  const save_header *header = (const save_header *)queue->save_area;
  REQUIRE(header && header->error_word, false);
  __atomic_fetch_or((uint64_t *)header->error_word, UINT64_C(1) << (code - 1), __ATOMIC_SEQ_CST);
  event_raise(header->error_event);
  return true;
}

void hardware_queue_fail(hardware_queue *hardware, hsa_status_t error) {
  if (hardware->is_halted)
    return;
  hardware_queue_halt(hardware);
  for (size_t i = 0; i < LENGTH_OF(errors); i++)
    if (errors[i].status == error && !raise_exception(queue_of(hardware), errors[i].code))
      call_runtime(queue_of(hardware), errors[i].inactive_value);
}

job *job_create(void) { return &((packet *)new_record(sizeof(packet)))->job; }

hsa_status_t job_admit(hardware_queue *hardware, job *job) {
  if (job->id == 0)
    queue_of(hardware)->is_profiled = hardware->shared->queue_properties & IS_PROFILED;
  unsigned format = job->aql.barrier_value.header.AmdFormat;
  switch (aql_type(&job->aql)) {
  case HSA_PACKET_TYPE_KERNEL_DISPATCH:
    REQUIRE_RULE(job->aql.dispatch.kernel_object, HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
                 "a dispatch has no kernel");
    return aql_check_shape(&job->aql.dispatch);
  case HSA_PACKET_TYPE_BARRIER_AND:
  case HSA_PACKET_TYPE_BARRIER_OR:
    return HSA_STATUS_SUCCESS;
  case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
    if (format == PM4_JUMP ||
        (format == BARRIER_VALUE && job->aql.barrier_value.cond <= HSA_SIGNAL_CONDITION_GTE))
      return HSA_STATUS_SUCCESS;
  }
  broken_rule("this GPU knows no packet with the header %#x", job->aql.header);
  return HSA_STATUS_ERROR_INVALID_PACKET_FORMAT;
}

static bool uses_scratch(const job *job) {
  return settings.execute && aql_is_dispatch(&job->aql) && job->aql.dispatch.private_segment_size;
}

static bool has_scratch_for(const queue *queue, const job *job) {
  uint64_t wave_bytes = (queue->hardware.shared->compute_tmpring_size >> 12 & 0x1fff) * KIB;
  return job->aql.dispatch.private_segment_size * UINT64_C(64) <= wave_bytes;
}

static bool is_scratch_for_one_use(const queue *queue) {
  return __atomic_load_n(&queue->hardware.shared->queue_properties, __ATOMIC_SEQ_CST) &
         SCRATCH_IS_FOR_ONE_USE;
}

static void ask_about_scratch(queue *queue, scratch_state state, uint32_t request) {
  queue->scratch = state;
  queue->scratch_asked_ns = now_ns();
  call_runtime(queue, request);
}

static bool has_answered(queue *queue) {
  const amd_signal_t *inactive = signal_at(queue, queue->hardware.shared->queue_inactive_signal);
  return inactive && value_of(inactive) == 0 &&
         (queue->scratch == SCRATCH_WANTED || !is_scratch_for_one_use(queue));
}

bool job_may_start(hardware_queue *hardware, job *job, uint64_t *wake_ns) {
  queue *queue = queue_of(hardware);
  REQUIRE(!queue->is_suspended && queue->scratch != SCRATCH_IN_USE, false);
  if (queue->scratch != SCRATCH_SETTLED && has_answered(queue))
    queue->scratch = SCRATCH_SETTLED;
  REQUIRE(!hardware->is_halted, false);
  if (queue->scratch == SCRATCH_SETTLED) {
    if (!uses_scratch(job))
      return true;
    if (has_scratch_for(queue, job)) {
      queue->scratch = is_scratch_for_one_use(queue) ? SCRATCH_IN_USE : SCRATCH_SETTLED;
      return true;
    }
    // ROCr replaces the scratch, so nothing may be using it.
    REQUIRE(hardware->started_count == 0, false);
    ask_about_scratch(queue, SCRATCH_WANTED, NEEDS_SCRATCH);
  }
  *wake_ns = smaller(*wake_ns, next_poll(queue->scratch_asked_ns, now_ns()));
  return false;
}

static bool holds(queue *queue, hsa_signal_t handle, signal_condition condition) {
  const amd_signal_t *signal = signal_at(queue, handle);
  return signal && condition_holds(condition, value_of(signal));
}

bool job_passes_barrier(hardware_queue *hardware, job *job) {
  queue *queue = queue_of(hardware);
  if (aql_type(&job->aql) == HSA_PACKET_TYPE_VENDOR_SPECIFIC) {
    // ROCr's PM4 packets only invalidate caches.
    const hsa_amd_barrier_value_packet_t vendor = job->aql.barrier_value;
    return vendor.header.AmdFormat == PM4_JUMP || !vendor.signal.handle ||
           holds(queue, vendor.signal, (signal_condition){vendor.cond, vendor.value, vendor.mask});
  }
  packet *barrier = OWNER_OF(job, packet, job);
  unsigned named = 0;
  for (unsigned i = 0; i < MOST_DEPENDENCIES; i++) {
    hsa_signal_t dependency = job->aql.barrier.dep_signal[i];
    if (!dependency.handle)
      continue;
    named |= 1u << i;
    bool is_met = barrier->met >> i & 1 || holds(queue, dependency, IS_ZERO);
    // A fault has freed the job.
    REQUIRE(!hardware->is_halted, false);
    barrier->met |= is_met << i;
  }
  return aql_type(&job->aql) == HSA_PACKET_TYPE_BARRIER_OR ? barrier->met : barrier->met == named;
}

void job_complete(hardware_queue *hardware, job *job) {
  queue *queue = queue_of(hardware);
  if (queue->scratch == SCRATCH_IN_USE)
    ask_about_scratch(queue, SCRATCH_RETURNED, RETURNS_SCRATCH);
  // Every type of packet keeps its completion signal in the same place.
  hsa_signal_t handle = job->aql.dispatch.completion_signal;
  amd_signal_t *signal = handle.handle ? signal_at(queue, handle) : NULL;
  if (signal && queue->is_profiled) {
    signal->start_ts = gpu_ticks_at(job->start_ns);
    signal->end_ts = gpu_ticks_at(job->end_ns);
  }
  if (signal)
    add_to(queue, signal, -1);
  free(job);
}

void job_abandon(job *job) { free(job); }

// The interpreter keeps private memory itself, so the scratch only has to be there.
const processor *kernel_begin(hardware_queue *hardware, job *job) {
  gpu *gpu = queue_of(hardware)->gpu;
  const uint32_t *descriptor = hardware->shared->scratch_resource_descriptor;
  uint64_t scratch = (uint64_t)(descriptor[1] & 0xffff) << 32 | descriptor[0];
  return !uses_scratch(job) || gpu_bytes(gpu, scratch, 1) ? gpu->target.processor : NULL;
}

bool kernel_find_mapping(hardware_queue *hardware, job *job, uint64_t address,
                         gfx_mapping *mapping) {
  (void)job;
  return gpu_find_mapping(queue_of(hardware)->gpu, address, mapping);
}

void kernel_end(hardware_queue *hardware, job *job, const gfx_outcome *outcome) {
  (void)job;
  if (outcome->status != GFX_MEMORY_FAULT)
    return;
  if (machine.reports_wave_faults)
    raise_exception(queue_of(hardware), WAVE_FAULT);
  raise_memory_fault(queue_of(hardware)->gpu, outcome->fault_address);
}
