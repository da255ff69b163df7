// A module's private copy of the host build of its kernels. None of this may hold the lock, which
// must never be taken before the dynamic loader's.
#pragma once

#include "image.h"

// As kernel.h has them. That header defines variables, so only images include it.
typedef struct host_group {
  uint32_t num_groups[3], group_size[3], group_id[3];
  void *dynamic_memory;
} host_group;

typedef struct host_kernel {
  uint32_t version, param_count;
  const cuda_sim_param_t *params;
  void (*run_group)(const void *arguments, const host_group *group);
  const char *(*try_group)(const void *arguments, const host_group *group); // null in older builds
} host_kernel;

typedef struct host_build host_build;
typedef void procedure(void);

// Null if CUDA_SIM_KERNELS names none that has the image's symbols. The others accept that null.
host_build *host_build_load(const image *of);
void host_build_unload(host_build *build);

// All zero if there is none.
host_kernel host_build_kernel(const host_build *build, const char *name);
void *host_build_variable(const host_build *build, const image_variable *variable);

// Clang lists each constructor and destructor in a variable of its own, for the client to collect.
// Gives what such a variable must point to, or null for any other variable.
procedure *host_build_listed_procedure(const host_build *build, const char *variable);
