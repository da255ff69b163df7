// Mistakes that must end in an error, with the library still working.
#include "fixture.h"

// Each of these passes `bad` to every function that takes its kind of handle.

static void refuse_platform(void *bad) {
  size_t out;
  REFUSED(INVALID_PLATFORM, olGetPlatformInfo(bad, OL_PLATFORM_INFO_BACKEND, sizeof out, &out));
  REFUSED(INVALID_PLATFORM, olGetPlatformInfoSize(bad, OL_PLATFORM_INFO_BACKEND, &out));
}

static void refuse_device(void *bad) {
  size_t out = 0;
  image code = read_image("basic", NULL);
  REFUSED(INVALID_DEVICE, olGetDeviceInfo(bad, OL_DEVICE_INFO_TYPE, sizeof out, &out));
  REFUSED(INVALID_DEVICE, olGetDeviceInfoSize(bad, OL_DEVICE_INFO_TYPE, &out));
  REFUSED(INVALID_DEVICE, olCreateQueue(bad, &(ol_queue_handle_t){0}));
  REFUSED(INVALID_DEVICE, olMemAlloc(bad, OL_ALLOC_TYPE_DEVICE, 8, &(void *){0}));
  REFUSED(INVALID_DEVICE, olMemcpy(NULL, &out, bad, code.bytes, host, 1));
  REFUSED(INVALID_DEVICE, olMemcpy(NULL, &out, host, code.bytes, bad, 1));
  REFUSED(INVALID_DEVICE, lock(bad, &out, sizeof out, &(void *){0}));
  REFUSED(INVALID_DEVICE, unlock(bad, &out));
  REFUSED(INVALID_DEVICE, olCreateProgram(bad, code.bytes, code.size, &(ol_program_handle_t){0}));
  REFUSED(INVALID_DEVICE, olIsValidBinary(bad, code.bytes, code.size, &(bool){0}));
  REFUSED(INVALID_DEVICE, launch_on(NULL, bad, kernel("empty"), ONE_THREAD, NO_ARGUMENTS));
  REFUSED(INVALID_DEVICE, olCalculateOptimalOccupancy(bad, kernel("empty"), 0, &out));
}

static void refuse_queue(void *bad) {
  size_t out = 0;
  char *target = device_memory(1);
  ol_event_handle_t event = new_event(queue);
  REFUSED(INVALID_QUEUE, olDestroyQueue(bad));
  REFUSED(INVALID_QUEUE, olSyncQueue(bad));
  REFUSED(INVALID_QUEUE, olGetQueueInfo(bad, OL_QUEUE_INFO_EMPTY, sizeof out, &out));
  REFUSED(INVALID_QUEUE, olGetQueueInfoSize(bad, OL_QUEUE_INFO_EMPTY, &out));
  REFUSED(INVALID_QUEUE, create_event(bad, &event));
  REFUSED(INVALID_QUEUE, olWaitEvents(bad, &event, 1));
  REFUSED(INVALID_QUEUE, olLaunchHostFunction(bad, count_call, &out));
  REFUSED(INVALID_QUEUE, olMemcpy(bad, target, device, &out, host, 1));
  REFUSED(INVALID_QUEUE, olMemFill(bad, target, 1, &out, 1));
  REFUSED(INVALID_QUEUE, launch(bad, kernel("empty"), ONE_THREAD, NO_ARGUMENTS));
#if OL_ABI >= 23
  REFUSED(INVALID_QUEUE, olQueryQueue(bad, NULL));
  REFUSED(INVALID_QUEUE, olMemPrefetch(bad, 0, NULL, NULL, 0));
#endif
  finish_event(event);
}

static void refuse_event(void *bad) {
  size_t out;
  REFUSED(INVALID_EVENT, olDestroyEvent(bad));
  REFUSED(INVALID_EVENT, olSyncEvent(bad));
  REFUSED(INVALID_EVENT, olGetEventInfo(bad, OL_EVENT_INFO_QUEUE, sizeof out, &out));
  REFUSED(INVALID_EVENT, olGetEventInfoSize(bad, OL_EVENT_INFO_QUEUE, &out));
  REFUSED(INVALID_EVENT, olWaitEvents(queue, &(ol_event_handle_t){bad}, 1));
#if OL_ABI >= 23
  ol_event_handle_t good = new_profiling_event(queue);
  REFUSED(INVALID_EVENT, olGetEventElapsedTime(bad, good, &(float){0}));
  REFUSED(INVALID_EVENT, olGetEventElapsedTime(good, bad, &(float){0}));
  finish_event(good);
#endif
}

static void refuse_program(void *bad) {
  REFUSED(INVALID_ARGUMENT, olDestroyProgram(bad), "program");
  REFUSED(INVALID_ARGUMENT,
          olGetSymbol(bad, "empty", OL_SYMBOL_KIND_KERNEL, &(ol_symbol_handle_t){0}), "program");
}

static void refuse_symbol(void *bad) {
  size_t out;
  REFUSED(INVALID_ARGUMENT, olGetSymbolInfo(bad, OL_SYMBOL_INFO_KIND, sizeof out, &out), "symbol");
  REFUSED(INVALID_ARGUMENT, olGetSymbolInfoSize(bad, OL_SYMBOL_INFO_KIND, &out));
  REFUSED(INVALID_ARGUMENT, launch(queue, bad, ONE_THREAD, NO_ARGUMENTS));
  REFUSED(INVALID_ARGUMENT, olCalculateOptimalOccupancy(device, bad, 0, &out));
}

enum { PLATFORM, DEVICE, QUEUE, EVENT, PROGRAM, SYMBOL, KINDS };

static void (*const refuse[KINDS])(void *) = {refuse_platform, refuse_device,  refuse_queue,
                                              refuse_event,    refuse_program, refuse_symbol};

static void make_one_of_each(void *handles[KINDS]) {
  handles[PLATFORM] = platform_of(device);
  handles[DEVICE] = device;
  handles[QUEUE] = new_queue(device);
  handles[EVENT] = new_event(queue);
  handles[PROGRAM] = load("basic");
  handles[SYMBOL] = kernel_in(handles[PROGRAM], "empty");
}

static void destroy_each(void *handles[KINDS]) {
  finish_queue(handles[QUEUE]);
  finish_event(handles[EVENT]);
  OK(olDestroyProgram(handles[PROGRAM]));
}

TEST(misuse, destroyed_handles) {
  void *old[KINDS], *successors[KINDS];
  make_one_of_each(old);
  destroy_each(old);
  for (int kind = QUEUE; kind < KINDS; kind++)
    refuse[kind](old[kind]);
  make_one_of_each(successors);
  for (int kind = QUEUE; kind < KINDS; kind++)
    refuse[kind](old[kind]);
  destroy_each(successors);
  check_device_works();
}

TEST(misuse, handles_from_before_a_shutdown) {
  void *old[KINDS], *successors[KINDS];
  make_one_of_each(old);
  tear_down();
  set_up();
  make_one_of_each(successors);
  for (int kind = 0; kind < KINDS; kind++)
    refuse[kind](old[kind]);
  destroy_each(successors);
  check_device_works();
}

TEST(misuse, handles_of_the_wrong_kind) {
  void *handles[KINDS];
  make_one_of_each(handles);
  for (int wanted = 0; wanted < KINDS; wanted++) {
    for (int given = 0; given < KINDS; given++) {
      note("kind %d in place of kind %d", given, wanted);
      if (given != wanted)
        refuse[wanted](handles[given]);
    }
  }
  destroy_each(handles);
  check_device_works();
}

TEST(misuse, uninitialised_handles) {
  void *junk[] = {(void *)1, (void *)-1, (void *)0xaaaaaaaaaaaaaaaa, &queue, device_memory(64)};
  for (int kind = 0; kind < KINDS; kind++)
    for (size_t i = 0; i < LENGTH(junk); i++)
      refuse[kind](junk[i]);
  check_device_works();
}

static ol_event_handle_t *contested;
static uint32_t wins;

static void *destroy_contested(void *unused) {
  for (size_t i = 0; i < scaled(20000, 200); i++) {
    ol_result_t synced = olSyncEvent(contested[i]), destroyed = olDestroyEvent(contested[i]);
    if (synced)
      REFUSED(INVALID_EVENT, synced);
    if (destroyed)
      REFUSED(INVALID_EVENT, destroyed);
    else
      count_call(&wins);
  }
  return unused;
}

TEST(misuse, threads_destroy_the_same_handles) {
  size_t count = scaled(20000, 200);
  contested = pageable_memory(count * sizeof *contested);
  for (size_t i = 0; i < count; i++)
    contested[i] = new_event(queue);
  run_threads(4, destroy_contested);
  EQUAL(wins, count);
}

TEST(misuse, freeing_what_is_not_an_allocation) {
  char *block;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 64, (void **)&block));
  REFUSED(INVALID_ARGUMENT, olMemFree(block + 1));
  REFUSED(INVALID_ARGUMENT, olMemFree(&block));
  REFUSED(INVALID_ARGUMENT, olMemFree(pageable_memory(64)));
  REFUSED(INVALID_ARGUMENT, olMemFree(address_of(load("globals"), "total")));
  OK(olMemFree(block));
  REFUSED(INVALID_ARGUMENT, olMemFree(block));
  check_device_works();
}

TEST(misuse, freeing_after_a_shutdown) {
  void *block;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 64, &block));
  tear_down();
  set_up();
  REFUSED(INVALID_ARGUMENT, olMemFree(block));
}

TEST(misuse, copy_past_the_end) {
  char *plenty = pageable_memory(200);
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
    char *block = allocate_on(device, type, 100);
    ol_device_handle_t side = type == OL_ALLOC_TYPE_HOST ? host : device;
    REFUSED(INVALID_SIZE, olMemcpy(NULL, block, side, plenty, host, 101), "101", "100");
    REFUSED(INVALID_SIZE, olMemcpy(queue, block + 99, side, plenty, host, 2));
    REFUSED(INVALID_SIZE, olMemcpy(queue, plenty, host, block + 50, side, 51));
    REFUSED(INVALID_SIZE, olMemcpy(queue, block + 50, side, plenty, host, SIZE_MAX - 20));
    OK(olMemcpy(NULL, block + 99, side, plenty, host, 1));
  }
  check_device_works();
}

TEST(misuse, fill_past_the_end) {
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
    char *block = allocate_on(device, type, 100);
    REFUSED(INVALID_SIZE, olMemFill(queue, block, 4, "abcd", 104), "104", "100");
    REFUSED(INVALID_SIZE, olMemFill(queue, block + 99, 1, "a", 2));
    REFUSED(INVALID_SIZE, olMemFill(queue, block + 50, 1, "a", SIZE_MAX - 20));
  }
  check_device_works();
}

TEST(misuse, huge_allocations) {
  const size_t sizes[] = {(size_t)1 << 60, (size_t)1 << 63, SIZE_MAX - 4095, SIZE_MAX};
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
    for (size_t i = 0; i < LENGTH(sizes); i++) {
      note("type %d, %zu bytes", type, sizes[i]);
      REFUSED(OUT_OF_RESOURCES, olMemAlloc(device, type, sizes[i], &(void *){0}));
#if OL_ABI >= 23
      REFUSED(OUT_OF_RESOURCES, olMemAllocAligned(device, type, sizes[i], MIB, &(void *){0}));
#endif
    }
  }
  check_device_works();
}

// No one code is specified for these.
TEST(misuse, sizes_that_overflow_an_address) {
  char *bytes = pageable_memory(64);
  CHECK(olMemcpy(NULL, bytes, host, bytes + 32, host, SIZE_MAX));
  CHECK(olMemFill(queue, bytes, 1, "a", SIZE_MAX));
  CHECK(lock(device, bytes, SIZE_MAX, &(void *){0}));
  CHECK(olCreateProgram(device, bytes, SIZE_MAX, &(ol_program_handle_t){0}));
  CHECK(olWaitEvents(queue, (ol_event_handle_t *)bytes, SIZE_MAX));
  check_device_works();
}

TEST(misuse, unknown_allocation_type) {
  void *memory = NULL;
  REFUSED(INVALID_ENUMERATION, olMemAlloc(device, OL_ALLOC_TYPE_LAST, 64, &memory));
  REFUSED(INVALID_ENUMERATION, olMemAlloc(device, -1, 64, &memory));
#if OL_ABI >= 23
  REFUSED(INVALID_ENUMERATION, olMemAllocAligned(device, OL_ALLOC_TYPE_LAST, 64, 64, &memory));
#endif
  CHECK(!memory);
}

#if OL_ABI >= 23
TEST(misuse, unknown_flags) {
  ol_event_handle_t event = NULL;
  REFUSED(INVALID_ENUMERATION, olCreateEvent(queue, OL_EVENT_FLAGS_LAST, &event));
  REFUSED(INVALID_ENUMERATION, olCreateEvent(queue, 3, &event));
  CHECK(!event);
  void *bytes = pageable_memory(64);
  REFUSED(INVALID_ENUMERATION,
          olMemRegister(device, bytes, 64, OL_MEMORY_REGISTER_FLAG_LAST, &bytes));
  REFUSED(INVALID_ENUMERATION, olMemUnregister(device, bytes, OL_MEMORY_REGISTER_FLAG_LAST));
}
#endif
