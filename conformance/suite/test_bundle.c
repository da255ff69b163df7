// The containers in which clang keeps images for several devices.
#include "fixture.h"

static const char *const FORMS[] = {"plain", "compressed-2", "compressed-3", "binary"};

// Each has kernels/basic.c for gfx906, gfx9-4-generic, gfx90a, sm_90 and the host.
#define SIMULATED_OR_HOST                                                                          \
  if (device != host && !subject->simulated)                                                       \
  not_applicable("the bundles are for the simulated GPUs")

TEST(bundle, gives_each_device_its_own_image) {
  SIMULATED_OR_HOST;
  for (size_t i = 0; i < LENGTH(FORMS); i++) {
    note("%s", FORMS[i]);
    CHECK(is_valid(device, read_image("bundle", FORMS[i])));
    ol_program_handle_t program = load_on(device, "bundle", FORMS[i]);
    uint32_t *word = pinned_memory(sizeof *word);
    OK(launch(NULL, kernel_in(program, "store"), ONE_THREAD, ARGUMENTS(word, 7u)));
    EQUAL(*word, 7);
  }
}

TEST(bundle, fits_exactly_the_gpus_that_it_has_code_for, .needs = SIMULATED_RUNTIME | AMD,
     .settings = {"HSA_SIM_GPUS=gfx1100,gfx942"}) {
  image code = read_image("bundle", "compressed-3");
  CHECK(!is_valid(gpu(0), code) && is_valid(gpu(1), code));
  REFUSED(INVALID_BINARY, try_to_load(gpu(0), code), "bundle", "gfx906", "--offload-arch=gfx1100");
  OK(try_to_load(gpu(1), code));
}

TEST(bundle, truncated_ones_are_refused) {
  SIMULATED_OR_HOST;
  for (size_t i = 0; i < LENGTH(FORMS) - 1; i++) {
    image whole = read_image("bundle", FORMS[i]);
    for (size_t size = 4; size < whole.size - 8;
         size += size < 100 ? 7 : whole.size / scaled(20, 3)) {
      note("%zu of %zu bytes, %s", size, whole.size, FORMS[i]);
      check_is_refused(image_of(whole.bytes, size));
    }
  }
  check_device_works();
}
