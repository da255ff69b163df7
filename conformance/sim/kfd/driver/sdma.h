// A copy engine's ring, whose packets run in order and wait in place.
#pragma once

#include "machine.h"

#include "chance.h"

typedef struct sdma_ring {
  gpu *gpu;
  const uint32_t *words;
  uint64_t size; // this and both pointers count bytes
  uint64_t *read_pointer;
  uint64_t written;
  chance chance;
  bool is_stopping, is_polling;
  pthread_t thread;
  bell work_arrived;
} sdma_ring;

void sdma_start(sdma_ring *ring, gpu *gpu, const void *words, uint64_t size, uint64_t *read_pointer,
                chance chance);
// Waits for its thread with the lock released.
void sdma_stop(sdma_ring *ring);

void sdma_announce(sdma_ring *ring, uint64_t written);
void sdma_poll_again(sdma_ring *ring);

// Waits, with the lock released, for a moment at which no engine is moving bytes.
void sdma_await_moves(void);
