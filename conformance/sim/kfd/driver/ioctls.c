#include "ioctls.h"

#include "buffers.h"
#include "events.h"
#include "kernel_run.h"
#include "queues.h"
#include "svm.h"

#include <time.h>

// The header lacks these.
enum { RUNTIME_ENABLE = 0x25, DEBUG_TRAP = 0x26, OLD_DEBUG_TRAP = 0x82 };

static int get_version(struct kfd_ioctl_get_version_args *arguments) {
  *arguments = (struct kfd_ioctl_get_version_args){1, machine.version};
  return 0;
}

// The interpreter puts group and private memory at the same addresses.
static int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *arguments) {
  const uint64_t group = UINT64_C(1) << 48, scratch = UINT64_C(2) << 48;
  struct kfd_process_device_apertures *each = (void *)arguments->kfd_process_device_apertures_ptr;
  for (unsigned i = 0; i < smaller(arguments->num_of_nodes, settings.gpu_count); i++)
    each[i] = (struct kfd_process_device_apertures){.lds_base = group,
                                                    .lds_limit = group + UINT32_MAX,
                                                    .scratch_base = scratch,
                                                    .scratch_limit = scratch + UINT32_MAX,
                                                    .gpuvm_base = 64 * KIB,
                                                    .gpuvm_limit = (UINT64_C(1) << 47) - 1,
                                                    .gpu_id = machine.gpus[i].id};
  arguments->num_of_nodes = settings.gpu_count;
  return 0;
}

static int set_xnack_mode(struct kfd_ioctl_set_xnack_mode_args *arguments) {
  for (unsigned i = 0; arguments->xnack_enabled > 0 && i < settings.gpu_count; i++)
    REQUIRE(machine.gpus[i].target.processor->has_xnack, EPERM);
  if (arguments->xnack_enabled >= 0)
    machine.has_xnack = arguments->xnack_enabled;
  arguments->xnack_enabled = machine.has_xnack;
  return 0;
}

static int get_clock_counters(struct kfd_ioctl_get_clock_counters_args *arguments) {
  // Once a client has begun work, ROCr asks only to translate a timestamp, though not for each.
  counters.timestamp_reads += counters.packets > 0;
  struct timespec system;
  arguments->cpu_clock_counter = now_ns();
  clock_gettime(CLOCK_BOOTTIME, &system);
  arguments->gpu_clock_counter = gpu_ticks_at(arguments->cpu_clock_counter);
  arguments->system_clock_counter = (uint64_t)system.tv_sec * NS_PER_SECOND + system.tv_nsec;
  arguments->system_clock_freq = NS_PER_SECOND;
  return 0;
}

static int get_available_memory(struct kfd_ioctl_get_available_memory_args *arguments) {
  FIND_GPU(gpu, arguments->gpu_id);
  arguments->available = settings.gpu_memory_bytes - gpu->used_bytes;
  return 0;
}

static int get_tile_config(struct kfd_ioctl_get_tile_config_args *arguments) {
  arguments->num_tile_configs = arguments->num_macro_tile_configs = 0;
  return 0;
}

static int enable_runtime(uint32_t arguments[4]) {
  arguments[3] = 0; // no capabilities for a debugger
  return 0;
}

#define ON(name) case _IOC_NR(AMDKFD_IOC_##name)

int driver_ioctl(unsigned number, void *arguments) {
  LOCK_MODEL_FOR_SCOPE();
  counters.ioctls++;
  // clang-format off
  switch (number) {
  ON(ACQUIRE_VM): ON(SET_MEMORY_POLICY): ON(SET_SCRATCH_BACKING_VA): ON(SET_TRAP_HANDLER):
  ON(SET_CU_MASK):               return 0;
  ON(GET_VERSION):               return get_version(arguments);
  ON(GET_PROCESS_APERTURES_NEW): return get_apertures(arguments);
  ON(SET_XNACK_MODE):            return set_xnack_mode(arguments);
  ON(GET_CLOCK_COUNTERS):        return get_clock_counters(arguments);
  ON(AVAILABLE_MEMORY):          return get_available_memory(arguments);
  ON(GET_TILE_CONFIG):           return get_tile_config(arguments);
  ON(ALLOC_MEMORY_OF_GPU):       return buffer_allocate(arguments);
  ON(FREE_MEMORY_OF_GPU):        return buffer_free(arguments);
  ON(MAP_MEMORY_TO_GPU):         return buffer_map(arguments);
  ON(UNMAP_MEMORY_FROM_GPU):     return buffer_unmap(arguments);
  ON(SVM):                       return svm_set_attributes(arguments);
  ON(CREATE_EVENT):              return event_create(arguments);
  ON(DESTROY_EVENT):             return event_destroy(arguments);
  ON(SET_EVENT):                 return event_set(arguments);
  ON(RESET_EVENT):               return event_reset(arguments);
  ON(WAIT_EVENTS):               return events_wait(arguments);
  ON(CREATE_QUEUE):              return queue_create(arguments);
  ON(UPDATE_QUEUE):              return queue_update(arguments);
  ON(DESTROY_QUEUE):             return queue_destroy(arguments);
  case RUNTIME_ENABLE:           return enable_runtime(arguments);
  case OLD_DEBUG_TRAP:
  case DEBUG_TRAP:               return EPERM;
  }
  // clang-format on
  broken_rule("ioctl %#x is not modelled", number);
  return EINVAL;
}
