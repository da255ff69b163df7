// Grids, arguments and group memory.
#include "fixture.h"

static void check_saxpy(void) {
  uint32_t count = scaled(10000, 300);
  float *x = pageable_memory(count * sizeof *x), *y = pageable_memory((count + 1) * sizeof *y);
  for (uint32_t i = 0; i < count; i++) {
    x[i] = i;
    y[i] = 0.5f;
  }
  float *device_x = device_memory(count * sizeof *x),
        *device_y = device_memory((count + 1) * sizeof *y);
  OK(olMemcpy(queue, device_x, device, x, host, count * sizeof *x));
  OK(olMemcpy(queue, device_y, device, y, host, (count + 1) * sizeof *y));
  OK(launch(queue, kernel("saxpy"), GRID(count / 256 + 1, 256),
            ARGUMENTS(2.0f, device_x, device_y, count)));
  OK(olMemcpy(queue, y, host, device_y, device, (count + 1) * sizeof *y));
  OK(olSyncQueue(queue));
  for (uint32_t i = 0; i < count; i++)
    EQUAL(y[i], 2 * i + 0.5);
  EQUAL(y[count], 0);
}

static void check_grid(size_t dimensions, ol_dimensions_t groups, ol_dimensions_t threads) {
  const uint32_t count[] = {groups.x, groups.y, groups.z},
                 size[] = {threads.x, threads.y, threads.z};
  size_t total = count[0] * count[1] * count[2] * size[0] * size[1] * size[2];
  place *places = pinned_memory((total + 1) * sizeof *places);
  ol_kernel_launch_size_args_t shape = {dimensions, groups, threads, 0};
  OK(launch(queue, kernel("locate"), &shape, ARGUMENTS(places)));
  OK(olSyncQueue(queue));
  for (size_t i = 0; i < total; i++) {
    size_t rest = i;
    for (int d = 0; d < 3; rest /= size[d] * count[d], d++) {
      EQUAL(places[i].thread_id[d], rest % size[d]);
      EQUAL(places[i].group_id[d], rest / size[d] % count[d]);
      EQUAL(places[i].group_size[d], size[d]);
      EQUAL(places[i].num_groups[d], count[d]);
    }
  }
  EQUAL(places[total].group_size[0], 0);
}

static void check_three_dimensions(void) {
  check_grid(3, (ol_dimensions_t){3, 2, 4}, (ol_dimensions_t){5, 7, 2});
}

static void check_arguments(void) {
  ol_program_handle_t program = load("arguments");
  int32_t *pair = pinned_memory(2 * sizeof *pair);
  OK(launch(queue, kernel_in(program, "pointer_and_short"), GRID(1, 3),
            ARGUMENTS(pair, (int16_t)-1234)));
  mixed_values *out = pinned_memory(sizeof *out);
  record nested = {-0x123456789ab, -7, 99};
  OK(launch(queue, kernel_in(program, "mixed"), ONE_THREAD,
            ARGUMENTS((int8_t)-5, 2.75, (int16_t)3210, nested, out)));
  OK(olSyncQueue(queue));
  CHECK(pair[0] == -1234 && pair[1] == 3);
  CHECK(out->tiny == -5 && out->real == 2.75 && out->small == 3210);
  CHECK(out->nested.tag == -7 && out->nested.wide == nested.wide && out->nested.last == 99);
}

static void check_dynamic_memory(uint32_t bytes) {
  enum { GROUPS = 3, THREADS = 64 };
  uint32_t *sums = pinned_memory(GROUPS * THREADS * sizeof *sums), words = bytes / 4 / THREADS;
  ol_kernel_launch_size_args_t *shape = GRID(GROUPS, THREADS);
  shape->DynSharedMemory = bytes;
  OK(launch(queue, kernel("sum_in_dynamic_memory"), shape, ARGUMENTS(sums, words)));
  OK(olSyncQueue(queue));
  for (uint32_t i = 0; i < GROUPS * THREADS; i++)
    EQUAL(sums[i], i * words + words * (words - 1) / 2);
}

static void check_recursion(void) {
  uint32_t *sums = pinned_memory(8 * sizeof *sums);
  OK(launch(queue, kernel_in(load("stack"), "recurse"), GRID(2, 4), ARGUMENTS(sums, 40u)));
  OK(olSyncQueue(queue));
  for (uint32_t i = 0; i < 8; i++)
    EQUAL(sums[i], (40 + i) * (41 + i) / 2);
}

static void check_cooperation(void) {
  enum { THREADS = 128, COUNT = 4 * THREADS };
  ol_program_handle_t program = load("group");
  uint32_t *values = pinned_memory(COUNT * sizeof *values), *total = device_memory(sizeof *total);
  for (uint32_t i = 0; i < COUNT; i++)
    values[i] = i;
  upload(total, &values[0], sizeof *total);
  OK(launch(queue, kernel_in(program, "reduce"), GRID(COUNT / THREADS, THREADS),
            ARGUMENTS(values, total)));
  ol_kernel_launch_size_args_t *shape = GRID(1, THREADS);
  shape->DynSharedMemory = THREADS * sizeof *values;
  OK(launch(queue, kernel_in(program, "mirror"), shape, ARGUMENTS(values)));
  OK(olSyncQueue(queue));
  EQUAL(*(uint32_t *)download(total, sizeof *total), COUNT * (COUNT - 1) / 2);
  for (uint32_t i = 0; i < THREADS; i++)
    EQUAL(values[i], 1001 * (THREADS - 1 - i));
}

static uint32_t group_limit(void) {
  return INFO(Device, uint32_t, device, OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE);
}

static size_t group_memory_limit(void) {
  return INFO(Device, uint64_t, device, OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE);
}

TEST(launch, computes_saxpy) { check_saxpy(); }

TEST(launch, numbers_threads_in_three_dimensions) { check_three_dimensions(); }

TEST(launch, ignores_the_dimension_count) {
  check_grid(1, (ol_dimensions_t){2, 2, 2}, (ol_dimensions_t){2, 3, 2});
  check_grid(3, (ol_dimensions_t){2, 1, 1}, (ol_dimensions_t){2, 1, 1});
  check_grid(0, (ol_dimensions_t){1, 1, 2}, (ol_dimensions_t){1, 2, 1});
}

TEST(launch, takes_the_largest_group) {
  check_grid(1, (ol_dimensions_t){2, 1, 1}, (ol_dimensions_t){group_limit(), 1, 1});
}

TEST(launch, takes_the_most_groups_in_each_dimension, .needs = NVIDIA) {
  ol_dimensions_t most =
      INFO(Device, ol_dimensions_t, device, OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION);
  const ol_kernel_launch_size_args_t shapes[] = {{3, {1, most.y, 1}, {1, 2, 1}, 0},
                                                 {3, {1, 1, most.z}, {1, 1, 2}, 0}};
  for (size_t i = 0; i < LENGTH(shapes); i++)
    OK(launch(NULL, kernel("empty"), &shapes[i], NO_ARGUMENTS));
}

// Recent ROCm reports 65,535 for the second and third dimension, but its packets hold more.
TEST(launch, takes_more_than_65535_threads_along_any_dimension, .needs = FULL_RUN) {
  check_grid(2, (ol_dimensions_t){1, 1025, 1}, (ol_dimensions_t){1, 64, 1});
  check_grid(3, (ol_dimensions_t){1, 1, 1025}, (ol_dimensions_t){1, 1, 64});
}

TEST(launch, puts_each_argument_at_its_offset) { check_arguments(); }

TEST(launch, takes_4000_bytes_by_value) {
  ol_symbol_handle_t by_value = kernel_in(load("arguments"), "by_value");
  page *pages = random_bytes(scaled(100, 4) * sizeof *pages, 1);
  page *copies = pinned_memory(scaled(100, 4) * sizeof *pages);
  slow_work(queue);
  for (size_t i = 0; i < scaled(100, 4); i++)
    OK(launch(queue, by_value, GRID(PAGE_WORDS / 100, 100), ARGUMENTS(pages[i], &copies[i])));
  OK(olSyncQueue(queue));
  SAME_BYTES(copies, pages, scaled(100, 4) * sizeof *pages);
}

TEST(launch, takes_nearly_64_kib_by_value) {
  if (on_cuda())
    not_applicable("NVIDIA GPUs take fewer bytes of arguments");
  ol_symbol_handle_t first_and_last = kernel_in(load("arguments"), "first_and_last");
  book *books = random_bytes(3 * sizeof *books, 1);
  uint32_t (*ends)[2] = pinned_memory(3 * sizeof *ends);
  slow_work(queue);
  for (size_t i = 0; i < 3; i++)
    OK(launch(queue, first_and_last, ONE_THREAD, ARGUMENTS(books[i], &ends[i][0])));
  OK(olSyncQueue(queue));
  for (size_t i = 0; i < 3; i++)
    CHECK(ends[i][0] == books[i].words[0] && ends[i][1] == books[i].words[BOOK_WORDS - 1]);
}

TEST(launch, without_a_queue_is_done_on_return) {
  uint64_t *span = pinned_memory(2 * sizeof *span);
  OK(launch(NULL, kernel("linger"), ONE_THREAD, ARGUMENTS(span, (uint64_t)300000)));
  COMPARE(span[1] - span[0], >=, 300000);
}

TEST(launch, provides_dynamic_group_memory) {
  check_dynamic_memory(256);
  check_dynamic_memory(group_memory_limit());
}

// The driver grants more than 48 KiB only on request. Every GPU from sm_70 up has 64.
TEST(launch, provides_more_than_48_kib_of_group_memory, .needs = NVIDIA) {
  check_dynamic_memory(49 * KIB);
  check_dynamic_memory(64 * KIB);
  check_dynamic_memory(KIB);
}

TEST(launch, provides_a_stack_for_recursion) { check_recursion(); }

TEST(launch, provides_a_deeper_stack_on_request, .needs = AMD,
     .settings = {"LIBOMPTARGET_STACK_SIZE=131072"}) {
  uint32_t *sum = pinned_memory(sizeof *sum);
  OK(launch(NULL, kernel_in(load("stack"), "recurse"), ONE_THREAD, ARGUMENTS(sum, 2000u)));
  EQUAL(*sum, 2000 * 2001 / 2);
}

TEST(launch, provides_barriers_and_static_group_memory) { check_cooperation(); }

static void check_variant(const char *variant) {
  if (strcmp(subject->name, "gfx90a"))
    not_applicable("needs a gfx90a");
  options.variant = variant;
  check_saxpy();
  check_three_dimensions();
  check_arguments();
  check_dynamic_memory(KIB);
  check_recursion();
  check_cooperation();
}

TEST(launch, runs_unoptimised_code, .needs = GPU) { check_variant("gfx90a-O0"); }

TEST(launch, runs_code_object_v5, .needs = GPU) { check_variant("gfx90a-v5"); }

TEST(launch, runs_code_object_v4, .needs = GPU) { check_variant("gfx90a-v4"); }

TEST(launch, runs_code_for_a_triple_with_an_environment, .needs = GPU) {
  check_variant("gfx90a-llvm");
}

TEST(launch, runs_on_a_second_gpu, .needs = TWO_GPUS) {
  if (strcmp(device_text(another_gpu(), OL_DEVICE_INFO_NAME), subject->name))
    not_applicable("needs two GPUs of one kind");
  finish_queue(queue);
  device = another_gpu();
  queue = new_queue(device);
  check_saxpy();
}

TEST(launch, calls_a_plain_host_kernel_once, .needs = HOST_DEVICE) {
  ol_symbol_handle_t add = kernel_in(load("plain"), OL_ABI == 22 ? "add_packed" : "add_separate");
  uint32_t *total = pinned_memory(sizeof *total);
  hold(queue);
  OK(launch(queue, add, GRID(3, 5), ARGUMENTS(total, 7u)));
  release_hold();
  OK(olSyncQueue(queue));
  OK(launch(NULL, add, ONE_THREAD, ARGUMENTS(total, 100u)));
  EQUAL(*total, 107);
}

TEST(launch, with_too_few_arguments_is_refused) {
  uint32_t *word = pinned_memory(sizeof *word);
  REFUSED(INVALID_ARGUMENT, launch(queue, kernel("store"), ONE_THREAD, ARGUMENTS(word)), "store",
          OL_ABI == 22 ? "8" : "1", OL_ABI == 22 ? "12" : "2");
  REFUSED(INVALID_ARGUMENT, launch(queue, kernel("store"), ONE_THREAD, NO_ARGUMENTS), "store");
  check_device_works();
}

TEST(launch, with_an_empty_grid_is_refused) {
  for (int i = 0; i < 6; i++) {
    uint32_t n[] = {1, 1, 1, 1, 1, 1};
    n[i] = 0;
    ol_kernel_launch_size_args_t shape = {1, {n[0], n[1], n[2]}, {n[3], n[4], n[5]}, 0};
    REFUSED(INVALID_ARGUMENT, launch(queue, kernel("empty"), &shape, NO_ARGUMENTS), "empty");
  }
  check_device_works();
}

TEST(launch, with_an_oversized_group_or_grid_is_refused) {
  char limit[16], asked[16];
  sprintf(limit, "%u", group_limit());
  sprintf(asked, "%u", group_limit() + 1);
  REFUSED(INVALID_ARGUMENT,
          launch(queue, kernel("empty"), GRID(1, group_limit() + 1), NO_ARGUMENTS), "empty", limit,
          asked);
  // Several of these wrap round to a small number in 16, 32 or 64 bits.
  const ol_kernel_launch_size_args_t shapes[] = {
      {2, {1, 1, 1}, {64, 64, 1}, 0},
      {1, {1, 1, 1}, {65537, 1, 1}, 0},
      {2, {1, 1, 1}, {65536, 65536, 1}, 0},
      {3, {1, 1, 1}, {1u << 31, 1u << 31, 4}, 0},
      // CUDA limits the number of groups, and the others the number of threads.
      {1, {on_cuda() ? 1u << 31 : (1u << 24) + 1, 1, 1}, {256, 1, 1}, 0},
      {3, {1, 1, UINT32_MAX}, {1, 1, 2}, 0},
  };
  for (size_t i = 0; i < LENGTH(shapes); i++) {
    note("shape %zu", i);
    REFUSED(INVALID_ARGUMENT, launch(queue, kernel("empty"), &shapes[i], NO_ARGUMENTS), "empty");
  }
  check_device_works();
}

TEST(launch, with_a_larger_group_than_the_kernel_allows_is_refused, .needs = GPU) {
  ol_symbol_handle_t limited = kernel_in(load("group"), "small_groups_only");
  uint32_t *sizes = pinned_memory(128 * sizeof *sizes);
  REFUSED(INVALID_ARGUMENT, launch(queue, limited, GRID(1, 128), ARGUMENTS(sizes)),
          "small_groups_only", "128", "64");
  OK(launch(NULL, limited, GRID(1, 64), ARGUMENTS(sizes)));
  EQUAL(sizes[63], 64);
}

TEST(launch, with_too_much_group_memory_is_refused) {
  char limit[32];
  sprintf(limit, "%zu", group_memory_limit());
  const size_t sizes[] = {group_memory_limit() + 1, 4 * GIB, SIZE_MAX};
  ol_kernel_launch_size_args_t *shape = GRID(1, 128);
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    shape->DynSharedMemory = sizes[i];
    REFUSED(INVALID_ARGUMENT, launch(queue, kernel("empty"), shape, NO_ARGUMENTS), "empty", limit);
  }
  if (device != host) {
    // The kernel's static group memory counts too.
    shape->DynSharedMemory = group_memory_limit();
    REFUSED(INVALID_ARGUMENT,
            launch(queue, kernel_in(load("group"), "mirror"), shape, ARGUMENTS(device_memory(512))),
            "mirror", limit);
  }
  check_device_works();
}

TEST(launch, of_another_devices_kernel_is_refused, .needs = TWO_GPUS) {
  ol_queue_handle_t other = new_queue(another_gpu());
  REFUSED(INVALID_DEVICE, launch(other, kernel("empty"), ONE_THREAD, NO_ARGUMENTS));
  REFUSED(INVALID_DEVICE,
          launch_on(other, another_gpu(), kernel("empty"), ONE_THREAD, NO_ARGUMENTS));
  finish_queue(other);
}

TEST(launch, occupancy_suggests_a_group_that_runs) {
  size_t size = 0;
  OK(olCalculateOptimalOccupancy(device, kernel("locate"), 0, &size));
  CHECK(size >= 1 && size <= group_limit());
  check_grid(1, (ol_dimensions_t){1, 1, 1}, (ol_dimensions_t){size, 1, 1});
  if (device != host) {
    OK(olCalculateOptimalOccupancy(device, kernel_in(load("group"), "small_groups_only"), KIB,
                                   &size));
    CHECK(size >= 1 && size <= 64);
  }
}

#if OL_ABI == 22

TEST(launch, takes_a_struct_with_padding_at_its_end) {
  struct {
    int32_t *pair;
    int16_t value;
  } packed = {pinned_memory(8), -1234};
  OK(olLaunchKernel(NULL, device, kernel_in(load("arguments"), "pointer_and_short"), &packed,
                    sizeof packed, GRID(1, 3)));
  CHECK(packed.pair[0] == -1234 && packed.pair[1] == 3);
}

#else

TEST(launch, with_surplus_narrow_or_null_arguments_is_refused) {
  uint32_t *word = pinned_memory(sizeof *word);
  ol_symbol_handle_t store = kernel("store");
  REFUSED(INVALID_ARGUMENT, launch(queue, store, ONE_THREAD, ARGUMENTS(word, 7u, 8u)), "store", "3",
          "2");
  REFUSED(INVALID_ARGUMENT, launch(queue, store, ONE_THREAD, ARGUMENTS(word, (uint16_t)7)), "store",
          "2", "4");
  void *values[] = {&word, NULL};
  REFUSED(INVALID_NULL_POINTER,
          olLaunchKernel(queue, device, store, ONE_THREAD, NULL, 2, values, (size_t[]){8, 4}));
  OK(olSyncQueue(queue));
  EQUAL(*word, 0);
}

TEST(launch, properties_end_at_the_first_none) {
  uint32_t *counter = pinned_memory(sizeof *counter);
  ol_kernel_launch_prop_t properties[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, &(bool){false}},
      OL_KERNEL_LAUNCH_PROP_END,
      {OL_KERNEL_LAUNCH_PROP_TYPE_LAST, NULL},
  };
  OK(olLaunchKernel(NULL, device, kernel("increment"), ONE_THREAD, properties, 1,
                    (void *[]){&counter}, (size_t[]){sizeof counter}));
  EQUAL(*counter, 1);
}

TEST(launch, cooperative_is_reported_as_unsupported) {
  if (on_cuda())
    not_applicable("needs a device without cooperative launch");
  CHECK(!INFO(Device, bool, device, OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT));
  ol_kernel_launch_prop_t properties[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, &(bool){true}}, OL_KERNEL_LAUNCH_PROP_END};
  ol_symbol_handle_t empty = kernel("empty");
  REFUSED(UNSUPPORTED, olLaunchKernel(queue, device, empty, ONE_THREAD, properties, 0, NULL, NULL),
          "cooperative");
  REFUSED(UNSUPPORTED,
          olGetKernelMaxCooperativeGroupCount(device, empty, ONE_THREAD, &(uint32_t){0}));
  properties[0].data = NULL;
  REFUSED(INVALID_NULL_POINTER,
          olLaunchKernel(queue, device, empty, ONE_THREAD, properties, 0, NULL, NULL));
}

#endif
