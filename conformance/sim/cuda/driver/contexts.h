// Contexts, which own every other object, and each thread's stack of them.
#pragma once

#include "devices.h"
#include "lifecycle.h"

#include <stdio.h>

enum { MODELLED_LIMITS = CU_LIMIT_MALLOC_HEAP_SIZE + 1 };

// A context's record is never freed, so a thread may keep one that has been destroyed.
typedef struct CUctx_st {
  device *device;
  bool is_primary;
  enum { CONTEXT_DOWN, CONTEXT_UP, CONTEXT_CLOSING } stage;
  uint64_t retains;
  unsigned flags;
  _Atomic CUresult error; // sticky
  size_t limits[MODELLED_LIMITS];
  uint32_t reachable_devices; // a bit for each ordinal
  bool runs_host_function;
  uint64_t unfinished_work;
  FILE *printed; // null, or open on the next two
  char *printed_text;
  size_t printed_bytes;
  struct CUstream_st *default_stream;
  LIST_HEAD(, CUstream_st) streams;
  LIST_HEAD(, CUevent_st) events;
  LIST_HEAD(, CUmod_st) modules;
  LIST_HEAD(, allocation) allocations;
} context;

// The sticky error, or why else the context cannot be used.
CUresult context_state(const context *context);
CUresult context_from_handle(CUcontext handle);
CUresult context_current(const char *function, context **current);
// For a query, record or wait that names its stream or event.
CUresult context_is_optional(void);

// As ENTER_DRIVER, for a call that needs a current context. Declares `current`.
#define ENTER_CONTEXT()                                                                            \
  ENTER_DRIVER();                                                                                  \
  context *current;                                                                                \
  TRY(context_current(__func__, &current))
