// Copies between every kind of memory.
#include "fixture.h"
#include <sys/mman.h>

typedef struct region {
  char *bytes;
  ol_device_handle_t side;
} region;

enum { PAGEABLE, PINNED, MANAGED, ON_DEVICE, KINDS };

static region new_region(int kind, size_t size) {
  switch (kind) {
  case PAGEABLE:
    return (region){pageable_memory(size), host};
  case PINNED:
    return (region){pinned_memory(size), host};
  case MANAGED:
    return (region){allocate_on(device, OL_ALLOC_TYPE_MANAGED, size), device};
  default:
    return (region){device_memory(size), device};
  }
}

// Copies at odd addresses, and checks the bytes on either side too.
static void copy_between(ol_queue_handle_t on, region target, region source, const char *data,
                         size_t size) {
  size_t span = size + 8;
  char *expected = calloc(span, 1), *found = malloc(span);
  OK(olMemcpy(NULL, source.bytes, source.side, data, host, span));
  OK(olMemcpy(NULL, target.bytes, target.side, expected, host, span));
  OK(olMemcpy(on, target.bytes + 3, target.side, source.bytes + 1, source.side, size));
  if (on)
    OK(olSyncQueue(on));
  OK(olMemcpy(NULL, found, host, target.bytes, target.side, span));
  memcpy(expected + 3, data + 1, size);
  SAME_BYTES(found, expected, span);
  free(expected);
  free(found);
}

static void copy_between_all_kinds(ol_queue_handle_t on) {
  const size_t sizes[] = {1, 4099, MIB - 9, scaled(5 * MIB + 1, MIB)};
  size_t span = sizes[LENGTH(sizes) - 1] + 8;
  const char *data = random_bytes(span, 1);
  for (int from = 0; from < KINDS; from++) {
    region source = new_region(from, span);
    for (int to = 0; to < KINDS; to++) {
      region target = new_region(to, span);
      // A test of its own covers this on a GPU's queue.
      if (on && device != host && source.side == host && target.side == host)
        continue;
      for (size_t i = 0; i < LENGTH(sizes); i++) {
        note("%zu bytes from kind %d to kind %d", sizes[i], from, to);
        copy_between(on, target, source, data, sizes[i]);
      }
    }
  }
}

TEST(copy, without_a_queue_is_done_on_return) { copy_between_all_kinds(NULL); }

TEST(copy, on_a_queue_is_done_after_sync) { copy_between_all_kinds(queue); }

TEST(copy, of_no_bytes_returns) {
  uint32_t word = 7, *on_device = device_memory(sizeof word), *pinned = pinned_memory(sizeof word);
  OK(olMemcpy(queue, on_device, device, &word, host, 0));
  OK(olMemcpy(queue, pinned, host, on_device, device, 0));
  OK(olMemcpy(NULL, &word, host, on_device, device, 0));
  OK(olSyncQueue(queue));
  EQUAL(word, 7);
  EQUAL(*pinned, 0);
}

// Each round goes through `relay` and back, so a step out of order changes the result.
static void relay_through(uint32_t *relay, uint32_t *second) {
  enum { WORDS = 256, SIZE = WORDS * 4 };
  uint32_t *expected = random_bytes(SIZE, 1), *words = device_memory(SIZE),
           *other = device_memory(SIZE);
  upload(words, expected, SIZE);
  slow_work(queue);
  for (uint32_t round = 0; round < scaled(100, 5); round++) {
    OK(launch(queue, kernel("scramble"), GRID(WORDS / 64, 64), ARGUMENTS(words, round)));
    scramble_on_host(expected, WORDS, round);
    OK(olMemcpy(queue, relay, host, words, device, SIZE));
    if (second != relay)
      OK(olMemcpy(queue, second, host, relay, host, SIZE));
    OK(olMemcpy(queue, other, device, second, host, SIZE));
    OK(olMemcpy(queue, words, device, other, device, SIZE));
  }
  OK(olSyncQueue(queue));
  SAME_BYTES(download(words, SIZE), expected, SIZE);
}

TEST(copy, keeps_order_through_pinned_memory) {
  uint32_t *relay = pinned_memory(KIB);
  relay_through(relay, relay);
}

TEST(copy, keeps_order_through_pageable_memory) {
  uint32_t *relay = pageable_memory(KIB);
  relay_through(relay, relay);
}

TEST(copy, from_host_to_host_keeps_its_place_in_a_queue) {
  relay_through(pageable_memory(KIB), pageable_memory(KIB));
  relay_through(pinned_memory(KIB), pinned_memory(KIB));
}

TEST(copy, consumes_a_pageable_source_before_returning, .needs = GPU) {
  const size_t sizes[] = {16, 100 * KIB, 3 * MIB};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    char *source = random_bytes(sizes[i], i), *target = device_memory(sizes[i]);
    slow_work(queue);
    OK(olMemcpy(queue, target, device, source, host, sizes[i]));
    memset(source, 0, sizes[i]);
    OK(olSyncQueue(queue));
    SAME_BYTES(download(target, sizes[i]), random_bytes(sizes[i], i), sizes[i]);
  }
}

TEST(copy, of_a_mebibyte_to_pageable_memory_is_done_on_return, .needs = GPU) {
  char *expected = random_bytes(MIB, 1), *source = device_memory(MIB),
       *target = pageable_memory(MIB);
  upload(source, expected, MIB);
  slow_work(queue);
  OK(olMemcpy(queue, target, host, source, device, MIB));
  SAME_BYTES(target, expected, MIB);
}

// Each vendor's own API decides.
TEST(copy, behind_a_host_function_reads_its_source_in_turn_or_on_cuda_at_once) {
  const size_t sizes[] = {4, 2 * MIB};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    uint32_t *source = pageable_memory(sizes[i]), *middle = device_memory(sizes[i]),
             *target = pageable_memory(sizes[i]);
    hold(queue);
    OK(olLaunchHostFunction(queue, count_call, source));
    OK(olMemcpy(queue, middle, device, source, host, sizes[i]));
    OK(olMemcpy(queue, target, host, middle, device, sizes[i]));
    release_hold();
    OK(olSyncQueue(queue));
    EQUAL(*target, on_cuda() ? 0 : 1);
  }
}

TEST(copy, behind_a_host_function_takes_each_value_of_a_reused_variable, .needs = NVIDIA) {
  uint32_t *values = device_memory(4 * sizeof *values);
  hold(queue);
  for (uint32_t i = 0; i < 4; i++)
    OK(olMemcpy(queue, &values[i], device, &i, host, sizeof i));
  release_hold();
  OK(olSyncQueue(queue));
  SAME_BYTES(download(values, 4 * sizeof *values), ((uint32_t[]){0, 1, 2, 3}), 4 * sizeof *values);
}

TEST(copy, to_pageable_memory_is_covered_by_events) {
  uint32_t *word = device_memory(sizeof *word), *result = pageable_memory(sizeof *word);
  ol_queue_handle_t other = new_queue(device);
  for (uint32_t i = 1; i <= scaled(200, 10); i++) {
    RUN(queue, "store", word, 2 * i);
    OK(olMemcpy(queue, result, host, word, device, sizeof *word));
    order_after(other, queue);
    OK(olLaunchHostFunction(other, count_call, result));
    finish_event(new_event(other));
    EQUAL(*result, 2 * i + 1);
  }
  finish_queue(other);
}

TEST(copy, may_use_the_queue_of_another_device, .needs = GPU) {
  ol_queue_handle_t on_host = new_queue(host);
  copy_between(on_host, new_region(ON_DEVICE, 108), new_region(PAGEABLE, 108), random_bytes(108, 1),
               100);
  finish_queue(on_host);
}

static void copy_between_gpus(void) {
  const size_t sizes[] = {KIB, scaled(5 * MIB, MIB)};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    size_t size = sizes[i];
    ol_device_handle_t peer = another_gpu();
    uint32_t *expected = random_bytes(size, i), *here = device_memory(size),
             *back = device_memory(size), *there = allocate_on(peer, OL_ALLOC_TYPE_DEVICE, size);
    upload(here, expected, size);
    slow_work(queue);
    OK(launch(queue, kernel("scramble"), GRID(1, 64), ARGUMENTS(here, 1u)));
    OK(olMemcpy(queue, there, peer, here, device, size));
    OK(olMemcpy(queue, back, device, there, peer, size));
    OK(launch(queue, kernel("scramble"), GRID(1, 64), ARGUMENTS(back, 2u)));
    OK(olSyncQueue(queue));
    scramble_on_host(expected, 64, 1);
    OK(olMemcpy(NULL, here, device, there, peer, size));
    SAME_BYTES(download(here, size), expected, size);
    scramble_on_host(expected, 64, 2);
    SAME_BYTES(download(back, size), expected, size);
  }
}

TEST(copy, between_gpus, .needs = TWO_GPUS) { copy_between_gpus(); }

TEST(copy, between_gpus_without_peer_access, .needs = TWO_GPUS | SIMULATOR,
     .simulator = {"PEER_ACCESS", "0"}) {
  copy_between_gpus();
}

TEST(copy, uses_memory_pinned_for_another_gpu, .needs = TWO_GPUS) {
  region pinned = {allocate_on(another_gpu(), OL_ALLOC_TYPE_HOST, 108), host};
  copy_between(queue, new_region(ON_DEVICE, 108), pinned, random_bytes(108, 1), 100);
  copy_between(queue, pinned, new_region(ON_DEVICE, 108), random_bytes(108, 2), 100);
}

TEST(copy, waits_for_an_event_of_another_gpu, .needs = TWO_GPUS) {
  ol_device_handle_t peer = another_gpu();
  ol_queue_handle_t on_peer = new_queue(peer);
  uint32_t *here = device_memory(4), *there = allocate_on(peer, OL_ALLOC_TYPE_DEVICE, 4), result;
  slow_work(queue);
  RUN(queue, "store", here, 7u);
  order_after(on_peer, queue);
  OK(olMemcpy(on_peer, there, peer, here, device, 4));
  OK(olMemcpy(on_peer, &result, host, there, peer, 4));
  finish_queue(on_peer);
  EQUAL(result, 7);
}

TEST(copy, of_any_size_to_pageable_memory_is_done_on_return, .needs = NVIDIA) {
  const size_t sizes[] = {4, 4099, MIB - 1, 3 * MIB};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    note("%zu bytes", sizes[i]);
    uint32_t *expected = random_bytes(sizes[i], i), *source = device_memory(sizes[i]),
             *target = pageable_memory(sizes[i]);
    upload(source, expected, sizes[i]);
    slow_work(queue);
    RUN(queue, "increment", source);
    OK(olMemcpy(queue, target, host, source, device, sizes[i]));
    ++*expected;
    SAME_BYTES(target, expected, sizes[i]);
  }
}

// AMD's driver cannot pin it.
TEST(copy, reads_a_large_source_that_is_read_only) {
  enum { SIZE = 2 << 20 };
  char *source = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(source, random_bytes(SIZE, 1), SIZE);
  EQUAL(mprotect(source, SIZE, PROT_READ), 0);
  void *block = device_memory(SIZE);
  upload(block, source, SIZE);
  SAME_BYTES(download(block, SIZE), source, SIZE);
}

enum { SHARERS = 3 };
static char *shared_source, *shared_targets[SHARERS];

static void *upload_shared_source(void *index) {
  for (size_t round = 0; round < scaled(20, 3); round++)
    OK(olMemcpy(NULL, shared_targets[(size_t)index], device, shared_source, host,
                MIB + (size_t)index * 8 * KIB));
  return NULL;
}

TEST(copy, threads_may_share_a_large_pageable_source) {
  shared_source = random_bytes(2 * MIB, 1);
  for (size_t i = 0; i < SHARERS; i++)
    shared_targets[i] = device_memory(2 * MIB);
  run_threads(SHARERS, upload_shared_source);
  for (size_t i = 0; i < SHARERS; i++)
    SAME_BYTES(download(shared_targets[i], MIB + i * 8 * KIB), shared_source, MIB + i * 8 * KIB);
}
