// Starting the driver, and losing it to a fork or to the process's exit.
#include "lifecycle.h"

#include "devices.h"

const simulator_identity simulator = {"cuda-sim", "CUDA_SIM_", "cuDevicePrimaryCtxRelease"};
cuda_sim_counters_t counters;
uint64_t driver_version;
bool reaches_pageable_memory, insists_on_context;
__thread bool in_stream_work;

static _Atomic enum { NOT_STARTED, STARTED, FORKED, TORN_DOWN } stage;

CUresult driver_state(const char *function) {
  REQUIRE_RULE(!in_stream_work, CUDA_ERROR_NOT_PERMITTED,
               "%s was called from a host function or a hook", function);
  REQUIRE(stage != TORN_DOWN, CUDA_ERROR_DEINITIALIZED);
  REQUIRE(stage == STARTED, CUDA_ERROR_NOT_INITIALIZED);
  return CUDA_SUCCESS;
}

static void note_fork(void) { stage = FORKED; }

static void tear_down(void) {
  if (stage == STARTED)
    stage = TORN_DOWN;
}

static bool read_version(void) {
  return settings_read_number("DRIVER_VERSION", "12090", &driver_version);
}

CUresult cuInit(unsigned flags) {
  REQUIRE(stage != FORKED, CUDA_ERROR_NOT_INITIALIZED);
  LOCK_MODEL_FOR_SCOPE();
  counters.init_calls++;
  REQUIRE_VALUE(flags == 0);
  REQUIRE(stage == NOT_STARTED, driver_state(__func__));
  REQUIRE_VALUE(settings_read("sm_90", devices_parse_gpu) && read_version());
  REQUIRE_VALUE(settings_read_switch("PAGEABLE_ACCESS", "off", &reaches_pageable_memory));
  REQUIRE_VALUE(settings_read_switch("NEEDS_CONTEXT", "off", &insists_on_context));
  MAY_FAIL();
  REQUIRE(settings.has_driver, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
  TRY(devices_start());
  pthread_atfork(NULL, NULL, note_fork);
  // Exit handlers that were registered before this one run after it, and find no driver.
  atexit(tear_down);
  stage = STARTED;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  REQUIRE_VALUE(version);
  if (stage == NOT_STARTED) {
    LOCK_MODEL_FOR_SCOPE();
    REQUIRE_VALUE(stage != NOT_STARTED || read_version());
  }
  ANSWER(version, (int)driver_version);
}

static void copy_counters(cuda_sim_counters_t *copy) {
  *copy = counters;
  copy->fallible_calls = fallible_calls;
  copy->broken_rules = broken_rules;
}

void cuda_sim_read_counters(cuda_sim_counters_t *copy) {
  if (stage == FORKED)
    return copy_counters(copy);
  LOCK_MODEL_FOR_SCOPE();
  copy_counters(copy);
}
