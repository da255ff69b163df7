// The copy engines.
#include "client.h"

static void *on_device;

static void start_copying(void) {
  start();
  on_device = device_memory(gpus[0], PAGE);
}

static hsa_status_t upload_with(size_t size, uint32_t count, const hsa_signal_t *dependencies,
                                hsa_signal_t done) {
  return hsa_amd_memory_async_copy(on_device, gpus[0], (void *)words, cpu, size, count,
                                   dependencies, done);
}

CASE(a_blocked_copy_stalls_its_own_engine_only) {
  start_copying();
  hsa_signal_t gate = new_signal(1);
  upload(on_device, words, gate);
  hsa_signal_t behind = upload(on_device, words, NO_SIGNAL);
  wait_for(download(words + 1, on_device, NO_SIGNAL));
  settle();
  CHECK(!is_done(behind));
  words[0] = 7;
  hsa_signal_store_screlease(gate, 0);
  wait_for(download(words + 1, on_device, behind));
  CHECK(words[1] == 7);
}

CASE(copies_between_cpus_do_not_stall_each_other) {
  start();
  hsa_signal_t blocked = new_signal(1), free_running = new_signal(1);
  uint64_t pageable[3] = {7};
  OK(hsa_amd_memory_async_copy(pageable + 2, cpu, pageable + 1, cpu, 8, 1, &free_running, blocked));
  OK(hsa_amd_memory_async_copy(pageable + 1, cpu, pageable, cpu, 8, 0, NULL, free_running));
  wait_for(blocked);
  CHECK(pageable[2] == 7);
}

CASE(a_dependency_that_is_met_at_submission_is_dropped) {
  start_copying();
  hsa_signal_t gate = new_signal(1), met = new_signal(0);
  upload(on_device, words, gate);
  hsa_signal_t done = upload(on_device, words, met);
  hsa_signal_store_relaxed(met, 1);
  hsa_signal_store_relaxed(gate, 0);
  wait_for(done);
}

CASE(rearming_a_dependency_of_a_copy_is_reported, .says = "re-armed before the copy") {
  start_copying();
  hsa_signal_t gate = new_signal(1);
  upload(on_device, words, new_signal(1));
  upload(on_device, words, gate);
  hsa_signal_store_relaxed(gate, 0);
  hsa_signal_store_relaxed(gate, 1);
}

CASE(an_empty_copy_leaves_its_signal_alone) {
  start_copying();
  hsa_signal_t done = new_signal(1);
  OK(upload_with(0, 0, NULL, done));
  settle();
  CHECK(!is_done(done));
}

CASE(a_dependency_list_without_a_count_is_reported, .says = "null exactly when") {
  start_copying();
  hsa_signal_t done = new_signal(1);
  CHECK(upload_with(8, 0, &done, done) && upload_with(8, 1, NULL, done));
}

CASE(six_dependencies_are_reported, .says = "has 6 dependencies") {
  start_copying();
  hsa_signal_t met = new_signal(0), all[6] = {met, met, met, met, met, met};
  OK(upload_with(8, 5, all, new_signal(1)));
  CHECK(upload_with(8, 6, all, new_signal(1)));
}

CASE(one_signal_cannot_count_two_copies, .says = "shares its completion signal") {
  start_copying();
  hsa_signal_t gate = new_signal(1), both = new_signal(2);
  OK(upload_with(8, 1, &gate, both));
  OK(upload_with(8, 0, NULL, both));
  hsa_signal_store_relaxed(gate, 0);
  wait_for(upload(on_device, words, NO_SIGNAL));
  CHECK(hsa_signal_load_relaxed(both) == 1);
}

static void expect_faulting_upload(const void *from) {
  accept_memory_faults();
  hsa_signal_t done = upload(on_device, from, NO_SIGNAL);
  EVENTUALLY(faulted_page);
  CHECK(!is_done(done));
}

CASE(a_copy_faults_on_pageable_memory, .says = "is pageable memory") {
  start_copying();
  expect_faulting_upload(&on_device);
}

CASE(a_copy_faults_without_a_grant, .says = "is not accessible") {
  start_copying();
  expect_faulting_upload(allocate(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, PAGE));
}

CASE(a_copy_faults_past_the_end, .says = "runs past the end") {
  start_copying();
  expect_faulting_upload((char *)words + PAGE - 4);
}

CASE(overlapping_ranges_are_reported, .says = "overlap") {
  start_copying();
  OK(hsa_memory_copy(on_device, (char *)on_device + 4, 8));
}

CASE(freeing_what_a_copy_uses_is_reported, .says = "memory was freed while") {
  start_copying();
  upload(on_device, words, new_signal(1));
  OK(hsa_amd_memory_pool_free(on_device));
}

CASE(unlocking_what_a_copy_uses_is_reported, .says = "memory was unlocked while") {
  start_copying();
  void *locked;
  OK(hsa_amd_memory_lock(&on_device, sizeof on_device, gpus, 1, &locked));
  upload(on_device, locked, new_signal(1));
  OK(hsa_amd_memory_unlock(&on_device));
}

CASE(shutting_down_with_a_copy_pending_is_reported, .says = "unfinished copies") {
  start_copying();
  upload(on_device, words, new_signal(1));
  OK(hsa_shut_down());
}
