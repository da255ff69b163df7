// The visible GPUs, and the limits of an H100, which all of them have.
#pragma once

#include "base.h"

enum {
  WARP_THREADS = 32,
  MOST_BLOCK_THREADS = 1024,
  MOST_BLOCK_DEPTH = 64,
  MOST_GRID_HEIGHT = 65535,
  MULTIPROCESSORS = 132,
  MULTIPROCESSOR_THREADS = 2048,
  MULTIPROCESSOR_BLOCKS = 32,
  MULTIPROCESSOR_REGISTERS = 65536,
  MULTIPROCESSOR_SHARED_BYTES = 228 * 1024,
  RESERVED_SHARED_BYTES = 1024, // which the driver takes from each block
  DEFAULT_SHARED_BYTES = 48 * 1024,
  MOST_SHARED_BYTES = MULTIPROCESSOR_SHARED_BYTES - RESERVED_SHARED_BYTES,
};

typedef struct device {
  CUdevice ordinal;
  unsigned position;  // in CUDA_SIM_GPUS
  unsigned sm;        // 90 for sm_90
  int protection_key; // on its memory, or -1 where the CPU has none to give
  uint64_t used_bytes;
} device;

gpu_parser devices_parse_gpu;
CUresult devices_start(void);

// Null for an ordinal that names none.
device *device_at(CUdevice ordinal);
bool devices_are_peers(const device *a, const device *b);

// Lets this thread touch the memory of those devices whose ordinals are set in `mask`, and of no
// others. Needs no lock.
void devices_open_memory(uint32_t mask);
#define ALL_DEVICES UINT32_MAX
