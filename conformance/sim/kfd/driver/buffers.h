// The driver's allocations, and what a GPU finds at an address.
#pragma once

#include "machine.h"

#include "kernel_run.h"

// The size of `machine.file`, which starts with each GPU's doorbells.
#define FILE_BYTES (UINT64_C(1) << 60)
// As in the real driver, the GPU is in the high half. Old runtimes take all of the low one for the
// place of a doorbell.
#define DOORBELL_OFFSET(gpu_index) ((uint64_t)(gpu_index) << 32)
#define DOORBELL_BYTES (8 * KIB)

void buffers_start(void);

int buffer_allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *arguments);
int buffer_free(struct kfd_ioctl_free_memory_of_gpu_args *arguments);
int buffer_map(struct kfd_ioctl_map_memory_to_gpu_args *arguments);
int buffer_unmap(struct kfd_ioctl_unmap_memory_from_gpu_args *arguments);

// Null for a bad handle.
void *buffer_bytes(uint64_t handle);
bool buffers_overlap(uint64_t begin, uint64_t end);
// The simulator's own view of a part of `machine.file`.
void *view_of_file(uint64_t offset, uint64_t size);

bool gpu_find_mapping(const gpu *gpu, uint64_t address, gfx_mapping *mapping);
