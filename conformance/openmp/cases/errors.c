// Mistakes that end the program, and what it is told.
#include "../device.h"

#include <sys/mman.h>

// For a construct on the line after this one.
#define EXPECT_FAILURE_BELOW(variable) expect_failure_at(__LINE__ + 1, variable)

static void expect_failure_at(int line, const char *variable) {
  expect_fatal_error();
  expect_message("errors.c:%d:\\d+", line);
  expect_message("%s", variable);
  expect_message("omptarget fatal error 1: failure of target construct while offloading is "
                 "mandatory\\n$");
}

// Its start, then its size or its end.
static void expect_range(const void *start, size_t size) {
  expect_message("0x0*%lx.*(\\b%zu\\b|0x0*%lx)", (uintptr_t)start, size, (uintptr_t)start + size);
}

static int samples[100];

CASE(errors, present_on_a_region) {
  expect_range(&samples[10], 80);
  EXPECT_FAILURE_BELOW("samples\\[10:20\\]");
#pragma omp target map(present, tofrom : samples[10 : 20])
  samples[10]++;
}

CASE(errors, present_on_enter_data) {
  expect_range(samples, sizeof samples);
  EXPECT_FAILURE_BELOW("samples");
#pragma omp target enter data map(present, to : samples)
}

CASE(errors, present_on_exit_data) {
  expect_range(samples, sizeof samples);
  EXPECT_FAILURE_BELOW("samples");
#pragma omp target exit data map(present, from : samples)
}

CASE(errors, present_on_update) {
  expect_range(samples, sizeof samples);
  EXPECT_FAILURE_BELOW("samples");
#pragma omp target update to(present : samples)
}

CASE(errors, present_on_data_that_is_partly_mapped) {
#pragma omp target enter data map(to : samples[0 : 15])
  expect_range(samples, 60);
  expect_range(&samples[10], 80);
  EXPECT_FAILURE_BELOW("samples\\[10:20\\]");
#pragma omp target enter data map(present, to : samples[10 : 20])
}

static void overlap(int first, int count) {
#pragma omp target enter data map(to : samples[20 : 30])
  expect_range(&samples[20], 120);
  expect_range(&samples[first], count * sizeof(int));
  EXPECT_FAILURE_BELOW("samples\\[first:count\\]");
#pragma omp target enter data map(to : samples[first : count])
}

CASE(errors, overlap_past_the_end) { overlap(40, 20); }

CASE(errors, overlap_before_the_start) { overlap(10, 20); }

CASE(errors, overlap_on_both_sides) { overlap(10, 60); }

CASE(errors, an_allocation_that_fails) {
  size_t size = (size_t)1 << 45;
  char *enormous = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(enormous != MAP_FAILED);
  expect_range(enormous, size);
  EXPECT_FAILURE_BELOW("enormous\\[0:size\\]");
#pragma omp target enter data map(alloc : enormous[0 : size])
}

CASE(errors, a_device_that_does_not_exist) {
  expect_fatal_error();
  expect_message("\\b77\\b");
#pragma omp target enter data map(to : samples) device(77)
}

#if ON_GPU
CASE(errors, a_kernel_that_traps) {
  expect_fatal_error();
  expect_message("errors_a_kernel_that_traps");
#pragma omp target
  __builtin_trap();
}
#endif
