// Allocating, freeing and registering memory.
#include "fixture.h"

static const ol_alloc_type_t types[] = {OL_ALLOC_TYPE_HOST, OL_ALLOC_TYPE_DEVICE,
                                        OL_ALLOC_TYPE_MANAGED};

TEST(memory, is_described_from_any_address_inside) {
  const size_t sizes[] = {1, 100, 4096, MIB + 3};
  for (size_t t = 0; t < LENGTH(types); t++) {
    for (size_t s = 0; s < LENGTH(sizes); s++) {
      note("type %d, %zu bytes", types[t], sizes[s]);
      char *base = allocate_on(device, types[t], sizes[s]), *last = base + sizes[s] - 1;
      CHECK(INFO(Mem, void *, base, OL_MEM_INFO_BASE) == base);
      CHECK(INFO(Mem, void *, last, OL_MEM_INFO_BASE) == base);
      CHECK(INFO(Mem, ol_device_handle_t, last, OL_MEM_INFO_DEVICE) == device);
      EQUAL(INFO(Mem, size_t, last, OL_MEM_INFO_SIZE), sizes[s]);
      EQUAL(INFO(Mem, ol_alloc_type_t, last, OL_MEM_INFO_TYPE), types[t]);
      EQUAL((uintptr_t)base % (device == host ? 16 : 256), 0);
    }
  }
}

TEST(memory, is_not_found_past_its_end_or_once_freed) {
  char *base;
  size_t size;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 100, (void **)&base));
  REFUSED(NOT_FOUND, olGetMemInfo(base + 100, OL_MEM_INFO_SIZE, sizeof size, &size));
  OK(olMemFree(base));
  REFUSED(NOT_FOUND, olGetMemInfo(base, OL_MEM_INFO_SIZE, sizeof size, &size));
}

TEST(memory, pinned_and_managed_work_on_both_sides) {
  uint32_t *words[] = {allocate_on(device, OL_ALLOC_TYPE_HOST, 4),
                       allocate_on(device, OL_ALLOC_TYPE_MANAGED, 4)};
  for (size_t i = 0; i < LENGTH(words); i++) {
    *words[i] = 6;
    RUN(queue, "increment", words[i]);
    OK(olSyncQueue(queue));
    EQUAL(*words[i], 7);
  }
}

static void *allocate_mark_and_free(void *index) {
  uint64_t random = (size_t)index;
  struct {
    unsigned char *bytes;
    size_t size;
  } blocks[16] = {0};
  for (size_t i = 0, rounds = scaled(1000, 40); i < rounds + LENGTH(blocks); i++) {
    size_t slot = i % LENGTH(blocks);
    unsigned char mark = (size_t)index * LENGTH(blocks) + slot;
    if (blocks[slot].bytes) {
      for (size_t at = 0; at < blocks[slot].size; at++)
        EQUAL(blocks[slot].bytes[at], mark);
      OK(olMemFree(blocks[slot].bytes));
    }
    if (i < rounds) {
      blocks[slot].size = 1 + next_random(&random) % 5000;
      OK(olMemAlloc(device, OL_ALLOC_TYPE_HOST, blocks[slot].size, (void **)&blocks[slot].bytes));
      memset(blocks[slot].bytes, mark, blocks[slot].size);
    }
  }
  return NULL;
}

TEST(memory, allocations_of_several_threads_never_overlap) {
  run_threads(4, allocate_mark_and_free);
}

TEST(memory, freed_under_pending_work_is_not_reused) {
  uint32_t *doomed;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_HOST, 4096, (void **)&doomed));
  gate *door = occupy(queue);
  RUN(queue, "store", doomed, 7u);
  OK(olMemFree(doomed));
  uint32_t *successors[8];
  for (size_t i = 0; i < LENGTH(successors); i++)
    successors[i] = pinned_memory(4096);
  open_gate(door);
  OK(olSyncQueue(queue));
  for (size_t i = 0; i < LENGTH(successors); i++)
    EQUAL(*successors[i], 0);
}

TEST(memory, more_than_the_device_has_is_refused) {
  size_t size = 1024 * INFO(Device, uint64_t, device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE);
  char digits[32];
  sprintf(digits, "%zu", size);
  void *memory = &memory;
  REFUSED(OUT_OF_RESOURCES, olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, size, &memory), digits);
  CHECK(memory == &memory);
  check_device_works();
}

#define SMALL_GPU .simulator = {"MEMORY", "67108864"}

TEST(memory, filled_and_freed_leaves_room_for_scratch, .needs = SIMULATOR, SMALL_GPU) {
  ol_symbol_handle_t use_scratch = kernel_in(load("stack"), "use_scratch");
  uint32_t *out = pinned_memory(sizeof *out);
  void *blocks[1024];
  size_t count = 0;
  for (size_t size = MIB; size >= 4 * KIB; size /= 16)
    while (!olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, size, &blocks[count]))
      COMPARE(++count, <, LENGTH(blocks));
  COMPARE(count, >=, 32);
  while (count > 0)
    OK(olMemFree(blocks[--count]));
  OK(launch(queue, use_scratch, ONE_THREAD, ARGUMENTS(out, 9u)));
  OK(olSyncQueue(queue));
  EQUAL(*out, 81);
}

TEST(memory, allocation_waits_for_pending_frees, .needs = SIMULATOR, SMALL_GPU) {
  for (int i = 0; i < 4; i++) {
    uint32_t *most;
    OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 40 * MIB, (void **)&most));
    slow_work(queue);
    RUN(queue, "store", most, 7u);
    OK(olMemFree(most));
  }
}

static gate *door_to_memory;

static void *allocate_or_open(void *index) {
  void *block;
  if (index) {
    OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 28 * MIB, &block));
    OK(olMemFree(block));
  } else {
    sleep_ms(200);
    open_gate(door_to_memory);
  }
  return NULL;
}

TEST(memory, allocation_waits_for_a_free_that_another_thread_is_finishing,
     .needs = SIMULATOR | NVIDIA, SMALL_GPU) {
  void *most;
  door_to_memory = occupy(queue);
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 40 * MIB, &most));
  OK(olMemFree(most));
  run_threads(3, allocate_or_open);
}

TEST(memory, registered_is_reachable_by_kernels_and_copies) {
  uint32_t *words = pageable_memory(64 * KIB), *pinned;
  OK(lock(device, words, 64 * KIB, (void **)&pinned));
  RUN(queue, "store", &pinned[1000], 7u);
  uint32_t *copy = device_memory(sizeof *copy);
  OK(olMemcpy(queue, copy, device, &words[1000], host, sizeof *copy));
  OK(olMemcpy(queue, &words[2000], host, copy, device, sizeof *copy));
  OK(olSyncQueue(queue));
  EQUAL(words[2000], 7);
  REFUSED(NOT_FOUND, olGetMemInfoSize(words, OL_MEM_INFO_SIZE, &(size_t){0}));
  OK(unlock(device, words));
}

TEST(memory, registration_is_counted) {
  char *bytes = pageable_memory(64 * KIB), *whole, *part;
  OK(lock(device, bytes, 64 * KIB, (void **)&whole));
  OK(lock(device, bytes + 5000, 100, (void **)&part));
  CHECK(part == whole + 5000);
  OK(unlock(device, bytes + 77));
  OK(unlock(device, bytes + 64 * KIB - 1));
  REFUSED(INVALID_ARGUMENT, unlock(device, bytes));
}

TEST(memory, registration_may_not_partly_overlap) {
  char *bytes = pageable_memory(64 * KIB);
  void *pinned;
  OK(lock(device, bytes + 16 * KIB, 16 * KIB, &pinned));
  REFUSED(INVALID_ARGUMENT, lock(device, bytes + 24 * KIB, 16 * KIB, &pinned));
  REFUSED(INVALID_ARGUMENT, lock(device, bytes + 8 * KIB, 16 * KIB, &pinned));
  OK(lock(device, bytes + 32 * KIB, 16 * KIB, &pinned));
  OK(unlock(device, bytes + 16 * KIB));
  OK(unlock(device, bytes + 32 * KIB));
}

TEST(memory, registration_may_not_enclose_another) {
  char *bytes = pageable_memory(64 * KIB);
  void *pinned;
  OK(lock(device, bytes + 16 * KIB, 16 * KIB, &pinned));
  REFUSED(INVALID_ARGUMENT, lock(device, bytes, 64 * KIB, &pinned));
  OK(unlock(device, bytes + 16 * KIB));
}

TEST(memory, pinned_allocation_counts_as_registered) {
  uint32_t *words = pinned_memory(4096), *pinned;
  OK(lock(device, &words[10], 40, (void **)&pinned));
  CHECK(pinned == &words[10]);
  OK(unlock(device, &words[10]));
  RUN(queue, "store", words, 7u);
  OK(olSyncQueue(queue));
  EQUAL(*words, 7);
}

#if OL_ABI >= 23

TEST(memory, registration_without_flags_does_nothing) {
  char *bytes = pageable_memory(4096);
  void *pinned = bytes;
  OK(olMemRegister(device, bytes, 4096, 0, &pinned));
  CHECK(!pinned);
  REFUSED(INVALID_ARGUMENT, unlock(device, bytes));
  OK(olMemUnregister(device, bytes, 0));
}

TEST(memory, is_aligned_on_request) {
  const size_t alignments[] = {1, 64, 4096, 64 * KIB, 4 * MIB, scaled(GIB, 8 * MIB)};
  for (size_t t = 0; t < LENGTH(types); t++) {
    for (size_t a = 0; a < LENGTH(alignments); a++) {
      note("type %d, alignment %zu", types[t], alignments[a]);
      uint32_t *words;
      OK(olMemAllocAligned(device, types[t], 400, alignments[a], (void **)&words));
      EQUAL((uintptr_t)words % alignments[a], 0);
      CHECK(INFO(Mem, void *, &words[99], OL_MEM_INFO_BASE) == words);
      EQUAL(INFO(Mem, size_t, words, OL_MEM_INFO_SIZE), 400);
      OK(launch(NULL, kernel("store"), ONE_THREAD, ARGUMENTS(&words[99], 7u)));
      EQUAL(*(uint32_t *)download(&words[99], 4), 7);
      OK(olMemFree(words));
    }
    REFUSED(UNSUPPORTED, olMemAllocAligned(device, types[t], 400, 2 * GIB, &(void *){0}));
  }
}

TEST(memory, prefetch_of_managed_memory_reaches_the_driver, .needs = SIMULATOR | NVIDIA) {
  const void *ranges[] = {allocate_on(device, OL_ALLOC_TYPE_MANAGED, 8192), device_memory(64)};
  const size_t sizes[] = {8192, 64};
  OK(olMemPrefetch(queue, 2, ranges, sizes, OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE));
  hold(queue);
  OK(olMemPrefetch(queue, 2, ranges, sizes, OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST));
  release_hold();
  OK(olSyncQueue(queue));
  EQUAL(cuda_counters().prefetches, 2);
}

TEST(memory, prefetch_changes_nothing) {
  uint32_t *managed = allocate_on(device, OL_ALLOC_TYPE_MANAGED, 8192);
  const void *ranges[] = {managed, managed, device_memory(64), pageable_memory(64)};
  const size_t sizes[] = {8192, 0, 64, 64};
  *managed = 0;
  OK(olMemPrefetch(queue, 0, NULL, NULL, OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE));
  for (uint32_t flags = 0; flags < OL_MEM_MIGRATION_FLAG_LAST; flags++) {
    OK(olMemPrefetch(queue, LENGTH(ranges), ranges, sizes, flags));
    RUN(queue, "advance", managed, flags);
  }
  OK(olSyncQueue(queue));
  EQUAL(*managed, OL_MEM_MIGRATION_FLAG_LAST);
}

#endif

TEST(memory, is_not_held_by_another_queues_host_functions, .needs = SIMULATOR, SMALL_GPU) {
  ol_queue_handle_t checkpoints = new_queue(device);
  uint32_t *input = pinned_memory(sizeof *input), calls = 0;
  hold(checkpoints);
  for (int step = 0; step < 20; step++) {
    void *block;
    OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 16 * MIB, &block));
    OK(olMemcpy(queue, block, device, input, host, sizeof *input));
    OK(olLaunchHostFunction(checkpoints, count_call, &calls));
    OK(olSyncQueue(queue));
    OK(olMemFree(block));
  }
  release_hold();
  finish_queue(checkpoints);
}

TEST(memory, reaches_the_driver_after_work_that_only_an_event_covered, .needs = SIMULATOR) {
  ol_queue_handle_t uploads = new_queue(device);
  void *input = device_memory(MIB), *block;
  OK(olMemcpy(uploads, input, device, pinned_memory(MIB), host, MIB));
  order_after(queue, uploads);
  uint64_t before = read_counters().live_bytes;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, GIB, &block));
  OK(olMemcpy(queue, block, device, input, device, 64));
  OK(olSyncQueue(queue));
  OK(olMemFree(block));
  for (double end = now_ms() + 5000; read_counters().live_bytes >= before + GIB; sleep_ms(1))
    COMPARE(now_ms(), <, end);
  finish_queue(uploads);
}
