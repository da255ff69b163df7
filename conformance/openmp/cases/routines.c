// The device memory routines, and the allocators that libomp serves through this library.
#include "../device.h"

#include <string.h>

static int *allocate(int count, int device) {
  int *memory = omp_target_alloc(count * sizeof(int), device);
  CHECK(memory);
  return memory;
}

static void copy(int *to, int to_device, const int *from, int from_device, int count) {
  EQUAL(omp_target_memcpy(to, from, count * sizeof(int), 0, 0, to_device, from_device), 0);
}

static void increment_on_device(int *values, int count) {
#pragma omp target is_device_ptr(values)
  for (int i = 0; i < count; i++)
    values[i]++;
}

CASE(routines, alloc_gives_memory_that_kernels_use) {
  int a[8], *memory = allocate(8, DEVICE);
  count_from(0, a, 8);
  copy(memory, DEVICE, a, HOST, 8);
  increment_on_device(memory, 8);
  copy(a, HOST, memory, DEVICE, 8);
  CHECK(counts_from(1, a, 8));
  omp_target_free(memory, DEVICE);
}

CASE(routines, alloc_of_nothing_gives_null) {
  EQUAL(omp_target_alloc(0, DEVICE), NULL);
  omp_target_free(NULL, DEVICE);
}

CASE(routines, alloc_of_too_much_gives_null) {
  EQUAL(omp_target_alloc((size_t)1 << 50, DEVICE), NULL);
  CHECK(region_runs_on_device());
}

CASE(routines, accept_the_number_of_the_host) {
  int a[4] = {1, 2, 3, 4}, *memory = allocate(4, HOST);
  copy(memory, HOST, a, HOST, 4);
  CHECK(counts_from(1, memory, 4));
  CHECK(omp_target_is_present(a, HOST) && omp_get_mapped_ptr(a, HOST) == a);
  EQUAL(omp_target_memset(memory, 0, 4, HOST), memory);
  CHECK(memory[0] == 0 && memory[1] == 2);
  omp_target_free(memory, HOST);
}

// OpenMP 5.2 names this `omp_initial_device`.
CASE(routines, accept_minus_one_for_the_host) {
  int a[4] = {1, 2, 3, 4}, *memory = allocate(4, -1);
  copy(memory, -1, a, -1, 4);
  CHECK(counts_from(1, memory, 4));
  omp_target_free(memory, -1);
}

CASE(routines, memcpy_applies_both_offsets) {
  int a[8], b[8] = {0}, *first = allocate(8, DEVICE), *second = allocate(8, DEVICE);
  count_from(0, a, 8);
  EQUAL(omp_target_memcpy(first, a, 16, 4, 8, DEVICE, HOST), 0);
  EQUAL(omp_target_memcpy(second, first, 12, 20, 8, DEVICE, DEVICE), 0);
  EQUAL(omp_target_memcpy(b, second, 8, 4, 24, HOST, DEVICE), 0);
  CHECK(b[0] == 0 && b[1] == 4 && b[2] == 5 && b[3] == 0);
}

CASE(routines, memcpy_of_nothing_succeeds_and_of_null_fails) {
  int x = 1, *memory = allocate(1, DEVICE);
  EQUAL(omp_target_memcpy(memory, &x, 0, 0, 0, DEVICE, HOST), 0);
  CHECK(omp_target_memcpy(NULL, &x, 4, 0, 0, DEVICE, HOST) != 0);
  CHECK(omp_target_memcpy(memory, NULL, 4, 0, 0, DEVICE, HOST) != 0);
}

static void copy_between_devices(void) {
  int a[64], b[64], *first = allocate(64, 0), *second = allocate(64, 1);
  count_from(3, a, 64);
  copy(first, 0, a, HOST, 64);
  copy(second, 1, first, 0, 64);
  copy(b, HOST, second, 1, 64);
  CHECK(counts_from(3, b, 64));
}

CASE(routines, memcpy_crosses_devices, TWO_DEVICES) { copy_between_devices(); }

#if ON_GPU
CASE(routines, memcpy_crosses_gpus_without_peer_access, TWO_DEVICES " " NO_PEER_ACCESS) {
  copy_between_devices();
}
#endif

static const size_t volume[] = {2, 2, 3}, to_offsets[] = {0, 1, 1}, from_offsets[] = {1, 2, 0},
                    to_shape[] = {2, 3, 4}, from_shape[] = {3, 4, 5};

static int *cleared_block(void) {
  int zeros[24] = {0}, *block = allocate(24, DEVICE);
  copy(block, DEVICE, zeros, HOST, 24);
  return block;
}

static void check_block(const int *block) {
  int seen[24];
  copy(seen, HOST, block, DEVICE, 24);
  for (int i = 0; i < 24; i++) {
    int plane = i / 12, row = i / 4 % 3, column = i % 4;
    EQUAL(seen[i], row && column ? (plane + 1) * 20 + (row + 1) * 5 + column - 1 : 0);
  }
}

CASE(routines, memcpy_rect_copies_a_block) {
  int source[60], *block = cleared_block();
  count_from(0, source, 60);
  EQUAL(omp_target_memcpy_rect(block, source, sizeof(int), 3, volume, to_offsets, from_offsets,
                               to_shape, from_shape, DEVICE, HOST),
        0);
  check_block(block);
}

CASE(routines, memcpy_rect_reports_its_dimensions) {
  CHECK(omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, DEVICE, HOST) >= 3);
  CHECK(omp_target_memcpy_rect_async(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, DEVICE, HOST,
                                     0, NULL) >= 3);
}

CASE(routines, memcpy_rect_async_is_done_after_taskwait) {
  int source[60], *block = cleared_block();
  count_from(0, source, 60);
  EQUAL(omp_target_memcpy_rect_async(block, source, sizeof(int), 3, volume, to_offsets,
                                     from_offsets, to_shape, from_shape, DEVICE, HOST, 0, NULL),
        0);
#pragma omp taskwait
  check_block(block);
}

CASE(routines, memset_fills_exactly_its_bytes) {
  int *block = cleared_block();
  unsigned char seen[96];
  EQUAL(omp_target_memset((char *)block + 3, 0x1a5, 10, DEVICE), (char *)block + 3);
  copy((int *)seen, HOST, block, DEVICE, 24);
  for (int i = 0; i < 96; i++)
    EQUAL(seen[i], i >= 3 && i < 13 ? 0xa5 : 0);
}

CASE(routines, async_calls_obey_their_dependences) {
  int in[2] = {0}, out[2] = {0}, *memory = allocate(2, DEVICE), released = 0;
  omp_depend_t order;
#pragma omp depobj(order) depend(inout : in)
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    // Ends only once the calls below have returned, so none of them may wait for it.
#pragma omp task depend(inout : in) shared(in, released)
    {
      while (!__atomic_load_n(&released, __ATOMIC_ACQUIRE))
        continue;
      in[0] = in[1] = 7;
    }
    EQUAL(omp_target_memcpy_async(memory, in, 8, 0, 0, DEVICE, HOST, 1, &order), 0);
    EQUAL(omp_target_memset_async(memory + 1, 1, 4, DEVICE, 1, &order), memory + 1);
    EQUAL(omp_target_memcpy_async(out, memory, 8, 0, 0, HOST, DEVICE, 1, &order), 0);
    __atomic_store_n(&released, 1, __ATOMIC_RELEASE);
#pragma omp taskwait
  }
  CHECK(out[0] == 7 && out[1] == 0x01010101);
}

CASE(routines, associate_makes_a_mapping_that_constructs_cannot_end) {
  int a[4] = {1, 2, 3, 4}, *memory = cleared_block();
  EQUAL(omp_target_associate_ptr(a, memory, sizeof a, 8, DEVICE), 0);
  EQUAL(mapped(&a[1]), memory + 3);
#pragma omp target map(tofrom : a)
  a[1] += 9;
#pragma omp target exit data map(delete : a)
  CHECK(a[1] == 2 && peek(&a[1]) == 9);
  EQUAL(omp_target_disassociate_ptr(a, DEVICE), 0);
  CHECK(!is_present(a));
  EQUAL(read_device(memory + 3), 9);
  omp_target_free(memory, DEVICE);
}

CASE(routines, associate_may_be_repeated_but_not_changed) {
  int a[4] = {0}, *memory = allocate(8, DEVICE);
  EQUAL(omp_target_associate_ptr(a, memory, sizeof a, 0, DEVICE), 0);
  EQUAL(omp_target_associate_ptr(a, memory, sizeof a, 0, DEVICE), 0);
  CHECK(omp_target_associate_ptr(a, memory, sizeof a, 16, DEVICE) != 0);
  EQUAL(mapped(a), memory);
}

CASE(routines, disassociate_refuses_other_mappings) {
  int x = 0;
  CHECK(omp_target_disassociate_ptr(&x, DEVICE) != 0);
#pragma omp target data map(to : x)
  CHECK(omp_target_disassociate_ptr(&x, DEVICE) != 0 && is_present(&x));
}

CASE(routines, get_mapped_ptr_gives_null_for_absent_data) {
  int x = 0;
  EQUAL(omp_get_mapped_ptr(&x, DEVICE), NULL);
  EQUAL(omp_get_mapped_ptr(NULL, DEVICE), NULL);
}

CASE(routines, is_accessible_tells_host_from_gpu) {
  int x = 0;
  CHECK(omp_target_is_accessible(&x, sizeof x, HOST));
  if (ON_GPU)
    EQUAL(omp_target_is_accessible(&x, sizeof x, DEVICE),
          ON_NVIDIA && nvidia_gpu_reaches_pageable_memory());
}

CASE(routines, a_uid_leads_back_to_its_device, TWO_DEVICES) {
  for (int device = 0; device <= omp_get_num_devices(); device++) {
    const char *uid = omp_get_uid_from_device(device);
    CHECK(uid && strlen(uid) > 0);
    EQUAL(omp_get_device_from_uid(uid), device);
  }
  CHECK(omp_get_device_from_uid("no such device") < -1);
}

CASE(allocators, host_and_shared_memory_serve_both_sides) {
  omp_allocator_handle_t kinds[] = {llvm_omp_target_host_mem_alloc,
                                    llvm_omp_target_shared_mem_alloc};
  for (int kind = 0; kind < 2; kind++) {
    int *memory = omp_alloc(8 * sizeof(int), kinds[kind]);
    CHECK(memory);
    count_from(0, memory, 8);
    increment_on_device(memory, 8);
    CHECK(counts_from(1, memory, 8));
    omp_free(memory, kinds[kind]);
  }
}

CASE(allocators, device_memory_serves_kernels) {
  int x = 4, *memory = omp_alloc(sizeof x, llvm_omp_target_device_mem_alloc);
  CHECK(memory);
  copy(memory, DEVICE, &x, HOST, 1);
  increment_on_device(memory, 1);
  EQUAL(read_device(memory), 5);
  omp_free(memory, llvm_omp_target_device_mem_alloc);
}

CASE(allocators, host_memory_can_be_mapped) {
  int *memory = omp_alloc(8 * sizeof(int), llvm_omp_target_host_mem_alloc);
  count_from(0, memory, 8);
#pragma omp target data map(tofrom : memory[0 : 8])
  increment_on_device(mapped(memory), 8);
  CHECK(counts_from(1, memory, 8));
  omp_free(memory, llvm_omp_target_host_mem_alloc);
}

void *llvm_omp_target_lock_mem(void *memory, size_t size, int device);
void llvm_omp_target_unlock_mem(void *memory, int device);

CASE(allocators, locked_memory_can_be_mapped) {
  static int a[2048];
  count_from(0, a, 2048);
  CHECK(llvm_omp_target_lock_mem(a, sizeof a, DEVICE));
#pragma omp target data map(tofrom : a[100 : 8])
  increment_on_device(mapped(&a[100]), 8);
  llvm_omp_target_unlock_mem(a, DEVICE);
  CHECK(counts_from(101, &a[100], 8));
}
