#include "simulator.h"
#include "bench.h"
#include "hsa_sim.h"

#include <dlfcn.h>

static typeof(hsa_sim_hold_queues) *hold;
static typeof(hsa_sim_run_only_in_waits) *run_in_waits;
static typeof(hsa_sim_read_counters) *read_counters;

void find_simulator(void) {
  void *driver = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
  if (!driver || !(hold = dlsym(driver, "hsa_sim_hold_queues")) ||
      !(run_in_waits = dlsym(driver, "hsa_sim_run_only_in_waits")) ||
      !(read_counters = dlsym(driver, "hsa_sim_read_counters")))
    fail("the benchmark needs the simulated HSA runtime", dlerror());
}

void hold_queues(bool are_held) { hold(are_held); }

void run_only_in_waits(void) { run_in_waits(true); }

double read_submissions(void) {
  hsa_sim_counters_t counters;
  read_counters(&counters);
  return counters.packets;
}
