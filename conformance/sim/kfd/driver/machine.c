#include "machine.h"

#include "buffers.h"
#include "events.h"
#include "kernel_run.h"
#include "queues.h"
#include "svm.h"

#include <sys/mman.h>
#include <unistd.h>

enum { FIRST_GPU_ID = 40001 };

const simulator_identity simulator = {"kfd-sim", "HSA_SIM_", "close"};
hsa_sim_counters_t counters;
machine_state machine;

static _Atomic bool is_open;

bool machine_is_open(void) { return is_open; }

static bool read_settings(void) {
  bool valid = gpu_settings_read("on");
  valid &= settings_read_range("DRIVER_VERSION", "16", 11, 16, &machine.version);
  valid &= settings_read_range("COMPUTE_UNITS", "8", 1, 512, &machine.compute_units);
  valid &= settings_read_switch("XGMI", "off", &machine.has_xgmi);
  valid &= settings_read_switch("LARGE_BAR", "off", &machine.has_large_bar);
  valid &= settings_read_switch("EXCEPTIONS", "on", &machine.reports_exceptions);
  valid &= settings_read_switch("WAVE_FAULTS", "on", &machine.reports_wave_faults);
  return valid;
}

int machine_open(void) {
  if (is_open)
    return 0;
  machine = (machine_state){0};
  REQUIRE(read_settings(), EINVAL);
  REQUIRE(settings.has_driver, ENOENT);
  machine.file = memfd_create("kfd-sim", MFD_CLOEXEC);
  REQUIRE(machine.file >= 0 && ftruncate(machine.file, FILE_BYTES) == 0, errno);
  for (unsigned i = 0; i < settings.gpu_count; i++) {
    machine.gpus[i] = (gpu){.index = i, .id = FIRST_GPU_ID + i, .target = gpu_settings.targets[i]};
    machine.has_xnack |= machine.gpus[i].target.xnack == FEATURE_ON;
  }
  counters = (hsa_sim_counters_t){0};
  buffers_start();
  svm_start();
  events_start();
  queues_start();
  kernels_start();
  is_open = true;
  return 0;
}

gpu *gpu_with_id(uint32_t id) {
  return id - FIRST_GPU_ID < settings.gpu_count ? &machine.gpus[id - FIRST_GPU_ID] : NULL;
}

uint64_t gpu_ticks_at(uint64_t ns) { return ns / (NS_PER_SECOND / GPU_CLOCK_HERTZ); }

// To the real driver a child is another process, which has to start afresh.
static void leave_parent(void) {
  is_open = false;
  unlock_model();
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(lock_model, unlock_model, leave_parent);
}

void hsa_sim_read_counters(hsa_sim_counters_t *copy) {
  LOCK_MODEL_FOR_SCOPE();
  if (is_open)
    queues_answer_doorbells();
  *copy = counters;
  copy->broken_rules = broken_rules;
}
