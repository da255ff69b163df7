#include "simulator.h"
#include "bench.h"
#include "hsa_sim.h"

#include <dlfcn.h>

static void (*hold)(bool are_held);
// Both are null on the CUDA driver.
static typeof(hsa_sim_run_only_in_waits) *run_in_waits;
static typeof(hsa_sim_read_counters) *read_counters;

void find_simulator(void) {
  void *hsa = dlopen("libhsa-runtime64.so.1", RTLD_NOW), *cuda = dlopen("libcuda.so.1", RTLD_NOW);
  if (hsa && (hold = dlsym(hsa, "hsa_sim_hold_queues"))) {
    run_in_waits = dlsym(hsa, "hsa_sim_run_only_in_waits");
    read_counters = dlsym(hsa, "hsa_sim_read_counters");
    fail("the benchmark needs a simulated driver", "there is none in LD_LIBRARY_PATH");
  }
}

void hold_queues(bool are_held) { hold(are_held); }

void run_only_in_waits(void) {
  if (run_in_waits)
    run_in_waits(true);
}

double read_packets(void) {
  hsa_sim_counters_t counters = {0};
  if (read_counters)
    read_counters(&counters);
  return counters.packets;
}
