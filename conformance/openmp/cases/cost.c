// What reaches the simulated HSA runtime. programs/nvidia_launches.c does this for CUDA.
#include "../device.h"

#include <unistd.h>

#if ON_AMD
enum { ROUNDS = 50 };

static void increment(int *value) {
#pragma omp target map(tofrom : value[0 : 1])
  ++*value;
}

CASE(cost, a_plain_kernel_needs_no_allocation_or_copy) {
  int x = 0;
#pragma omp target data map(tofrom : x)
  {
    increment(&x);
    hsa_sim_counters_t before = simulator_counters();
    for (int i = 0; i < ROUNDS; i++)
      increment(&x);
    hsa_sim_counters_t after = simulator_counters();
    EQUAL(after.allocations, before.allocations);
    EQUAL(after.async_copies, before.async_copies);
    EQUAL(after.packets - before.packets, ROUNDS);
  }
  EQUAL(x, ROUNDS + 1);
}

CASE(cost, a_region_with_copies_allocates_nothing_in_steady_state) {
  int x = 0;
  increment(&x);
  hsa_sim_counters_t before = simulator_counters();
  for (int i = 0; i < ROUNDS; i++)
    increment(&x);
  EQUAL(simulator_counters().allocations, before.allocations);
}

CASE(cost, no_timestamp_or_barrier_without_a_profile) {
  int x = 0;
#pragma omp target enter data map(to : x)
  increment(&x);
  hsa_sim_counters_t before = simulator_counters();
  for (int i = 0; i < ROUNDS; i++) {
    increment(&x);
#pragma omp target nowait map(tofrom : x) depend(inout : x)
    x++;
#pragma omp taskwait
#pragma omp target update from(x)
  }
  EQUAL(x, 2 * ROUNDS + 1);
  EQUAL(simulator_counters().barrier_packets, before.barrier_packets);
  EQUAL(simulator_counters().timestamp_reads, 0);
}

// A kernel may need a barrier to wait for the copy before it, but for nothing else.
CASE(cost, copies_add_no_timestamp_and_one_barrier_at_most) {
  int x = 0;
  increment(&x);
  hsa_sim_counters_t before = simulator_counters();
  for (int i = 0; i < ROUNDS; i++)
    increment(&x);
  CHECK(simulator_counters().barrier_packets - before.barrier_packets <= ROUNDS);
  EQUAL(simulator_counters().timestamp_reads, 0);
}

CASE(cost, a_profile_reads_timestamps, "LIBOMPTARGET_KERNEL_EXE_TIME=1") {
  int x = 0;
  // A kernel driver sees only a read for which its runtime's last comparison of clocks is too old.
  for (int i = 0; i < 100 * ROUNDS && !simulator_counters().timestamp_reads; i++)
    increment(&x);
  CHECK(simulator_counters().timestamp_reads > 0);
}

CASE(cost, the_pool_can_be_switched_off,
     "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=0 HSA_DISABLE_FRAGMENT_ALLOCATOR=1") {
  static int a[1 << 16];
  int x = 0;
  increment(&x);
  uint64_t inside;
#pragma omp target data map(alloc : a)
  inside = simulator_counters().live_bytes;
  CHECK(simulator_counters().live_bytes + sizeof a <= inside);
}

static void map_large(void) {
  static char large[16 << 20];
#pragma omp target data map(alloc : large)
  large[0]++;
}

static uint64_t allocations_of_repeats(void) {
  map_large();
  uint64_t before = simulator_counters().allocations;
  for (int i = 0; i < 4; i++)
    map_large();
  return simulator_counters().allocations - before;
}

CASE(cost, a_large_gpu_keeps_large_blocks, "HSA_SIM_MEMORY=68719476736") {
  EQUAL(allocations_of_repeats(), 0);
}

CASE(cost, a_small_gpu_does_not) { EQUAL(allocations_of_repeats(), 4); }

CASE(cost, unless_the_threshold_is_raised, "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=8589934592") {
  EQUAL(allocations_of_repeats(), 0);
}

CASE(cost, a_large_block_goes_back_to_the_driver_in_time, "HSA_SIM_MEMORY=68719476736") {
  CHECK(region_runs_on_device());
  uint64_t before = simulator_counters().live_bytes;
  map_large();
  for (int i = 0; i < 500 && simulator_counters().live_bytes >= before + (16 << 20); i++)
    usleep(10000);
  CHECK(simulator_counters().live_bytes < before + (16 << 20));
}
#endif
