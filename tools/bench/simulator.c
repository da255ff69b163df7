#include "simulator.h"
#include "hsa_sim.h"

#include <dlfcn.h>
#include <stddef.h>
#include <valgrind/valgrind.h>

static bool has_real_runtime;
static _Atomic bool is_holding;
static void *cuda;
static void (*hold)(bool are_held);
// Only the simulated HSA runtime has the first, and the CUDA driver has neither.
static typeof(hsa_sim_run_only_in_waits) *run_in_waits;
static typeof(hsa_sim_read_counters) *read_counters;

void find_simulator(void) {
  // The simulated kernel driver is preloaded.
  has_real_runtime = dlsym(RTLD_DEFAULT, "hsa_sim_hold_queues");
  void *hsa = dlopen(has_real_runtime ? NULL : "libhsa-runtime64.so.1", RTLD_NOW);
  cuda = dlopen("libcuda.so.1", RTLD_NOW);
  if (hsa && (hold = dlsym(hsa, "hsa_sim_hold_queues"))) {
    run_in_waits = dlsym(hsa, "hsa_sim_run_only_in_waits");
    read_counters = dlsym(hsa, "hsa_sim_read_counters");
  } else if (!cuda || !(hold = dlsym(cuda, "cuda_sim_hold_streams"))) {
    fail("the benchmark needs a simulated driver", "there is none in LD_LIBRARY_PATH");
  }
}

// How often a library would poll meanwhile is up to the scheduler, and must stay out of a count.
static void await_cuda_streams(void) {
  static void *context;
  int (*retain)(void **, int) = dlsym(cuda, "cuDevicePrimaryCtxRetain");
  int (*push)(void *) = dlsym(cuda, "cuCtxPushCurrent_v2");
  int (*synchronize)(void) = dlsym(cuda, "cuCtxSynchronize");
  int (*pop)(void **) = dlsym(cuda, "cuCtxPopCurrent_v2");
  if ((!context && retain(&context, 0)) || push(context) || synchronize() || pop(&context))
    fail("cuCtxSynchronize", "the simulated driver failed");
}

void hold_queues(bool are_held) {
  hold(is_holding = are_held);
  if (!are_held && !read_counters && RUNNING_ON_VALGRIND)
    await_cuda_streams();
}

bool is_real_runtime_working(void) { return has_real_runtime && !is_holding; }

void run_only_in_waits(bool is_on) {
  if (run_in_waits)
    run_in_waits(is_on);
}

static hsa_sim_counters_t hsa_counters(void) {
  hsa_sim_counters_t counters = {0};
  if (read_counters)
    read_counters(&counters);
  return counters;
}

void read_requests(double requests[REQUEST_KINDS]) {
  hsa_sim_counters_t counters = hsa_counters();
  requests[0] = counters.packets + counters.internal_packets;
  requests[1] = counters.sdma_packets;
  requests[2] = counters.ioctls;
}
