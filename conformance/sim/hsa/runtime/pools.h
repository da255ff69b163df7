// The memory pools of each agent, and who may be given access to them.
#pragma once

#include "agents.h"
#include "base.h"

typedef struct pool {
  agent *owner;
  hsa_amd_segment_t segment;
  uint32_t flags;
} pool;

void pools_start(void);

// Needs no lock. Null for a bad handle.
const pool *pool_from(hsa_amd_memory_pool_t handle);

hsa_amd_memory_pool_access_t memory_access(const agent *owner, const agent *visitor);
