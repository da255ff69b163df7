// The library as a guest in the program's process: signals, cancellation, threads and exit.
#include "fixture.h"
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static uint32_t calls;

static void use_a_worker(void) {
  OK(olLaunchHostFunction(queue, count_call, &calls));
  check_device_works();
}

TEST(process, blocked_signal_stays_pending) {
  use_a_worker();
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  kill(getpid(), SIGTERM);
  settle();
  int received;
  EQUAL(sigwait(&signals, &received), 0);
}

static void *sync_until_cancelled(void *unused) {
  olSyncQueue(queue);
  pthread_testcancel();
  return unused;
}

TEST(process, cancelled_sync_ends_only_its_thread) {
  gate *door = occupy(queue);
  pthread_t waiter;
  EQUAL(pthread_create(&waiter, NULL, sync_until_cancelled, NULL), 0);
  settle();
  pthread_cancel(waiter);
  settle();
  open_gate(door);
  void *outcome;
  pthread_join(waiter, &outcome);
  CHECK(outcome == PTHREAD_CANCELED);
  check_device_works();
}

static void end_main_with_pthread_exit(void) {
  set_up();
  expect_unclean_exit();
  use_a_worker();
  pthread_exit(NULL);
}

TEST(process, ends_after_pthread_exit_from_main, .bare = true, .needs = HOST_DEVICE,
     .settings = {"HSA_SIM_GPUS=none", "CUDA_SIM_GPUS=none"}) {
  if (subject->gpus > 0 && !is_simulated(OL_PLATFORM_BACKEND_AMDGPU))
    not_applicable("a GPU's driver has threads of its own");
  in_child(end_main_with_pthread_exit);
}

static void set_default_stack(size_t size) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size);
  EQUAL(pthread_setattr_default_np(&attributes), 0);
  pthread_attr_destroy(&attributes);
}

TEST(process, queue_survives_a_failed_thread_creation, .needs = HOST_DEVICE) {
  ol_queue_handle_t other = new_queue(device);
  hold(queue);
  settle();
  set_default_stack((size_t)1 << 55);
  ol_result_t refusal = olLaunchHostFunction(other, count_call, &calls);
  set_default_stack(8 * MIB);
  finish_queue(other);
  EQUAL(calls, !refusal);
  release_hold();
}

static void trace_to_a_pipe_whose_reader_leaves(void) {
  signal(SIGPIPE, SIG_DFL);
  int ends[2];
  char path[64];
  EQUAL(pipe(ends), 0);
  snprintf(path, sizeof path, "/proc/self/fd/%d", ends[1]);
  setenv("LIBOMPTARGET_PROFILE", path, 1);
  set_up();
  close(ends[0]);
  check_device_works();
  tear_down();
}

TEST(process, outlives_the_reader_of_its_trace, .bare = true) {
  in_child(trace_to_a_pipe_whose_reader_leaves);
}

static void exit_on_signal(int signal) {
  (void)signal;
  exit(0);
}

static long microseconds;

static void launch_until_a_signal_exits(void) {
  set_up();
  expect_unclean_exit();
  uint32_t *counter = pinned_memory(sizeof *counter);
  ol_symbol_handle_t increment = kernel("increment");
  use_a_worker();
  signal(SIGALRM, exit_on_signal);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
  for (unsigned i = 1;; i++) {
    OK(launch(queue, increment, ONE_THREAD, ARGUMENTS(counter)));
    if (i % 16 == 0)
      OK(olSyncQueue(queue));
  }
}

// POSIX does not allow it, but batch jobs do it on SIGTERM.
TEST(process, signal_handler_may_exit, .bare = true, .seconds = 120) {
  for (size_t i = 0; i < scaled(subject->backend == OL_PLATFORM_BACKEND_HOST ? 3 : 12, 1); i++) {
    microseconds = 2000 + 137 * i;
    in_child(launch_until_a_signal_exits);
  }
}
