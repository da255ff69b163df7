// Built with its image left as bitcode, for the library to compile.
#include "../device.h"

#include <stdlib.h>

static long sum_of(int count) {
  long sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < count; i++)
    sum += i;
  return sum;
}

#if ON_AMD
CASE(bitcode, is_compiled_and_runs) {
  expect_no_files();
  CHECK(region_runs_on_device());
  EQUAL(sum_of(1000), 499500);
}
#else
static cuda_sim_launch_t seen;

static cuda_sim_verdict_t note_launch(const cuda_sim_launch_t *launch, void *unused) {
  (void)unused;
  seen = *launch;
  return CUDA_SIM_DONE;
}

// A kernel whose environment had been missed would get one thread.
CASE(bitcode, is_compiled_and_gets_its_grid) {
  expect_no_files();
  hook_cuda_launches(note_launch);
  sum_of(1000000);
  CHECK(seen.grid[0] == 3200 && seen.block[0] == 128);
}
#endif

CASE(bitcode, without_a_compiler_names_it) {
  setenv("PATH", "/nonexistent", 1);
  expect_fatal_error();
  expect_message("bitcode.*-22.*PATH");
  sum_of(1);
}
