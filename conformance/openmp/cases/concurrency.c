// Deferred regions, and host threads that use one device at once.
#include "../device.h"

#include <unistd.h>

enum { THREADS = 4, ROUNDS = 100 };

CASE(nowait, regions_are_done_after_taskwait) {
  int a[16] = {0}, *p = a;
  for (int i = 0; i < 16; i++) {
#pragma omp target nowait map(from : p[i : 1])
    p[i] = i + 1;
  }
#pragma omp taskwait
  CHECK(counts_from(1, a, 16) && !is_present(a));
}

static void run_pipeline(void) {
  int x = 1, halfway = 0;
#pragma omp target enter data map(to : x) nowait depend(out : x)
  for (int digit = 2; digit < 6; digit++) {
#pragma omp target map(tofrom : x) nowait depend(inout : x)
    x = 10 * x + digit;
  }
#pragma omp target update from(x) nowait depend(inout : x)
#pragma omp task shared(x, halfway) depend(inout : x)
  halfway = x, x = 7;
#pragma omp target update to(x) nowait depend(inout : x)
#pragma omp target map(tofrom : x) depend(inout : x)
  x++;
#pragma omp target exit data map(from : x) nowait depend(inout : x)
#pragma omp taskwait
  CHECK(halfway == 12345 && x == 8 && !is_present(&x));
}

CASE(nowait, depend_orders_data_kernels_and_host_tasks) { run_pipeline(); }

CASE(nowait, works_inside_a_parallel_region) {
#pragma omp parallel num_threads(2)
  run_pipeline();
}

CASE(nowait, works_without_helper_threads, "LIBOMP_USE_HIDDEN_HELPER_TASK=0") {
#pragma omp parallel num_threads(2)
  run_pipeline();
}

static void use_own_data(int thread) {
  int a[8];
  for (int round = 0; round < ROUNDS; round++) {
    count_from(round, a, 8);
#pragma omp target map(tofrom : a)
    for (int i = 0; i < 8; i++)
      a[i] += thread;
    CHECK(counts_from(round + thread, a, 8));
  }
}

CASE(threads, map_their_own_data) { on_threads(THREADS, use_own_data); }

static void use_own_device(int thread) {
  omp_set_default_device(thread % 2);
  use_own_data(thread);
}

CASE(threads, start_two_devices_at_once, TWO_DEVICES) { on_threads(THREADS, use_own_device); }

enum { IDLE, SPINNING, RELEASED };
static int *stage;

static void spin_or_map(int thread) {
  int x = 5, *flag = stage;
  if (thread == 0) {
#pragma omp target map(tofrom : x) is_device_ptr(flag)
    {
      __atomic_store_n(flag, SPINNING, __ATOMIC_SEQ_CST);
      while (__atomic_load_n(flag, __ATOMIC_SEQ_CST) != RELEASED)
        continue;
      x++;
    }
    EQUAL(x, 6);
    return;
  }
  while (__atomic_load_n(flag, __ATOMIC_SEQ_CST) != SPINNING)
    continue;
#pragma omp target data map(tofrom : x)
  poke(&x, 7);
  EQUAL(x, 7);
  __atomic_store_n(flag, RELEASED, __ATOMIC_SEQ_CST);
}

CASE(threads, map_their_data_while_another_runs_a_kernel) {
  stage = omp_alloc(sizeof *stage, llvm_omp_target_host_mem_alloc);
  *stage = IDLE;
  alarm(10); // a library that waits for the kernel waits for ever
  on_threads(2, spin_or_map);
}

enum { LARGE = 1 << 14 };
static int input[LARGE];

static void read_shared_array(int thread) {
  for (int round = 0; round < ROUNDS; round++) {
    int last = 0;
#pragma omp target map(to : input) map(from : last)
    last = input[LARGE - 1 - thread];
    EQUAL(last, LARGE - thread);
    // Fills freed storage with other values, so that a missed copy shows.
    int other[LARGE];
    count_from(-LARGE, other, LARGE);
#pragma omp target data map(to : other)
    CHECK(is_present(other));
  }
}

CASE(threads, wait_for_the_copy_of_shared_data) {
  count_from(1, input, LARGE);
  on_threads(THREADS, read_shared_array);
  CHECK(!is_present(input));
}

static struct {
  int skipped, first, values[256], *data, last;
} shared = {.first = 1, .values[255] = 20, .data = input, .last = 300};

static void read_shared_members(int thread) {
  for (int round = 0; round < ROUNDS; round++) {
    int sum = thread;
#pragma omp target map(to : shared.first, shared.values, shared.last) map(tofrom : sum)
    sum += shared.first + shared.values[255] + shared.last;
    EQUAL(sum, 321 + thread);
  }
}

CASE(threads, share_members_of_a_structure) {
  on_threads(THREADS, read_shared_members);
  CHECK(!is_present(&shared.first));
}

static void read_through_shared_pointer(int thread) {
  for (int round = 0; round < ROUNDS; round++) {
    int seen = 0;
#pragma omp target map(to : shared, shared.data[0 : 64]) map(from : seen)
    seen = shared.data[thread];
    EQUAL(seen, thread + 1);
  }
}

CASE(threads, share_an_attached_pointer) {
  count_from(1, input, LARGE);
  on_threads(THREADS, read_through_shared_pointer);
  CHECK(shared.data == input && !is_present(&shared) && !is_present(input));
}

static int tallies[THREADS];

static void count_in_shared_array(int thread) {
  for (int round = 0; round < ROUNDS; round++) {
#pragma omp target map(tofrom : tallies)
    tallies[thread]++;
  }
}

CASE(threads, lose_no_write_to_a_mapping_that_comes_and_goes) {
  on_threads(THREADS, count_in_shared_array);
  for (int i = 0; i < THREADS; i++)
    EQUAL(tallies[i], ROUNDS);
  CHECK(!is_present(tallies));
}

CASE(threads, keep_an_exact_count) {
  int x = 1;
#pragma omp parallel for num_threads(THREADS)
  for (int i = 0; i < 2001; i++) {
#pragma omp target enter data map(to : x)
  }
#pragma omp parallel for num_threads(THREADS)
  for (int i = 0; i < 2000; i++) {
#pragma omp target exit data map(release : x)
  }
  EQUAL(peek(&x), 1);
#pragma omp target exit data map(release : x)
  CHECK(!is_present(&x));
}
