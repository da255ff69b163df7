// A published AQL packet: its checks, and its hold on the signals and memory that it names.
#pragma once

#include "allocations.h"
#include "base.h"
#include "packet_processor.h"
#include "signals.h"

typedef struct packet {
  job job;
  sim_signal *completion;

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

static inline packet *packet_of(job *job) { return OWNER_OF(job, packet, job); }

// Keeps memory that the kernel has reached alive until the packet ends.
void packet_touch(packet *packet, allocation *memory);
