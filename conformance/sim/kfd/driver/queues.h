// The driver's queues of both kinds, their doorbells, and the fault that stops them.
#pragma once

#include "machine.h"

#include "packet_processor.h"
#include "sdma.h"

// What an AQL queue is waiting for ROCr to do about its scratch.
typedef enum { SCRATCH_SETTLED, SCRATCH_WANTED, SCRATCH_IN_USE, SCRATCH_RETURNED } scratch_state;

typedef struct queue {
  gpu *gpu;
  uint32_t id;
  _Atomic uint64_t *doorbell;
  bool is_sdma;
  LIST_ENTRY(queue) link;

  sdma_ring sdma;

  hardware_queue hardware;
  uint64_t save_area;
  bool is_suspended, is_profiled;
  scratch_state scratch;
  uint64_t scratch_asked_ns;
} queue;

static inline queue *queue_of(hardware_queue *hardware) {
  return OWNER_OF(hardware, queue, hardware);
}

void queues_start(void);

int queue_create(struct kfd_ioctl_create_queue_args *arguments);
int queue_update(struct kfd_ioctl_update_queue_args *arguments);
int queue_destroy(struct kfd_ioctl_destroy_queue_args *arguments);

// Returns whether any had been rung.
bool queues_answer_doorbells(void);
// Wakes the queues that may be waiting for memory that a GPU has just written.
void queues_notice_progress(void);

// Stops all of the GPU's queues for as long as the process lasts, and raises the memory event.
void raise_memory_fault(gpu *gpu, uint64_t address);

// For the command processor's own accesses. Null after raising a fault.
void *gpu_bytes(gpu *gpu, uint64_t address, uint64_t size);
