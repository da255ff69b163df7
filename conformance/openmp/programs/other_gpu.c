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
