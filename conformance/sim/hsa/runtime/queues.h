// AQL queues: the ring that the client writes, and the packets taken from it.
#pragma once

#include "agents.h"
#include "base.h"
#include "chance.h"
#include "event_thread.h"
#include "packets.h"

typedef struct queue {
  amd_queue_t shared; // what the client's pointer refers to
  hardware_queue hardware;
  agent *gpu;
  LIST_ENTRY(queue) link;
  bool is_profiled;

  bool has_faulted_wave;
  hsa_status_t error;
  void (*error_callback)(hsa_status_t, hsa_queue_t *, void *);
  void *error_data;
  errand error_errand;

  uint64_t scratch_granted, scratch_wanted;
  errand scratch_errand;
} queue;

static inline queue *queue_of(hardware_queue *hardware) {
  return OWNER_OF(hardware, queue, hardware);
}

void queues_stop(void);
void queues_admit_packets(void);
void queues_halt(const agent *gpu);

// Takes the lock itself, if it needs it.
void queue_ring_doorbell(queue *queue, uint64_t id);

extern struct handle_set queue_handles;
