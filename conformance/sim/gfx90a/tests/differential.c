// Runs each kernel through the interpreter and as native code, and compares what they write.
// Usage: differential DIR, where DIR holds NAME.O0.hsaco and NAME.O2.hsaco for each kernels/NAME.c.
#include "kernels/builtins.c"
#include "kernels/calls.c"
#include "kernels/cooperation.c"
#include "kernels/floats.c"
#include "kernels/integers.c"
#include "kernels/memory.c"

#include "../random.h"
#include "outcome_cases.h"

#include <inttypes.h>

static u64 inputs[SAMPLES * INPUTS], expected[SAMPLES * RESULTS], actual[SAMPLES * RESULTS];

// Random bits, with edge cases of every type mixed in: the low half doubles as a float.
static u64 awkward_word(u64 *state) {
  static const u32 edges[] = {0,          1,          2,          0x7f,       0x80,
                              0xff,       0x7c00,     0x7fff,     0x8000,     0xffff,
                              0x00100000, 0x007fffff, 0x00800000, 0x3f800000, 0x3ff00000,
                              0x7f7fffff, 0x7f800000, 0x7fefffff, 0x7ff00000, 0x7fffffff,
                              0x80000000, 0xff800000, 0xfff00000, 0xffffffff};
  enum { EDGES = sizeof edges / sizeof *edges };
  u64 bits = next_random(state), choice = next_random(state);
  switch (choice % 5) {
  case 0:
    return (u64)edges[bits % EDGES] << 32 | (choice & 64 ? edges[(bits >> 32) % EDGES] : 0);
  case 1:
    return (i64)bits >> (choice >> 8) % 64;
  case 2: // moderate as a double and as a float
    return (bits & 0x81ffffff87ffffff) | 0x4000000040000000;
  case 3:
    return bits << 32 | edges[(bits >> 32) % EDGES];
  default:
    return bits;
  }
}

static const char *compare_run(test_gpu *gpu, const native_kernel *kernel) {
  memset(actual, 0, sizeof actual);
  map_region(gpu, INPUT, inputs, sizeof inputs, false);
  map_region(gpu, OUTPUT, actual, sizeof actual, true);
  gfx_outcome outcome = {GFX_FINISHED, 0, ""};
  if (find_kernel(gpu, "amdgcn.device.init"))
    outcome = launch_with(gpu, "amdgcn.device.init", (launch_shape){0}, "", 0);
  if (outcome.status == GFX_FINISHED)
    outcome = launch(gpu, kernel->name, kernel->shape);
  if (outcome.status != GFX_FINISHED)
    return because("status %d: %s", outcome.status, outcome.message);
  bool wrote_something = false;
  for (size_t i = 0; i < SAMPLES * RESULTS; i++) {
    const u64 *given = &inputs[i / RESULTS * INPUTS];
    if (actual[i] != expected[i])
      return because("result %zu of sample %zu (%" PRIx64 ", %" PRIx64 ", %" PRIx64 ") is %" PRIx64
                     ", not %" PRIx64,
                     i % RESULTS, i / RESULTS, given[0], given[1], given[2], actual[i],
                     expected[i]);
    wrote_something |= expected[i] != 0;
  }
  return wrote_something ? NULL : "the kernel writes nothing to compare";
}

static const char *build_name(const char *source_path, int level) {
  static char build[64];
  const char *source = strrchr(source_path, '/') + 1;
  snprintf(build, sizeof build, "%.*s.O%d", (int)strcspn(source, "."), source, level);
  return build;
}

static test_gpu load_build(const char *build) {
  char file[80];
  snprintf(file, sizeof file, "%s.hsaco", build);
  return load_code_object(beside_program(file));
}

static const char *compare_build(const char *build, const native_kernel *kernel, u64 state) {
  for (size_t i = 0; i < SAMPLES * INPUTS; i++)
    inputs[i] = awkward_word(&state);
  run_natively(kernel, inputs, expected);
  test_gpu gpu = load_build(build);
  gpu.seed = next_random(&state);
  return compare_run(&gpu, kernel);
}

int main(int argc, char **argv) {
  read_command_line(argc, argv);
  u64 state = 1;
  for (int level = 0; level <= 2; level += 2) {
    for (const native_kernel *kernel = native_kernels; kernel; kernel = kernel->next) {
      const char *build = build_name(kernel->source_path, level);
      u64 seed = next_random(&state);
      report(build, kernel->name, compare_build(build, kernel, seed));
    }
    const char *build = build_name("kernels/outcomes.c", level);
    test_gpu gpu = load_build(build);
    run_outcome_cases(&gpu, build);
    unload_code_object(&gpu);
  }
  finish_without_a_case();
}
