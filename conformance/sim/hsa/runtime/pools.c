#include "pools.h"

#include "chance.h"
#include "lifecycle.h"

enum {
  KERNARG = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT,
  FINE = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
  COARSE = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
  EXTENDED_SCOPE = 8, // newer than the headers
};

enum { POOLS_PER_AGENT = 4 };

static pool pools[MOST_AGENTS][POOLS_PER_AGENT];

void pools_start(void) {
  static const uint32_t cpu_flags[POOLS_PER_AGENT] = {FINE, FINE | KERNARG, EXTENDED_SCOPE, COARSE};
  static const uint32_t gpu_flags[POOLS_PER_AGENT] = {COARSE, FINE, EXTENDED_SCOPE, 0};
  for (agent *owner = agents; owner < agents + agent_count; owner++) {
    // The order depends on the seed, which defeats choosing a pool by its position.
    chance stream = chance_for("pools", owner->index);
    uint64_t rotation = chance_below(&stream, POOLS_PER_AGENT);
    for (unsigned i = 0; i < POOLS_PER_AGENT; i++) {
      uint32_t flags = (owner->is_gpu ? gpu_flags : cpu_flags)[(i + rotation) % POOLS_PER_AGENT];
      pools[owner->index][i] =
          (pool){owner, flags ? HSA_AMD_SEGMENT_GLOBAL : HSA_AMD_SEGMENT_GROUP, flags};
    }
  }
}

const pool *pool_from(hsa_amd_memory_pool_t handle) {
  uint64_t offset = handle.handle - (uintptr_t)pools;
  bool valid = offset < agent_count * sizeof pools[0] && offset % sizeof(pool) == 0;
  return valid ? (const pool *)handle.handle : NULL;
}

hsa_amd_memory_pool_access_t memory_access(const agent *owner, const agent *visitor) {
  if (owner == visitor)
    return HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT;
  if (visitor->is_gpu && (!owner->is_gpu || settings.peer_access))
    return HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT;
  return HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t handle, hsa_status_t (*callback)(hsa_amd_memory_pool_t, void *), void *data) {
  REQUIRE_RUNTIME();
  REQUIRE_ARGUMENT(callback);
  const agent *owner = agent_from(handle);
  REQUIRE(owner, HSA_STATUS_ERROR_INVALID_AGENT);
  for (unsigned i = 0; i < POOLS_PER_AGENT; i++)
    TRY(callback((hsa_amd_memory_pool_t){(uintptr_t)&pools[owner->index][i]}, data));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t handle,
                                          hsa_amd_memory_pool_info_t attribute, void *value) {
  REQUIRE_RUNTIME();
  const pool *pool = pool_from(handle);
  REQUIRE(pool, (hsa_status_t)HSA_STATUS_ERROR_INVALID_MEMORY_POOL);
  REQUIRE_ARGUMENT(value);
  bool is_global = pool->segment == HSA_AMD_SEGMENT_GLOBAL;
  switch (attribute) {
  case HSA_AMD_MEMORY_POOL_INFO_SEGMENT:
    ANSWER(hsa_amd_segment_t, pool->segment);
  case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
    ANSWER(uint32_t, pool->flags);
  case HSA_AMD_MEMORY_POOL_INFO_SIZE:
    ANSWER(size_t, is_global ? pool->owner->memory_bytes : GROUP_MEMORY_BYTES);
  case HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE:
    ANSWER(size_t, is_global ? pool->owner->memory_bytes : 0);
  case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED:
    ANSWER(bool, is_global);
  case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE:
  case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT:
    ANSWER(size_t, is_global ? PAGE_BYTES : 0);
  case HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL:
    ANSWER(bool, !pool->owner->is_gpu);
  default:
    return unknown_attribute(__func__, attribute);
  }
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t agent_handle,
                                                hsa_amd_memory_pool_t pool_handle,
                                                hsa_amd_agent_memory_pool_info_t attribute,
                                                void *value) {
  REQUIRE_RUNTIME();
  const agent *visitor = agent_from(agent_handle);
  const pool *pool = pool_from(pool_handle);
  REQUIRE(visitor, HSA_STATUS_ERROR_INVALID_AGENT);
  REQUIRE(pool, (hsa_status_t)HSA_STATUS_ERROR_INVALID_MEMORY_POOL);
  REQUIRE_ARGUMENT(value);
  hsa_amd_memory_pool_access_t access = memory_access(pool->owner, visitor);
  if (pool->segment == HSA_AMD_SEGMENT_GROUP && pool->owner != visitor)
    access = HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
  switch (attribute) {
  case HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS:
    ANSWER(hsa_amd_memory_pool_access_t, access);
  case HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS:
    ANSWER(uint32_t, access == HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT);
  default:
    return unknown_attribute(__func__, attribute);
  }
}
