#include "gpus.h"

#include "report.h"

gpu_settings_values gpu_settings;

static const char *parse_gpu(char *entry, unsigned position) {
  return target_parse(entry, &gpu_settings.targets[position]);
}

bool gpu_settings_read(const char *default_svm) {
  bool valid = settings_read("gfx90a:sramecc+:xnack-", parse_gpu);
  valid &= settings_read_switch("SVM", default_svm, &gpu_settings.has_svm);
  valid &= settings_read_switch("APU", "off", &gpu_settings.is_apu);
  valid &= settings_read_range("NUMA_NODES", "1", 1, MOST_NUMA_NODES, &gpu_settings.numa_nodes);
  return valid;
}
