// The ranges of the unified address space that the driver knows.
#pragma once

#include "contexts.h"

typedef enum {
  DEVICE_MEMORY,
  MANAGED_MEMORY,
  PINNED_MEMORY,
  REGISTERED_MEMORY,
  MODULE_VARIABLE, // in device memory of its own
  HOST_BUILD_VARIABLE,
} allocation_kind;

typedef struct allocation {
  allocation_kind kind;
  context *context;
  uint64_t begin, end;
  uint64_t id;
  unsigned register_flags;
  uint64_t transfers; // unfinished ones, which keep the pages of a removed range mapped
  bool is_removed;
  LIST_ENTRY(allocation) link;
} allocation;

// Maps fresh memory, and fills its start with `contents`, or else with junk. Null if none is left.
allocation *allocation_create(context *owner, allocation_kind kind, uint64_t size,
                              const void *contents);
// Records memory that is already mapped and overlaps no other range.
allocation *allocation_adopt(context *owner, allocation_kind kind, uint64_t begin, uint64_t size);
void allocation_remove(allocation *removed);
// Returns how many ranges the client had left.
uint64_t allocations_close(context *closed);

// These accept null.
void allocation_begin_transfer(allocation *used);
void allocation_end_transfer(allocation *used);

allocation *allocation_overlapping(uint64_t begin, uint64_t size);
static inline allocation *allocation_at(uint64_t address) {
  return allocation_overlapping(address, 1);
}

static inline bool allocation_is_on_host(const allocation *range) {
  return range->kind == PINNED_MEMORY || range->kind == REGISTERED_MEMORY;
}

// True also for an address that has been freed.
bool is_in_device_space(uint64_t address);
