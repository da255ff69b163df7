// The CPU and the visible GPUs.
#pragma once

#include "aql.h"
#include "base.h"
#include "gpus.h"

enum { MOST_AGENTS = 1 + MOST_GPUS };
enum { MOST_WAVE_SCRATCH_BYTES = 8191 * 1024 };
enum { MOST_QUEUES = 128, SMALLEST_QUEUE = 64, LARGEST_QUEUE = 131072 };

typedef struct agent {
  unsigned index; // in `agents`
  unsigned node;  // the same for a GPU, whichever others are visible
  bool is_gpu;
  target target;
  char uuid[21];
  unsigned isa_count;
  char isa_names[2][64];

  uint64_t memory_bytes;
  uint64_t used_bytes;
  unsigned queue_count;
  unsigned running_jobs; // kernels and copies that are being executed at this moment
} agent;

// The CPU comes first.
extern agent agents[MOST_AGENTS];
extern unsigned agent_count;

// A set of agents, one bit for each.
typedef uint32_t agent_set;

static inline agent_set agent_bit(const agent *agent) { return 1u << agent->index; }
static inline hsa_agent_t agent_handle(const agent *agent) {
  return (hsa_agent_t){(uintptr_t)agent};
}

void agents_start(void);

// Needs no lock. Null for a bad handle.
agent *agent_from(hsa_agent_t handle);

bool agent_reserve_memory(agent *agent, uint64_t bytes);
