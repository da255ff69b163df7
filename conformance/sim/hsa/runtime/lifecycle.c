// Starting and stopping the runtime, and what can be asked of it as a whole.
#include "lifecycle.h"

#include "agents.h"
#include "allocations.h"
#include "clocks.h"
#include "code_object.h"
#include "copy_engines.h"
#include "event_thread.h"
#include "executables.h"
#include "faults.h"
#include "pools.h"
#include "profiling.h"
#include "queues.h"
#include "settings.h"
#include "signals.h"

// Newer than the headers.
enum { EXTENSION_VERSION_MAJOR = 0x207 };

const simulator_identity simulator = {"hsa-sim", "HSA_SIM_", "hsa_shut_down"};
hsa_sim_counters_t counters;

// Taken before the model lock, which shutting down releases while it joins threads.
static pthread_mutex_t lifecycle_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t references;

bool runtime_is_up(const char *function) {
  if (references == 0)
    broken_rule("%s was called while the runtime is not initialised", function);
  return references != 0;
}

hsa_status_t unknown_attribute(const char *function, unsigned attribute) {
  broken_rule("%s: attribute %#x is not modelled", function, attribute);
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

static hsa_status_t add_reference(void) {
  LOCK_MODEL_FOR_SCOPE();
  if (references == 0)
    REQUIRE_ARGUMENT(gpu_settings_read("off") && code_object_read_settings());
  MAY_FAIL();
  REQUIRE(settings.has_driver, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  if (references == 0) {
    clocks_start();
    agents_start();
    pools_start();
    allocations_start();
    signals_start();
    profiling_start();
    faults_start();
    copy_engines_start();
    event_thread_start();
  }
  references++;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t drop_reference(void) {
  LOCK_MODEL_FOR_SCOPE();
  REQUIRE(runtime_is_up("hsa_shut_down"), HSA_STATUS_ERROR_NOT_INITIALIZED);
  if (references == 1) {
    REQUIRE_RULE(!on_event_thread(), HSA_STATUS_ERROR_RESOURCE_FREE,
                 "the last hsa_shut_down was called from a handler, whose thread it must join");
    // Users stop before the things that they use.
    event_thread_stop();
    queues_stop();
    copy_engines_stop();
    executables_stop();
    allocations_stop();
    signals_stop();
  }
  references--;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t change_references(hsa_status_t (*change)(void)) {
  pthread_mutex_lock(&lifecycle_lock);
  hsa_status_t status = change();
  pthread_mutex_unlock(&lifecycle_lock);
  return status;
}

hsa_status_t hsa_init(void) { return change_references(add_reference); }

hsa_status_t hsa_shut_down(void) { return change_references(drop_reference); }

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *value) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(value);
  switch ((unsigned)attribute) {
  case EXTENSION_VERSION_MAJOR:
  case HSA_SYSTEM_INFO_VERSION_MAJOR:
  case HSA_SYSTEM_INFO_VERSION_MINOR:
    ANSWER(uint16_t, 1);
  case HSA_SYSTEM_INFO_TIMESTAMP:
    counters.timestamp_reads++;
    ANSWER(uint64_t, system_ticks_at(now_ns()));
  case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY:
    ANSWER(uint64_t, system_clock_hertz());
  case HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT:
    ANSWER(uint64_t, UINT64_MAX);
  case HSA_SYSTEM_INFO_ENDIANNESS:
    ANSWER(hsa_endianness_t, HSA_ENDIANNESS_LITTLE);
  case HSA_SYSTEM_INFO_MACHINE_MODEL:
    ANSWER(hsa_machine_model_t, HSA_MACHINE_MODEL_LARGE);
  case HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED:
    ANSWER(bool, gpu_settings.has_svm);
  case HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT:
    ANSWER(bool, false);
  default:
    return unknown_attribute(__func__, attribute);
  }
}

void hsa_sim_fail_next_calls(uint64_t count) {
  LOCK_MODEL_FOR_SCOPE();
  calls_to_fail = count;
}

void hsa_sim_read_counters(hsa_sim_counters_t *copy) {
  LOCK_MODEL_FOR_SCOPE();
  queues_admit_packets();
  *copy = counters;
  copy->fallible_calls = fallible_calls;
  copy->broken_rules = broken_rules;
}
