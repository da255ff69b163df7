// Reaches the simulated drivers without linking to them.
#include "fixture.h"
#include <dlfcn.h>

void *driver_function(ol_platform_backend_t of, const char *name) {
  static void *drivers[2];
  bool is_cuda = of == OL_PLATFORM_BACKEND_CUDA;
  if (!drivers[is_cuda])
    drivers[is_cuda] = dlopen(is_cuda ? "libcuda.so.1" : "libhsa-runtime64.so.1", RTLD_NOW);
  return drivers[is_cuda] ? dlsym(drivers[is_cuda], name) : NULL;
}

// The simulated kernel driver is preloaded.
static void *hsa_sim_function(const char *name) {
  return driver_function(OL_PLATFORM_BACKEND_AMDGPU, name) ?: dlsym(RTLD_DEFAULT, name);
}

#define HSA_SIM(name) ((__typeof__(&name))hsa_sim_function(#name))
#define CUDA_SIM(name) ((__typeof__(&name))driver_function(OL_PLATFORM_BACKEND_CUDA, #name))

bool is_simulated(ol_platform_backend_t backend) {
  if (backend == OL_PLATFORM_BACKEND_CUDA)
    return CUDA_SIM(cuda_sim_read_counters);
  return backend == OL_PLATFORM_BACKEND_AMDGPU && HSA_SIM(hsa_sim_read_counters);
}

bool has_real_runtime(ol_platform_backend_t backend) {
  return backend == OL_PLATFORM_BACKEND_AMDGPU ? !HSA_SIM(hsa_sim_fail_next_calls)
                                               : !is_simulated(backend);
}

const char *simulator_variable(ol_platform_backend_t of, const char *name) {
  static char variable[64];
  snprintf(variable, sizeof variable, "%s_SIM_%s", of == OL_PLATFORM_BACKEND_CUDA ? "CUDA" : "HSA",
           name);
  return variable;
}

void set_simulator(ol_platform_backend_t of, const char *name, const char *value) {
  setenv(simulator_variable(of, name), value, true);
}

cuda_sim_counters_t cuda_counters(void) {
  cuda_sim_counters_t counters;
  CUDA_SIM(cuda_sim_read_counters)(&counters);
  return counters;
}

void set_launch_hook(cuda_sim_launch_hook_t *hook, void *data) {
  CUDA_SIM(cuda_sim_set_launch_hook)(hook, data);
}

static driver_counts counts_of(ol_platform_backend_t backend) {
  if (backend == OL_PLATFORM_BACKEND_CUDA) {
    cuda_sim_counters_t cuda = cuda_counters();
    return (driver_counts){
        .launches = cuda.launches,
        .markers = cuda.timing_records + cuda.no_timing_records + cuda.event_waits,
        .timestamps = cuda.timing_records,
        .signals_created = cuda.events_created,
        .fallible_calls = cuda.fallible_calls,
        .broken_rules = cuda.broken_rules,
        .live_signals = cuda.live_events,
        .live_queues = cuda.live_streams,
        .live_programs = cuda.live_modules,
        .live_allocations = cuda.live_allocations,
        .live_bytes = cuda.live_bytes,
        .live_contexts = cuda.live_contexts,
    };
  }
  hsa_sim_counters_t hsa;
  HSA_SIM(hsa_sim_read_counters)(&hsa);
  return (driver_counts){
      .launches = hsa.dispatch_packets,
      .markers = hsa.packets - hsa.dispatch_packets,
      .timestamps = hsa.timestamp_reads,
      .signals_created = hsa.signals_created,
      .fallible_calls = hsa.fallible_calls + hsa.ioctls,
      .broken_rules = hsa.broken_rules,
      .live_signals = hsa.live_signals,
      .live_queues = hsa.live_queues,
      .live_programs = hsa.live_executables,
      .live_allocations = hsa.live_allocations,
      .live_bytes = hsa.live_bytes,
  };
}

driver_counts read_counters(void) { return counts_of(subject->backend); }

void hold_hardware_queues(bool held) {
  (on_cuda() ? CUDA_SIM(cuda_sim_hold_streams) : HSA_SIM(hsa_sim_hold_queues))(held);
}

static void check_is_idle(ol_platform_backend_t backend) {
  driver_counts counts = counts_of(backend);
  EQUAL(counts.broken_rules, 0);
  EQUAL(counts.live_signals, 0);
  EQUAL(counts.live_queues, 0);
  EQUAL(counts.live_programs, 0);
  // AMD's runtime keeps some of its own for as long as the process lasts.
  if (!has_real_runtime(backend))
    EQUAL(counts.live_allocations, 0);
  EQUAL(counts.live_contexts, 0);
}

void check_drivers_are_idle(void) {
  check_is_idle(subject->backend);
  if (subject->both_simulated)
    check_is_idle(other_vendor());
}
