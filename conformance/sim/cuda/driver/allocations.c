#include "allocations.h"

#include "chance.h"

#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

// Linux places nothing here unless asked to, so a freed device address stays unmapped.
#define DEVICE_SPACE_BEGIN UINT64_C(0x200000000000)
#define DEVICE_SPACE_BYTES UINT64_C(0x100000000000)

// Enough to expose reads of fresh memory, without touching all of a huge allocation.
#define JUNK_BYTES (64 * KIB)
enum { ALIGNMENT = 256 };

static void *tree;
static uint64_t last_id, device_space_used, host_bytes_used;
static struct {
  uint64_t begin, size;
} last_freed;

// Ranges that overlap compare equal, which turns a search into a range query.
static int compare_ranges(const void *left, const void *right) {
  const allocation *a = left, *b = right;
  return (a->begin >= b->end) - (a->end <= b->begin);
}

allocation *allocation_overlapping(uint64_t begin, uint64_t size) {
  allocation range;
  range.begin = begin;
  range.end = begin + smaller(size, UINT64_MAX - begin);
  allocation **node = tfind(&range, &tree, compare_ranges);
  return node ? *node : NULL;
}

bool is_in_device_space(uint64_t address) {
  return address - DEVICE_SPACE_BEGIN < DEVICE_SPACE_BYTES;
}

static bool is_variable(allocation_kind kind) {
  return kind == MODULE_VARIABLE || kind == HOST_BUILD_VARIABLE;
}

static bool is_on_device(allocation_kind kind) {
  return kind == DEVICE_MEMORY || kind == MODULE_VARIABLE;
}

static uint64_t *bytes_used(const context *owner, allocation_kind kind) {
  return is_on_device(kind) ? &owner->device->used_bytes : &host_bytes_used;
}

// Fresh addresses make a use after free fault, and reused ones confuse a client's stale records.
// An unmapped page follows each range, so that an overrun faults.
static void *choose_device_address(uint64_t size, chance *dice) {
  if (last_freed.size == size && chance_one_in(dice, 2)) {
    last_freed.size = 0;
    return (void *)last_freed.begin;
  }
  uint64_t offset = device_space_used % DEVICE_SPACE_BYTES;
  device_space_used += size + PAGE_BYTES;
  return (void *)(DEVICE_SPACE_BEGIN + offset);
}

allocation *allocation_adopt(context *owner, allocation_kind kind, uint64_t begin, uint64_t size) {
  allocation *added = new_record(sizeof *added);
  *added = (allocation){
      .kind = kind, .context = owner, .begin = begin, .end = begin + size, .id = ++last_id};
  if (!tsearch(added, &tree, compare_ranges))
    fatal("the host has no memory left to record an allocation");
  LIST_INSERT_HEAD(&owner->allocations, added, link);
  if (!is_variable(kind)) {
    counters.allocations++;
    counters.live_allocations++;
    counters.live_bytes += size;
  }
  return added;
}

allocation *allocation_create(context *owner, allocation_kind kind, uint64_t size,
                              const void *contents) {
  uint64_t *used = bytes_used(owner, kind), mapped = round_up(size, PAGE_BYTES);
  uint64_t capacity =
      is_on_device(kind) ? settings.gpu_memory_bytes : sysconf(_SC_PHYS_PAGES) * PAGE_BYTES;
  if (mapped < size || mapped > capacity - *used)
    return NULL;
  chance dice = chance_for("allocation", last_id);
  char *pages = mmap(is_on_device(kind) ? choose_device_address(mapped, &dice) : NULL, mapped,
                     PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED)
    return NULL;
  *used += mapped;
  char *begin = pages + mapped - round_up(size, ALIGNMENT);
  if (contents)
    memcpy(begin, contents, size);
  else if (settings.execute && !is_variable(kind))
    memset(begin, (int)chance_below(&dice, 255) + 1, smaller(size, JUNK_BYTES));
  if (is_on_device(kind) && owner->device->protection_key >= 0)
    pkey_mprotect(pages, mapped, PROT_READ | PROT_WRITE, owner->device->protection_key);
  return allocation_adopt(owner, kind, (uintptr_t)begin, size);
}

static void free_if_unused(allocation *range) {
  if (!range->is_removed || range->transfers > 0)
    return;
  if (range->kind != REGISTERED_MEMORY && range->kind != HOST_BUILD_VARIABLE) {
    uint64_t pages = range->begin / PAGE_BYTES * PAGE_BYTES;
    uint64_t mapped = round_up(range->end, PAGE_BYTES) - pages;
    munmap((void *)pages, mapped);
    *bytes_used(range->context, range->kind) -= mapped;
    if (is_on_device(range->kind)) {
      last_freed.begin = pages;
      last_freed.size = mapped;
    }
  }
  free(range);
}

void allocation_remove(allocation *removed) {
  tdelete(removed, &tree, compare_ranges);
  LIST_REMOVE(removed, link);
  if (!is_variable(removed->kind)) {
    counters.live_allocations--;
    counters.live_bytes -= removed->end - removed->begin;
  }
  removed->is_removed = true;
  free_if_unused(removed);
}

uint64_t allocations_close(context *closed) {
  uint64_t count = 0;
  for (; !LIST_EMPTY(&closed->allocations); count++)
    allocation_remove(LIST_FIRST(&closed->allocations));
  return count;
}

void allocation_begin_transfer(allocation *used) {
  if (used)
    used->transfers++;
}

void allocation_end_transfer(allocation *used) {
  if (used) {
    used->transfers--;
    free_if_unused(used);
  }
}
