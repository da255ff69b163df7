#include "packets.h"

#include "clocks.h"
#include "code_object.h"
#include "lifecycle.h"
#include "profiling.h"
#include "queues.h"

enum { KERNARG_ALIGNMENT = 16 };

static unsigned fence_scope(const packet *packet, unsigned position) {
  return packet->job.aql.header >> position & 3;
}

static uint64_t kernarg_fingerprint(const packet *packet) {
  uint64_t address = (uintptr_t)packet->job.aql.dispatch.kernarg_address;
  return fingerprint(allocation_bytes(packet->kernarg_memory, address), packet->kernarg_size);
}

// Arguments that the GPU cannot reach need no error here: the kernel faults when it reads them.
static void hold_kernargs(const agent *gpu, packet *packet) {
  uint64_t address = (uintptr_t)packet->job.aql.dispatch.kernarg_address;
  allocation *memory = allocation_at(address);
  if (!allocation_covers(memory, address, packet->kernarg_size) ||
      !(memory->pool_flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT) ||
      !(memory->visitors & agent_bit(gpu))) {
    broken_rule("the %u bytes of kernel arguments at %#" PRIx64
                " are not in kernarg memory that the GPU may access",
                packet->kernarg_size, address);
    return;
  }
  if (address % KERNARG_ALIGNMENT)
    broken_rule("the kernel arguments at %#" PRIx64 " are not 16-byte aligned", address);
  packet->kernarg_memory = allocation_use(memory);
  packet->kernarg_fingerprint = kernarg_fingerprint(packet);
}

static hsa_status_t admit_dispatch(const agent *gpu, packet *packet) {
  const hsa_kernel_dispatch_packet_t *dispatch = &packet->job.aql.dispatch;
  TRY(aql_check_shape(dispatch));
  uint64_t wave_bytes =
      round_up(dispatch->private_segment_size, 4) * gpu->target.processor->wavefront_size;
  REQUIRE(round_up(wave_bytes, KIB) <= MOST_WAVE_SCRATCH_BYTES, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  if (!settings.execute)
    return HSA_STATUS_SUCCESS;

  if (fence_scope(packet, HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE) != HSA_FENCE_SCOPE_SYSTEM ||
      fence_scope(packet, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE) != HSA_FENCE_SCOPE_SYSTEM)
    broken_rule("a dispatch has a fence below system scope, whose stale caches are not modelled");

  uint64_t address = dispatch->kernel_object;
  allocation *code = allocation_at(address);
  REQUIRE_RULE(allocation_covers(code, address, sizeof(kernel_descriptor)) && code->is_frozen &&
                   code->owner == gpu && address % sizeof(kernel_descriptor) == 0,
               HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
               "kernel object %#" PRIx64 " is not in a frozen executable of this GPU", address);
  packet->code = allocation_use(code);

  const kernel_descriptor *kernel = (const void *)allocation_bytes(code, address);
  if (dispatch->group_segment_size < kernel->group_bytes ||
      dispatch->private_segment_size < kernel->private_bytes)
    broken_rule("a dispatch gives %u bytes of group and %u of private memory to a kernel that "
                "needs %u and %u",
                dispatch->group_segment_size, dispatch->private_segment_size, kernel->group_bytes,
                kernel->private_bytes);
  packet->kernarg_size = kernel->kernarg_bytes;
  if (packet->kernarg_size)
    hold_kernargs(gpu, packet);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t depend(queue *queue, watch *dependency, hsa_signal_t handle,
                           signal_condition condition) {
  if (!handle.handle)
    return HSA_STATUS_SUCCESS;
  *dependency = (watch){.signal = signal_from(handle, "a barrier packet"),
                        .condition = condition,
                        .watcher = "barrier packet",
                        .wake = wake_by_ringing,
                        .context = &queue->hardware.work_arrived};
  REQUIRE(dependency->signal, HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  watch_begin(dependency);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t admit_by_type(queue *queue, packet *packet) {
  const hsa_amd_barrier_value_packet_t *vendor = &packet->job.aql.barrier_value;
  switch (aql_type(&packet->job.aql)) {
  case HSA_PACKET_TYPE_KERNEL_DISPATCH:
    return admit_dispatch(queue->gpu, packet);
  case HSA_PACKET_TYPE_BARRIER_AND:
  case HSA_PACKET_TYPE_BARRIER_OR:
    for (unsigned i = 0; i < MOST_DEPENDENCIES; i++)
      TRY(depend(queue, &packet->dependencies[i], packet->job.aql.barrier.dep_signal[i], IS_ZERO));
    return HSA_STATUS_SUCCESS;
  case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
    if (vendor->header.AmdFormat != HSA_AMD_PACKET_TYPE_BARRIER_VALUE ||
        vendor->cond > HSA_SIGNAL_CONDITION_GTE ||
        !queue->gpu->target.processor->has_barrier_value_packet)
      break;
    return depend(queue, &packet->dependencies[0], vendor->signal,
                  (signal_condition){vendor->cond, vendor->value, vendor->mask});
  }
  broken_rule("this GPU knows no packet with the header %#x", packet->job.aql.header);
  return HSA_STATUS_ERROR_INVALID_PACKET_FORMAT;
}

job *job_create(void) { return &((packet *)new_record(sizeof(packet)))->job; }

hsa_status_t job_admit(hardware_queue *hardware, job *job) {
  packet *packet = packet_of(job);
  TRY(admit_by_type(queue_of(hardware), packet));
  // Every type of packet keeps its completion signal in the same place.
  hsa_signal_t completion = job->aql.dispatch.completion_signal;
  if (completion.handle) {
    packet->completion = signal_from(completion, "a packet");
    REQUIRE(packet->completion, HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
    signal_add_completer(packet->completion, "packet");
  }
  return HSA_STATUS_SUCCESS;
}

static void end_dependencies(packet *packet) {
  for (unsigned i = 0; i < MOST_DEPENDENCIES; i++)
    watch_end(&packet->dependencies[i]);
}

bool job_passes_barrier(hardware_queue *hardware, job *job) {
  (void)hardware;
  packet *packet = packet_of(job);
  bool any = false, all = true;
  for (unsigned i = 0; i < MOST_DEPENDENCIES; i++)
    if (packet->dependencies[i].signal) {
      bool is_met = watch_sample(&packet->dependencies[i]);
      any |= is_met;
      all &= is_met;
    }
  bool passes = aql_type(&packet->job.aql) == HSA_PACKET_TYPE_BARRIER_OR ? any : all;
  if (passes)
    end_dependencies(packet);
  return passes;
}

void packet_touch(packet *packet, allocation *memory) {
  if (memory == packet->code || memory == packet->kernarg_memory)
    return;
  for (size_t i = 0; i < packet->touched_count; i++)
    if (packet->touched[i] == memory)
      return;
  packet->touched = reallocarray(packet->touched, packet->touched_count + 1, sizeof memory);
  if (!packet->touched)
    fatal("the host has no memory left to follow a kernel");
  packet->touched[packet->touched_count++] = allocation_use(memory);
}

static void release(packet *packet) {
  end_dependencies(packet);
  allocation_end_use(packet->code);
  allocation_end_use(packet->kernarg_memory);
  for (size_t i = 0; i < packet->touched_count; i++)
    allocation_end_use(packet->touched[i]);
  free(packet->touched);
  free(packet);
}

void job_complete(hardware_queue *hardware, job *job) {
  packet *packet = packet_of(job);
  if (packet->kernarg_memory && kernarg_fingerprint(packet) != packet->kernarg_fingerprint)
    broken_rule("the kernel arguments at %p were changed before their dispatch completed",
                packet->job.aql.dispatch.kernarg_address);
  if (packet->completion) {
    if (queue_of(hardware)->is_profiled)
      record_times(packet->completion, TIMED_PACKET, gpu_ticks_at(job->start_ns),
                   gpu_ticks_at(job->end_ns));
    signal_complete(packet->completion, -1);
  }
  release(packet);
}

void job_abandon(job *job) {
  packet *packet = packet_of(job);
  if (packet->completion)
    signal_abandon(packet->completion);
  release(packet);
}
