// The GPUs that the settings describe. Both simulators of AMD's stack have the same ones.
#pragma once

#include "settings.h"
#include "targets.h"

typedef struct gpu_settings_values {
  target targets[MOST_GPUS];
  bool has_svm;
  bool is_apu;
  uint64_t numa_nodes;
} gpu_settings_values;

extern gpu_settings_values gpu_settings;

// Reads these and the common settings. Explains each bad value, and returns false if there was one.
bool gpu_settings_read(const char *default_svm);

// What ROCr shows behind "GPU-".
static inline uint64_t gpu_unique_id(unsigned position) {
  return (position + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline unsigned gpu_numa_node(unsigned position) {
  return position % gpu_settings.numa_nodes;
}

enum { MOST_NUMA_NODES = 8 };
