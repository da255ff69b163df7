#include "fixture.h"

static void fill_and_compare(ol_queue_handle_t on, ol_alloc_type_t type, size_t offset,
                             size_t pattern_size, size_t repeats) {
  note("type %d, offset %zu, %zu times %zu bytes", type, offset, repeats, pattern_size);
  size_t size = pattern_size * repeats, span = offset + size + 5;
  char *expected = random_bytes(span, 1), *pattern = random_bytes(pattern_size, 2),
       *target = allocate_on(device, type, span);
  upload(target, expected, span);
  OK(olMemFill(on, target + offset, pattern_size, pattern, size));
  if (on)
    OK(olSyncQueue(on));
  for (size_t i = 0; i < size; i++)
    expected[offset + i] = pattern[i % pattern_size];
  SAME_BYTES(download(target, span), expected, span);
}

TEST(fill, repeats_small_patterns) {
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++)
    for (size_t size = 1; size <= 16; size *= 2)
      fill_and_compare(queue, type, 16, size, 1000);
}

TEST(fill, repeats_odd_patterns_at_odd_addresses) {
  const size_t sizes[] = {3, 17, 24};
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++)
    for (size_t i = 0; i < LENGTH(sizes); i++)
      fill_and_compare(queue, type, 2 * i + 1, sizes[i], 333);
}

TEST(fill, repeats_small_patterns_at_odd_addresses) {
  for (size_t size = 1; size <= 4; size *= 2)
    for (size_t offset = 1; offset < 4; offset++)
      for (size_t repeats = 1; repeats < 200; repeats *= 4)
        fill_and_compare(queue, OL_ALLOC_TYPE_DEVICE, offset, size, repeats);
}

TEST(fill, covers_large_ranges_and_patterns) {
  fill_and_compare(queue, OL_ALLOC_TYPE_DEVICE, 0, 4, scaled(3 * MIB, 300 * KIB));
  fill_and_compare(queue, OL_ALLOC_TYPE_DEVICE, 1, 7, scaled(2 * MIB, 200 * KIB));
  fill_and_compare(queue, OL_ALLOC_TYPE_DEVICE, 1, scaled(5 * MIB, MIB) + 1, 2);
}

TEST(fill, without_a_queue_is_done_on_return) {
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
    fill_and_compare(NULL, type, 0, 4, 100);
    fill_and_compare(NULL, type, 1, 3, 100);
  }
}

TEST(fill, reaches_pageable_memory) {
  char *bytes = pageable_memory(8);
  OK(olMemFill(queue, bytes + 1, 2, "ab", 6));
  OK(olSyncQueue(queue));
  SAME_BYTES(bytes, "\0ababab", 8);
}

TEST(fill, reaches_a_global) {
  uint32_t *table = address_of(load("globals"), "table");
  OK(olMemFill(queue, &table[1], 4, &(uint32_t){9}, 8));
  OK(olSyncQueue(queue));
  SAME_BYTES(download(table, 16), ((uint32_t[]){1, 9, 9, 4}), 16);
}

// The kernel before the fill must be overwritten, and the one after it must not.
static void fill_between_kernels(uint32_t *words, uint32_t *pattern, size_t pattern_size) {
  RUN(queue, "store", &words[1], 99u);
  OK(olMemFill(queue, words, pattern_size, pattern, 12));
  RUN(queue, "increment", &words[2]);
}

TEST(fill, runs_in_queue_order) {
  for (size_t size = 4; size <= 12; size += 8) {
    uint32_t *words = device_memory(12), pattern[] = {5, 5, 5};
    slow_work(queue);
    fill_between_kernels(words, pattern, size);
    OK(olSyncQueue(queue));
    SAME_BYTES(download(words, 12), ((uint32_t[]){5, 5, 6}), 12);
  }
}

TEST(fill, reads_its_pattern_before_returning) {
  uint32_t *words = device_memory(12), *pattern = memcpy(pageable_memory(12), (int[]){1, 2, 3}, 12);
  hold(queue);
  fill_between_kernels(words, pattern, 12);
  memset(pattern, 0, 12);
  release_hold();
  OK(olSyncQueue(queue));
  SAME_BYTES(download(words, 12), ((uint32_t[]){1, 2, 4}), 12);
}

static void check_nothing_is_written(size_t pattern_size, size_t size, bool refused) {
  char *bytes = pinned_memory(16);
  if (refused)
    REFUSED(INVALID_SIZE, olMemFill(queue, bytes, pattern_size, "abc", size));
  else
    OK(olMemFill(queue, bytes, pattern_size, "abc", size));
  OK(olSyncQueue(queue));
  SAME_BYTES(bytes, pageable_memory(16), 16);
}

TEST(fill, of_no_bytes_succeeds) {
  check_nothing_is_written(1, 0, false);
  check_nothing_is_written(3, 0, false);
}

TEST(fill, with_an_empty_pattern_is_refused) {
  check_nothing_is_written(0, 8, true);
  check_nothing_is_written(0, 0, true);
}

TEST(fill, that_would_cut_the_pattern_is_refused) {
  check_nothing_is_written(3, 8, true);
  check_nothing_is_written(3, 2, true);
}
