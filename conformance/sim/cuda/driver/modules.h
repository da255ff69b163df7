// Loaded images, and their functions and variables.
#pragma once

#include "allocations.h"
#include "host_build.h"

typedef struct CUfunc_st {
  struct CUmod_st *module;
  const image_kernel *kernel;
  host_kernel host;
  bool is_loaded;
  char as_kernel; // its address is the CUkernel
  uint32_t most_dynamic_shared_bytes;
} function;

typedef struct CUmod_st {
  context *context;
  image image;
  host_build *host;
  function *functions;    // one for each of the image's kernels
  allocation **variables; // and one for each of its variables
  uint64_t unfinished_launches;
  char as_library; // its address is the CUlibrary
  bool is_library;
  LIST_ENTRY(CUmod_st) link;
} module;

// Returns how many modules the client had left. Releases the lock for a while.
uint64_t modules_close(context *closed);

// Null if there is none. Needs no lock while the module has an unfinished launch.
const allocation *module_variable(const module *owner, const char *name);

CUresult function_check(CUfunction handle);
// As `function_check`, but the first time releases the lock until no kernel of the context runs.
CUresult function_load(CUfunction handle);
// Null unless the handle is a CUkernel.
function *function_of_kernel(const void *handle);
