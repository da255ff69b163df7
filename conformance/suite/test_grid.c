// What kernel.h gives a kernel: barriers and atomics, and on the host, cores.
#include "fixture.h"
#include "runner.h"
#include <dlfcn.h>
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static uint32_t *numbered(uint32_t count) {
  uint32_t *values = pinned_memory(count * sizeof *values);
  for (uint32_t i = 0; i < count; i++)
    values[i] = i;
  return values;
}

static void check_rotated(const uint32_t *values, uint32_t groups, uint32_t size, uint32_t steps) {
  for (uint32_t i = 0; i < groups * size; i++)
    EQUAL(values[i], i - i % size + (i + steps) % size);
}

static void check_rotation(ol_queue_handle_t on, ol_symbol_handle_t rotate, ol_dimensions_t grid,
                           ol_dimensions_t group) {
  uint32_t groups = grid.x * grid.y * grid.z, size = group.x * group.y * group.z;
  uint32_t *values = numbered(groups * size);
  ol_kernel_launch_size_args_t shape = {3, grid, group, 0};
  OK(launch(on, rotate, &shape, ARGUMENTS(values, 3u)));
  if (on)
    OK(olSyncQueue(on));
  check_rotated(values, groups, size, 3);
}

static ol_symbol_handle_t rotate(void) { return kernel_in(load("barriers"), "rotate"); }

TEST(grid, barriers_hold_in_loops_and_called_functions) {
  ol_symbol_handle_t code = rotate();
  const uint32_t sizes[] = {1, 2, 63, 1024, 65, 256};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    note("groups of %u", sizes[i]);
    check_rotation(queue, code, (ol_dimensions_t){3, 1, 1}, (ol_dimensions_t){sizes[i], 1, 1});
  }
}

TEST(grid, barriers_keep_ids_in_three_dimensions) {
  check_rotation(queue, rotate(), (ol_dimensions_t){3, 2, 4}, (ol_dimensions_t){5, 3, 7});
}

TEST(grid, barriers_do_not_wait_for_threads_that_returned) {
  enum { GROUPS = 2, THREADS = 200 };
  ol_symbol_handle_t reverse_some = kernel_in(load("barriers"), "reverse_some");
  const uint32_t ranges[][2] = {{0, 99}, {75, 199}, {13, 141}, {199, 199}};
  for (size_t r = 0; r < LENGTH(ranges); r++) {
    uint32_t first = ranges[r][0], last = ranges[r][1], *values = numbered(GROUPS * THREADS);
    ol_kernel_launch_size_args_t shape = {3, {GROUPS, 1, 1}, {10, 4, 5}, 0};
    OK(launch(NULL, reverse_some, &shape, ARGUMENTS(values, first, last)));
    for (uint32_t i = 0; i < GROUPS * THREADS; i++) {
      uint32_t rank = i % THREADS;
      EQUAL(values[i], rank < first || rank > last ? i : i - rank + first + last - rank);
    }
  }
}

TEST(grid, barriers_go_on_as_threads_leave) {
  enum { GROUPS = 3, THREADS = 256 };
  uint32_t *seen = numbered(GROUPS * THREADS);
  OK(launch(NULL, kernel_in(load("barriers"), "leave_in_turn"), GRID(GROUPS, THREADS),
            ARGUMENTS(seen)));
  const uint32_t expected[] = {256, 256 + 192, 256 + 192 + 128, 256 + 192 + 128 + 64};
  for (uint32_t i = 0; i < GROUPS * THREADS; i++)
    EQUAL(seen[i], expected[i % THREADS / 64]);
}

TEST(grid, barriers_keep_private_values) {
  enum { THREADS = 96, COUNT = 2 * THREADS, DEPTH = 5 };
  uint32_t *sums = numbered(COUNT);
  double *reals = pinned_memory(COUNT * sizeof *reals);
  for (uint32_t i = 0; i < COUNT; i++)
    reals[i] = i;
  OK(launch(NULL, kernel_in(load("barriers"), "keep_private_values"), GRID(2, THREADS),
            ARGUMENTS(sums, reals, (uint32_t)DEPTH)));
  for (uint32_t i = 0; i < COUNT; i++) {
    uint32_t opposite = THREADS - 1 - i % THREADS;
    EQUAL(sums[i], (DEPTH + 1) * (2 * opposite + opposite % 8) + DEPTH * (DEPTH + 1) / 2);
    EQUAL(reals[i], i * 0.5 + 1);
  }
}

TEST(grid, launches_on_several_queues_keep_apart) {
  enum { QUEUES = 4, GROUPS = 6, THREADS = 70 };
  ol_symbol_handle_t code = rotate();
  ol_queue_handle_t queues[QUEUES];
  uint32_t *values[QUEUES], rounds = scaled(20, 2);
  for (uint32_t q = 0; q < QUEUES; q++) {
    queues[q] = new_queue(device);
    values[q] = numbered(GROUPS * THREADS);
  }
  for (uint32_t round = 0; round < rounds; round++)
    for (uint32_t q = 0; q < QUEUES; q++)
      OK(launch(queues[q], code, GRID(GROUPS, THREADS), ARGUMENTS(values[q], q + 1)));
  for (uint32_t q = 0; q < QUEUES; q++) {
    finish_queue(queues[q]);
    check_rotated(values[q], GROUPS, THREADS, rounds * (q + 1));
  }
}

#define PREPARE_CELLS(cells, least, greatest)                                                      \
  (cells[LEAST] = greatest, cells[GREATEST] = least, cells[BITS_LEFT] = -1)

#define CHECK_CELLS(cells, base, top_bit)                                                          \
  do {                                                                                             \
    EQUAL(cells[TICKETS], count);                                                                  \
    EQUAL(cells[TICKET_SUM], count * (count - 1) / 2);                                             \
    CHECK(cells[LEAST] == base);                                                                   \
    CHECK(cells[GREATEST] == base + count - 1);                                                    \
    CHECK(cells[BITS_SET] == ~(top_bit) && cells[BITS_LEFT] == top_bit);                           \
    EQUAL(cells[SWAPPED_IN] + cells[SWAPPED_OUT], count * (count + 1) / 2);                        \
    CHECK(cells[SWAPPED_IN] > 0);                                                                  \
    EQUAL(cells[COMPARED], 3 * count);                                                             \
  } while (0)

static void check_atomics(const char *name, uint32_t groups, uint32_t threads) {
  tallies start = {0}, *shared = device_memory(sizeof start);
  PREPARE_CELLS(start.i32, INT32_MIN, INT32_MAX);
  PREPARE_CELLS(start.u32, 0, UINT32_MAX);
  PREPARE_CELLS(start.i64, INT64_MIN, INT64_MAX);
  PREPARE_CELLS(start.u64, 0, UINT64_MAX);
  upload(shared, &start, sizeof start);
  OK(launch(NULL, kernel_in(load("atomics"), name), GRID(groups, threads), ARGUMENTS(shared)));
  const tallies *end = download(shared, sizeof *end);
  const int64_t count = groups * threads;
  CHECK_CELLS(end->i32, -TALLY_OFFSET, INT32_MIN);
  CHECK_CELLS(end->u32, (1u << 31) - TALLY_OFFSET, 1u << 31);
  CHECK_CELLS(end->i64, -TALLY_OFFSET, INT64_MIN);
  CHECK_CELLS(end->u64, (1ul << 63) - TALLY_OFFSET, 1ul << 63);
  EQUAL(end->f32[0], count * 0.5);
  EQUAL(end->f32[1], count * (count - 1) * 0.25);
  EQUAL(end->f64[0], count * 0.25);
  EQUAL(end->f64[1], count * (count - 1) * 0.125);
}

// The host needs many groups before two cores work at once. The sums stay exact in a float.
TEST(grid, atomics_work_in_global_memory) {
  check_atomics("contend_in_global_memory", device == host ? 128 : 3, 40);
}

TEST(grid, atomics_work_in_group_memory) { check_atomics("contend_in_group_memory", 1, 100); }

TEST(grid, fence_publishes_earlier_writes) {
  enum { GROUPS = 300 };
  uint32_t *words = device_memory((GROUPS + 2) * sizeof *words);
  upload(words, pageable_memory((GROUPS + 2) * sizeof *words), (GROUPS + 2) * sizeof *words);
  OK(launch(NULL, kernel_in(load("atomics"), "last_group_adds"), GRID(GROUPS, 1),
            ARGUMENTS(words + 2, words + 1, words)));
  EQUAL(*(uint32_t *)download(words, sizeof *words), GROUPS * (GROUPS + 1) / 2);
}

// The host's cores

static uint32_t cores(void) {
  return INFO(Device, uint32_t, host, OL_DEVICE_INFO_NUM_COMPUTE_UNITS);
}

static void need_two_cores(void) {
  if (cores() < 2)
    lacking("two cores");
}

static size_t thread_count(void) { return count_entries("/proc/self/task"); }

static ol_symbol_handle_t host_kernel(const char *name) { return kernel_in(load("threads"), name); }

// Hangs unless a group runs on every core at once.
static void meet_on_every_core(void) {
  uint32_t *arrived = pinned_memory(sizeof *arrived);
  OK(launch(NULL, host_kernel("meet"), GRID(cores(), 1), ARGUMENTS(arrived, cores())));
  EQUAL(*arrived, cores());
}

// Launches `groups` groups from this thread, and says how many it ran itself.
static uint32_t groups_run_here(ol_symbol_handle_t nap, uint32_t groups, uint32_t microseconds) {
  int32_t threads[groups], self = gettid();
  OK(launch(NULL, nap, GRID(groups, 1), ARGUMENTS(&threads[0], microseconds)));
  uint32_t here = 0;
  for (uint32_t i = 0; i < groups; i++)
    here += threads[i] == self;
  return here;
}

TEST(grid, host_uses_every_core, .needs = HOST_DEVICE) { meet_on_every_core(); }

static long voluntary_switches(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;
}

TEST(grid, host_shares_only_long_launches, .needs = HOST_DEVICE | FULL_RUN) {
  need_two_cores();
  ol_symbol_handle_t nap = host_kernel("nap_and_note_thread");
  // Each pause is one switch, and lets the helpers fall asleep. Waking one would be another.
  long before = voluntary_switches();
  for (int i = 0; i < 200; i++) {
    groups_run_here(nap, 2, 0);
    usleep(500);
  }
  COMPARE(voluntary_switches() - before, <, 300 + cores());
  COMPARE(groups_run_here(nap, 40, 5000), <, 40);
}

TEST(grid, host_keeps_to_the_affinity_mask, .needs = HOST_DEVICE) {
  need_two_cores();
  meet_on_every_core();
  cpu_set_t all, one;
  EQUAL(sched_getaffinity(0, sizeof all, &all), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
  EQUAL(groups_run_here(host_kernel("nap_and_note_thread"), 20, 2000), 20);
  EQUAL(sched_setaffinity(0, sizeof all, &all), 0);
  meet_on_every_core();
}

TEST(grid, host_helpers_sleep_when_idle, .needs = HOST_DEVICE | FULL_RUN) {
  meet_on_every_core();
  settle();
  long switches = voluntary_switches();
  clock_t used = clock();
  usleep(300000);
  COMPARE(voluntary_switches() - switches, <, 10);
  COMPARE(clock() - used, <, CLOCKS_PER_SEC / 50);
}

TEST(grid, host_helpers_round_as_the_launching_thread_does, .needs = HOST_DEVICE) {
  meet_on_every_core();
  uint32_t *arrived = pinned_memory(sizeof *arrived);
  float *numbers = pinned_memory(cores() * sizeof *numbers);
  for (uint32_t i = 0; i < cores(); i++)
    numbers[i] = 1;
  fesetround(FE_DOWNWARD);
  OK(launch(NULL, host_kernel("meet_and_divide"), GRID(cores(), 1), ARGUMENTS(arrived, numbers)));
  fesetround(FE_TONEAREST);
  for (uint32_t i = 1; i < cores(); i++)
    EQUAL(numbers[i], numbers[0]);
}

// Ties up a worker and every helper until the returned word is raised.
static uint32_t *block_every_core(ol_queue_handle_t on) {
  uint32_t *arrived = pinned_memory(sizeof *arrived);
  OK(launch(on, host_kernel("meet"), GRID(cores(), 1), ARGUMENTS(arrived, cores() + 1)));
  await_value(arrived, cores());
  return arrived;
}

static void check_many_groups(ol_queue_handle_t on) {
  check_rotation(on, rotate(), (ol_dimensions_t){50, 1, 1}, (ol_dimensions_t){64, 1, 1});
}

TEST(grid, blocked_host_kernel_does_not_starve_another_queue, .needs = HOST_DEVICE) {
  ol_queue_handle_t blocked = new_queue(host);
  uint32_t *arrived = block_every_core(blocked);
  check_many_groups(queue);
  __atomic_fetch_add(arrived, 1, __ATOMIC_RELAXED);
  finish_queue(blocked);
}

static void use_every_core_after_fork(void) {
  expect_unclean_exit();
  meet_on_every_core();
  check_many_groups(NULL);
}

TEST(grid, forked_child_uses_every_core, .needs = HOST_DEVICE) {
  meet_on_every_core();
  in_child(use_every_core_after_fork);
  uint32_t *arrived = block_every_core(queue);
  in_child(use_every_core_after_fork);
  __atomic_fetch_add(arrived, 1, __ATOMIC_RELAXED);
}

static void exit_under_a_blocked_grid(void) {
  expect_unclean_exit();
  set_up();
  block_every_core(queue);
}

TEST(grid, exit_does_not_wait_for_host_groups, .needs = HOST_DEVICE, .bare = true) {
  in_child(exit_under_a_blocked_grid);
}

static size_t mapped_bytes(void) {
  FILE *file = fopen("/proc/self/statm", "r");
  size_t pages;
  CHECK(file && fscanf(file, "%zu", &pages) == 1);
  fclose(file);
  return pages * sysconf(_SC_PAGESIZE);
}

// The stacks for barriers, known by their size and the guard below.
static size_t barrier_stacks(void) {
  FILE *file = fopen("/proc/self/maps", "r");
  CHECK(file);
  size_t start, end, guard = 0, stacks = 0;
  for (char access[5]; fscanf(file, "%zx-%zx %4s%*[^\n]", &start, &end, access) == 3;) {
    stacks += end - start == MIB && guard >= 4 * MIB;
    guard = access[0] == '-' ? end - start : 0;
  }
  fclose(file);
  return stacks;
}

TEST(grid, shutdown_releases_host_threads_and_stacks, .needs = HOST_DEVICE, .bare = true) {
  size_t threads = thread_count();
  for (size_t round = 0; round < scaled(20, 3); round++) {
    set_up();
    meet_on_every_core();
    check_many_groups(queue);
    CHECK(barrier_stacks() >= 1 && barrier_stacks() <= cores());
    tear_down();
    EQUAL(barrier_stacks(), 0);
    // A joined thread stays listed for a moment.
    for (int i = 0; i < 1000 && thread_count() > threads; i++)
      sleep_ms(1);
    EQUAL(thread_count(), threads);
  }
}

// The host's barriers

static ol_result_t hoard(ol_symbol_handle_t code, uint32_t threads, uint32_t bytes) {
  uint32_t intact = 0;
  ol_result_t result = launch(NULL, code, GRID(1, threads), ARGUMENTS(&intact, bytes));
  CHECK(result || intact == threads);
  return result;
}

TEST(grid, host_thread_keeps_nearly_a_mebibyte_of_stack, .needs = HOST_DEVICE) {
  OK(hoard(host_kernel("hoard"), 4, MIB - 4 * KIB));
}

TEST(grid, host_stack_overflow_meets_a_guard, .needs = HOST_DEVICE | FULL_RUN) {
  ol_symbol_handle_t code = host_kernel("hoard");
  pid_t child = fork_dependent();
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    hoard(code, 2, 2 * MIB);
    _exit(0);
  }
  int status;
  EQUAL(waitpid(child, &status, 0), child);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

TEST(grid, host_barrier_without_memory_fails_the_launch, .needs = HOST_DEVICE | FULL_RUN) {
  ol_symbol_handle_t code = host_kernel("hoard");
  struct rlimit usual;
  EQUAL(getrlimit(RLIMIT_AS, &usual), 0);
  EQUAL(setrlimit(RLIMIT_AS, &(struct rlimit){mapped_bytes() + 4 * MIB, usual.rlim_max}), 0);
  REFUSED(OUT_OF_RESOURCES, hoard(code, 2, 16), "hoard", "stack");
  EQUAL(setrlimit(RLIMIT_AS, &(struct rlimit){mapped_bytes() + 64 * MIB, usual.rlim_max}), 0);
  REFUSED(OUT_OF_RESOURCES, hoard(code, 1024, MIB / 2), "hoard", "wait at a barrier");
  OK(hoard(code, 1024, KIB));
  EQUAL(setrlimit(RLIMIT_AS, &usual), 0);
}

TEST(grid, host_runs_an_image_with_the_short_descriptor, .needs = HOST_DEVICE) {
  uint32_t *sum = pinned_memory(sizeof *sum);
  OK(launch(NULL, kernel_in(load("short_descriptor"), "add_first_ids"), GRID(100, 3),
            ARGUMENTS(sum)));
  EQUAL(*sum, 3 * 99 * 100 / 2);
}

TEST(grid, host_image_serves_a_caller_of_the_short_descriptor, .needs = HOST_DEVICE) {
  struct group {
    uint32_t num_groups[3], group_size[3], group_id[3];
    void *dynamic_memory;
  };
  void *library = dlopen(image_path("barriers", "host"), RTLD_NOW);
  CHECK(library);
  const struct {
    uint32_t version, num_params;
    const void *params;
    void (*run_group)(const void *args, const struct group *group);
  } *descriptor = dlsym(library, "ol_kernel_rotate");
  CHECK(descriptor && descriptor->version == 1 && descriptor->num_params == 2);
  _Alignas(64) struct {
    uint32_t *values, steps;
  } args = {numbered(2 * 100), 7};
  for (uint32_t id = 0; id < 2; id++)
    descriptor->run_group(&args, &(struct group){{2, 1, 1}, {100, 1, 1}, {id, 0, 0}, NULL});
  check_rotated(args.values, 2, 100, 7);
  dlclose(library);
}
