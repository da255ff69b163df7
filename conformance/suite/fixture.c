#include "fixture.h"
#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

ol_queue_handle_t queue;

typedef struct owned {
  struct owned *next;
  void *memory;
  bool from_library;
} owned;

static _Atomic(owned *) all_owned;
static pthread_mutex_t basic_lock = PTHREAD_MUTEX_INITIALIZER;
static ol_program_handle_t basic;
static sem_t hold_released;

void set_up(void) {
  OK(init());
  find_devices();
  queue = new_queue(device);
  basic = NULL;
  sem_init(&hold_released, 0, 0);
}

void tear_down(void) {
  finish_queue(queue);
  for (owned *entry = atomic_exchange(&all_owned, NULL), *next; entry; entry = next) {
    next = entry->next;
    if (entry->from_library)
      OK(olMemFree(entry->memory));
    else
      free(entry->memory);
    free(entry);
  }
  OK(olShutDown());
}

static void *own(void *memory, bool from_library) {
  owned *entry = malloc(sizeof *entry);
  CHECK(memory && entry);
  *entry = (owned){.memory = memory, .from_library = from_library};
  entry->next = atomic_exchange(&all_owned, entry);
  return memory;
}

void *allocate_on(ol_device_handle_t on, ol_alloc_type_t type, size_t size) {
  void *memory;
  OK(olMemAlloc(on, type, size, &memory));
  return own(memory, true);
}

void *device_memory(size_t size) { return allocate_on(device, OL_ALLOC_TYPE_DEVICE, size); }

void *pinned_memory(size_t size) {
  return memset(allocate_on(device, OL_ALLOC_TYPE_HOST, size), 0, size);
}

void *pageable_memory(size_t size) { return own(calloc(size, 1), false); }

uint64_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return *state >> 32;
}

void *random_bytes(size_t size, uint64_t seed) {
  unsigned char *bytes = pageable_memory(size);
  for (size_t i = 0; i < size; i++)
    bytes[i] = next_random(&seed);
  return bytes;
}

void *download(const void *source, size_t size) {
  void *copy = pageable_memory(size);
  OK(olMemcpy(NULL, copy, host, source, device, size));
  return copy;
}

void upload(void *target, const void *source, size_t size) {
  OK(olMemcpy(NULL, target, device, source, host, size));
}

ol_symbol_handle_t kernel(const char *name) {
  pthread_mutex_lock(&basic_lock);
  if (!basic)
    basic = load("basic");
  pthread_mutex_unlock(&basic_lock);
  return kernel_in(basic, name);
}

void scramble_on_host(uint32_t *words, uint32_t count, uint32_t salt) {
  for (uint32_t i = 0; i < count; i++)
    words[i] = words[i] * 31 + salt + i;
}

ol_queue_handle_t new_queue(ol_device_handle_t on) {
  ol_queue_handle_t created;
  OK(olCreateQueue(on, &created));
  return created;
}

void finish_queue(ol_queue_handle_t finished) {
  OK(olSyncQueue(finished));
  OK(olDestroyQueue(finished));
}

ol_event_handle_t new_event(ol_queue_handle_t on) {
  ol_event_handle_t event;
  OK(create_event(on, &event));
  return event;
}

void finish_event(ol_event_handle_t finished) {
  OK(olSyncEvent(finished));
  OK(olDestroyEvent(finished));
}

bool is_complete(ol_event_handle_t event) {
  return INFO(Event, bool, event, OL_EVENT_INFO_IS_COMPLETE);
}

#if OL_ABI >= 23
ol_event_handle_t new_profiling_event(ol_queue_handle_t on) {
  ol_event_handle_t event;
  OK(olCreateEvent(on, OL_EVENT_FLAGS_ENABLE_PROFILING, &event));
  return event;
}
#endif

void order_after(ol_queue_handle_t waiting, ol_queue_handle_t awaited) {
  ol_event_handle_t event = new_event(awaited);
  OK(olWaitEvents(waiting, &event, 1));
  OK(olDestroyEvent(event));
}

void check_device_works(void) {
  uint32_t *word = device_memory(sizeof *word);
  RUN(queue, "store", word, 0x600df00du);
  OK(olSyncQueue(queue));
  EQUAL(*(uint32_t *)download(word, sizeof *word), 0x600df00du);
}

static void wait_for_release(void *unused) {
  (void)unused;
  EQUAL(TEMP_FAILURE_RETRY(sem_wait(&hold_released)), 0);
}

void hold(ol_queue_handle_t held) { OK(olLaunchHostFunction(held, wait_for_release, NULL)); }

void release_hold(void) { sem_post(&hold_released); }

gate *occupy(ol_queue_handle_t busy) {
  gate *door = pinned_memory(sizeof *door);
  // NVIDIA's driver may wait for running kernels when it loads another, which olGetSymbol does.
  const char *followers[] = {"advance", "empty", "increment", "linger", "scramble", "store"};
  for (size_t i = 0; i < LENGTH(followers); i++)
    kernel(followers[i]);
  RUN(busy, "wait_at_gate", door);
  await_value(&door->entered, 1);
  return door;
}

void open_gate(gate *door) { __atomic_store_n(&door->open, 1, __ATOMIC_RELEASE); }

void slow_work(ol_queue_handle_t on) {
  uint64_t *span = pinned_memory(2 * sizeof *span), ticks = scaled(2000000, 300000);
  RUN(on, "linger", span, ticks);
}

void settle(void) { sleep_ms(scaled(20, 3)); }

void await_value(const uint32_t *word, uint32_t value) {
  while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value)
    sleep_ms(0.1);
}

void count_call(void *counter) { __atomic_fetch_add((uint32_t *)counter, 1, __ATOMIC_RELEASE); }
