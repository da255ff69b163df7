// An interpreter for gfx90a machine code. It knows nothing of HSA: the simulated runtime hands it
// one dispatch and answers its questions about memory and time.
#pragma once

#include "watcher.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Device addresses [begin, end) whose bytes live at `bytes`.
typedef struct gfx_mapping {
  uint64_t begin;
  uint64_t end;
  unsigned char *bytes;
  bool writable;
} gfx_mapping;

typedef enum gfx_request { GFX_GO_ON, GFX_FORGET_MAPPINGS, GFX_STOP } gfx_request;

typedef struct gfx_machine {
  void *context;
  // Finds the mapping that holds `address`, if this GPU may touch it. Its bytes stay addressable
  // until gfx_run returns or is asked to forget, so the interpreter may remember it.
  bool (*find_mapping)(void *context, uint64_t address, gfx_mapping *mapping);
  // The constant-rate counter behind s_memrealtime and s_memtime.
  uint64_t (*read_clock)(void *context);
  // Asked now and then, so that a kernel that never ends can be abandoned.
  gfx_request (*poll)(void *context);
  const gfx_watcher *watcher; // or null
} gfx_machine;

typedef struct gfx_dispatch {
  uint64_t kernel_object; // device address of the 64-byte descriptor
  uint64_t kernarg_address;
  uint64_t packet_address; // what the kernel sees as its dispatch pointer
  uint64_t queue_address;
  uint64_t dispatch_id;
  uint32_t grid_size[3]; // in work-items
  uint16_t group_size[3];
  uint32_t group_segment_size;
  uint32_t private_segment_size;
  uint64_t seed; // orders groups and waves, and picks the junk in fresh registers and memory
} gfx_dispatch;

typedef enum gfx_status {
  GFX_FINISHED,
  GFX_STOPPED,
  GFX_TRAPPED,
  GFX_MEMORY_FAULT,
  GFX_NOT_MODELLED, // `message` names the opcode or feature
} gfx_status;

typedef struct gfx_outcome {
  gfx_status status;
  uint64_t fault_address;
  char message[256];
} gfx_outcome;

// Runs the whole grid on the calling thread. Any number of threads may do so at once; atomic
// instructions are atomic with respect to each other and to the host.
gfx_outcome gfx_run(const gfx_machine *machine, const gfx_dispatch *dispatch);
