// Built for one GPU alone, and run where there is another of its vendor.
#include "../device.h"

CASE(other_gpu, mandatory_names_both_targets_and_the_flag) {
  expect_fatal_error();
  expect_message(ON_AMD ? "gfx906" : "sm_80");
  expect_message("--offload-arch=%s", ON_AMD ? "gfx90a" : "sm_90");
  region_runs_on_device();
}

CASE(other_gpu, by_default_runs_on_the_host, "OMP_TARGET_OFFLOAD=default") {
  EQUAL(omp_get_num_devices(), 0);
  CHECK(!region_runs_on_device());
}

#if ON_NVIDIA
CASE(other_gpu, a_later_minor_version_gets_a_context_only_when_used,
     "CUDA_SIM_GPUS=sm_86,sm_86,sm_86") {
  int x = 0;
  EQUAL(omp_get_num_devices(), 3);
#pragma omp target enter data map(to : x) device(2)
  EQUAL(cuda_simulator_counters().live_contexts, 1);
}
#endif
