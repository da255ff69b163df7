// Built for gfx906 alone, and run where there is a gfx90a.
#include "../device.h"

CASE(other_gpu, mandatory_names_both_targets_and_the_flag) {
  expect_fatal_error();
  expect_message("gfx906");
  expect_message("--offload-arch=gfx90a");
  region_runs_on_device();
}

CASE(other_gpu, by_default_runs_on_the_host, "OMP_TARGET_OFFLOAD=default") {
  EQUAL(omp_get_num_devices(), 0);
  CHECK(!region_runs_on_device());
}
