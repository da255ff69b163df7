// What reaches the simulated CUDA driver, which cannot run these kernels: a hook stands in for
// them.
#include "../device.h"

#include <stdio.h>
#include <string.h>

enum { DEFAULT_TEAMS = 3200, DEFAULT_THREADS = 128, WARP = 32, REDUCTION_SLOTS = 1024 };

typedef struct {
  uint32_t debug_kind, device_count, device_number, dynamic_memory;
  uint64_t clock_frequency;
  void *indirect_table;
  uint64_t indirect_entries, resident_warps;
} device_environment;

typedef struct {
  uint32_t teams_done, iterations;
  long *reduction_buffer;
} launch_environment;

// The latest launch. Its pointers have gone.
static cuda_sim_launch_t seen;
static uintptr_t arguments[8];
static device_environment environment;

static cuda_sim_verdict_t note(const cuda_sim_launch_t *launch, void *unused) {
  (void)unused;
  seen = *launch;
  CHECK(launch->argument_bytes <= sizeof arguments);
  memcpy(arguments, launch->arguments, launch->argument_bytes);
  size_t size = 0;
  void *global = find_cuda_global(launch, "__omp_rtl_device_environment", &size);
  EQUAL(size, sizeof environment);
  memcpy(&environment, global, size);
  return CUDA_SIM_DONE;
}

#define GRID(teams, threads)                                                                       \
  do {                                                                                             \
    EQUAL(seen.grid[0], teams);                                                                    \
    EQUAL(seen.block[0], threads);                                                                 \
    EQUAL(seen.grid[1] * seen.grid[2] * seen.block[1] * seen.block[2], 1);                         \
  } while (0)

static long sum_on(int device, const int *terms, long count, long first) {
  long sum = first;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(to : terms[0 : count])     \
    device(device)
  for (long i = 0; i < count; i++)
    sum += terms[i];
  return sum;
}

// Does the work of that region through its arguments, using the whole reduction buffer.
static cuda_sim_verdict_t reduce(const cuda_sim_launch_t *launch, void *unused) {
  note(launch, unused);
  CHECK(strstr(launch->name, "_sum_on_l"));
  EQUAL(launch->param_count, 4);
  const launch_environment *own = (void *)arguments[0];
  long count = arguments[1], *sum = (void *)arguments[2];
  const int *terms = (void *)arguments[3];
  CHECK(own->teams_done == 0 && own->iterations == 0);
  memset(own->reduction_buffer, 0, REDUCTION_SLOTS * sizeof *sum);
  for (long i = 0; i < count; i++)
    own->reduction_buffer[i % REDUCTION_SLOTS] += terms[i];
  for (int slot = 0; slot < REDUCTION_SLOTS; slot++)
    *sum += own->reduction_buffer[slot];
  CHECK(own->teams_done == 0 && own->iterations == 0);
  return CUDA_SIM_DONE;
}

static void check_sum(int device, long count) {
  static int terms[1000000];
  hook_cuda_launches(reduce);
  count_from(1, terms, count);
  EQUAL(sum_on(device, terms, count, 7), 7 + count * (count + 1) / 2);
  CHECK(arguments[3] != (uintptr_t)terms);
}

CASE(nvidia, a_reduction_gets_its_grid_environment_and_arguments) {
  check_sum(0, 1000000);
  GRID(DEFAULT_TEAMS, DEFAULT_THREADS);
  CHECK(seen.dynamic_shared_bytes == 0 && !seen.cooperative);
  check_sum(0, 5000);
  GRID((5000 + WARP - 1) / WARP, WARP);
}

CASE(nvidia, the_device_environment_describes_the_gpu,
     TWO_DEVICES " LIBOMPTARGET_DEVICE_RTL_DEBUG=3 LIBOMPTARGET_SHARED_MEMORY_SIZE=512") {
  for (int device = 1; device >= 0; device--) {
    check_sum(device, 100);
    EQUAL(seen.device, device);
    EQUAL(seen.dynamic_shared_bytes, 512);
    EQUAL(environment.debug_kind, 3);
    EQUAL(environment.device_count, 2);
    EQUAL(environment.device_number, device);
    EQUAL(environment.dynamic_memory, 512);
    EQUAL(environment.clock_frequency, 1000000000);
    EQUAL(environment.indirect_entries, 0);
    // An H100 has 132 multiprocessors of 2,048 threads.
    EQUAL(environment.resident_warps, 132 * 2048 / WARP);
  }
}

CASE(nvidia, a_reduction_allocates_and_times_nothing_in_steady_state) {
  check_sum(0, 100);
  cuda_sim_counters_t before = cuda_simulator_counters();
  for (int i = 0; i < 20; i++)
    check_sum(0, 100);
  cuda_sim_counters_t after = cuda_simulator_counters();
  EQUAL(after.launches - before.launches, 20);
  EQUAL(after.allocations, before.allocations);
  EQUAL(after.timing_records, 0);
  // The terms and the sum go in, and the sum comes out. The launch environment is there already.
  EQUAL(after.copies - before.copies, 3 * 20);
}

static int sink;
#pragma omp declare target enter(sink)

static void loop(long count) {
  hook_cuda_launches(note);
#pragma omp target teams distribute parallel for
  for (long i = 0; i < count; i++)
    sink = i;
}

CASE(nvidia, a_kernel_without_a_reduction_gets_no_launch_environment) {
  loop(77);
  EQUAL(seen.param_count, 2);
  EQUAL(arguments[0], UINTPTR_MAX);
  EQUAL(arguments[1], 77);
}

CASE(nvidia, teams_grow_with_the_loop, "LIBOMPTARGET_AMDGPU_TEAMS_PER_CU=1") {
  loop(100);
  GRID(4, WARP);
  loop(40 * DEFAULT_TEAMS);
  GRID(40 * DEFAULT_TEAMS / 64, 64);
  loop(1L << 40);
  GRID(DEFAULT_TEAMS, DEFAULT_THREADS);
}

CASE(nvidia, a_grid_may_have_over_32_bits_of_threads,
     "LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT=0") {
  loop(1L << 33);
  GRID((1L << 33) / DEFAULT_THREADS, DEFAULT_THREADS);
}

CASE(nvidia, the_environment_caps_the_grid, "OMP_NUM_TEAMS=3 OMP_TEAMS_THREAD_LIMIT=16") {
  loop(1000);
  GRID(3, 16);
}

#pragma omp begin declare target
// Unoptimised, so that its callers cannot be turned into SPMD kernels.
__attribute__((optnone, noinline)) static void serial_step(void) { sink++; }
#pragma omp end declare target

CASE(nvidia, clauses_set_the_grid) {
  hook_cuda_launches(note);
#pragma omp target teams distribute parallel for num_teams(5) thread_limit(96)
  for (int i = 0; i < 10; i++)
    sink = i;
  GRID(5, 96);
#pragma omp target teams
  serial_step();
  GRID(DEFAULT_TEAMS, DEFAULT_THREADS);
#pragma omp target
  serial_step();
  GRID(1, DEFAULT_THREADS);
}

CASE(nvidia, generic_mode_adds_a_warp) {
  hook_cuda_launches(note);
  volatile int threads = 64;
#pragma omp target teams num_teams(2) thread_limit(threads)
  {
    serial_step();
#pragma omp parallel
    sink = omp_get_thread_num();
  }
  GRID(2, 64 + WARP);
}

CASE(nvidia, a_bare_kernel_has_three_dimensions) {
  hook_cuda_launches(note);
#pragma omp target teams ompx_bare num_teams(3, 5, 7) thread_limit(8, 4, 2)
  sink = omp_get_device_num();
  CHECK(seen.grid[0] == 3 && seen.grid[1] == 5 && seen.grid[2] == 7);
  CHECK(seen.block[0] == 8 && seen.block[1] == 4 && seen.block[2] == 2);
}

// Past 48 KiB the driver has to be asked first.
CASE(nvidia, dynamic_team_memory_reaches_the_driver) {
  hook_cuda_launches(note);
  for (int size = 256; size <= 200000; size *= 24) {
#pragma omp target parallel ompx_dyn_cgroup_mem(size)
    *(int *)llvm_omp_target_dynamic_shared_alloc() = 1;
    EQUAL(seen.dynamic_shared_bytes, size);
  }
}

static cuda_sim_verdict_t trap(const cuda_sim_launch_t *launch, void *unused) {
  (void)launch, (void)unused;
  return CUDA_SIM_TRAP;
}

CASE(nvidia, a_trap_ends_the_program) {
  expect_fatal_error();
  expect_message("fatal error");
  hook_cuda_launches(trap);
#pragma omp target
  sink = 1;
}

CASE(nvidia, the_context_of_the_device_last_used_stays_current, TWO_DEVICES) {
  int x = 0;
  hook_cuda_launches(note);
#pragma omp target device(1)
  sink = 1;
  EQUAL(current_nvidia_gpu(), 1);
#pragma omp target enter data map(to : x) device(0)
  EQUAL(current_nvidia_gpu(), 0);
  omp_target_free(omp_target_alloc(4, 1), 1);
  CHECK(omp_target_is_present(&x, 0));
  EQUAL(current_nvidia_gpu(), 1);
}

static cuda_sim_verdict_t print(const cuda_sim_launch_t *launch, void *unused) {
  (void)launch, (void)unused;
  print_as_cuda_kernel("kernel\n");
  return CUDA_SIM_DONE;
}

CASE(nvidia, printf_keeps_its_order_with_the_hosts) {
  expect_message("^kernel\\nhost\\n$");
  FILE *runner = stdout;
  stdout = stderr;
  hook_cuda_launches(print);
#pragma omp target
  printf("kernel\n");
  printf("host\n");
  stdout = runner;
}
