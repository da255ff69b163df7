// AQL queues: the ring that the client writes, and the packets taken from it.
#pragma once

#include "agents.h"
#include "base.h"
#include "chance.h"
#include "event_thread.h"
#include "packets.h"

// How many packets of one queue can be under way at once.
enum { MOST_STARTED_PACKETS = 16 };

TAILQ_HEAD(packet_list, packet);

typedef struct queue {
  amd_queue_t shared; // what the client's pointer refers to
  agent *gpu;
  LIST_ENTRY(queue) link;
  chance chance;
  bool is_profiled;

  _Atomic uint64_t rung_count; // one more than the highest doorbell value
  uint64_t admitted_count;
  struct packet_list admitted; // published, but still ahead of the read index
  struct packet_list started;
  unsigned started_count;
  unsigned running_jobs;

  _Atomic bool is_halted; // for good
  hsa_status_t error;
  void (*error_callback)(hsa_status_t, hsa_queue_t *, void *);
  void *error_data;
  errand error_errand;

  uint64_t scratch_granted, scratch_wanted;
  errand scratch_errand;

  // One thread at a time leads, that is, processes packets. The others run long kernels or rest.
  pthread_t threads[MOST_STARTED_PACKETS + 1];
  unsigned thread_count;
  unsigned resting_threads;
  bool has_leader;
  bell work_arrived, leader_wanted, job_ended;
} queue;

extern _Atomic bool queues_are_held;

void queues_stop(void);
void queues_admit_packets(void);
void queues_halt(const agent *gpu);

// Takes the lock itself, if it needs it.
void queue_ring_doorbell(queue *queue, uint64_t id);

void queue_admit_packets(queue *queue);

// Moves the oldest admitted packet to `started` and gives its slot back to the client.
packet *queue_start_packet(queue *queue);
void queue_remove_started(queue *queue, packet *packet);

// Halts the queue and has its error callback called.
void queue_fail(queue *queue, hsa_status_t error);

extern struct handle_set queue_handles;
