// The GPUs' address space: which ranges exist, where their bytes are, and who may touch them.
#pragma once

#include "agents.h"
#include "base.h"
#include "host_memory.h"
#include "ranges.h"

typedef enum { POOL_MEMORY, LOCKED_MEMORY, LOADED_CODE, ALLOCATION_KINDS } allocation_kind;

typedef struct allocation {
  range range; // whole pages
  allocation_kind kind;
  uint64_t asked_bytes;
  unsigned char *bytes; // at `begin` only for the CPU's pools; read it through allocation_bytes
  agent *owner;
  agent_set visitors; // the GPUs that may touch it
  uint32_t pool_flags;
  bool needs_junk;

  unsigned users; // unfinished packets and copies, which keep the bytes alive
  bool is_released;

  // LOCKED_MEMORY
  void *host_pointer;
  unsigned lock_count;
  LIST_ENTRY(allocation) lock_link;

  // LOADED_CODE
  const processor *code_processor;
  uint64_t writable_begin;      // linkers put data after code and constants
  const struct symbol *symbols; // up to one without a name
  bool is_frozen;
} allocation;

LIST_HEAD(allocation_list, allocation);
extern struct allocation_list locked_allocations;

void allocations_start(void);
void allocations_stop(void);

// Null when the owner's memory is used up.
allocation *allocation_create(allocation_kind kind, agent *owner, uint64_t size);
allocation *allocation_lock(void *host_pointer, uint64_t size);

// Takes the range out of the address space, and reports it if unfinished work uses it.
void allocation_release(allocation *allocation);

allocation *allocation_at(uint64_t address);
bool allocation_covers(const allocation *allocation, uint64_t address, uint64_t size);
unsigned char *allocation_bytes(allocation *allocation, uint64_t address);

// Both accept null.
allocation *allocation_use(allocation *allocation);
void allocation_end_use(allocation *allocation);

// With SVM, a GPU reaches locked memory at the host's address.
bool lock_reaches(const agent *gpu, uint64_t address, uint64_t size);
