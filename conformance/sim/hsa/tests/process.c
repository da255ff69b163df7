// Shutting down, leaks, the exit status, and surviving what a process may do around the runtime.
#include "client.h"

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#define STRICT .settings = {"HSA_SIM_STRICT= ON "}

enum { STRICT_FAILURE = 70 };

#define LEAK(name, creation, message)                                                              \
  CASE(name, STRICT, .says = "leak: 1 " message, .exit_status = STRICT_FAILURE) {                  \
    start_runtime();                                                                               \
    creation;                                                                                      \
    OK(hsa_shut_down());                                                                           \
  }

static void *locked;
static hsa_code_object_reader_t reader;

LEAK(a_leaked_signal_fails_strict_mode, new_signal(1), "signals")
LEAK(a_leaked_queue_fails_strict_mode, new_queue(), "queues")
LEAK(leaked_memory_fails_strict_mode, shared_memory(1), "allocations")
LEAK(a_leaked_executable_fails_strict_mode, load(read_probes(), &probes), "executables")
LEAK(a_leaked_lock_fails_strict_mode, hsa_amd_memory_lock(&locked, 1, NULL, 0, &locked), "locked")
LEAK(a_leaked_reader_fails_strict_mode, hsa_code_object_reader_create_from_memory("x", 1, &reader),
     "code object readers")

CASE(only_the_last_shut_down_looks_for_leaks, .says = "leak: 1 signals") {
  start_runtime();
  OK(hsa_init());
  new_signal(1);
  OK(hsa_shut_down());
  CHECK(counters().broken_rules == 0);
  OK(hsa_shut_down());
}

CASE(a_call_after_shut_down_fails_strict_mode, STRICT, .says = "not initialised",
     .exit_status = STRICT_FAILURE) {
  start();
  stop();
  CHECK(hsa_shut_down() == HSA_STATUS_ERROR_NOT_INITIALIZED);
}

CASE(exiting_with_work_in_flight_is_no_leak, STRICT) {
  start();
  launch(probe("await", words, 1));
  EVENTUALLY(words[1]);
}

static void use_every_thread(void) {
  hsa_signal_t ran = launch(probe("use_scratch", words, 4));
  hsa_signal_t copied = download(words + 1, (void *)words, ran);
  wait_for(copied);
  CHECK(words[1] == 16);
  words[0] = words[1] = 0;
  OK(hsa_signal_destroy(ran));
  OK(hsa_signal_destroy(copied));
}

static bool stops_in_destructor;

__attribute__((destructor)) static void stop_late(void) {
  if (stops_in_destructor)
    stop();
}

CASE(exit_handlers_and_destructors_may_use_the_runtime, STRICT) {
  atexit(use_every_thread);
  start();
  stops_in_destructor = true;
}

CASE(a_leak_found_in_a_destructor_fails_strict_mode, STRICT, .says = "leak: 1 signals",
     .exit_status = STRICT_FAILURE) {
  start();
  new_signal(1);
  stops_in_destructor = true;
}

CASE(a_forked_child_exits_with_its_own_status, STRICT, .says = "not a live signal",
     .exit_status = STRICT_FAILURE) {
  start();
  hsa_signal_destroy(NO_SIGNAL);
  hsa_signal_t done = launch(probe("await", words, 1));
  pid_t child = fork();
  if (child == 0)
    exit(0);
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  words[0] = 1;
  wait_for(done);
}

static volatile sig_atomic_t ticks;

static void count_tick(int number) { ticks += number == SIGUSR1; }

CASE(a_timer_signal_disturbs_nothing, STRICT) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_tick}, NULL);
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL);
  while (ticks < 100) {
    start();
    use_every_thread();
    stop();
  }
}

static long status_number(const char *field) {
  FILE *status = fopen("/proc/self/status", "r");
  char line[256];
  while (fgets(line, sizeof line, status) && strncmp(line, field, strlen(field)) != 0) {
  }
  fclose(status);
  return atol(line + strlen(field));
}

CASE(restarts_leave_no_threads_or_memory_behind, STRICT) {
  long settled_kib = 0;
  for (int round = 0; round < 200; round++) {
    start();
    use_every_thread();
    stop();
    if (round == 20)
      settled_kib = status_number("VmRSS:");
  }
  CHECK(status_number("VmRSS:") < settled_kib + 1024);
  EVENTUALLY(status_number("Threads:") == 1);
}

CASE(idle_threads_sleep) {
  start();
  use_every_thread();
  settle();
  struct rusage before, after;
  getrusage(RUSAGE_SELF, &before);
  usleep(100000);
  getrusage(RUSAGE_SELF, &after);
  struct timeval user;
  timersub(&after.ru_utime, &before.ru_utime, &user);
  CHECK(after.ru_nvcsw - before.ru_nvcsw < 10 && user.tv_sec == 0 && user.tv_usec < 20000);
}
