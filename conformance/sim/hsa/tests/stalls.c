// The calls that wait for ever, or for unrelated work, as they do in ROCr.
#include "client.h"

#include <pthread.h>

static _Atomic bool has_returned;

static void *call_and_note(void *call) {
  ((void (*)(void))call)();
  has_returned = true;
  return NULL;
}

static void expect_stall(void (*call)(void)) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, call_and_note, call) == 0);
  settle();
  CHECK(!has_returned);
}

static void load_probes(void) {
  OK(load(read_probes(), &probes));
  OK(hsa_executable_freeze(probes, NULL));
}

static void destroy_queue(void) { hsa_queue_destroy(queue); }

static void fault(void) {
  start();
  accept_memory_faults();
  launch(probe("store", (void *)PAGE, 1));
  EVENTUALLY(faulted_page);
}

CASE(a_queue_whose_kernel_faulted_cannot_be_destroyed) {
  fault();
  expect_stall(destroy_queue);
}

CASE(a_load_on_a_faulted_gpu_never_ends) {
  fault();
  expect_stall(load_probes);
}

CASE(only_one_memory_fault_is_reported, .settings = {"HSA_SIM_GPUS=gfx90a,gfx90a"},
     .says = "is pageable memory") {
  fault();
  faulted_page = 0;
  hsa_signal_t done = new_signal(1);
  OK(hsa_amd_memory_async_copy(device_memory(gpus[1], PAGE), gpus[1], &done, cpu, 8, 0, NULL,
                               done));
  settle();
  CHECK(!faulted_page && !is_done(done));
}

CASE(inactivating_a_queue_after_an_error_is_reported, .says = "inactivated after an error") {
  start();
  launch(probe("trap", words, 1));
  EVENTUALLY(queue_error);
  OK(hsa_queue_inactivate(new_queue()));
}

static hsa_signal_t gate;

static void copy_behind_gate(void) {
  static char *blocks;
  if (!blocks)
    blocks = device_memory(gpus[0], 2 * MIB);
  OK(hsa_amd_memory_async_copy(blocks, gpus[0], blocks + MIB, gpus[0], MIB, 1, &gate,
                               new_signal(1)));
}

static void stall_behind_copies(int count, void (*call)(void)) {
  start();
  gate = new_signal(1);
  for (int i = 0; i < count; i++)
    copy_behind_gate();
  expect_stall(call);
  hsa_signal_store_screlease(gate, 0);
  EVENTUALLY(has_returned);
}

CASE(the_33rd_large_copy_within_a_gpu_waits_for_room) { stall_behind_copies(32, copy_behind_gate); }

CASE(a_load_waits_for_such_a_copy) { stall_behind_copies(1, load_probes); }
