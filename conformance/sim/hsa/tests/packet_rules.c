// Malformed packets, misused rings, and kernels that go wrong.
#include "client.h"

static dispatch start_with_probe(void) {
  start();
  return probe("store", words, 1);
}

static void expect_queue_error(dispatch packet, hsa_status_t expected) {
  hsa_signal_t failed = launch(packet);
  EVENTUALLY(queue_error);
  hsa_signal_t later = submit_barrier(NO_SIGNAL, 0);
  settle();
  CHECK(queue_error == expected && !is_done(failed) && !is_done(later));
  // Nothing names the signals any more.
  OK(hsa_signal_destroy(failed));
  OK(hsa_signal_destroy(later));
}

#define BAD_DISPATCH(name, field, value, error, message)                                           \
  CASE(name, .says = message) {                                                                    \
    dispatch packet = start_with_probe();                                                          \
    packet.field = value;                                                                          \
    expect_queue_error(packet, HSA_STATUS_ERROR_##error);                                          \
  }

BAD_DISPATCH(too_much_group_memory_stops_the_queue, group_segment_size, 65537, INVALID_ALLOCATION,
             "65537 bytes of group memory")
BAD_DISPATCH(too_large_a_group_stops_the_queue, workgroup_size_x, 1025, INVALID_ARGUMENT,
             "groups of 1025 work-items")
BAD_DISPATCH(no_dimensions_stop_the_queue, setup, 0, INCOMPATIBLE_ARGUMENTS, "has 0 dimensions")
BAD_DISPATCH(a_size_in_an_unused_dimension_stops_the_queue, grid_size_z, 2, INCOMPATIBLE_ARGUMENTS,
             "along z")
BAD_DISPATCH(an_unknown_packet_type_stops_the_queue, header, 9, INVALID_PACKET_FORMAT,
             "knows no packet")
BAD_DISPATCH(a_wild_kernel_object_stops_the_queue, kernel_object, 64, INVALID_CODE_OBJECT,
             "not in a frozen executable")
BAD_DISPATCH(too_large_a_stack_stops_the_queue, private_segment_size, 262129, OUT_OF_RESOURCES,
             NULL)

CASE(a_trap_stops_only_its_own_queue) {
  start();
  expect_queue_error(probe("trap", words, 1), HSA_STATUS_ERROR_EXCEPTION);
  queue = new_queue();
  wait_for(launch(probe("store", words, 1)));
}

CASE(a_trap_without_a_callback_aborts, .says = "without an error callback", .killed_by = SIGABRT) {
  start();
  OK(hsa_queue_create(gpus[0], QUEUE_SIZE, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, 0, 0, &queue));
  wait_for(launch(probe("trap", words, 1)));
}

CASE(a_memory_fault_stops_the_whole_gpu) {
  start();
  accept_memory_faults();
  char *memory = device_memory(gpus[0], PAGE);
  hsa_signal_t failed = launch(probe("store", memory + PAGE + 8, 1));
  EVENTUALLY(faulted_page);
  queue = new_queue();
  hsa_signal_t later = submit_barrier(NO_SIGNAL, 0), copied = upload(memory, words, NO_SIGNAL);
  settle();
  CHECK(faulted_page == (uintptr_t)memory + PAGE && !queue_error);
  CHECK(!is_done(failed) && !is_done(later) && !is_done(copied));
}

CASE(an_unhandled_memory_fault_aborts, .says = "no handler accepted", .killed_by = SIGABRT) {
  start();
  wait_for(launch(probe("store", (void *)PAGE, 1)));
}

CASE(scratch_needs_free_device_memory, .settings = {"HSA_SIM_MEMORY=8388608"}) {
  start();
  void *hog = device_memory(gpus[0], 7 * MIB);
  expect_queue_error(probe("use_scratch", words, 9), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  OK(hsa_amd_memory_pool_free(hog));
  queue = new_queue();
  wait_for(launch(probe("use_scratch", words, 9)));
  CHECK(words[0] == 81);
}

CASE(too_small_a_private_segment_is_reported, .says = "to a kernel that needs") {
  start();
  hsa_sim_hold_queues(true);
  dispatch packet = probe("use_scratch", words, 9);
  packet.private_segment_size--;
  launch(packet);
}

CASE(weak_fences_are_reported, .says = "below system scope") {
  dispatch packet = start_with_probe();
  packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH;
  launch(packet);
}

CASE(a_ring_overrun_is_reported, .says = "ring overrun") {
  dispatch packet = start_with_probe();
  hsa_sim_hold_queues(true);
  for (unsigned i = 0; i <= QUEUE_SIZE; i++) {
    CHECK(counters().broken_rules == 0);
    write_packet(queue, hsa_queue_add_write_index_relaxed(queue, 1), &packet);
  }
}

CASE(a_doorbell_for_an_unclaimed_slot_is_reported, .says = "nobody has claimed") {
  dispatch packet = start_with_probe();
  write_packet(queue, 0, &packet);
}

static hsa_signal_t launch_held(dispatch packet) {
  hsa_sim_hold_queues(true);
  return launch(packet);
}

static void release_and_wait(hsa_signal_t done) {
  hsa_sim_hold_queues(false);
  wait_for(done);
}

CASE(changing_a_published_packet_is_reported, .says = "changed after it was published") {
  hsa_signal_t done = launch_held(start_with_probe());
  ((dispatch *)queue->base_address)->grid_size_x = 2;
  release_and_wait(done);
}

CASE(kernargs_are_read_late, .says = "changed before their dispatch completed") {
  dispatch packet = start_with_probe();
  hsa_signal_t done = launch_held(packet);
  ((uint64_t *)packet.kernarg_address)[1] = 2;
  release_and_wait(done);
  CHECK(words[0] == 2);
}

CASE(kernargs_in_another_pool_are_reported, .says = "not in kernarg memory") {
  dispatch packet = start_with_probe();
  packet.kernarg_address = shared_memory(PAGE);
  launch_held(packet);
}

CASE(misaligned_kernargs_are_reported, .says = "not 16-byte aligned") {
  dispatch packet = start_with_probe();
  packet.kernarg_address = (char *)packet.kernarg_address + 8;
  launch_held(packet);
}

CASE(freeing_kernargs_in_use_is_reported, .says = "memory was freed while") {
  dispatch first = start_with_probe();
  launch_held(first);
  OK(hsa_amd_memory_pool_free(first.kernarg_address));
}

CASE(destroying_an_executable_in_use_is_reported, .says = "an executable was destroyed while") {
  launch_held(start_with_probe());
  OK(hsa_executable_destroy(probes));
}

CASE(destroying_a_busy_queue_is_reported, .says = "destroyed with unfinished packets") {
  launch_held(start_with_probe());
  OK(hsa_queue_destroy(queue));
}

CASE(destroying_a_queue_twice_is_reported, .says = "is not a live queue") {
  start();
  OK(hsa_queue_destroy(queue));
  CHECK(hsa_queue_destroy(queue) == HSA_STATUS_ERROR_INVALID_QUEUE);
}
