// What a program is told when its kernel makes the GPU fault.
#include "../device.h"

#include <stdlib.h>

#if ON_AMD
// Otherwise AMD's runtime cuts small blocks from large ones, and an overrun does not fault.
#define SIMULATED "HSA_SIM_SEED=0 HSA_DISABLE_FRAGMENT_ALLOCATOR=1"
#define TRACKED " OFFLOAD_TRACK_ALLOCATION_TRACES=true OFFLOAD_TRACK_NUM_KERNEL_LAUNCH_TRACES=1"
enum { LARGE = 1 << 20 };

static const int WRITE_LINE = __LINE__ + 2;
__attribute__((noinline)) static void write_at(char *bytes, size_t offset) {
#pragma omp target is_device_ptr(bytes)
  bytes[offset] = 1;
}

// The simulator leaves the page behind each block unmapped.
CASE(faults, name_the_nearest_mapping_and_the_region, SIMULATED) {
  static char density[8192], pressure[4096], energy[8192];
  expect_fatal_error();
  expect_message("'pressure', 4096 bytes.* past its end\\n.*mapped at faults.c:%d:", __LINE__ + 3);
  expect_message("^faults.c:%d:\\d+: omptarget error: .*memory fault", WRITE_LINE);
  expect_no_message("density|energy| in main");
#pragma omp target enter data map(alloc : density, pressure, energy)
  for (size_t offset = 0;; offset += 512)
    write_at(mapped(pressure), offset);
}

CASE(faults, name_a_mapping_that_has_ended, SIMULATED) {
  char *grid = malloc(LARGE), *stale;
  expect_fatal_error();
  expect_message("'grid\\[0:LARGE\\]', 1048576 bytes.* 8192 bytes into it\\n.*mapped at "
                 "faults.c:%d:.*\\n.*freed at faults.c:%d:",
                 __LINE__ + 1, __LINE__ + 3);
#pragma omp target enter data map(alloc : grid[0 : LARGE])
  stale = mapped(grid);
#pragma omp target exit data map(delete : grid[0 : LARGE])
  write_at(stale, 8192 - (uintptr_t)stale % 4096);
}

CASE(faults, give_stacks_on_request, SIMULATED TRACKED) {
  expect_fatal_error();
  expect_message(
      "omp_target_alloc, 1048576 bytes.*\\n.*allocated\\n.* in faults_give_stacks.*faults.c:%d",
      __LINE__ + 3);
  expect_message("freed\\n.* in faults_give_stacks.*faults.c:%d", __LINE__ + 3);
  expect_message("_write_at_l%d.*\\n.* in write_at", WRITE_LINE);
  char *block = omp_target_alloc(LARGE, DEVICE);
  omp_target_free(block, DEVICE);
  write_at(block, 0);
  CHECK(block);
}

CASE(faults, say_that_an_address_is_the_hosts, SIMULATED) {
  static _Alignas(4096) char samples[100];
  expect_fatal_error();
  expect_message("host's address of 'samples'");
#pragma omp target data map(alloc : samples)
  write_at(samples, 0);
}

void *llvm_omp_target_alloc_host(size_t size, int device);
static volatile int *has_started;

static const int SPIN_LINE = __LINE__ + 4;
static void spin_or_fault(int thread) {
  volatile int *flag = has_started;
  if (thread == 0) {
#pragma omp target is_device_ptr(flag)
    for (*flag = 1; *flag;)
      continue;
  }
  while (!*flag)
    continue;
  write_at(NULL, 8);
}

CASE(faults, list_every_region_in_flight_and_blame_none, SIMULATED) {
  expect_fatal_error();
  expect_message("null pointer\\n.*any of these 2 regions");
  expect_message("at faults.c:%d:", SPIN_LINE);
  expect_message("at faults.c:%d:", WRITE_LINE);
  expect_no_message("(?m)^faults.c");
  has_started = llvm_omp_target_alloc_host(sizeof *has_started, DEVICE);
  *has_started = 0;
  on_threads(2, spin_or_fault);
}
#endif
