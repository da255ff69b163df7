// Allocating, sharing, locking and describing memory.
#include "allocations.h"
#include "lifecycle.h"
#include "pools.h"

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t handle, size_t size, uint32_t flags,
                                          void **pointer) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(size && pointer);
  REQUIRE_RULE(flags == 0, HSA_STATUS_ERROR_INVALID_ARGUMENT,
               "allocation flags %#x are not modelled", flags);
  const pool *pool = pool_from(handle);
  REQUIRE(pool, (hsa_status_t)HSA_STATUS_ERROR_INVALID_MEMORY_POOL);
  REQUIRE(pool->segment == HSA_AMD_SEGMENT_GLOBAL && size <= pool->owner->memory_bytes,
          HSA_STATUS_ERROR_INVALID_ALLOCATION);
  MAY_FAIL();
  allocation *created = allocation_create(POOL_MEMORY, pool->owner, size);
  REQUIRE(created, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  created->pool_flags = pool->flags;
  *pointer = (void *)created->range.begin;
  return HSA_STATUS_SUCCESS;
}

static allocation *pool_memory_starting_at(const void *pointer, const char *function) {
  allocation *found = allocation_at((uintptr_t)pointer);
  if (found && found->kind == POOL_MEMORY && found->range.begin == (uintptr_t)pointer)
    return found;
  broken_rule("%s: %p is not the start of a live allocation", function, pointer);
  return NULL;
}

hsa_status_t hsa_amd_memory_pool_free(void *pointer) {
  ENTER_RUNTIME();
  if (!pointer)
    return HSA_STATUS_SUCCESS;
  allocation *freed = pool_memory_starting_at(pointer, __func__);
  REQUIRE(freed, HSA_STATUS_ERROR_INVALID_ALLOCATION);
  allocation_release(freed);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t collect_visitors(const agent *owner, const hsa_agent_t *list, unsigned count,
                                     agent_set *visitors) {
  *visitors = owner->is_gpu ? agent_bit(owner) : 0;
  for (unsigned i = 0; i < count; i++) {
    const agent *visitor = agent_from(list[i]);
    REQUIRE(visitor, HSA_STATUS_ERROR_INVALID_AGENT);
    REQUIRE_RULE(memory_access(owner, visitor) != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED,
                 HSA_STATUS_ERROR_OUT_OF_RESOURCES,
                 "agent %u is never allowed to access the memory of agent %u", visitor->index,
                 owner->index);
    if (visitor->is_gpu)
      *visitors |= agent_bit(visitor);
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t count, const hsa_agent_t *list,
                                         const uint32_t *flags, const void *pointer) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(count && list && !flags && pointer);
  allocation *shared = pool_memory_starting_at(pointer, __func__);
  REQUIRE(shared, HSA_STATUS_ERROR_INVALID_ALLOCATION);
  agent_set visitors;
  TRY(collect_visitors(shared->owner, list, count, &visitors));
  MAY_FAIL();
  if (shared->users && shared->visitors & ~visitors)
    broken_rule("access to %p was taken away while a packet or copy uses it", pointer);
  shared->visitors = visitors;
  return HSA_STATUS_SUCCESS;
}

static uint64_t agent_base_address(const allocation *allocation) {
  return allocation->range.begin + (uintptr_t)allocation->host_pointer % PAGE_BYTES;
}

hsa_status_t hsa_amd_memory_lock(void *host_pointer, size_t size, hsa_agent_t *list, int count,
                                 void **agent_pointer) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(host_pointer && size && agent_pointer && count >= 0 && !list == !count);
  agent_set visitors;
  TRY(collect_visitors(&agents[0], list, count, &visitors));
  MAY_FAIL();
  REQUIRE(host_has_pages((uintptr_t)host_pointer, size), HSA_STATUS_ERROR);
  REQUIRE(!allocation_at((uintptr_t)host_pointer), HSA_STATUS_ERROR);

  allocation *locked;
  LIST_FOREACH(locked, &locked_allocations, lock_link) {
    if (locked->host_pointer == host_pointer && locked->asked_bytes == size)
      break;
  }
  if (!locked)
    locked = allocation_lock(host_pointer, size);
  locked->lock_count++;
  locked->visitors |= count ? visitors : ~agent_bit(&agents[0]);
  *agent_pointer = gpu_settings.has_svm ? host_pointer : (void *)agent_base_address(locked);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_lock_to_pool(void *host_pointer, size_t size, hsa_agent_t *list,
                                         int count, hsa_amd_memory_pool_t handle, uint32_t flags,
                                         void **agent_pointer) {
  REQUIRE_RUNTIME();
  const pool *pool = pool_from(handle);
  REQUIRE(pool && !pool->owner->is_gpu, (hsa_status_t)HSA_STATUS_ERROR_INVALID_MEMORY_POOL);
  REQUIRE_ARGUMENT(flags == 0);
  return hsa_amd_memory_lock(host_pointer, size, list, count, agent_pointer);
}

// The call does not say which lock on a pointer it ends, so all of them last until the final one.
hsa_status_t hsa_amd_memory_unlock(void *host_pointer) {
  ENTER_RUNTIME();
  unsigned locks = 0;
  allocation *locked, *next;
  LIST_FOREACH(locked, &locked_allocations, lock_link) {
    if (locked->host_pointer != host_pointer || locked->lock_count == 0)
      continue;
    bool is_first = locks == 0;
    locks += locked->lock_count;
    locked->lock_count -= is_first;
  }
  REQUIRE_RULE(locks, HSA_STATUS_ERROR_INVALID_ARGUMENT, "%p was unlocked but is not locked",
               host_pointer);
  for (locked = LIST_FIRST(&locked_allocations); locks == 1 && locked; locked = next) {
    next = LIST_NEXT(locked, lock_link);
    if (locked->host_pointer == host_pointer)
      allocation_release(locked);
  }
  return HSA_STATUS_SUCCESS;
}

static const allocation *known_memory_at(uintptr_t address) {
  const allocation *found = allocation_at(address);
  if (found || gpu_settings.has_svm)
    return found;
  LIST_FOREACH(found, &locked_allocations, lock_link) {
    if (address - (uintptr_t)found->host_pointer < found->asked_bytes)
      break;
  }
  return found;
}

static agent_set describe(const void *pointer, hsa_amd_pointer_info_t *info) {
  LOCK_MODEL_FOR_SCOPE();
  const allocation *found = known_memory_at((uintptr_t)pointer);
  if (!found)
    return 0;
  bool is_locked = found->kind == LOCKED_MEMORY;
  info->type = is_locked ? HSA_EXT_POINTER_TYPE_LOCKED : HSA_EXT_POINTER_TYPE_HSA;
  info->agentBaseAddress = (void *)agent_base_address(found);
  if (!found->owner->is_gpu)
    info->hostBaseAddress = is_locked ? found->host_pointer : found->bytes;
  info->sizeInBytes = found->asked_bytes;
  info->agentOwner = agent_handle(found->owner);
  info->global_flags = found->kind == POOL_MEMORY ? found->pool_flags
                                                  : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  return found->visitors;
}

hsa_status_t hsa_amd_pointer_info(const void *pointer, hsa_amd_pointer_info_t *info,
                                  void *(*allocate)(size_t), uint32_t *visitor_count,
                                  hsa_agent_t **visitor_list) {
  REQUIRE_RUNTIME();
  REQUIRE_ARGUMENT(pointer && info && info->size);
  hsa_amd_pointer_info_t full = {.size = smaller(info->size, sizeof full)};
  agent_set visitors = describe(pointer, &full);
  memcpy(info, &full, full.size);
  if (!allocate || !visitor_count || !visitor_list)
    return HSA_STATUS_SUCCESS;

  *visitor_list = allocate(agent_count * sizeof(hsa_agent_t));
  REQUIRE(*visitor_list, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  *visitor_count = 0;
  for (unsigned i = 0; i < agent_count; i++)
    if (visitors & agent_bit(&agents[i]))
      (*visitor_list)[(*visitor_count)++] = agent_handle(&agents[i]);
  return HSA_STATUS_SUCCESS;
}
