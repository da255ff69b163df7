// Execution modes, grids and reductions.
#include "../device.h"

enum { COUNT = 1000 };

CASE(kernels, spmd_runs_each_iteration_once) {
  int a[COUNT];
  count_from(0, a, COUNT);
  for (int count = 0; count <= COUNT; count = 3 * count + 1) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < count; i++)
      a[i] += 1;
    for (int i = 0; i < count; i++)
      a[i] -= 1;
    CHECK(counts_from(0, a, COUNT));
  }
}

#pragma omp begin declare target
// Unoptimised, so that its callers cannot be turned into SPMD kernels.
__attribute__((optnone, noinline)) static int serial_step(int *calls) { return ++*calls; }
#pragma omp end declare target

CASE(kernels, generic_alternates_serial_and_parallel_parts) {
  int a[3][40] = {{0}}, calls[3] = {0};
#pragma omp target teams distribute num_teams(3) thread_limit(64)
  for (int row = 0; row < 3; row++)
    for (int round = 0; round < 2; round++) {
      int step = serial_step(&calls[row]);
#pragma omp parallel for
      for (int i = 0; i < 40; i++)
        a[row][i] += step == 1 ? i : step;
    }
  for (int row = 0; row < 3; row++)
    CHECK(calls[row] == 2 && counts_from(2, a[row], 40));
}

CASE(kernels, a_region_without_teams_runs_once) {
  int runs = 0, teams = 0;
#pragma omp target map(tofrom : runs, teams)
  {
#pragma omp atomic
    runs++;
    teams = omp_get_num_teams();
  }
  CHECK(runs == 1 && teams == 1);
}

CASE(kernels, threads_meet_at_a_barrier) {
  int slots[2] = {0}, seen[2] = {0};
#pragma omp target parallel num_threads(2)
  {
    int self = omp_get_thread_num();
    slots[self] = self + 1;
#pragma omp barrier
    seen[self] = slots[1 - self];
  }
  CHECK(seen[0] == 2 && seen[1] == 1);
}

CASE(kernels, num_teams_is_obeyed) {
  int runs[3] = {0};
#pragma omp target teams num_teams(2)
  runs[omp_get_team_num()] += omp_get_num_teams();
  CHECK(runs[0] == 2 && runs[1] == 2 && runs[2] == 0);
}

static long sum_below(int count, int first) {
  long sum = first;
#pragma omp target teams distribute parallel for reduction(+ : sum) num_teams(3) thread_limit(64)
  for (int i = 0; i < count; i++)
    sum += i;
  return sum;
}

CASE(reductions, across_teams_again_and_again) {
  for (int count = 0; count < 1000; count += 111)
    EQUAL(sum_below(count, 7), 7 + count * (count - 1) / 2);
}

static void reduce_repeatedly(int thread) {
  for (int round = 0; round < 20; round++) {
    int count = 300 + 100 * thread + round;
    EQUAL(sum_below(count, thread), thread + count * (count - 1) / 2);
  }
}

CASE(reductions, from_two_threads_at_once) { on_threads(2, reduce_repeatedly); }

CASE(reductions, of_several_variables_and_sizes) {
  EQUAL(sum_below(10, 0), 45);
  double total = 0;
  int most = -1, bins[4] = {0};
#pragma omp target teams distribute parallel for reduction(+ : total, bins) reduction(max : most)
  for (int i = 0; i < 200; i++) {
    total += 0.5;
    bins[i % 4] += i % 4;
    most = i > most ? i : most;
  }
  CHECK(total == 100 && most == 199 && bins[0] == 0 && bins[3] == 150);
  EQUAL(sum_below(10, 0), 45);
}

CASE(reductions, in_generic_mode) {
  int sum = 0, calls[8] = {0};
#pragma omp target teams distribute reduction(+ : sum) num_teams(4) thread_limit(64)
  for (int i = 0; i < 8; i++)
    sum += i * serial_step(&calls[i]);
  EQUAL(sum, 28);
}

#if ON_GPU
typedef struct {
  int teams, threads;
} grid;

static grid grid_of_loop(int count) {
  grid seen = {0};
#pragma omp target teams distribute parallel for map(from : seen)
  for (int i = 0; i < count; i++)
    if (i == 0)
      seen = (grid){omp_get_num_teams(), omp_get_num_threads()};
  return seen;
}

static grid grid_asked_for(int teams, int threads) {
  grid seen = {0};
#pragma omp target teams distribute parallel for map(from : seen) num_teams(teams)                 \
    thread_limit(threads)
  for (int i = 0; i < 1; i++)
    seen = (grid){omp_get_num_teams(), omp_get_num_threads()};
  return seen;
}

#define GRID(call, expected_teams, expected_threads)                                               \
  do {                                                                                             \
    grid seen = call;                                                                              \
    EQUAL(seen.teams, expected_teams);                                                             \
    EQUAL(seen.threads, expected_threads);                                                         \
  } while (0)

CASE(grid, follows_the_clauses) { GRID(grid_asked_for(5, 96), 5, 96); }

CASE(grid, spreads_a_short_loop_over_small_teams) { GRID(grid_of_loop(100), 4, 32); }

CASE(grid, takes_the_smallest_team_from_the_environment,
     "LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT=8") {
  GRID(grid_of_loop(100), 13, 8);
}

#if ON_AMD
#define A_TEAM_PER_UNIT "HSA_SIM_COMPUTE_UNITS=104 LIBOMPTARGET_AMDGPU_TEAMS_PER_CU=1"
enum { COMPUTE_UNITS = 104 };

CASE(grid, grows_teams_by_powers_of_two, A_TEAM_PER_UNIT) {
  GRID(grid_of_loop(COMPUTE_UNITS * 40), COMPUTE_UNITS * 40 / 64, 64);
}

CASE(grid, reuses_teams_for_a_long_loop, A_TEAM_PER_UNIT) {
  GRID(grid_of_loop(30000), COMPUTE_UNITS, 256);
}

CASE(grid, need_not_reuse_teams,
     A_TEAM_PER_UNIT " LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT=0") {
  GRID(grid_of_loop(30000), 118, 256);
}
#else
CASE(grid, reuses_teams_for_a_long_loop) { GRID(grid_of_loop(1000000), 3200, 128); }
#endif

CASE(grid, is_capped_by_omp_num_teams, "OMP_NUM_TEAMS=3") { EQUAL(grid_of_loop(1000).teams, 3); }

CASE(grid, follows_num_teams_rather_than_omp_num_teams, "OMP_NUM_TEAMS=3") {
  EQUAL(grid_asked_for(8, 64).teams, 8);
}

CASE(grid, is_capped_by_the_most_specific_form_of_a_variable,
     "OMP_NUM_TEAMS=2 OMP_NUM_TEAMS_DEV=5 OMP_NUM_TEAMS_DEV_0=3 OMP_NUM_TEAMS_DEV_1=4 "
     "OMP_TEAMS_THREAD_LIMIT_ALL=16") {
  EQUAL(grid_of_loop(1000).teams, 3);
  EQUAL(grid_of_loop(1000).threads, 16);
}

CASE(grid, is_capped_by_omp_teams_thread_limit, "OMP_TEAMS_THREAD_LIMIT=16") {
  EQUAL(grid_of_loop(1000).threads, 16);
}

CASE(grid, is_capped_by_the_kernel) {
  int threads = grid_asked_for(1, 5000).threads;
  CHECK(threads >= (ON_AMD ? 256 : 128) && threads <= 1024);
}

CASE(grid, of_a_bare_kernel_has_three_dimensions) {
  int runs[2][3] = {{0}};
#pragma omp target teams ompx_bare num_teams(3, 2) thread_limit(4, 2, 2) map(tofrom : runs)
  {
#ifdef __AMDGPU__
    int *slot = &runs[__builtin_amdgcn_workgroup_id_y()][__builtin_amdgcn_workgroup_id_x()];
#elif defined __NVPTX__
    int *slot = &runs[__nvvm_read_ptx_sreg_ctaid_y()][__nvvm_read_ptx_sreg_ctaid_x()];
#else
    int *slot = runs[0];
#endif
    __atomic_fetch_add(slot, 1, __ATOMIC_RELAXED);
  }
  for (int i = 0; i < 6; i++)
    EQUAL(runs[i / 3][i % 3], 16);
}

// At -O0, clang 22's AMD code looks that memory up at a wild address, on any library.
#if defined(__OPTIMIZE__) || !ON_AMD
CASE(kernels, get_dynamic_team_memory) {
  int seen[64];
#pragma omp target parallel num_threads(64) ompx_dyn_cgroup_mem(64 * sizeof(int)) map(from : seen)
  {
    int *shared = llvm_omp_target_dynamic_shared_alloc(), self = omp_get_thread_num();
    shared[63 - self] = 63 - self;
#pragma omp barrier
    seen[self] = shared[self];
  }
  CHECK(counts_from(0, seen, 64));
}
#endif
#endif

#if ON_AMD
CASE(cost, a_reduction_allocates_nothing_in_steady_state) {
  sum_below(100, 0);
  hsa_sim_counters_t before = simulator_counters();
  for (int i = 0; i < 20; i++)
    EQUAL(sum_below(100, 0), 4950);
  EQUAL(simulator_counters().allocations, before.allocations);
}
#endif

CASE(kernels, know_their_device, TWO_DEVICES) {
  int number = -1, count = -1, others = 0;
#pragma omp target map(from : number, count) map(others) device(1)
  {
    number = omp_get_device_num(), count = omp_get_num_devices();
#pragma omp parallel num_threads(2) reduction(+ : others)
    others += omp_get_device_num() != 1;
  }
  CHECK(number == 1 && count == omp_get_num_devices() && others == 0);
  EQUAL(omp_get_device_num(), HOST);
}
