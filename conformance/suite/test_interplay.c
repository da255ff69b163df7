// Features that each work alone, but can go wrong together.
#include "fixture.h"

#include <sys/mman.h>

#if OL_ABI >= 23
#define UNREGISTER(address) olMemUnregister(device, address, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY)
#else
#define UNREGISTER(address) olMemUnregister(device, address)
#endif

static uint32_t *registered_words(uint32_t **pinned) {
  uint32_t *words = mmap(NULL, 8 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(words != MAP_FAILED);
  OK(olMemRegister(device, words, 4 * KIB, 1, (void **)pinned));
  return words;
}

// A kernel writes the last registered word, and a copy that is already enqueued reads it.
static void check_copy_follows_kernel(size_t size, bool unregister_first, bool to_host) {
  uint32_t *pinned, *words = registered_words(&pinned);
  uint32_t *target = to_host ? pageable_memory(size) : device_memory(size);
  gate *door = occupy(queue);
  RUN(queue, "store", pinned + 1023, 42u);
  // On CUDA, unregistering waits for the work, since the driver would keep the pages pinned.
  if (unregister_first && on_cuda())
    open_gate(door);
  if (unregister_first)
    OK(UNREGISTER(words));
  OK(olMemcpy(queue, target, to_host ? host : device, words + 1023, host, size));
  open_gate(door);
  OK(olSyncQueue(queue));
  EQUAL(*(to_host ? target : (uint32_t *)download(target, size)), 42);
  if (!unregister_first)
    OK(UNREGISTER(words));
}

TEST(interplay, copy_from_partly_registered_memory_keeps_its_place, .needs = GPU) {
  check_copy_follows_kernel(8, false, false);
}

TEST(interplay, copy_from_memory_unregistered_meanwhile_keeps_its_place, .needs = GPU) {
  check_copy_follows_kernel(4, true, false);
}

TEST(interplay, host_copy_from_registered_memory_keeps_its_place, .needs = GPU) {
  check_copy_follows_kernel(4, false, true);
}

TEST(interplay, copy_sees_a_kernels_write_to_pageable_memory, .needs = SIMULATOR | AMD,
     .settings = {"HSA_SIM_GPUS=gfx90a:sramecc+:xnack+"}) {
  uint32_t *source = pageable_memory(4), *target = device_memory(4);
  gate *door = occupy(queue);
  RUN(queue, "store", source, 42u);
  OK(olMemcpy(queue, target, device, source, host, 4));
  open_gate(door);
  OK(olSyncQueue(queue));
  EQUAL(*(uint32_t *)download(target, 4), 42);
}

TEST(interplay, pinned_address_may_be_named_as_host_memory, .needs = GPU) {
  uint32_t *pinned, *words = registered_words(&pinned), *target = device_memory(4);
  words[0] = 42;
  OK(olMemcpy(NULL, target, device, pinned, host, 4));
  EQUAL(*(uint32_t *)download(target, 4), 42);
  OK(UNREGISTER(words));
}

TEST(interplay, destructors_do_not_wait_for_other_programs) {
  ol_program_handle_t program = load("constructors");
  uint32_t *farewell = pinned_memory(sizeof *farewell);
  upload(address_of(program, "farewell"), &farewell, sizeof farewell);
  gate *door = occupy(queue);
  hold(queue);
  OK(olDestroyProgram(program));
  EQUAL(*farewell, 123);
  open_gate(door);
  release_hold();
}

TEST(interplay, variable_outlives_its_program_for_a_pending_copy) {
  ol_program_handle_t program = load("constructors");
  uint32_t *digits = pageable_memory(sizeof *digits);
  hold(queue);
  OK(olMemcpy(queue, digits, host, address_of(program, "digits"), device, sizeof *digits));
  OK(olDestroyProgram(program));
  release_hold();
  OK(olSyncQueue(queue));
  EQUAL(*digits, 12);
}

static atomic_bool forks_done;

static void register_briefly(void) {
  char bytes[64];
  void *pinned;
  OK(olMemRegister(device, bytes, sizeof bytes, 1, &pinned));
  OK(UNREGISTER(bytes));
}

static void register_after_fork(void) {
  expect_unclean_exit();
  register_briefly();
}

static void *fork_or_register(void *index) {
  for (size_t i = 0; index == 0 && i < scaled(100, 2); i++)
    in_child(register_after_fork);
  forks_done |= index == 0;
  while (!forks_done)
    register_briefly();
  return NULL;
}

TEST(interplay, forked_child_is_not_blocked_by_a_registration, .needs = HOST_DEVICE) {
  run_threads(2, fork_or_register);
}

static pthread_t poller;

static void *poll_until_idle(void *unused) {
  while (!INFO(Queue, bool, queue, OL_QUEUE_INFO_EMPTY))
    sleep_ms(1);
  return unused;
}

static void join_poller(void) {
  release_hold();
  pthread_join(poller, NULL);
  tear_down();
}

TEST(interplay, exit_handler_may_join_a_thread_that_polls, .bare = true) {
  atexit(join_poller);
  set_up();
  hold(queue);
  // The CUDA driver shuts down before that handler runs, and could not start a kernel.
  if (on_cuda())
    expect_unclean_exit();
  else
    slow_work(queue);
  CHECK(pthread_create(&poller, NULL, poll_until_idle, NULL) == 0);
}

TEST(interplay, scratch_is_found_after_freeing_under_pending_work, .needs = SIMULATOR,
     .simulator = {"MEMORY", "67108864"}) {
  ol_symbol_handle_t use_scratch = kernel_in(load("stack"), "use_scratch");
  uint32_t *out = pinned_memory(sizeof *out);
  RUN(queue, "store", out, 0u);
  void *blocks[64];
  size_t count = 0;
  while (count < LENGTH(blocks) && !olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, MIB, &blocks[count]))
    count++;
  slow_work(queue);
  while (count > 0)
    OK(olMemFree(blocks[--count]));
  OK(launch(queue, use_scratch, ONE_THREAD, ARGUMENTS(out, 7u)));
  OK(olSyncQueue(queue));
  EQUAL(*out, 49);
}

TEST(interplay, finished_queues_do_not_make_busy_ones_share, .needs = GPU) {
  uint32_t *words = pinned_memory(9 * sizeof *words);
  gate *door = occupy(queue);
  ol_queue_handle_t others[9];
  for (size_t i = 0; i < LENGTH(others); i++) {
    others[i] = new_queue(device);
    // The second launch waits for all that is before it on its hardware queue.
    slow_work(others[i]);
    RUN(others[i], "store", &words[i], 1u);
    await_value(&words[i], 1);
    settle();
  }
  open_gate(door);
  for (size_t i = 0; i < LENGTH(others); i++)
    finish_queue(others[i]);
}

static void *sync_and_count(void *counter) {
  OK(olSyncQueue(queue));
  count_call(counter);
  return NULL;
}

// Waiting for the host's queue takes a place in the GPU's, but gives the GPU nothing to do.
TEST(interplay, sync_after_a_wait_on_the_host_ignores_later_work, .needs = GPU) {
  ol_queue_handle_t on_host = new_queue(host);
  gate *later = pinned_memory(sizeof *later), *earlier = occupy(queue);
  hold(on_host);
  order_after(queue, on_host);
  release_hold();
  finish_queue(on_host);
  uint32_t synced = 0;
  pthread_t syncer;
  EQUAL(pthread_create(&syncer, NULL, sync_and_count, &synced), 0);
  sleep_ms(200);
  RUN(queue, "wait_at_gate", later);
  open_gate(earlier);
  await_value(&synced, 1);
  open_gate(later);
  EQUAL(pthread_join(syncer, NULL), 0);
}

TEST(interplay, copy_into_a_freed_block_is_refused, .needs = GPU) {
  const ol_alloc_type_t types[] = {OL_ALLOC_TYPE_DEVICE, OL_ALLOC_TYPE_HOST};
  for (size_t i = 0; i < LENGTH(types); i++) {
    void *block;
    OK(olMemAlloc(device, types[i], 64, &block));
    OK(olMemFree(block));
    REFUSED(INVALID_ARGUMENT, olMemcpy(queue, block, device, "abc", host, 4), "freed");
    REFUSED(INVALID_ARGUMENT, olMemFill(queue, block, 1, "a", 4), "freed");
  }
  check_device_works();
}

// As on most recent machines, where Linux lets the GPU share the program's page tables.
#define REACHES_PAGEABLE .needs = SIMULATOR | NVIDIA, .simulator = {"PAGEABLE_ACCESS", "on"}

TEST(interplay, freed_block_is_not_taken_for_pageable_memory, .needs = SIMULATOR,
     .settings = {"CUDA_SIM_PAGEABLE_ACCESS=on", "HSA_SIM_GPUS=gfx90a:sramecc+:xnack+"}) {
  void *block;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 8 * MIB, &block));
  OK(olMemFree(block));
  REFUSED(INVALID_ARGUMENT, olMemcpy(queue, block, device, "abc", host, 4), "freed");
  REFUSED(INVALID_ARGUMENT, olMemFill(queue, block, 1, "a", 4), "freed");
}

TEST(interplay, pageable_memory_that_the_gpu_reaches_is_filled_by_the_host, REACHES_PAGEABLE) {
  char *text = pageable_memory(4);
  OK(olMemFill(queue, text, 1, "a", 3));
  OK(olSyncQueue(queue));
  SAME_BYTES(text, "aaa", 4);
}

TEST(interplay, overlapping_device_copy_is_refused, .needs = GPU) {
  char *block = device_memory(64);
  REFUSED(INVALID_ARGUMENT, olMemcpy(queue, block + 8, device, block, device, 16), "overlap");
  OK(olMemcpy(queue, block, device, block, device, 16));
  check_device_works();
}
