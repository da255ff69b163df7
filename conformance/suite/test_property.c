// Threads apply random operations to shared buffers through shared queues. The model is plain
// memory, changed at once by each operation; the device must end up agreeing wherever events,
// syncs or queue order say that one operation follows another.
#include "fixture.h"

enum { THREADS = 3, QUEUES = 4, BUFFERS = 6, WORDS = 128, SIZE = WORDS * 4 };

typedef struct lane {
  pthread_rwlock_t lock; // written only to replace the queue
  ol_queue_handle_t queue;
  size_t site;     // in `sites`
  uint64_t serial; // differs for every queue, even if a handle is reused
} lane;

typedef struct buffer {
  pthread_mutex_t lock;
  ol_alloc_type_t type;
  size_t site;
  uint32_t *words;
  uint32_t model[WORDS];
  ol_event_handle_t last_use;
  uint64_t last_serial;
} buffer;

// What the device is expected to deliver, checked once everything has finished.
typedef struct observation {
  uint32_t found[WORDS];
  uint32_t expected[WORDS];
  const uint32_t *source;
} observation;

// The devices that queues and buffers are spread over. Both may be the same.
static struct {
  ol_device_handle_t device;
  ol_symbol_handle_t scramble;
} sites[2];
static lane lanes[QUEUES];
static buffer buffers[BUFFERS];
static observation *observations;
static atomic_size_t observation_count;
static atomic_uint_fast64_t serials;
static uint64_t seed;
// Leaves out what LLVM's library does not promise.
static bool portable;

static ol_device_handle_t side_of(const buffer *b) {
  return b->type == OL_ALLOC_TYPE_HOST ? host : sites[b->site].device;
}

static void open_lane(lane *l) {
  l->site = (l - lanes) % LENGTH(sites);
  l->queue = new_queue(sites[l->site].device);
  l->serial = ++serials;
}

static void allocate(buffer *b, ol_alloc_type_t type) {
  b->type = type;
  OK(olMemAlloc(sites[b->site].device, type, SIZE, (void **)&b->words));
  OK(olMemcpy(NULL, b->words, side_of(b), b->model, host, SIZE));
}

static void wait_for_last_use(lane *l, buffer *b, uint64_t *random) {
  if (b->last_serial == l->serial)
    return;
  if (next_random(random) % 8)
    OK(olWaitEvents(l->queue, &b->last_use, 1));
  else
    OK(olSyncEvent(b->last_use));
}

static void record_use(lane *l, buffer *b, uint64_t *random) {
  OK(olDestroyEvent(b->last_use));
  b->last_serial = l->serial;
#if OL_ABI >= 23
  if (next_random(random) % 4 == 0) {
    b->last_use = new_profiling_event(l->queue);
    return;
  }
#else
  next_random(random);
#endif
  b->last_use = new_event(l->queue);
}

static observation *expect(const buffer *b) {
  observation *o = &observations[observation_count++];
  memcpy(o->expected, b->model, SIZE);
  o->source = b->words;
  return o;
}

static void observe_from_host(void *data) {
  observation *o = data;
  memcpy(o->found, o->source, SIZE);
}

static void fill(ol_queue_handle_t on, buffer *b, uint64_t *random) {
  size_t period = portable ? 4 : 1 + next_random(random) % 9;
  size_t size = period * (1 + next_random(random) % 20);
  size_t offset = next_random(random) % (SIZE - size) / (portable ? 4 : 1) * (portable ? 4 : 1);
  unsigned char pattern[9];
  for (size_t i = 0; i < period; i++)
    pattern[i] = next_random(random);
  OK(olMemFill(on, (char *)b->words + offset, period, pattern, size));
  for (size_t i = 0; i < size; i++)
    ((unsigned char *)b->model)[offset + i] = pattern[i % period];
}

static void copy(ol_queue_handle_t on, buffer *to, buffer *from, uint64_t *random) {
  if (portable && side_of(to) == host && side_of(from) == host)
    return;
  size_t size = 1 + next_random(random) % (SIZE - 1);
  size_t source = next_random(random) % (SIZE - size), target = next_random(random) % (SIZE - size);
  OK(olMemcpy(on, (char *)to->words + target, side_of(to), (char *)from->words + source,
              side_of(from), size));
  memcpy((char *)to->model + target, (char *)from->model + source, size);
}

static void operate(const lane *l, buffer *b, buffer *second, uint64_t *random) {
  ol_queue_handle_t on = l->queue;
  uint32_t salt = next_random(random);
  switch (next_random(random) % 10) {
  case 0:
    fill(on, b, random);
    break;
  case 1:
  case 2:
    copy(on, b, second, random);
    break;
  case 3: // an upload, from memory that stays as it is
    if (portable && side_of(b) == host)
      break;
    for (uint32_t i = 0; i < WORDS / 2; i++)
      b->model[i] = salt ^ i;
    OK(olMemcpy(on, b->words, side_of(b), memcpy(expect(b)->found, b->model, SIZE), host,
                SIZE / 2));
    break;
  case 4:
  case 5:
    if (b->type == OL_ALLOC_TYPE_DEVICE)
      OK(olMemcpy(on, expect(b)->found, host, b->words, side_of(b), SIZE));
    else
      OK(olLaunchHostFunction(on, observe_from_host, expect(b)));
    break;
  case 6: // a free under pending work
    if (portable || salt % 4)
      break;
    OK(olMemFree(b->words));
    allocate(b, salt / 4 % OL_ALLOC_TYPE_LAST);
    break;
  default:
    // Only copies and fills reach the memory of another device.
    if (sites[l->site].device != sites[b->site].device) {
      if (salt % 2)
        fill(on, b, random);
      else
        copy(on, second, b, random);
      break;
    }
    OK(launch_on(on, sites[l->site].device, sites[l->site].scramble, GRID(2, WORDS / 2),
                 ARGUMENTS(b->words, salt)));
    for (uint32_t i = 0; i < WORDS; i++)
      b->model[i] = b->model[i] * 31 + salt + i;
  }
}

static void step(uint64_t *random) {
  lane *l = &lanes[next_random(random) % QUEUES];
  if (!portable && next_random(random) % 40 == 0) {
    pthread_rwlock_wrlock(&l->lock);
    OK(olDestroyQueue(l->queue));
    open_lane(l);
    pthread_rwlock_unlock(&l->lock);
  }

  size_t i = next_random(random) % BUFFERS,
         j = (i + 1 + next_random(random) % (BUFFERS - 1)) % BUFFERS;
  buffer *pair[] = {&buffers[i < j ? i : j], &buffers[i < j ? j : i]};
  pthread_rwlock_rdlock(&l->lock);
  for (int k = 0; k < 2; k++) {
    pthread_mutex_lock(&pair[k]->lock);
    wait_for_last_use(l, pair[k], random);
  }
  operate(l, &buffers[i], &buffers[j], random);
  for (int k = 0; k < 2; k++) {
    record_use(l, pair[k], random);
    pthread_mutex_unlock(&pair[k]->lock);
  }
  if (next_random(random) % 30 == 0)
    OK(olSyncQueue(l->queue));
  pthread_rwlock_unlock(&l->lock);
}

static size_t steps(void) { return scaled(300, 60); }

static void *take_steps(void *index) {
  uint64_t random = seed * THREADS + (size_t)index;
  for (size_t i = 0; i < steps(); i++)
    step(&random);
  return NULL;
}

static void run_sequence(size_t threads) {
  memset(observations, 0, observation_count * sizeof *observations);
  observation_count = 0;
  for (size_t i = 0; i < QUEUES; i++) {
    pthread_rwlock_init(&lanes[i].lock, NULL);
    open_lane(&lanes[i]);
  }
  for (size_t i = 0; i < BUFFERS; i++) {
    buffers[i] = (buffer){
        .lock = PTHREAD_MUTEX_INITIALIZER, .site = i % LENGTH(sites), .last_use = new_event(queue)};
    allocate(&buffers[i], i % OL_ALLOC_TYPE_LAST);
  }

  run_threads(threads, take_steps);

  for (buffer *b = buffers; b < buffers + BUFFERS; b++) {
    finish_event(b->last_use);
    OK(olMemcpy(NULL, expect(b)->found, host, b->words, side_of(b), SIZE));
    OK(olMemFree(b->words));
  }
  for (size_t i = 0; i < observation_count; i++)
    SAME_BYTES(observations[i].found, observations[i].expected, SIZE);
  for (size_t i = 0; i < QUEUES; i++)
    finish_queue(lanes[i].queue);
}

// The simulator's seed picks the sequences too, on every device.
static void run_sequences(size_t threads, ol_device_handle_t second) {
  sites[0].device = device;
  sites[0].scramble = kernel("scramble");
  sites[1].device = second;
  sites[1].scramble = kernel_in(
      load_on(second, "basic", second == device ? NULL : variant_for(second)), "scramble");
  observations = pageable_memory((threads * steps() + BUFFERS) * sizeof *observations);
  const char *given = getenv(simulator_variable(subject->backend, "SEED"));
  for (size_t i = 0; i < scaled(10, 1); i++) {
    seed = (given ? strtoull(given, NULL, 10) : 0) * 1000 + i;
    note("sequence %zu", i);
    run_sequence(threads);
  }
}

TEST(property, portable_operations_match_the_model, .seconds = 60) {
  portable = true;
  run_sequences(1, device);
}

TEST(property, one_thread_matches_the_model, .seconds = 60) { run_sequences(1, device); }

TEST(property, several_threads_match_the_model, .seconds = 60) { run_sequences(THREADS, device); }

TEST(property, two_gpus_match_the_model, .needs = TWO_GPUS, .seconds = 60) {
  run_sequences(THREADS, another_gpu());
}

TEST(property, two_gpus_without_peer_access_match_the_model, .needs = TWO_GPUS | SIMULATOR,
     .seconds = 60, .simulator = {"PEER_ACCESS", "0"}) {
  run_sequences(THREADS, another_gpu());
}

TEST(property, two_vendors_match_the_model, .needs = TWO_VENDORS, .seconds = 60) {
  run_sequences(THREADS, foreign_gpu());
}
