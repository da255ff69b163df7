// What the driver learns from a cubin, PTX text or a fatbin. Nothing here needs the lock.
#pragma once

#include "base.h"

typedef struct image_kernel {
  char *name;
  cuda_sim_param_t *params;
  uint32_t param_count, argument_bytes;
  uint32_t shared_bytes, local_bytes, registers;
  uint32_t most_threads;      // zero if the kernel sets no bound
  uint32_t required_block[3]; // likewise
} image_kernel;

typedef struct image_variable {
  char *name;
  uint64_t size;
  void *contents; // null for zeros
} image_variable;

typedef struct image {
  unsigned sm;
  image_kernel *kernels;
  image_variable *variables;
  size_t kernel_count, variable_count;
  char complaint[256]; // why it was refused
} image;

// Fills in a zeroed image, which `image_free` must follow even on failure.
CUresult image_read(image *read, const void *bytes, unsigned device_sm);
void image_free(image *freed);

// For the readers of each format.
CUresult cubin_read(image *read, const void *bytes, unsigned device_sm);
bool cubin_runs_on(const void *bytes, unsigned device_sm);
CUresult ptx_read(image *read, const char *text, size_t length, unsigned device_sm);

image_kernel *image_add_kernel(image *to, const char *name, size_t name_length);
image_variable *image_add_variable(image *to, const char *name, size_t name_length, uint64_t size);
void image_set_param(image_kernel *kernel, uint32_t index, cuda_sim_param_t param);

__attribute__((format(printf, 3, 4))) CUresult image_refuse(image *refused, CUresult result,
                                                            const char *format, ...);
