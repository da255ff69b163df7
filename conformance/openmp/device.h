// Looks at the default device's copy of host data, without a kernel and without changing a count.
#pragma once

#include <omp.h>

#include "harness.h"

#define DEVICE omp_get_default_device()
#define HOST omp_get_initial_device()

// Settings for a case. The host always gives four devices.
#if ON_NVIDIA
#define TWO_DEVICES "CUDA_SIM_GPUS=sm_90,sm_90"
#define ANOTHER_KIND_FIRST "CUDA_SIM_GPUS=sm_70,sm_90"
#define NO_PEER_ACCESS "CUDA_SIM_PEER_ACCESS=0"
#define NO_GPU "CUDA_VISIBLE_DEVICES=-1"
#else
#define TWO_DEVICES "HSA_SIM_GPUS=gfx90a,gfx90a"
#define ANOTHER_KIND_FIRST "HSA_SIM_GPUS=gfx906,gfx90a"
#define NO_PEER_ACCESS "HSA_SIM_PEER_ACCESS=0"
#define NO_GPU "HSA_SIM_GPUS=none"
#endif

static inline bool is_present(const void *host) { return omp_target_is_present(host, DEVICE); }

static inline void *mapped(const void *host) {
  void *address = omp_get_mapped_ptr(host, DEVICE);
  CHECK(address);
  return address;
}

static inline int read_device(const void *address) {
  int value;
  EQUAL(omp_target_memcpy(&value, address, sizeof value, 0, 0, HOST, DEVICE), 0);
  return value;
}

static inline int peek(const int *host) { return read_device(mapped(host)); }

static inline void *peek_pointer(const void *host) {
  void *value;
  EQUAL(omp_target_memcpy(&value, mapped(host), sizeof value, 0, 0, HOST, DEVICE), 0);
  return value;
}

static inline void poke(const int *host, int value) {
  EQUAL(omp_target_memcpy(mapped(host), &value, sizeof value, 0, 0, DEVICE, HOST), 0);
}

static inline void count_from(int first, int *values, int count) {
  for (int i = 0; i < count; i++)
    values[i] = first + i;
}

static inline bool counts_from(int first, const int *values, int count) {
  for (int i = 0; i < count; i++)
    if (values[i] != first + i)
      return false;
  return true;
}

static inline bool region_runs_on_device(void) {
  int on_host = -1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  return on_host == 0;
}
