// Long runs, many handles and sizes past 32 bits.
#include "fixture.h"
#include <sys/mman.h>

enum { GROWTH_LIMIT_MB = 16, SIGNAL_LIMIT = 20000 };

// Repeats `step` a million times. Looking often stops a leak before it fills the machine.
static void check_stays_flat(void (*step)(void)) {
  step();
  OK(olSyncQueue(queue));
  double before = resident_mb();
  for (size_t i = 1; i <= scaled(1000000, 5000); i++) {
    step();
    if (i % 5000)
      continue;
    note("after %zu steps", i);
    // Valgrind's own memory would swamp the figure.
    if (!options.light)
      COMPARE(resident_mb() - before, <, GROWTH_LIMIT_MB);
    if (subject->simulated)
      COMPARE(read_counters().live_signals, <, SIGNAL_LIMIT);
  }
}

static ol_symbol_handle_t store;
static uint32_t *word, *source;
static ol_queue_handle_t other;

static void launch_once(void) { OK(launch(queue, store, ONE_THREAD, ARGUMENTS(word, 7u))); }

static void upload_once(void) { OK(olMemcpy(queue, word, device, source, host, sizeof *word)); }

static void download_once(void) { OK(olMemcpy(queue, source, host, word, device, sizeof *word)); }

static void launch_and_hand_over(void) {
  launch_once();
  order_after(other, queue);
  ol_queue_handle_t previous = queue;
  queue = other;
  other = previous;
}

static void prepare(void) {
  store = kernel("store");
  word = device_memory(sizeof *word);
  source = pageable_memory(sizeof *word);
  upload(word, source, sizeof *word);
}

#define LONG_RUN .seconds = 180, .simulator = {"EXECUTE", "0"}

TEST(scale, a_million_launches_stay_flat, LONG_RUN) {
  prepare();
  check_stays_flat(launch_once);
}

TEST(scale, a_million_small_uploads_stay_flat, LONG_RUN) {
  prepare();
  check_stays_flat(upload_once);
}

TEST(scale, a_million_small_downloads_stay_flat, LONG_RUN) {
  prepare();
  check_stays_flat(download_once);
}

TEST(scale, a_million_cross_queue_waits_stay_flat, LONG_RUN) {
  prepare();
  other = new_queue(device);
  check_stays_flat(launch_and_hand_over);
  finish_queue(other);
}

static ol_program_handle_t program;

static void look_up_a_new_name(void) {
  static size_t serial;
  char name[64];
  sprintf(name, "a_kernel_that_does_not_exist_%zu", serial++);
  REFUSED(NOT_FOUND, olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &(ol_symbol_handle_t){0}));
}

TEST(scale, a_million_different_errors_stay_flat, LONG_RUN) {
  program = load("basic");
  ol_result_t early = olMemFree(NULL);
  check_stays_flat(look_up_a_new_name);
  REFUSED(INVALID_NULL_POINTER, early, "NULL == Address");
}

// A library that searched its live objects on each call would need some 10^11 steps here.
TEST(scale, live_events_pile_up) {
  size_t count = scaled(500000, 1000);
  ol_event_handle_t *events = pageable_memory(count * sizeof *events);
  for (size_t i = 0; i < count; i++)
    events[i] = new_event(queue);
  check_device_works();
  for (size_t i = 0; i < count; i++) {
    CHECK(INFO(Event, ol_queue_handle_t, events[i], OL_EVENT_INFO_QUEUE) == queue);
    finish_event(events[i]);
  }
}

TEST(scale, live_queues_and_allocations_pile_up, .seconds = 60) {
  size_t count = scaled(20000, 100);
  ol_queue_handle_t *queues = pageable_memory(count * sizeof *queues);
  uint32_t **words = pageable_memory(count * sizeof *words);
  for (uint32_t i = 0; i < count; i++) {
    queues[i] = new_queue(device);
    OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, sizeof **words, (void **)&words[i]));
    RUN(queues[i], "store", words[i], i);
  }
  for (uint32_t i = 0, found; i < count; i++) {
    finish_queue(queues[i]);
    OK(olMemcpy(NULL, &found, host, words[i], device, sizeof found));
    EQUAL(found, i);
    OK(olMemFree(words[i]));
  }
}

// A multiple of 3 and of 4.
static const size_t HUGE_SIZE = 4 * GIB + 8 * KIB;
static const size_t PROBES[] = {0, 2 * GIB + 4, 4 * GIB - 4, 4 * GIB + 8, HUGE_SIZE - 12};

static char *huge_block(void) {
  if (INFO(Device, uint64_t, device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE) < 2 * HUGE_SIZE)
    lacking("a device with more than 8 GiB");
  return device_memory(HUGE_SIZE + 12);
}

#define HUGE_RUN .needs = FULL_RUN, .seconds = 180

TEST(scale, allocation_and_fill_pass_32_bits, HUGE_RUN) {
  char *block = huge_block();
  EQUAL(INFO(Mem, size_t, block + HUGE_SIZE, OL_MEM_INFO_SIZE), HUGE_SIZE + 12);
  upload(block + HUGE_SIZE, "left as it is", 12);
  const char *fills[] = {"abcdabcdabcd", "xyzxyzxyzxyz"};
  for (size_t f = 0; f < LENGTH(fills); f++) {
    note("with %zu bytes", 4 - f);
    OK(olMemFill(queue, block, 4 - f, fills[f], HUGE_SIZE));
    OK(olSyncQueue(queue));
    for (size_t i = 0; i < LENGTH(PROBES); i++)
      SAME_BYTES(download(block + PROBES[i], 12), fills[f], 12);
    SAME_BYTES(download(block + HUGE_SIZE, 12), "left as it is", 12);
  }
}

// The source is almost all untouched pages, which take no memory.
TEST(scale, copy_passes_32_bits, HUGE_RUN) {
  char *block = huge_block(), *marks = random_bytes(LENGTH(PROBES) * 12, 1);
  char *sparse = mmap(NULL, HUGE_SIZE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(sparse != MAP_FAILED);
  for (size_t i = 0; i < LENGTH(PROBES); i++)
    memcpy(sparse + PROBES[i], marks + 12 * i, 12);
  OK(olMemcpy(queue, block, device, sparse, host, HUGE_SIZE));
  OK(olSyncQueue(queue));
  for (size_t i = 0; i < LENGTH(PROBES); i++)
    SAME_BYTES(download(block + PROBES[i], 12), marks + 12 * i, 12);
  munmap(sparse, HUGE_SIZE);
}

TEST(scale, waiting_queues_share_threads, .needs = GPU) {
  enum { QUEUES = 100 };
  ol_queue_handle_t queues[QUEUES];
  uint32_t *cell = device_memory(sizeof *cell), calls[QUEUES] = {0};
  OK(olMemFill(queue, cell, sizeof *cell, &(uint32_t){7}, sizeof *cell));
  gate *door = occupy(queue);
  size_t before = count_entries("/proc/self/task");
  for (size_t i = 0; i < QUEUES; i++) {
    order_after(queues[i] = new_queue(device), queue);
    // On NVIDIA, a download to pageable memory would make this thread wait.
    OK(on_cuda() ? olLaunchHostFunction(queues[i], count_call, &calls[i])
                 : olMemcpy(queues[i], &calls[i], host, cell, device, sizeof *cell));
  }
  settle();
  size_t during = count_entries("/proc/self/task");
  open_gate(door);
  for (size_t i = 0; i < QUEUES; i++) {
    finish_queue(queues[i]);
    EQUAL(calls[i], on_cuda() ? 1 : 7);
  }
  COMPARE(during, <=, before + 32);
}

TEST(scale, frees_beside_busy_queues_stay_small, .needs = FULL_RUN) {
  enum { COUNT = 2000 };
  static void *blocks[COUNT];
  static ol_queue_handle_t queues[COUNT];
  uint32_t *target = device_memory(sizeof *target);
  hold(queue);
  for (size_t i = 0; i < COUNT; i++)
    OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 64, &blocks[i]));
  for (size_t i = 0; i < COUNT; i++) {
    order_after(queues[i] = new_queue(device), queue);
    RUN(queues[i], "increment", target);
  }
  double before = resident_mb();
  for (size_t i = 0; i < COUNT; i++)
    OK(olMemFree(blocks[i]));
  COMPARE(resident_mb(), <, before + 10);
  release_hold();
  for (size_t i = 0; i < COUNT; i++)
    finish_queue(queues[i]);
}
