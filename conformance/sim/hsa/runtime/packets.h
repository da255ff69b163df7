// A published AQL packet: its checks, and its hold on the signals and memory that it names.
#pragma once

#include "allocations.h"
#include "base.h"
#include "signals.h"

struct queue;

typedef union aql_packet {
  uint16_t header;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t barrier_value;
} aql_packet;

typedef enum { PACKET_WAITING, PACKET_RUNNING, PACKET_FINISHED } packet_state;

typedef struct packet {
  aql_packet aql; // as it was published
  uint64_t id;
  hsa_status_t error; // stops the queue when the packet's turn comes
  sim_signal *completion;

  packet_state state;
  uint64_t due_ns; // when it may leave that state
  uint64_t start_ticks, end_ticks;
  TAILQ_ENTRY(packet) link;

  // Barriers
  watch dependencies[MOST_DEPENDENCIES];

  // Dispatches
  allocation *code;
  allocation *kernarg_memory;
  uint32_t kernarg_size;
  uint64_t kernarg_fingerprint;
  allocation **touched;
  size_t touched_count;
} packet;

packet *packet_admit(struct queue *queue, const aql_packet *slot, uint64_t id);

bool packet_is_dispatch(const packet *packet);
bool packet_has_barrier_bit(const packet *packet);

// Samples a barrier's dependencies, and lets go of them once they are met.
bool packet_passes_barrier(packet *packet);

// Keeps memory that the kernel has reached alive until the packet ends.
void packet_touch(packet *packet, allocation *memory);

// Both free the packet.
void packet_complete(packet *packet, bool is_profiled);
void packet_abandon(packet *packet);
