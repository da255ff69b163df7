// Who may touch which memory.
#include "client.h"

#include <sys/resource.h>

enum { FINE_GRAINED = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED };

static uint64_t pageable_word;

static uint64_t word_at(const void *address) {
  uint64_t word;
  OK(hsa_memory_copy(&word, address, sizeof word));
  return word;
}

static void expect_kernel_fault(void *address) {
  accept_memory_faults();
  launch(probe("store", address, 1));
  EVENTUALLY(faulted_page);
  CHECK((uintptr_t)address - faulted_page < PAGE);
}

CASE(the_cpu_cannot_read_device_memory, .killed_by = SIGSEGV) {
  start_runtime();
  pageable_word = *(volatile uint64_t *)device_memory(gpus[0], PAGE);
}

CASE(fresh_device_memory_is_not_zero) {
  start_runtime();
  CHECK(word_at(device_memory(gpus[0], 1)) != 0);
  CHECK(counters().live_allocations == 1 && counters().live_bytes == PAGE);
}

CASE(host_pool_memory_needs_a_grant) {
  start();
  expect_kernel_fault(allocate(cpu, FINE_GRAINED, PAGE));
}

CASE(a_grant_replaces_the_one_before, .settings = {"HSA_SIM_GPUS=gfx90a,gfx90a"}) {
  start();
  void *peer_memory = device_memory(gpus[1], PAGE);
  OK(hsa_amd_agents_allow_access(1, &gpus[0], NULL, peer_memory));
  wait_for(launch(probe("store", peer_memory, 7)));
  CHECK(word_at(peer_memory) == 7);
  OK(hsa_amd_agents_allow_access(1, &gpus[1], NULL, peer_memory));
  expect_kernel_fault(peer_memory);
}

CASE(peer_access_can_be_absent, .says = "never allowed",
     .settings = {"HSA_SIM_GPUS=gfx90a,gfx90a", "HSA_SIM_PEER_ACCESS=0"}) {
  start_runtime();
  hsa_amd_memory_pool_access_t access;
  OK(hsa_amd_agent_memory_pool_get_info(gpus[0], pool_of(gpus[1], FINE_GRAINED),
                                        HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, &access));
  CHECK(access == HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED);
  CHECK(hsa_amd_agents_allow_access(1, gpus, NULL, device_memory(gpus[1], PAGE)));
}

CASE(a_kernel_faults_on_pageable_memory) {
  start();
  expect_kernel_fault(&pageable_word);
}

CASE(xnack_makes_pageable_memory_reachable, .settings = {"HSA_SIM_GPUS=gfx90a:xnack+"}) {
  start();
  wait_for(launch(probe("store", &pageable_word, 7)));
  wait_for(download(words, &pageable_word, NO_SIGNAL));
  CHECK(words[0] == 7);
}

CASE(code_is_read_only) {
  start();
  expect_kernel_fault((void *)probe("store", words, 0).kernel_object);
}

CASE(locked_memory_is_reached_only_through_the_returned_pointer) {
  start();
  void *locked;
  OK(hsa_amd_memory_lock(&pageable_word, sizeof pageable_word, NULL, 0, &locked));
  wait_for(launch(probe("store", locked, 7)));
  CHECK(pageable_word == 7);
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  OK(hsa_amd_pointer_info((char *)&pageable_word + 1, &info, NULL, NULL, NULL));
  CHECK(info.type == HSA_EXT_POINTER_TYPE_LOCKED && info.agentBaseAddress == locked);
  CHECK(info.hostBaseAddress == &pageable_word && info.sizeInBytes == sizeof pageable_word);
  expect_kernel_fault(&pageable_word);
}

CASE(locks_are_counted, .says = "is not locked") {
  start_runtime();
  void *locked;
  CHECK(hsa_amd_memory_lock((void *)PAGE, 8, NULL, 0, &locked) == HSA_STATUS_ERROR);
  OK(hsa_amd_memory_lock_to_pool(&pageable_word, 4, gpus, 1, pool_of(cpu, FINE_GRAINED), 0,
                                 &locked));
  OK(hsa_amd_memory_lock(&pageable_word, 8, NULL, 0, &locked));
  OK(hsa_amd_memory_unlock(&pageable_word));
  CHECK(word_at(locked) == pageable_word);
  OK(hsa_amd_memory_unlock(&pageable_word));
  CHECK(counters().broken_rules == 0 && hsa_amd_memory_unlock(&pageable_word));
}

static void start_using_words(void) {
  start();
  launch(probe("await", words, 1));
  EVENTUALLY(words[1]);
}

CASE(freeing_what_a_kernel_uses_is_reported, .says = "memory was freed while") {
  start_using_words();
  OK(hsa_amd_memory_pool_free((void *)words));
}

CASE(revoking_what_a_kernel_uses_is_reported, .says = "was taken away while") {
  start_using_words();
  OK(hsa_amd_agents_allow_access(1, &cpu, NULL, (void *)words));
}

CASE(a_double_free_is_reported, .says = "not the start of a live allocation") {
  start_runtime();
  void *memory = device_memory(gpus[0], PAGE);
  OK(hsa_amd_memory_pool_free(memory));
  CHECK(hsa_amd_memory_pool_free(memory));
}

CASE(device_memory_runs_out, .settings = {"HSA_SIM_MEMORY=0x200000"}) {
  start_runtime();
  void *memory = device_memory(gpus[0], 2 * MIB);
  hsa_amd_memory_pool_t pool = pool_of(gpus[0], FINE_GRAINED);
  CHECK(hsa_amd_memory_pool_allocate(pool, 1, 0, &memory) == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  CHECK(hsa_amd_memory_pool_allocate(pool, SIZE_MAX, 0, &memory) ==
        HSA_STATUS_ERROR_INVALID_ALLOCATION);
}

CASE(fill_has_its_quirks) {
  start_runtime();
  char *shared = shared_memory(PAGE), *unshared = allocate(cpu, FINE_GRAINED, PAGE);
  OK(hsa_amd_memory_fill(shared, 0x01020304, 1));
  OK(hsa_amd_memory_fill(unshared, 0x01020304, 1));
  CHECK(word_at(shared) == 0x01020304 && word_at(unshared) == 0x04040404);
  CHECK(hsa_amd_memory_fill(shared + 2, 0, 1) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  CHECK(hsa_amd_memory_fill(&pageable_word, 0, 1) == HSA_STATUS_ERROR_INVALID_ALLOCATION);
  CHECK(hsa_amd_memory_fill(shared, 0, PAGE) == HSA_STATUS_ERROR_INVALID_ALLOCATION);
}

CASE(untouched_gigabytes_cost_no_memory) {
  start_runtime();
  const size_t size = (size_t)4100 * MIB;
  char *from = device_memory(gpus[0], size), *to = device_memory(gpus[0], size);
  OK(hsa_amd_memory_fill(from + size - 8, 7, 2));
  hsa_signal_t done = new_signal(1);
  OK(hsa_amd_memory_async_copy(to, gpus[0], from, gpus[0], size, 0, NULL, done));
  wait_for(done);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  CHECK(word_at(to + size - 8) == 0x700000007 && usage.ru_maxrss < 512 * 1024);
}
