// Scenarios about how a process lives and ends.
#define _GNU_SOURCE
#include "fixture.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Returns once `empty` has finished `repetitions` times, without telling the library so.
static void finish_unseen(void) {
  start();
  ol_symbol_handle_t marker = load_kernel(device, "basic", "linger");
  uint64_t *span = allocate(OL_ALLOC_TYPE_MANAGED, 2 * sizeof *span);
  span[1] = 0;
  for (long i = 0; i < repetitions; i++)
    launch(queue, device, empty);
  linger(queue, marker, span, 0);
  while (!__atomic_load_n(&span[1], __ATOMIC_ACQUIRE))
    usleep(100);
}

static void abort_a_second_later(void) {
  finish_unseen();
  sleep(1);
  abort();
}

static void abort_after_shutdown(void) {
  start();
  launch_and_sync(repetitions);
  stop();
  sleep(1);
  abort();
}

static void *launch_for_ever(void *unused) {
  for (;;)
    launch_and_sync(100);
  return unused;
}

static pthread_t start_thread(void *(*work)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, NULL))
    errx(1, "cannot start a thread");
  return thread;
}

static void killed_in_mid_stream(void) {
  start();
  launch_and_sync(repetitions);
  start_thread(launch_for_ever);
  usleep(150000);
  raise(SIGKILL);
}

static void *call_exit(void *unused) {
  (void)unused;
  exit(0);
}

static void exit_from_a_thread(void) {
  finish_unseen();
  pthread_join(start_thread(call_exit), NULL);
}

static void launch_at_exit(void) { launch_and_sync(repetitions); }

// One handler runs before the library's own, and one after it. So does a destructor.
static bool has_last_words;

static void exit_handlers(void) {
  atexit(launch_at_exit);
  start();
  atexit(launch_at_exit);
  has_last_words = true;
}

__attribute__((destructor)) static void say_last_words(void) {
  if (has_last_words) {
    launch_at_exit();
    stop();
  }
}

static void restarts(void) {
  for (long i = 0; i < repetitions; i++) {
    start();
    launch_and_sync(1);
    stop();
  }
  // A thread that has been joined may be listed for a moment longer.
  for (int i = 0; i < 1000 && count_threads("") > 1; i++)
    usleep(1000);
  report("threads", count_threads(""));
}

static void size_limit(void) {
  start();
  // Only now, since the simulated kernel driver keeps its memory in a file.
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000});
  launch_and_sync(repetitions);
  stop();
  start();
  launch_and_sync(repetitions);
  stop();
}

static void mark_stderr_after_start(void) {
  start();
  warnx("started");
  launch_and_sync(repetitions);
  stop();
}

// A program that takes its signals on one thread blocks them in all that it knows of.
static void waits_for_a_signal(void) {
#if OL_ABI == 22
  CHECK(olInit());
#else
  CHECK(olInit(NULL));
#endif
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  while (count_threads("offload-profile") == 0)
    usleep(100);
  kill(getpid(), SIGTERM);
  report("signal", sigwaitinfo(&set, NULL));
  stop();
}

static void await_success(pid_t child) {
  int status;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
    errx(1, "a child failed");
}

static atomic_bool is_forking = true;

static void *launch_while_forking(void *unused) {
  long count = 0;
  for (; is_forking; count += 10)
    launch_and_sync(10);
  report("parent_kernels", count);
  return unused;
}

// Every other child uses the library.
static void forks(void) {
  start();
  ol_symbol_handle_t kernel = load_kernel(host, "basic", "empty");
  pthread_t launcher = start_thread(launch_while_forking);
  for (long i = 0; i < repetitions; i++) {
    pid_t child = fork();
    if (child == 0) {
      alarm(20);
      if (i % 2) {
        ol_queue_handle_t own = create_queue(host);
        launch(own, host, kernel);
        CHECK(olSyncQueue(own));
        report("child", getpid());
      }
      exit(0);
    }
    await_success(child);
  }
  is_forking = false;
  pthread_join(launcher, NULL);
  stop();
}

static void second_process(void) {
  start();
  launch_and_sync(repetitions);
  pid_t child = -1;
  char *command[] = {arguments[0], arguments[1], arguments[2], "launches", "1", NULL};
  posix_spawn(&child, command[0], NULL, NULL, command, environ);
  await_success(child);
  launch_and_sync(repetitions);
  stop();
}

static bool stop_iterating(ol_device_handle_t each, void *unused) {
  (void)each, (void)unused;
  return false;
}

static void both_libraries(void) {
  start();
  const char *name = OL_ABI == 22 ? "libLLVMOffload.so.23.1" : "libLLVMOffload.so.22.1";
  void *other = dlopen(name, RTLD_NOW);
  if (!other)
    errx(1, "%s", dlerror());
  ol_result_t (*init)(void *) = dlsym(other, "olInit");
  typeof(olIterateDevices) *iterate = dlsym(other, "olIterateDevices");
  CHECK(init(NULL));
  for (long i = 0; i < repetitions; i++) {
    CHECK(iterate(stop_iterating, NULL));
    launch_and_sync(1);
  }
  report("done", 1);
}

const scenario process_scenarios[] = {
    {"exit_without_sync", finish_unseen},
    {"abort_a_second_later", abort_a_second_later},
    {"abort_after_shutdown", abort_after_shutdown},
    {"killed_in_mid_stream", killed_in_mid_stream},
    {"exit_from_a_thread", exit_from_a_thread},
    {"exit_handlers", exit_handlers},
    {"restarts", restarts},
    {"size_limit", size_limit},
    {"mark_stderr_after_start", mark_stderr_after_start},
    {"waits_for_a_signal", waits_for_a_signal},
    {"forks", forks},
    {"second_process", second_process},
    {"both_libraries", both_libraries},
    {0},
};
