// What cases ask of the GPU's driver directly, and above all of a simulated one.
#define _GNU_SOURCE
#include "harness.h"

#include <dlfcn.h>
#include <string.h>

#define HSA "libhsa-runtime64.so.1"
#define CUDA "libcuda.so.1"

static void *find(const char *soname, const char *name) {
  void *driver = dlopen(soname, RTLD_NOW);
  // The simulated kernel driver is preloaded.
  return !driver ? NULL : dlsym(driver, name) ?: dlsym(RTLD_DEFAULT, name);
}

static void *require(const char *soname, const char *name) {
  void *function = find(soname, name);
  if (!function)
    not_applicable("needs the simulated driver");
  return function;
}

#define SIMULATED(soname, function) ((__typeof__(function) *)require(soname, #function))

hsa_sim_counters_t simulator_counters(void) {
  hsa_sim_counters_t counters;
  SIMULATED(HSA, hsa_sim_read_counters)(&counters);
  return counters;
}

void hold_simulated_queues(bool are_held) { SIMULATED(HSA, hsa_sim_hold_queues)(are_held); }

cuda_sim_counters_t cuda_simulator_counters(void) {
  cuda_sim_counters_t counters;
  SIMULATED(CUDA, cuda_sim_read_counters)(&counters);
  return counters;
}

void *find_cuda_global(const cuda_sim_launch_t *launch, const char *name, size_t *size) {
  return SIMULATED(CUDA, cuda_sim_find_global)(launch, name, size);
}

void hook_cuda_launches(cuda_sim_launch_hook_t *hook) {
  SIMULATED(CUDA, cuda_sim_set_launch_hook)(hook, NULL);
}

void print_as_cuda_kernel(const char *text) { SIMULATED(CUDA, cuda_sim_printf)("%s", text); }

static cuda_sim_verdict_t give_up(const cuda_sim_launch_t *launch, void *unused) {
  (void)unused;
  // The image's constructors and destructors, whose work only a later kernel could see.
  if (strstr(launch->name, "nvptx$device$"))
    return CUDA_SIM_DONE;
  not_applicable("the simulated CUDA driver cannot run an OpenMP kernel");
}

// Ends a case that cannot work with the driver that is there.
void prepare_case(const char *settings) {
  if (ON_GPU && strstr(settings, "_SIM_"))
    ON_AMD ? (void)simulator_counters() : (void)cuda_simulator_counters();
  if (ON_NVIDIA && find(CUDA, "cuda_sim_set_launch_hook"))
    hook_cuda_launches(give_up);
}

int call_driver(const char *name, size_t a, size_t b, size_t c, size_t d) {
  int (*function)(size_t, size_t, size_t, size_t) = find(ON_AMD ? HSA : CUDA, name);
  CHECK(function);
  return function(a, b, c, d);
}

bool nvidia_gpu_reaches_pageable_memory(void) {
  enum { PAGEABLE_MEMORY_ACCESS = 88 };
  int (*get_attribute)(int *, int, int) = find(CUDA, "cuDeviceGetAttribute"), value;
  CHECK(get_attribute);
  EQUAL(get_attribute(&value, PAGEABLE_MEMORY_ACCESS, 0), 0);
  return value;
}

int current_nvidia_gpu(void) {
  int (*get_device)(int *) = find(CUDA, "cuCtxGetDevice"), device;
  CHECK(get_device);
  EQUAL(get_device(&device), 0);
  return device;
}
