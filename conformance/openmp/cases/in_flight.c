// More `nowait` regions at once than libomp has helper threads.
#include "../device.h"

#include <unistd.h>

#if ON_AMD
// Without the library's own kernels, each dispatch is a region.
#define COUNTABLE "OFFLOAD_AMDGPU_TRANSFER_KERNELS=0 "
enum { MOST = 100 };

static int *cells[MOST], results[MOST];

static void launch_all(int count, int devices) {
  for (int i = 0; i < count; i++) {
    int *cell = cells[i], *result = &results[i];
#pragma omp target nowait device(i % devices) is_device_ptr(cell) map(from : result[0 : 1])
    *result = *cell = i + 1;
  }
}

// The GPUs finish nothing until they have been given every region.
static void check_in_flight(int count, int devices) {
  simulator_counters();
  for (int i = 0; i < count; i++)
    cells[i] = omp_target_alloc(sizeof(int), i % devices);
  launch_all(devices, devices);
#pragma omp taskwait
  uint64_t before = simulator_counters().dispatch_packets;
  hold_simulated_queues(true);
  launch_all(count, devices);
  for (int i = 0; i < 500 && simulator_counters().dispatch_packets < before + count; i++)
    usleep(10000);
  uint64_t submitted = simulator_counters().dispatch_packets - before;
  hold_simulated_queues(false);
#pragma omp taskwait
  EQUAL(submitted, count);
  CHECK(counts_from(1, results, count));
}

CASE(in_flight, one_thread_reaches_eight_gpus,
     COUNTABLE "HSA_SIM_GPUS=gfx90a,gfx90a,gfx90a,gfx90a,gfx90a,gfx90a,gfx90a,gfx90a") {
  check_in_flight(8, 8);
}

CASE(in_flight, one_gpu_gets_a_hundred, COUNTABLE) { check_in_flight(MOST, 1); }

void *llvm_omp_target_alloc_host(size_t size, int device);

CASE(in_flight, a_short_region_ends_before_long_ones, "HSA_SIM_SEED=0") {
  enum { LONG = 7 };
  simulator_counters();
  volatile int *words = llvm_omp_target_alloc_host((2 + LONG) * sizeof *words, DEVICE);
  for (int i = 0; i < 2 + LONG; i++)
    words[i] = 0;
  for (int i = 0; i < LONG; i++) {
#pragma omp target nowait is_device_ptr(words)
    for (words[2 + i] = 1; !words[0];)
      continue;
    while (!words[2 + i])
      usleep(1000);
  }
#pragma omp target nowait is_device_ptr(words) depend(out : results[0])
  words[1] = 1;
#pragma omp target nowait is_device_ptr(words) depend(in : results[0])
  words[0] = words[1];
#pragma omp taskwait
  EQUAL(words[0], 1);
}
#endif
