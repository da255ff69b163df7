// Built with its image left as bitcode, for the library to compile.
#include "../device.h"

CASE(bitcode, is_reported_as_unsupported) {
  expect_fatal_error();
  expect_message("bitcode");
  region_runs_on_device();
}
