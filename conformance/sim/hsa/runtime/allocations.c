#include "allocations.h"

#include "chance.h"
#include "kernel_run.h"
#include "report.h"

#include <dlfcn.h>
#include <sys/mman.h>

// Linux places nothing here unless asked to, so the CPU faults on a device address.
#define DEVICE_SPACE_BEGIN UINT64_C(0x300000000000)
#define DEVICE_SPACE_END UINT64_C(0x400000000000)

// Enough to expose reads of fresh memory, without touching all of a huge allocation.
#define JUNK_BYTES (64 * KIB)

// So that a watcher can tell whose block an access has missed.
#define WATCHED_GAP (256 * MIB)

struct allocation_list locked_allocations;

static range_set allocations;
static uint64_t next_device_address;
static range last_freed;
static chance address_chance;

static allocation *overlapping(uint64_t begin, uint64_t end) {
  return (allocation *)range_find(&allocations, (range){begin, end});
}

allocation *allocation_at(uint64_t address) {
  return (allocation *)range_at(&allocations, address);
}

bool allocation_covers(const allocation *allocation, uint64_t address, uint64_t size) {
  return allocation && address >= allocation->range.begin && address <= allocation->range.end &&
         size <= allocation->range.end - address;
}

// Fresh addresses make a use after free fault, and reused ones confuse a client's stale records.
// An unmapped page follows each range, so that an overrun faults.
static uint64_t choose_device_address(uint64_t size) {
  uint64_t gap = kernel_watcher ? WATCHED_GAP : PAGE_BYTES;
  if (!kernel_watcher && last_freed.end - last_freed.begin == size &&
      chance_one_in(&address_chance, 2) && !overlapping(last_freed.begin, last_freed.end))
    return last_freed.begin;
  for (int laps = 0; laps < 2;) {
    uint64_t begin = next_device_address, end = begin + size + gap;
    if (end > DEVICE_SPACE_END) {
      next_device_address = DEVICE_SPACE_BEGIN;
      laps++;
      continue;
    }
    const allocation *obstacle = overlapping(begin, end);
    next_device_address = obstacle ? obstacle->range.end + gap : end;
    if (!obstacle)
      return begin;
  }
  fatal("the GPU address space has no gap of %" PRIu64 " bytes", size);
}

static allocation *add_range(allocation fields, uint64_t size) {
  allocation *added = new_record(sizeof *added);
  *added = fields;
  added->range.end = added->range.begin + size;
  range_add(&allocations, &added->range);
  return added;
}

allocation *allocation_create(allocation_kind kind, agent *owner, uint64_t asked_bytes) {
  uint64_t size = round_up(asked_bytes, PAGE_BYTES);
  if (size < asked_bytes || !agent_reserve_memory(owner, size))
    return NULL;
  unsigned char *bytes =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (bytes == MAP_FAILED) {
    owner->used_bytes -= size;
    return NULL;
  }
  if (kind == POOL_MEMORY) {
    counters.allocations++;
    counters.live_allocations++;
    counters.live_bytes += size;
  }
  allocation fields = {.kind = kind, .asked_bytes = asked_bytes, .bytes = bytes, .owner = owner};
  fields.range.begin = owner->is_gpu ? choose_device_address(size) : (uintptr_t)bytes;
  fields.visitors = owner->is_gpu ? agent_bit(owner) : 0;
  fields.needs_junk = owner->is_gpu && kind == POOL_MEMORY;
  return add_range(fields, size);
}

allocation *allocation_lock(void *host_pointer, uint64_t asked_bytes) {
  uint64_t offset = (uintptr_t)host_pointer % PAGE_BYTES;
  uint64_t size = round_up(offset + asked_bytes, PAGE_BYTES);
  allocation *locked = add_range((allocation){.kind = LOCKED_MEMORY,
                                              .range.begin = choose_device_address(size),
                                              .asked_bytes = asked_bytes,
                                              .bytes = (unsigned char *)host_pointer - offset,
                                              .owner = &agents[0],
                                              .host_pointer = host_pointer},
                                 size);
  LIST_INSERT_HEAD(&locked_allocations, locked, lock_link);
  return locked;
}

static void discard_if_unused(allocation *allocation) {
  if (!allocation->is_released || allocation->users)
    return;
  if (allocation->kind != LOCKED_MEMORY)
    munmap(allocation->bytes, allocation->range.end - allocation->range.begin);
  free(allocation);
}

void allocation_release(allocation *allocation) {
  static const char *const mistakes[] = {"memory was freed", "memory was unlocked",
                                         "an executable was destroyed"};
  if (allocation->users)
    broken_rule("%s while a packet or copy uses it (%#" PRIx64 ")", mistakes[allocation->kind],
                allocation->range.begin);
  uint64_t size = allocation->range.end - allocation->range.begin;
  if (allocation->kind == LOCKED_MEMORY)
    LIST_REMOVE(allocation, lock_link);
  else
    allocation->owner->used_bytes -= size;
  if (allocation->kind == POOL_MEMORY) {
    counters.live_allocations--;
    counters.live_bytes -= size;
  }
  if (allocation->range.begin != (uintptr_t)allocation->bytes) {
    last_freed.begin = allocation->range.begin;
    last_freed.end = allocation->range.end;
  }
  range_remove(&allocations, &allocation->range);
  allocation->is_released = true;
  discard_if_unused(allocation);
}

unsigned char *allocation_bytes(allocation *allocation, uint64_t address) {
  if (allocation->needs_junk) {
    allocation->needs_junk = false;
    uint64_t size = allocation->range.end - allocation->range.begin;
    if (kernel_watcher)
      memset(allocation->bytes, kernel_watcher->fresh_byte, size);
    else
      memset(allocation->bytes, 0x80 | chance_below(&address_chance, 0x7f),
             smaller(size, JUNK_BYTES));
  }
  return allocation->bytes + (address - allocation->range.begin);
}

allocation *allocation_use(allocation *allocation) {
  if (allocation)
    allocation->users++;
  return allocation;
}

void allocation_end_use(allocation *allocation) {
  if (!allocation)
    return;
  allocation->users--;
  discard_if_unused(allocation);
}

bool lock_reaches(const agent *gpu, uint64_t address, uint64_t size) {
  const allocation *locked;
  LIST_FOREACH(locked, &locked_allocations, lock_link) {
    uint64_t offset = address - (uintptr_t)locked->bytes,
             length = locked->range.end - locked->range.begin;
    if (gpu_settings.has_svm && locked->visitors & agent_bit(gpu) && offset < length &&
        size <= length - offset)
      return true;
  }
  return false;
}

void allocations_start(void) {
  gfx_watcher_source *find_watcher = dlsym(RTLD_DEFAULT, "gfx_sim_watcher_1");
  kernel_watcher = find_watcher ? find_watcher(DEVICE_SPACE_BEGIN, DEVICE_SPACE_END) : NULL;
  next_device_address = DEVICE_SPACE_BEGIN;
  last_freed.begin = last_freed.end = 0;
  address_chance = chance_for("addresses", 0);
}

void allocations_stop(void) {
  uint64_t leaked[ALLOCATION_KINDS] = {0};
  for (allocation *leak; (leak = overlapping(0, UINT64_MAX));) {
    leaked[leak->kind]++;
    allocation_release(leak);
  }
  report_leak(leaked[POOL_MEMORY], "allocations");
  report_leak(leaked[LOCKED_MEMORY], "locked ranges");
}
