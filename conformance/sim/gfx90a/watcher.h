// What a tool can see of the interpreter's work. It exports `gfx_sim_watcher_1`, which returns its
// functions; they are called on any thread, and on several at once.
//
// A tool can give a loaded byte a twin: the value that it would have in another world. The wave
// then runs on with both, and tells the tool where they lead to different stores, branches or
// addresses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The tool's number for where a twin came from. 0 is for a byte without one. The interpreter sets
// GFX_COMPUTED once the value has gone through anything but moves, selections and masks.
typedef uint16_t gfx_origin;
enum { GFX_COMPUTED = 1 << 15 };

// What the lanes of one instruction do with global memory. Each array has a part for each address.
typedef struct gfx_accesses {
  uint64_t pc;
  uint32_t count, size;
  const uint64_t *addresses;
  const unsigned char *bytes;
  // These count only while `has_twins` is set. Each byte has one of each.
  unsigned char *twins;
  gfx_origin *origins;
  bool has_twins;
} gfx_accesses;

typedef struct gfx_watcher {
  // Fresh device memory is full of it, and gets an address that is far from all others.
  unsigned char fresh_byte;
  void (*code_loaded)(const unsigned char *file, size_t size, uint64_t begin, uint64_t end);
  // Returns whether the tool wants to see this dispatch.
  bool (*starts)(uint64_t kernel_object);
  // The tool may add twins.
  void (*loaded)(gfx_accesses *accesses);
  void (*stored)(gfx_accesses *accesses);
  // The twin would have taken another branch, or else used another address.
  void (*diverged)(uint64_t pc, gfx_origin origin, bool is_branch);
  void (*faulted)(uint64_t pc, uint64_t address, bool is_store);
} gfx_watcher;

// Is told which addresses are the simulated GPUs'.
typedef const gfx_watcher *gfx_watcher_source(uint64_t begin, uint64_t end);
