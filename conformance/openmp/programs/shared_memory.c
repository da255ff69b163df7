// A program that requires unified shared memory.
#pragma omp requires unified_shared_memory

#include "../device.h"

#if ON_AMD
#define XNACK "HSA_XNACK=1"
#else
#define XNACK ""
#endif

static void require_pageable_access(void) {
  if (ON_NVIDIA && !nvidia_gpu_reaches_pageable_memory())
    not_applicable("the GPU cannot reach pageable memory");
}

int global = 1;
#pragma omp declare target enter(global)

CASE(shared_memory, unmapped_pointers_can_be_followed, XNACK) {
  require_pageable_access();
  int x = 1, *p = &x, **pp = &p;
#pragma omp target
  **pp += 1 + omp_is_initial_device();
  EQUAL(x, 2);
  CHECK(omp_target_is_accessible(&x, sizeof x, DEVICE));
}

CASE(shared_memory, a_gpu_without_it_runs_regions_on_its_own_memory) {
  int *block = omp_target_alloc(sizeof *block, DEVICE);
#pragma omp target is_device_ptr(block)
  *block = 7 + omp_is_initial_device();
  EQUAL(read_device(block), 7);
  omp_target_free(block, DEVICE);
}

#if ON_NVIDIA
// The simulator lets kernels use any host memory, so this one faults on purpose.
static cuda_sim_verdict_t fault(const cuda_sim_launch_t *launch, void *null) {
  *(volatile int *)null = launch->device;
  return CUDA_SIM_DONE;
}
#endif

#if ON_GPU
CASE(shared_memory, a_fault_on_a_gpu_without_it_says_so, "HSA_SIM_SEED=0") {
  expect_fatal_error();
  expect_message("unified_shared_memory.*%s", ON_NVIDIA ? "HMM" : "HSA_XNACK=1");
#if ON_NVIDIA
  hook_cuda_launches(fault);
#endif
  int x = 1, *p = &x;
#pragma omp target
  *p = 2;
}
#endif

CASE(shared_memory, maps_use_data_in_place, XNACK) {
  require_pageable_access();
  int a[4] = {0};
  uintptr_t seen = 0;
#pragma omp target map(to : a) map(from : seen)
  a[1] = 5, seen = (uintptr_t)a;
  CHECK(a[1] == 5 && seen == (uintptr_t)a);
#pragma omp target update from(a)
  EQUAL(a[1], 5);
}

CASE(shared_memory, close_makes_a_copy_that_later_maps_find, XNACK) {
  int a[4] = {1};
#pragma omp target data map(close, tofrom : a)
  {
#pragma omp target map(tofrom : a)
    a[0]++;
    EQUAL(a[0], 1);
  }
  EQUAL(a[0], 2);
}

CASE(shared_memory, close_finds_an_outer_map_while_that_lasts, XNACK) {
  require_pageable_access();
  int a[4] = {0};
#pragma omp target data map(tofrom : a)
#pragma omp target map(close, alloc : a[1 : 2])
  a[1] = 7;
#pragma omp target map(close, alloc : a[1 : 2])
  a[1] = 8;
  EQUAL(a[1], 7);
}

#if ON_NVIDIA
// Programs rely on this to use managed memory, which every NVIDIA GPU reaches.
CASE(shared_memory, is_granted_without_asking_what_the_gpu_reaches) {
  int x = 7;
#pragma omp target data map(close, to : x)
  EQUAL(peek(&x), 7);
}
#endif

CASE(shared_memory, globals_are_those_of_the_host, XNACK) {
  require_pageable_access();
  global = 10;
#pragma omp target
  global++;
  EQUAL(global, 11);
}

// Clang says nothing for a library without `requires`, so this one is described by hand.
struct entry {
  uint64_t reserved;
  uint16_t version, kind;
  uint32_t flags;
  void *address;
  const char *name;
  uint64_t size, data;
  void *auxiliary;
};
struct descriptor {
  int32_t image_count;
  void *images;
  struct entry *begin, *end;
};
void __tgt_register_lib(struct descriptor *);

CASE(shared_memory, a_library_that_disagrees_is_refused, XNACK) {
  expect_fatal_error();
  expect_message("unified_shared_memory");
  enum { OPENMP = 1, REQUIRES = 0x10, NOTHING = 1 };
  struct entry requirement = {0, 1, OPENMP, REQUIRES, NULL, "", 0, NOTHING, NULL};
  __tgt_register_lib(&(struct descriptor){0, NULL, &requirement, &requirement + 1});
}
