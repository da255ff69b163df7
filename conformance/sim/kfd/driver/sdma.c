#include "sdma.h"

#include "buffers.h"
#include "events.h"
#include "host_memory.h"
#include "queues.h"

enum { NOTHING = 0, COPY = 1, STORE = 5, INTERRUPT = 6, POLL = 8, ATOMIC = 10, TIME = 13 };
enum { POLL_FOR_EQUAL = 3, ADD_64 = 47, GLOBAL_TIME = 2 };

static unsigned moves;
static bell move_ended;

static bool is_running(const sdma_ring *ring) {
  return !ring->is_stopping && !ring->gpu->has_faulted;
}

static uint64_t wide(const uint32_t *words) { return (uint64_t)words[1] << 32 | words[0]; }

static void dawdle(sdma_ring *ring) {
  uint64_t delay = chance_delay(&ring->chance);
  for (uint64_t until = delay ? now_ns() + delay : 0; until && now_ns() < until;)
    bell_await(&ring->work_arrived, until);
}

// Shortens `size` to what lies in one mapping.
static unsigned char *reach(gpu *gpu, uint64_t address, bool is_written, uint64_t *size) {
  gfx_mapping mapping;
  if (!gpu_find_mapping(gpu, address, &mapping) || (is_written && !mapping.writable)) {
    raise_memory_fault(gpu, address);
    return NULL;
  }
  *size = smaller(*size, mapping.end - address);
  return mapping.bytes + (address - mapping.begin);
}

static void copy(sdma_ring *ring, uint64_t to, uint64_t from, uint64_t size) {
  dawdle(ring);
  for (uint64_t piece; (piece = size) && is_running(ring); size -= piece) {
    const unsigned char *source = reach(ring->gpu, from, false, &piece);
    unsigned char *target = source ? reach(ring->gpu, to, true, &piece) : NULL;
    if (!target)
      return;
    moves++;
    unlock_model();
    move_bytes(target, source, piece);
    lock_model();
    moves--;
    bell_ring(&move_ended);
    to += piece, from += piece;
  }
  dawdle(ring);
}

void sdma_await_moves(void) {
  while (moves)
    bell_await(&move_ended, NEVER);
}

static void poll(sdma_ring *ring, uint64_t address, uint32_t wanted, uint32_t mask) {
  ring->is_polling = true;
  for (uint64_t since = now_ns(); is_running(ring);) {
    const uint32_t *word = gpu_bytes(ring->gpu, address, sizeof *word);
    if (!word || (__atomic_load_n(word, __ATOMIC_SEQ_CST) & mask) == wanted)
      break;
    bell_await(&ring->work_arrived, next_poll(since, now_ns()));
  }
  ring->is_polling = false;
}

// Returns the packet's length in words.
static unsigned perform(sdma_ring *ring, const uint32_t *packet) {
  uint32_t header = packet[0], variant = header >> 8 & 0xff;
  void *target;
  switch (header & 0xff) {
  case NOTHING:
    return 1 + (header >> 16 & 0x3fff);
  case COPY:
    if (variant != 0)
      break;
    if (settings.execute)
      copy(ring, wide(packet + 5), wide(packet + 3), (packet[1] & 0x3fffffff) + 1);
    return 7;
  case STORE:
    if ((target = gpu_bytes(ring->gpu, wide(packet + 1), sizeof(uint32_t))))
      __atomic_store_n((uint32_t *)target, packet[3], __ATOMIC_SEQ_CST);
    queues_notice_progress();
    return 4;
  case INTERRUPT:
    event_raise(packet[1]);
    return 2;
  case POLL:
    // Without the highest bit it flushes a cache.
    if (header >> 31 && (header >> 28 & 7) != POLL_FOR_EQUAL)
      break;
    if (header >> 31)
      poll(ring, wide(packet + 1), packet[3], packet[4]);
    return 6;
  case ATOMIC:
    if (header >> 25 != ADD_64)
      break;
    if ((target = gpu_bytes(ring->gpu, wide(packet + 1), sizeof(uint64_t))))
      __atomic_fetch_add((uint64_t *)target, wide(packet + 3), __ATOMIC_SEQ_CST);
    queues_notice_progress();
    return 8;
  case TIME:
    if (variant != GLOBAL_TIME)
      break;
    if ((target = gpu_bytes(ring->gpu, wide(packet + 1), sizeof(uint64_t))))
      *(uint64_t *)target = gpu_ticks_at(now_ns());
    return 3;
  }
  fatal("the SDMA packet %#x is not modelled", header);
}

static void *serve(void *context) {
  sdma_ring *ring = context;
  LOCK_MODEL_FOR_SCOPE();
  for (uint64_t read = 0; !ring->is_stopping;) {
    if (read >= ring->written || !is_running(ring)) {
      bell_await(&ring->work_arrived, NEVER);
      continue;
    }
    const uint32_t *packet = ring->words + read % ring->size / sizeof *packet;
    counters.sdma_packets += (*packet & 0xff) != NOTHING;
    read += perform(ring, packet) * sizeof *packet;
    __atomic_store_n(ring->read_pointer, read, __ATOMIC_SEQ_CST);
  }
  return NULL;
}

void sdma_start(sdma_ring *ring, gpu *gpu, const void *words, uint64_t size, uint64_t *read_pointer,
                chance chance) {
  *ring = (sdma_ring){
      .gpu = gpu, .words = words, .size = size, .read_pointer = read_pointer, .chance = chance};
  ring->thread = thread_start("kfd-sim copies", serve, ring);
}

void sdma_stop(sdma_ring *ring) {
  ring->is_stopping = true;
  bell_ring(&ring->work_arrived);
  thread_join_outside_lock(ring->thread);
}

void sdma_announce(sdma_ring *ring, uint64_t written) {
  ring->written = written;
  bell_ring(&ring->work_arrived);
}

void sdma_poll_again(sdma_ring *ring) {
  if (ring->is_polling)
    bell_ring(&ring->work_arrived);
}
