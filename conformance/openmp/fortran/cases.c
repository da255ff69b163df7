// Declares the cases whose bodies are in Fortran, and what they must print.
#include "../harness.h"

// Fortran calls it with the line of a check.
void check_at(bool holds, int line) {
  if (!holds)
    fail_at("bodies.F90", line, "not true");
}

#define FORTRAN_CASE(title, ...)                                                                   \
  void title(void);                                                                                \
  CASE(fortran, title, __VA_ARGS__) { title(); }

FORTRAN_CASE(regions_run_on_the_device, )
FORTRAN_CASE(allocatables_are_mapped, )
FORTRAN_CASE(allocatables_stay_and_can_be_allocated_anew, )
FORTRAN_CASE(sections_and_assumed_shapes_keep_their_bounds, )
FORTRAN_CASE(pointers_reach_their_targets, )
FORTRAN_CASE(derived_types_bring_their_components, )
FORTRAN_CASE(module_variables_are_updated, )
// At -O0, flang 22 puts a reduction's variable 24 KiB up the stack, on any library.
FORTRAN_CASE(reductions_combine_teams, "LIBOMPTARGET_STACK_SIZE=65536")

void map_named_variables(void), map_absent_array(void), write_past_the_end(void);

CASE(fortran, messages_name_variables_and_regions, "LIBOMPTARGET_INFO=9") {
  expect_message("Entering OpenMP kernel at bodies.F90:[1-9]");
  expect_message("tofrom\\(heat\\)\\[800\\]");
  expect_message("Creating new map entry .*Size=400, .*Name=flux\\n");
  expect_message("Creating new map entry .*Size=24, .*Name=cell%%weights\\n");
  expect_no_message("\\(\\S*F90\\)|FIRModule");
  map_named_variables();
}

CASE(fortran, an_error_names_the_allocatable_and_the_line) {
  expect_fatal_error();
  expect_message("bodies.F90:[1-9]\\d*:\\d+: omptarget error: 'flux'.*not present");
  map_absent_array();
}

CASE(fortran, a_fault_names_the_allocatable_and_the_region,
     "HSA_SIM_SEED=0 HSA_DISABLE_FRAGMENT_ALLOCATOR=1") {
  expect_fatal_error();
  expect_message("'flux', 1000000 bytes.*past its end\\n.*mapped at bodies.F90:[1-9]");
  expect_message("write_past_the_end_l\\d+ at bodies.F90:[1-9]");
  write_past_the_end();
}
