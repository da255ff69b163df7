// Sharing a process with other users of the CUDA driver, such as the CUDA runtime.
#include "fixture.h"

// The driver's number for the device under test.
static int ordinal(void) {
  int index = 0;
  while (device_of(OL_PLATFORM_BACKEND_CUDA, index) != device)
    index++;
  return index;
}

static void *current_context(void) {
  void *context;
  CUDA(cuCtxGetCurrent, &context);
  return context;
}

static void *enter_primary_context(int of) {
  void *context;
  CUDA(cuInit, 0u);
  CUDA(cuDevicePrimaryCtxRetain, &context, of);
  CUDA(cuCtxSetCurrent, context);
  return context;
}

static void leave_primary_context(int of) {
  CUDA(cuCtxSetCurrent, (void *)NULL);
  CUDA(cuDevicePrimaryCtxRelease_v2, of);
}

static void *expected_context;

#define KEEPS(call)                                                                                \
  do {                                                                                             \
    call;                                                                                          \
    if (current_context() != expected_context)                                                     \
      FAIL("the current context changed in %s", #call);                                            \
  } while (0)

static void use_memory(ol_queue_handle_t on) {
  char *pageable = pageable_memory(2 * MIB), *block, *pinned;
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
    KEEPS(OK(olMemAlloc(device, type, 2 * MIB, (void **)&block)));
    for (size_t size = 12; size <= MIB; size *= 256) {
      KEEPS(OK(olMemcpy(on, block, device, pageable, host, size)));
      KEEPS(OK(olMemcpy(on, block + MIB, device, block, device, size)));
      KEEPS(OK(olMemcpy(on, pageable, host, block, device, size)));
      KEEPS(OK(olMemFill(on, block, 4, "abcd", size)));
      KEEPS(OK(olMemFill(on, block, 3, "abc", size)));
    }
#if OL_ABI >= 23
    KEEPS(OK(olMemPrefetch(queue, 1, &(const void *){block}, &(size_t){MIB}, 0)));
#endif
    KEEPS(OK(olSyncQueue(queue)));
    KEEPS(OK(olMemFree(block)));
  }
  KEEPS(OK(lock(device, pageable, MIB, (void **)&pinned)));
  KEEPS(OK(unlock(device, pageable)));
  KEEPS(CHECK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, (size_t)1 << 50, (void **)&block)));
}

static void use_programs(void) {
  ol_program_handle_t program;
  ol_symbol_handle_t empty;
  KEEPS(CHECK(is_valid(device, read_image("basic", NULL))));
  KEEPS(program = load("constructors"));
  KEEPS(address_of(program, "digits"));
  KEEPS(OK(olDestroyProgram(program)));
  KEEPS(empty = kernel("empty"));
  KEEPS(OK(olCalculateOptimalOccupancy(device, empty, 0, &(size_t){0})));
  KEEPS(OK(launch(queue, empty, ONE_THREAD, NO_ARGUMENTS)));
  KEEPS(OK(launch(NULL, empty, ONE_THREAD, NO_ARGUMENTS)));
#if OL_ABI >= 23
  KEEPS(OK(olGetKernelMaxCooperativeGroupCount(device, empty, ONE_THREAD, &(uint32_t){0})));
#endif
}

static void use_queues_and_events(void) {
  ol_queue_handle_t other;
  ol_event_handle_t event;
  uint32_t calls = 0;
  KEEPS(other = new_queue(device));
  KEEPS(slow_work(queue));
  KEEPS(event = new_event(queue));
  KEEPS(is_complete(event));
  KEEPS(INFO(Queue, bool, queue, OL_QUEUE_INFO_EMPTY));
  KEEPS(OK(olWaitEvents(other, &event, 1)));
  KEEPS(OK(olLaunchHostFunction(other, count_call, &calls)));
  KEEPS(slow_work(other));
  KEEPS(OK(olSyncEvent(event)));
  KEEPS(OK(olDestroyEvent(event)));
  KEEPS(OK(olSyncQueue(other)));
  KEEPS(OK(olDestroyQueue(other)));
#if OL_ABI >= 23
  KEEPS(event = new_profiling_event(queue));
  KEEPS(OK(olSyncEvent(event)));
  KEEPS(OK(olGetEventElapsedTime(event, event, &(float){0})));
  KEEPS(OK(olDestroyEvent(event)));
#endif
}

static void check_every_call_keeps(void *context) {
  expected_context = context;
  KEEPS(set_up());
  use_memory(queue);
  use_memory(NULL);
  use_programs();
  use_queues_and_events();
  KEEPS(tear_down());
}

TEST(context, none_stays_none, .bare = true, .needs = NVIDIA) {
  CUDA(cuInit, 0u);
  check_every_call_keeps(NULL);
}

TEST(context, is_made_current_for_a_driver_that_insists, .bare = true, .needs = NVIDIA | SIMULATOR,
     .simulator = {"NEEDS_CONTEXT", "on"}) {
  CUDA(cuInit, 0u);
  check_every_call_keeps(NULL);
}

TEST(context, the_primary_one_stays_current, .bare = true, .needs = NVIDIA) {
  check_every_call_keeps(enter_primary_context(0));
  leave_primary_context(0);
}

TEST(context, another_gpus_stays_current, .bare = true, .needs = NVIDIA | TWO_GPUS) {
  check_every_call_keeps(enter_primary_context(1));
  leave_primary_context(1);
}

TEST(context, the_programs_own_stays_on_top_of_its_stack, .bare = true, .needs = NVIDIA) {
  void *primary = enter_primary_context(0), *own, *popped;
  CUDA(cuCtxCreate_v2, &own, 0u, 0);
  check_every_call_keeps(own);
  CUDA(cuCtxPopCurrent_v2, &popped);
  CHECK(popped == own && current_context() == primary);
  CUDA(cuCtxDestroy_v2, own);
  leave_primary_context(0);
}

TEST(context, memory_from_the_driver_passes_through, .needs = NVIDIA) {
  enter_primary_context(ordinal());
  uint32_t *words, *pinned, found[3];
  CUDA(cuMemAlloc_v2, &words, sizeof found);
  CUDA(cuMemAllocHost_v2, &pinned, sizeof found);
  OK(olMemcpy(queue, words, device, (uint32_t[]){1, 2, 3}, host, sizeof found));
  OK(olMemFill(queue, &words[1], 4, &(uint32_t){8}, 8));
  RUN(queue, "increment", &words[2]);
  OK(olMemcpy(queue, pinned, host, words, device, sizeof found));
  OK(olSyncQueue(queue));
  CUDA(cuMemcpyDtoH_v2, found, words, sizeof found);
  SAME_BYTES(found, ((uint32_t[]){1, 8, 9}), sizeof found);
  SAME_BYTES(pinned, found, sizeof found);
  REFUSED(NOT_FOUND, olGetMemInfoSize(words, OL_MEM_INFO_SIZE, &(size_t){0}));
  CUDA(cuMemFree_v2, words);
  CUDA(cuMemFreeHost, pinned);
  leave_primary_context(ordinal());
}

// The library does not know such a block's size, so it has staged the bytes when the driver
// refuses.
TEST(context, copies_that_the_driver_refuses_use_nothing_up, .needs = NVIDIA) {
  enter_primary_context(ordinal());
  char *small, *large = pageable_memory(600 * KIB);
  CUDA(cuMemAlloc_v2, &small, (size_t)4);
  for (int i = 0; i < 20; i++)
    CHECK(olMemcpy(queue, small, device, large, host, 600 * KIB));
  check_device_works();
  CUDA(cuMemFree_v2, small);
  leave_primary_context(ordinal());
}

// Unlike pageable memory, it can be written by a kernel that is still pending.
TEST(context, memory_that_the_driver_pinned_is_copied_in_turn, .needs = NVIDIA) {
  enter_primary_context(ordinal());
  uint32_t *pinned, *target = device_memory(4);
  CUDA(cuMemAllocHost_v2, &pinned, sizeof *pinned);
  *pinned = 0;
  gate *door = occupy(queue);
  RUN(queue, "store", pinned, 42u);
  OK(olMemcpy(queue, target, device, pinned, host, 4));
  open_gate(door);
  OK(olSyncQueue(queue));
  EQUAL(*(uint32_t *)download(target, 4), 42);
  CUDA(cuMemFreeHost, pinned);
  leave_primary_context(ordinal());
}

TEST(context, a_graph_that_the_program_captures_is_not_spoilt, .needs = NVIDIA) {
  enter_primary_context(ordinal());
  void *stream, *graph;
  uint32_t *word, found;
  ol_symbol_handle_t store = kernel("store");
  CUDA(cuStreamCreate, &stream, 1u);
  CUDA(cuStreamBeginCapture_v2, stream, 0);
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 8 * MIB, (void **)&word));
  OK(launch(queue, store, ONE_THREAD, ARGUMENTS(word, 7u)));
  finish_event(new_event(queue));
  OK(olMemcpy(queue, &found, host, word, device, 4));
  OK(olSyncQueue(queue));
  OK(olMemFree(word));
  CUDA(cuStreamEndCapture, stream, &graph);
  EQUAL(found, 7);
  CUDA(cuGraphDestroy, graph);
  CUDA(cuStreamDestroy_v2, stream);
  leave_primary_context(ordinal());
}

TEST(context, gets_the_stack_and_heap_that_the_user_asks_for, .needs = NVIDIA,
     .settings = {"LIBOMPTARGET_STACK_SIZE=8192", "LIBOMPTARGET_HEAP_SIZE=33554432"}) {
  size_t stack, heap;
  load("basic");
  enter_primary_context(ordinal());
  CUDA(cuCtxGetLimit, &stack, 0);
  CUDA(cuCtxGetLimit, &heap, 2);
  EQUAL(stack, 8 * KIB);
  EQUAL(heap, 32 * MIB);
  leave_primary_context(ordinal());
}

TEST(context, a_stack_that_the_driver_refuses_names_its_variable, .needs = NVIDIA,
     .settings = {"LIBOMPTARGET_STACK_SIZE=1000000000"}) {
  ol_result_t result = try_to_load(device, read_image("basic", NULL));
  CHECK(result && strstr(result->Details, "LIBOMPTARGET_STACK_SIZE=1000000000"));
}

TEST(context, the_driver_can_use_our_memory, .needs = NVIDIA) {
  uint32_t *word = device_memory(4), found;
  RUN(queue, "store", word, 7u);
  OK(olSyncQueue(queue));
  enter_primary_context(ordinal());
  CUDA(cuMemcpyDtoH_v2, &found, word, sizeof found);
  EQUAL(found, 7);
  leave_primary_context(ordinal());
}

TEST(context, memory_from_the_driver_outlives_a_shutdown, .needs = NVIDIA) {
  enter_primary_context(ordinal());
  uint32_t *word;
  CUDA(cuMemAlloc_v2, &word, sizeof *word);
  RUN(queue, "store", word, 7u);
  tear_down();
  set_up();
  EQUAL(*(uint32_t *)download(word, 4), 7);
  CUDA(cuMemFree_v2, word);
  leave_primary_context(ordinal());
}
