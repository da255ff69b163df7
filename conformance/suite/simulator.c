// Reaches the simulated driver without linking to it.
#include "fixture.h"
#include <dlfcn.h>

static void *find(const char *name) {
  static void *driver;
  if (!driver)
    driver = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
  return driver ? dlsym(driver, name) : NULL;
}

bool driver_is_simulated(void) { return find("hsa_sim_read_counters"); }

hsa_sim_counters_t read_counters(void) {
  hsa_sim_counters_t counters;
  ((__typeof__(&hsa_sim_read_counters))find("hsa_sim_read_counters"))(&counters);
  return counters;
}

void hold_hardware_queues(bool held) {
  ((__typeof__(&hsa_sim_hold_queues))find("hsa_sim_hold_queues"))(held);
}

void check_driver_is_idle(void) {
  hsa_sim_counters_t counters = read_counters();
  EQUAL(counters.broken_rules, 0);
  EQUAL(counters.live_signals, 0);
  EQUAL(counters.live_queues, 0);
  EQUAL(counters.live_executables, 0);
  EQUAL(counters.live_allocations, 0);
}
