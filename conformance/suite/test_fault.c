// Kernels that fault. On the host a fault is a signal, which no library can survive.
#include "fixture.h"

// Work enqueued after a fault is refused at once, or fails later.
static void perhaps_refused(ol_result_t result) {
  if (result)
    REFUSED(UNKNOWN, result);
}

static void check_device_is_lost(const char *name, const argument *arguments) {
  set_up();
  ol_program_handle_t program = load("faults");
  uint32_t *word = pinned_memory(sizeof *word);
  ol_queue_handle_t dependent = new_queue(host), unrelated = new_queue(host);
  gate *door = occupy(queue);
  OK(launch(queue, kernel_in(program, name), ONE_THREAD, arguments));
  RUN(queue, "store", word, 7u);
  ol_event_handle_t event = new_event(queue);
  OK(olWaitEvents(dependent, &event, 1));
  OK(olMemFill(dependent, word, 1, "a", 1));
  open_gate(door);

  REFUSED(UNKNOWN, olSyncQueue(queue), name);
  REFUSED(UNKNOWN, olSyncEvent(event));
  REFUSED(UNKNOWN, olSyncQueue(dependent));
  EQUAL(*word, 0);
  perhaps_refused(launch(queue, kernel("empty"), ONE_THREAD, NO_ARGUMENTS));
  REFUSED(UNKNOWN, olSyncQueue(queue));
  REFUSED(UNKNOWN, launch(NULL, kernel("empty"), ONE_THREAD, NO_ARGUMENTS));

  OK(olDestroyEvent(event));
  OK(olDestroyProgram(program));
  OK(olDestroyQueue(dependent));
  OK(olDestroyQueue(queue));
  // tear_down syncs this one.
  queue = unrelated;
  OK(olMemFill(queue, word, 1, "a", 1));
  OK(olSyncQueue(queue));
  EQUAL(*word, 'a');
  tear_down();
}

TEST(fault, trap_loses_the_device_not_the_process, .needs = GPU, .bare = true) {
  check_device_is_lost("hit_trap", NO_ARGUMENTS);
}

TEST(fault, stray_write_loses_the_device_not_the_process, .needs = GPU, .bare = true) {
  check_device_is_lost("write_astray", ARGUMENTS((uint32_t *)0x1000));
}

TEST(fault, leaves_other_gpus_working, .needs = TWO_GPUS | SIMULATOR) {
  ol_device_handle_t victim = another_gpu();
  ol_symbol_handle_t trap = kernel_in(load_on(victim, "faults", NULL), "hit_trap");
  slow_work(queue);
  REFUSED(UNKNOWN, launch_on(NULL, victim, trap, ONE_THREAD, NO_ARGUMENTS), "hit_trap");
  check_device_works();
}
