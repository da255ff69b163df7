// The kinds of memory, and which calls on them wait.
#include "client.h"

#include <sys/mman.h>

enum { LARGE_BYTES = 1 << 20 };
static uint32_t pageable[LARGE_BYTES / sizeof(uint32_t)];

CASE(the_cpu_faults_on_device_memory, .killed_by = SIGSEGV) {
  start();
  if (!has_protection_keys())
    OK(cuMemFree(device_words));
  *(volatile char *)device_words = 0;
}

CASE(fresh_memory_holds_junk) {
  start();
  CHECK(download_word(device_words) != 0);
}

CASE(device_memory_runs_out, .settings = {"CUDA_SIM_MEMORY=1048576"}) {
  start();
  size_t free_bytes, total_bytes;
  CUdeviceptr all;
  OK(cuMemGetInfo(&free_bytes, &total_bytes));
  CHECK(total_bytes == LARGE_BYTES);
  FAILS(OUT_OF_MEMORY, cuMemAlloc(&all, free_bytes + 1));
  FAILS(OUT_OF_MEMORY, cuMemAlloc(&all, SIZE_MAX));
  OK(cuMemAlloc(&all, free_bytes));
  OK(cuMemFree(all));
  OK(cuMemAlloc(&all, free_bytes));
}

#define WAITS_FOR_THE_CONTEXT(name, call)                                                          \
  CASE(name) {                                                                                     \
    start();                                                                                       \
    void *pinned;                                                                                  \
    OK(cuMemAllocHost(&pinned, 1));                                                                \
    close_gate();                                                                                  \
    CHECK_WAITS(OK(call));                                                                         \
    CHECK(counters().context_waits == 1);                                                          \
  }

WAITS_FOR_THE_CONTEXT(freeing_device_memory_waits, cuMemFree(device_words))
WAITS_FOR_THE_CONTEXT(freeing_pinned_memory_waits, cuMemFreeHost(pinned))
WAITS_FOR_THE_CONTEXT(unloading_a_module_waits, cuModuleUnload(load("ptx")))

CASE(an_ordered_free_does_not_wait) {
  start();
  CUdeviceptr address;
  OK(cuMemAllocAsync(&address, BYTES, stream));
  close_gate();
  OK(launch(probe("store"), stream, address, 1));
  OK(cuMemFreeAsync(address, stream));
  CHECK_WAITS(OK(cuStreamSynchronize(stream)));
}

CASE(a_free_needs_the_start_of_its_own_kind, .says = "not the start of a live allocation") {
  start();
  FAILS(INVALID_VALUE, cuMemFree(device_words + 4));
  FAILS(INVALID_VALUE, cuMemFree((uintptr_t)words));
  OK(cuMemFree(device_words));
  FAILS(INVALID_VALUE, cuMemFree(device_words));
}

CASE(pinned_copies_happen_in_their_turn) {
  start();
  close_gate();
  OK(cuMemcpyHtoDAsync(device_words, (void *)words, 4, stream));
  OK(cuMemcpyAsync((uintptr_t)(words + 1), device_words, 4, stream));
  words[0] = 9;
  CHECK_WAITS(OK(cuStreamSynchronize(stream)));
  CHECK(words[1] == 9 && counters().copies == 2);
}

CASE(a_small_pageable_source_is_read_at_once) {
  start();
  close_gate();
  pageable[0] = 1;
  OK(cuMemcpyHtoDAsync(device_words, pageable, 4, stream));
  pageable[0] = 2;
  open_gate();
  CHECK(download_word(device_words) == 1);
}

CASE(a_large_pageable_source_waits_for_the_stream) {
  start();
  CUdeviceptr large;
  OK(cuMemAlloc(&large, LARGE_BYTES));
  close_gate();
  pageable[0] = 1;
  CHECK_WAITS(OK(cuMemcpyHtoDAsync(large, pageable, LARGE_BYTES, stream)));
  pageable[0] = 2;
  CHECK(download_word(large) == 1);
}

CASE(a_pageable_destination_blocks) {
  start();
  close_gate();
  CHECK_WAITS(download_word(device_words));
}

CASE(a_copy_within_the_host_blocks) {
  start();
  close_gate();
  CHECK_WAITS(OK(cuMemcpyAsync((uintptr_t)words, (uintptr_t)(words + 1), 4, stream)));
}

CASE(a_copy_stays_within_known_ranges) {
  start();
  FAILS(INVALID_VALUE, cuMemcpyHtoDAsync(device_words + 1, pageable, BYTES, stream));
  FAILS(INVALID_VALUE, cuMemcpyHtoDAsync((uintptr_t)pageable, pageable + 1, 4, stream));
  OK(cuMemFree(device_words));
  FAILS(INVALID_VALUE, cuMemcpyAsync(device_words, (uintptr_t)pageable, 4, stream));
}

CASE(a_copy_may_not_overlap, .says = "ranges that overlap") {
  start();
  OK(cuMemcpyDtoDAsync(device_words, device_words + 4, 8, stream));
}

CASE(fills_are_aligned_and_keep_to_their_rows) {
  start();
  OK(cuMemsetD32Async(device_words, 0x11223344, WORDS, stream));
  OK(cuMemsetD16Async(device_words + 2, 0xaabb, 1, stream));
  OK(cuMemsetD2D8Async(device_words + 4, 4, 0xcc, 1, 2, stream));
  CHECK(download_word(device_words) == 0xaabb3344);
  CHECK(download_word(device_words + 8) == 0x112233cc);
  CHECK(download_word(device_words + BYTES - 4) == 0x11223344);
  FAILS(INVALID_VALUE, cuMemsetD32Async(device_words + 2, 0, 1, stream));
  FAILS(INVALID_VALUE, cuMemsetD32Async(device_words, 0, WORDS + 1, stream));
}

CASE(registered_ranges_may_touch_but_not_overlap) {
  start();
  CUdeviceptr mapped;
  OK(cuMemHostRegister(pageable, 8, CU_MEMHOSTREGISTER_DEVICEMAP));
  OK(cuMemHostRegister(pageable + 2, 8, 0));
  FAILS(HOST_MEMORY_ALREADY_REGISTERED, cuMemHostRegister(pageable + 3, 8, 0));
  FAILS(INVALID_VALUE, cuMemHostRegister((void *)words, 8, 0));
  OK(cuMemHostGetDevicePointer(&mapped, pageable, 0));
  FAILS(INVALID_VALUE, cuMemHostGetDevicePointer(&mapped, pageable + 2, 0));
  FAILS(INVALID_VALUE, cuMemcpyHtoDAsync(device_words, pageable, 16, stream));
  OK(cuMemHostUnregister(pageable));
  FAILS(HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(pageable));
}

CASE(read_only_pages_are_registered_as_such) {
  start();
  void *page = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  FAILS(INVALID_VALUE, cuMemHostRegister(page, BYTES, 0));
  OK(cuMemHostRegister(page, BYTES, CU_MEMHOSTREGISTER_READ_ONLY));
  FAILS(INVALID_VALUE, cuMemcpyDtoHAsync(page, device_words, 4, stream));
}

CASE(memory_in_use_may_not_be_unregistered, .says = "an unfinished copy") {
  start();
  OK(cuMemHostRegister(pageable, BYTES, 0));
  cuda_sim_hold_streams(true);
  OK(cuMemcpyDtoHAsync(pageable, device_words, BYTES, stream));
  OK(cuMemHostUnregister(pageable));
}

CASE(only_managed_memory_is_prefetched) {
  start();
  CUdeviceptr managed;
  OK(cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
  OK(cuMemPrefetchAsync(managed, BYTES, 0, stream));
  OK(launch(probe("store"), stream, managed, 3));
  OK(cuMemPrefetchAsync(managed, BYTES, CU_DEVICE_CPU, stream));
  OK(cuStreamSynchronize(stream));
  CHECK(*(uint32_t *)managed == 3 && counters().prefetches == 2);
  FAILS(INVALID_VALUE, cuMemPrefetchAsync(device_words, BYTES, 0, stream));
}

CASE(pointers_are_described) {
  start();
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                 CU_POINTER_ATTRIBUTE_RANGE_START_ADDR};
  unsigned type;
  CUdeviceptr begin;
  void *answers[] = {&type, &begin};
  OK(cuPointerGetAttributes(2, asked, answers, device_words + 5));
  CHECK(type == CU_MEMORYTYPE_DEVICE && begin == device_words);
  OK(cuPointerGetAttributes(2, asked, answers, (uintptr_t)words));
  CHECK(type == CU_MEMORYTYPE_HOST);
  OK(cuPointerGetAttributes(2, asked, answers, (uintptr_t)pageable));
  CHECK(type == 0 && begin == 0);
}
