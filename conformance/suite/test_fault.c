// Kernels that fault. On the host a fault is a signal, which no library can survive.
#include "fixture.h"

// tear_down syncs `queue`, so the test goes on with one that still works.
static void move_to_the_host(void) {
  OK(olDestroyQueue(queue));
  device = host;
  queue = new_queue(host);
  char *byte = pinned_memory(1);
  OK(olMemFill(queue, byte, 1, "a", 1));
  OK(olSyncQueue(queue));
  EQUAL(*byte, 'a');
}

static void check_device_is_lost(const char *name, const argument *arguments) {
  ol_program_handle_t program = load("faults");
  ol_symbol_handle_t empty = kernel("empty"), faulty = kernel_in(program, name);
  uint32_t *word = pinned_memory(sizeof *word);
  gate *door = occupy(queue);
  OK(launch(queue, faulty, ONE_THREAD, arguments));
  RUN(queue, "store", word, 7u);
  ol_event_handle_t event = new_event(queue);
  open_gate(door);

  REFUSED(UNKNOWN, olSyncQueue(queue), name);
  REFUSED(UNKNOWN, olSyncEvent(event));
  EQUAL(*word, 0);
  REFUSED(UNKNOWN, olSyncQueue(queue));
  REFUSED(UNKNOWN, launch(NULL, empty, ONE_THREAD, NO_ARGUMENTS));

  OK(olDestroyEvent(event));
  OK(olDestroyProgram(program));
  move_to_the_host();
}

TEST(fault, trap_loses_the_device_not_the_process, .needs = GPU) {
  check_device_is_lost("hit_trap", NO_ARGUMENTS);
}

TEST(fault, stray_write_loses_the_device_not_the_process, .needs = GPU) {
  check_device_is_lost("write_astray", ARGUMENTS((uint32_t *)0x1000));
}

// The driver's rules are broken if the copies' memory or signals go before the copies do.
TEST(fault, lets_go_of_the_copies_behind_it, .needs = GPU) {
  ol_queue_handle_t other = new_queue(device);
  char *block = device_memory(128), *pinned = pinned_memory(64);
  ol_symbol_handle_t trap = kernel_in(load("faults"), "hit_trap");
  gate *door = occupy(queue);
  OK(launch(queue, trap, ONE_THREAD, NO_ARGUMENTS));
  order_after(other, queue);
  OK(olMemcpy(other, block + 64, device, pinned, host, 64));
  OK(olMemcpy(queue, block, device, pinned, host, 64));
  OK(olMemcpy(queue, block, device, "abc", host, 4));
  open_gate(door);
  REFUSED(UNKNOWN, olSyncQueue(queue), "hit_trap");
  REFUSED(UNKNOWN, olSyncQueue(other));
  OK(olDestroyQueue(other));
  move_to_the_host();
}

TEST(fault, fails_what_depends_on_it_elsewhere, .needs = GPU) {
  ol_queue_handle_t dependent = new_queue(host);
  char *byte = pageable_memory(1);
  ol_symbol_handle_t trap = kernel_in(load("faults"), "hit_trap");
  gate *door = occupy(queue);
  OK(launch(queue, trap, ONE_THREAD, NO_ARGUMENTS));
  order_after(dependent, queue);
  OK(olMemFill(dependent, byte, 1, "a", 1));
  open_gate(door);
  REFUSED(UNKNOWN, olSyncQueue(dependent), "hit_trap");
  EQUAL(*byte, 0);
  OK(olDestroyQueue(dependent));
  move_to_the_host();
}

TEST(fault, leaves_other_gpus_working, .needs = TWO_GPUS | SIMULATOR) {
  ol_device_handle_t victim = another_gpu();
  ol_symbol_handle_t trap = kernel_in(load_on(victim, "faults", NULL), "hit_trap");
  slow_work(queue);
  REFUSED(UNKNOWN, launch_on(NULL, victim, trap, ONE_THREAD, NO_ARGUMENTS), "hit_trap");
  check_device_works();
}
