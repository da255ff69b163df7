// An AMD and an NVIDIA GPU in one process. The device under test is either; `far` is the other.
#include "fixture.h"

static struct {
  ol_device_handle_t device;
  ol_queue_handle_t queue;
  ol_program_handle_t basic;
} far;

static void set_up_far(void) {
  far.device = foreign_gpu();
  far.queue = new_queue(far.device);
  far.basic = load_on(far.device, "basic", variant_for(far.device));
}

#define RUN_FAR(name, shape, ...)                                                                  \
  OK(launch_on(far.queue, far.device, kernel_in(far.basic, name), shape, ARGUMENTS(__VA_ARGS__)))

static uint32_t *far_memory(ol_alloc_type_t type, size_t size) {
  return allocate_on(far.device, type, size);
}

static void check_far_works(void) {
  uint32_t *word = far_memory(OL_ALLOC_TYPE_DEVICE, 4), found = 0;
  RUN_FAR("store", ONE_THREAD, word, 7u);
  OK(olMemcpy(far.queue, &found, host, word, far.device, 4));
  OK(olSyncQueue(far.queue));
  EQUAL(found, 7);
}

TEST(vendors, amd_is_listed_before_nvidia, .needs = TWO_VENDORS) {
  EQUAL(backend_of(gpu(0)), OL_PLATFORM_BACKEND_AMDGPU);
  EQUAL(backend_of(gpu(subject->gpus - 1)), OL_PLATFORM_BACKEND_CUDA);
}

static bool keep_and_stop(ol_device_handle_t found, void *first) {
  *(ol_device_handle_t *)first = found;
  return false;
}

TEST(vendors, stopping_at_an_amd_gpu_never_starts_cuda, .bare = true,
     .needs = TWO_VENDORS | SIMULATOR) {
  OK(init());
  OK(olIterateDevices(keep_and_stop, &device));
  EQUAL(backend_of(device), OL_PLATFORM_BACKEND_AMDGPU);
  options.variant = variant_for(device);
  queue = new_queue(device);
  uint32_t *word = pinned_memory(sizeof *word);
  OK(olMemFill(queue, word, 4, &(uint32_t){6}, 4));
  RUN(queue, "increment", word);
  finish_event(new_event(queue));
  EQUAL(*word, 7);
  tear_down();
  EQUAL(cuda_counters().init_calls, 0);

  set_up();
  COMPARE(cuda_counters().init_calls, >, 0);
  tear_down();
}

static void check_works_despite(const char *setting, const char *value) {
  set_simulator(other_vendor(), setting, value);
  set_up();
  CHECK(!foreign_gpu());
  check_device_works();
  tear_down();
}

TEST(vendors, one_works_when_the_other_has_no_kernel_driver, .bare = true,
     .needs = TWO_VENDORS | SIMULATOR) {
  check_works_despite("GPUS", "no-driver");
}

TEST(vendors, one_works_when_the_other_fails_to_start, .bare = true,
     .needs = TWO_VENDORS | SIMULATOR) {
  check_works_despite("FAIL_CALL", "1");
}

TEST(vendors, amd_works_when_cuda_is_too_old, .bare = true,
     .needs = TWO_VENDORS | SIMULATOR | AMD) {
  check_works_despite("DRIVER_VERSION", "11080");
}

TEST(vendors, image_for_the_other_is_refused, .needs = TWO_VENDORS) {
  check_is_refused(read_image("basic", variant_for(foreign_gpu())));
}

TEST(vendors, kernel_of_the_other_is_refused, .needs = TWO_VENDORS) {
  set_up_far();
  REFUSED(INVALID_DEVICE, launch(queue, kernel_in(far.basic, "empty"), ONE_THREAD, NO_ARGUMENTS));
  finish_queue(far.queue);
}

static ol_device_handle_t side(ol_device_handle_t owner, ol_alloc_type_t type) {
  return type == OL_ALLOC_TYPE_HOST ? host : owner;
}

// There and back between two kernels, so a copy out of order changes the result.
static void check_round_trip(ol_alloc_type_t near_type, ol_alloc_type_t far_type, size_t size) {
  note("%zu bytes of types %d and %d", size, near_type, far_type);
  uint32_t *expected = random_bytes(size, size), *here = allocate_on(device, near_type, size),
           *back = allocate_on(device, near_type, size), *there = far_memory(far_type, size);
  ol_device_handle_t near_side = side(device, near_type), far_side = side(far.device, far_type);
  upload(here, expected, size);
  slow_work(queue);
  OK(launch(queue, kernel("scramble"), GRID(1, 64), ARGUMENTS(here, 1u)));
  OK(olMemcpy(queue, there, far_side, here, near_side, size));
  OK(olMemcpy(queue, back, near_side, there, far_side, size));
  OK(launch(queue, kernel("scramble"), GRID(1, 64), ARGUMENTS(back, 2u)));
  OK(olSyncQueue(queue));
  scramble_on_host(expected, 64, 1);
  scramble_on_host(expected, 64, 2);
  SAME_BYTES(download(back, size), expected, size);
}

TEST(vendors, copies_of_device_memory_keep_queue_order, .needs = TWO_VENDORS) {
  far.device = foreign_gpu();
  check_round_trip(OL_ALLOC_TYPE_DEVICE, OL_ALLOC_TYPE_DEVICE, KIB);
  check_round_trip(OL_ALLOC_TYPE_DEVICE, OL_ALLOC_TYPE_DEVICE, scaled(17 * MIB, MIB) + 3);
}

TEST(vendors, copies_of_every_kind_of_memory_keep_queue_order, .needs = TWO_VENDORS) {
  far.device = foreign_gpu();
  for (ol_alloc_type_t near_type = 0; near_type < OL_ALLOC_TYPE_LAST; near_type++)
    for (ol_alloc_type_t far_type = 0; far_type < OL_ALLOC_TYPE_LAST; far_type++)
      check_round_trip(near_type, far_type, 4099);
}

TEST(vendors, copy_without_a_queue_is_done_on_return, .needs = TWO_VENDORS) {
  far.device = foreign_gpu();
  char *expected = random_bytes(KIB, 1), *here = device_memory(KIB), *found = pageable_memory(KIB);
  uint32_t *there = far_memory(OL_ALLOC_TYPE_DEVICE, KIB);
  upload(here, expected, KIB);
  OK(olMemcpy(NULL, there, far.device, here, device, KIB));
  OK(olMemcpy(NULL, found, host, there, far.device, KIB));
  SAME_BYTES(found, expected, KIB);
}

TEST(vendors, copy_does_not_block_the_caller, .needs = TWO_VENDORS) {
  far.device = foreign_gpu();
  uint32_t *here = device_memory(4), *there = far_memory(OL_ALLOC_TYPE_DEVICE, 4), found;
  gate *door = occupy(queue);
  RUN(queue, "store", here, 7u);
  OK(olMemcpy(queue, there, far.device, here, device, 4));
  open_gate(door);
  OK(olSyncQueue(queue));
  OK(olMemcpy(NULL, &found, host, there, far.device, 4));
  EQUAL(found, 7);
}

TEST(vendors, fills_keep_queue_order, .needs = TWO_VENDORS) {
  far.device = foreign_gpu();
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
    note("type %d", type);
    uint32_t *here = device_memory(12), *there = far_memory(type, 12);
    upload(here, (uint32_t[]){1, 2, 3}, 12);
    slow_work(queue);
    OK(olMemcpy(queue, there, side(far.device, type), here, device, 12));
    OK(olMemFill(queue, &there[1], 4, &(uint32_t){9}, 8));
    OK(olMemcpy(queue, here, device, there, side(far.device, type), 12));
    RUN(queue, "increment", &here[2]);
    OK(olSyncQueue(queue));
    SAME_BYTES(download(here, 12), ((uint32_t[]){1, 9, 10}), 12);
  }
}

TEST(vendors, event_holds_back_the_other, .needs = TWO_VENDORS) {
  set_up_far();
  uint32_t *word = far_memory(OL_ALLOC_TYPE_HOST, 4);
  *word = 0;
  gate *door = occupy(queue);
  order_after(far.queue, queue);
  RUN_FAR("store", ONE_THREAD, word, 7u);
  settle();
  EQUAL(*word, 0);
  open_gate(door);
  await_value(word, 7);
  finish_queue(far.queue);
}

TEST(vendors, take_turns_on_the_same_data, .needs = TWO_VENDORS) {
  enum { WORDS = 64, SIZE = WORDS * 4 };
  set_up_far();
  uint32_t *expected = random_bytes(SIZE, 1), *here = device_memory(SIZE),
           *there = far_memory(OL_ALLOC_TYPE_DEVICE, SIZE);
  upload(here, expected, SIZE);
  for (uint32_t salt = 0; salt < scaled(200, 10); salt += 2) {
    OK(launch(queue, kernel("scramble"), GRID(1, WORDS), ARGUMENTS(here, salt)));
    order_after(far.queue, queue);
    OK(olMemcpy(far.queue, there, far.device, here, device, SIZE));
    RUN_FAR("scramble", GRID(1, WORDS), there, salt + 1);
    order_after(queue, far.queue);
    OK(olMemcpy(queue, here, device, there, far.device, SIZE));
    scramble_on_host(expected, WORDS, salt);
    scramble_on_host(expected, WORDS, salt + 1);
  }
  OK(olSyncQueue(queue));
  SAME_BYTES(download(here, SIZE), expected, SIZE);
  finish_queue(far.queue);
}

TEST(vendors, share_memory_that_is_registered_with_both, .needs = TWO_VENDORS) {
  set_up_far();
  uint32_t *words = pageable_memory(4 * KIB), *here, *there;
  OK(lock(device, words, 4 * KIB, (void **)&here));
  OK(lock(far.device, words, 4 * KIB, (void **)&there));
  slow_work(queue);
  RUN(queue, "advance", here, 0u);
  order_after(far.queue, queue);
  RUN_FAR("advance", ONE_THREAD, there, 1u);
  finish_queue(far.queue);
  EQUAL(*words, 2);
  OK(unlock(device, words));
  OK(unlock(far.device, words));
}

TEST(vendors, fault_fails_only_what_depends_on_it, .needs = TWO_VENDORS) {
  set_up_far();
  ol_queue_handle_t dependent = new_queue(far.device);
  uint32_t *here = device_memory(4), *there = far_memory(OL_ALLOC_TYPE_HOST, 4);
  *there = 0;
  ol_symbol_handle_t trap = kernel_in(load("faults"), "hit_trap");
  gate *door = occupy(queue);
  OK(launch(queue, trap, ONE_THREAD, NO_ARGUMENTS));
  order_after(dependent, queue);
  OK(olMemFill(dependent, there, 1, "a", 1));
  open_gate(door);

  REFUSED(UNKNOWN, olSyncQueue(dependent), "hit_trap");
  REFUSED(UNKNOWN, olSyncQueue(queue), "hit_trap");
  REFUSED(UNKNOWN, olMemcpy(NULL, there, host, here, device, 4));
  EQUAL(*there, 0);
  check_far_works();
  OK(olDestroyQueue(dependent));
  OK(olDestroyQueue(queue));
  queue = far.queue;
}

#if OL_ABI >= 23
TEST(vendors, elapsed_time_between_them_is_refused, .needs = TWO_VENDORS) {
  set_up_far();
  ol_event_handle_t here = new_profiling_event(queue), there = new_profiling_event(far.queue);
  OK(olSyncQueue(queue));
  finish_queue(far.queue);
  REFUSED(INVALID_DEVICE, olGetEventElapsedTime(here, there, &(float){0}));
  finish_event(here);
  finish_event(there);
}
#endif
