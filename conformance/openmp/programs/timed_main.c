// Two target regions in `main`, as a user would time them.
#include "../harness.h"

#define LINE                                                                                       \
  "\\w+ device 0 info: LaunchID:  %d TeamsXthrds:\\( *\\d+X *\\d+\\) Duration\\(ns\\): \\d+ "      \
  "n:__omp_offloading_[0-9a-f]+_[0-9a-f]+_main_l%d\\n"

enum { FIRST_REGION = __LINE__ + 11, SECOND_REGION = FIRST_REGION + 2 };

CASE(exe_time, prints_a_line_for_each_region, "LIBOMPTARGET_KERNEL_EXE_TIME=1") {
  expect_message("^" LINE LINE "$", 0, FIRST_REGION, 1, SECOND_REGION);
}

CASE(exe_time, is_silent_when_off, "LIBOMPTARGET_KERNEL_EXE_TIME=0") { expect_no_message("."); }

int main(int argc, char **argv) {
  run_case(argc, argv);
  int x = 1;
#pragma omp target map(tofrom : x)
  x += 2;
#pragma omp target map(tofrom : x)
  x *= 3;
  EQUAL(x, 9);
}
