// Starting, stopping, exiting and forking.
#include "fixture.h"
#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

TEST(lifecycle, init_is_counted, .bare = true) {
  REFUSED(UNINITIALIZED, olShutDown());
  set_up();
  OK(init());
  OK(olShutDown());
  check_device_works();
  tear_down();
  REFUSED(UNINITIALIZED, olShutDown());
}

static void one_round(void) {
  OK(init());
  set_up();
  OK(olShutDown());
  check_device_works();
  uint32_t calls = 0;
  OK(olLaunchHostFunction(queue, count_call, &calls));
  tear_down();
  EQUAL(calls, 1);
}

TEST(lifecycle, restarts_200_times_without_growing, .bare = true, .seconds = 90) {
  for (size_t i = 0; i < scaled(10, 2); i++)
    one_round();
  settle();
  size_t threads = count_entries("/proc/self/task"), descriptors = count_entries("/proc/self/fd");
  double memory = resident_mb();
  for (size_t i = 0; i < scaled(200, 3); i++)
    one_round();
  // A thread that has been joined stays listed for a moment.
  for (int i = 0; i < 100 && count_entries("/proc/self/task") > threads; i++)
    settle();
  COMPARE(count_entries("/proc/self/task"), <=, threads);
  EQUAL(count_entries("/proc/self/fd"), descriptors);
  if (!options.light)
    COMPARE(resident_mb() - memory, <, 4);
}

static bool open_and_close_a_queue(ol_device_handle_t on, void *unused) {
  (void)unused;
  if (backend_of(on) != subject->backend)
    return true;
  finish_queue(new_queue(on));
  return false;
}

static void *start_and_stop(void *unused) {
  for (size_t i = 0; i < scaled(50, 3); i++) {
    OK(init());
    OK(olIterateDevices(open_and_close_a_queue, NULL));
    OK(olShutDown());
  }
  return unused;
}

TEST(lifecycle, threads_start_and_stop_at_once, .bare = true) {
  run_threads(4, start_and_stop);
  REFUSED(UNINITIALIZED, olShutDown());
}

static uint32_t calls;

static void enqueue_slow_call(ol_queue_handle_t on) {
  uint64_t *span;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 2 * sizeof *span, (void **)&span));
  RUN(on, "linger", span, (uint64_t)2000000);
  OK(olLaunchHostFunction(on, count_call, &calls));
}

TEST(lifecycle, shutdown_waits_for_work_and_releases_what_is_left, .bare = true) {
  set_up();
  ol_queue_handle_t destroyed = new_queue(device), kept = new_queue(device);
  enqueue_slow_call(destroyed);
  enqueue_slow_call(kept);
  new_event(kept);
  OK(olDestroyQueue(destroyed));
  tear_down();
  EQUAL(calls, 2);
  if (subject->simulated)
    check_drivers_are_idle();
}

static void shut_down_in_vain(void *unused) {
  (void)unused;
  OK(init());
  OK(olShutDown());
  REFUSED(INVALID_ARGUMENT, olShutDown(), "host function");
  count_call(&calls);
}

TEST(lifecycle, last_shutdown_from_a_host_function_is_refused) {
  OK(olLaunchHostFunction(queue, shut_down_in_vain, NULL));
  OK(olSyncQueue(queue));
  EQUAL(calls, 1);
  check_device_works();
}

static uint32_t *pending_word;
static ol_symbol_handle_t late_kernel;
static void *late_block;

static void leave_work_pending(void) {
  pending_word = pinned_memory(sizeof *pending_word);
  slow_work(queue);
  RUN(queue, "store", pending_word, 6u);
  OK(olLaunchHostFunction(queue, count_call, pending_word));
  RUN(queue, "increment", pending_word);
}

static void finish_pending_work(void) {
  note("while the process exits");
  finish_event(new_event(queue));
  EQUAL(*pending_word, 8);
  check_device_works();
  tear_down();
}

// The CUDA driver has shut down by now, so there is no new work, and pinned memory may be gone.
static void finish_after_the_driver(void) {
  if (!on_cuda())
    return finish_pending_work();
  note("while the process exits");
  finish_event(new_event(queue));
  OK(olSyncQueue(queue));
  EQUAL(calls, 1);
  REFUSED(UNKNOWN, launch(NULL, late_kernel, ONE_THREAD, NO_ARGUMENTS), "exit");
  OK(olDestroyQueue(queue));
  OK(olMemFree(late_block));
  OK(olShutDown());
}

static void leave_work_for_later(void) {
  late_kernel = kernel("empty");
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 64, &late_block));
  leave_work_pending();
  OK(olLaunchHostFunction(queue, count_call, &calls));
  if (on_cuda())
    expect_unclean_exit();
}

TEST(lifecycle, works_in_atexit_registered_before_init, .bare = true) {
  atexit(finish_after_the_driver);
  set_up();
  leave_work_for_later();
}

TEST(lifecycle, works_in_atexit_registered_after_init, .bare = true) {
  set_up();
  leave_work_pending();
  atexit(finish_pending_work);
}

static const char *own_path(void) {
  static char path[PATH_MAX];
  CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
  return path;
}

// Can be called twice in one process.
static char *library_path(const char *name) {
  static char paths[2][PATH_MAX];
  static size_t used;
  const char *binary = own_path();
  snprintf(paths[used], PATH_MAX, "%.*s/%s", (int)(strrchr(binary, '/') - binary), binary, name);
  return paths[used++];
}

static void *open_library(const char *name) {
  void *library = dlopen(library_path(name), RTLD_NOW);
  if (!library)
    FAIL("%s", dlerror());
  return library;
}

TEST(lifecycle, works_in_a_library_destructor, .bare = true) {
  void (**last_words)(void) = dlsym(open_library("libfirst_user.so"), "last_words");
  *last_words = finish_after_the_driver;
  set_up();
  leave_work_for_later();
}

// The constructor and destructor run while the dynamic loader holds its lock.
TEST(lifecycle, works_inside_dlopen_and_dlclose, .bare = true) {
  void *library = open_library("libfirst_user.so");
  *(void (**)(void))dlsym(library, "last_words") = finish_pending_work;
  set_up();
  leave_work_pending();
  EQUAL(dlclose(library), 0);
  REFUSED(UNINITIALIZED, olShutDown());
}

static void reach_main_after_two_constructors(void) {
  char preload[3 * PATH_MAX];
  snprintf(preload, sizeof preload, "%s:%s", library_path("libfirst_user.so"),
           library_path("libsecond_user.so"));
  setenv("LD_PRELOAD", preload, true);
  execl(own_path(), own_path(), "--list", "--filter", "two_libraries", NULL);
  FAIL("cannot run %s", own_path());
}

TEST(lifecycle, two_libraries_init_before_main, .bare = true) {
  in_child(reach_main_after_two_constructors);
  // The test's output is a file, which the child shared.
  char output[4096] = {0};
  CHECK(pread(STDOUT_FILENO, output, sizeof output - 1, 0) > 0);
  CHECK(strstr(output, "first started") && strstr(output, "second started"));
  CHECK(strstr(output, "lifecycle.two_libraries_init_before_main"));
}

static void exit_with_work_in_flight(void) {
  set_up();
  uint32_t *counter = pinned_memory(sizeof *counter), *copy = device_memory(sizeof *copy);
  for (int i = 0; i < 20; i++) {
    RUN(queue, "increment", counter);
    OK(olMemcpy(queue, copy, device, counter, host, sizeof *copy));
    if (i % 4 == 3)
      OK(olLaunchHostFunction(queue, count_call, &calls));
  }
  expect_unclean_exit();
}

TEST(lifecycle, exits_100_times_with_work_in_flight, .bare = true, .seconds = 120) {
  for (size_t i = 0; i < scaled(100, 2); i++)
    in_child(exit_with_work_in_flight);
}

TEST(lifecycle, exit_does_not_wait_for_a_host_function, .bare = true) {
  set_up();
  hold(queue);
  slow_work(queue);
  settle();
  expect_unclean_exit();
}

static void exit_now(void *unused) {
  (void)unused;
  exit(0);
}

static void exit_from_a_host_function(void) {
  set_up();
  expect_unclean_exit();
  OK(olLaunchHostFunction(queue, exit_now, NULL));
  OK(olSyncQueue(queue));
  FAIL("the sync returned");
}

TEST(lifecycle, host_function_may_exit_the_process, .bare = true) {
  in_child(exit_from_a_host_function);
}

static void interrupt(int signal) { (void)signal; }

TEST(lifecycle, is_undisturbed_by_a_timer_signal, .bare = true) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
  // Under Valgrind, delivering a signal can take longer than a millisecond.
  struct timeval period = {.tv_usec = scaled(1000, 5000)};
  setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
  set_up();
  SAME_TEXT(device_text(device, OL_DEVICE_INFO_NAME), subject->name);
  CHECK(!gpu(subject->gpus) && (subject->gpus == 0 || gpu(subject->gpus - 1)));
  for (size_t i = 0; i < scaled(6, 2); i++) {
    leave_work_pending();
    if (i % 2)
      OK(olSyncQueue(queue));
    else
      finish_event(new_event(queue));
    EQUAL(*pending_word, 8);
  }
  tear_down();
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void use_the_host_after_fork(void) {
  expect_unclean_exit();
  ol_queue_handle_t own = new_queue(host);
  uint32_t *word = allocate_on(host, OL_ALLOC_TYPE_DEVICE, sizeof *word);
  ol_symbol_handle_t store = kernel_in(load_on(host, "basic", "host"), "store");
  OK(launch_on(own, host, store, ONE_THREAD, ARGUMENTS(word, 6u)));
  OK(olLaunchHostFunction(own, count_call, word));
  finish_queue(own);
  EQUAL(*word, 7);
  OK(olShutDown());
}

TEST(lifecycle, forked_child_can_use_the_host) {
  ol_queue_handle_t on_host = new_queue(host);
  OK(olLaunchHostFunction(on_host, count_call, &calls));
  finish_queue(on_host);
  leave_work_pending();
  in_child(use_the_host_after_fork);
  OK(olSyncQueue(queue));
  EQUAL(*pending_word, 8);
}

static ol_queue_handle_t inherited_queue;

static void use_an_inherited_queue(void) {
  expect_unclean_exit();
  OK(olLaunchHostFunction(inherited_queue, count_call, &calls));
  OK(olSyncQueue(inherited_queue));
  EQUAL(calls, 2);
}

TEST(lifecycle, forked_child_can_use_an_idle_host_queue) {
  inherited_queue = new_queue(host);
  OK(olLaunchHostFunction(inherited_queue, count_call, &calls));
  OK(olSyncQueue(inherited_queue));
  in_child(use_an_inherited_queue);
  finish_queue(inherited_queue);
}

static atomic_bool forks_done;

static void *fork_or_keep_busy(void *index) {
  if (index == 0) {
    for (size_t i = 0; i < scaled(100, 2); i++)
      in_child(use_the_host_after_fork);
    forks_done = true;
  }
  while (!forks_done) {
    void *block;
    ol_queue_handle_t own = new_queue(index == (void *)1 ? host : device);
    OK(olMemAlloc(host, OL_ALLOC_TYPE_DEVICE, 64, &block));
    OK(olLaunchHostFunction(own, count_call, &calls));
    finish_event(new_event(own));
    finish_queue(own);
    OK(olMemFree(block));
    REFUSED(INVALID_ARGUMENT, olMemFree(&block));
  }
  return NULL;
}

TEST(lifecycle, forked_child_is_not_blocked_by_other_threads_calls) {
  run_threads(3, fork_or_keep_busy);
}

static ol_symbol_handle_t inherited_kernel;

static void try_the_gpu_after_fork(void) {
  expect_unclean_exit();
  ol_queue_handle_t own;
  void *memory;
  REFUSED(UNSUPPORTED, olCreateQueue(device, &own), "fork");
  REFUSED(UNSUPPORTED, olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 64, &memory), "fork");
  REFUSED(UNSUPPORTED, launch(queue, inherited_kernel, ONE_THREAD, NO_ARGUMENTS), "fork");
  REFUSED(UNSUPPORTED, olSyncQueue(queue), "fork");
}

TEST(lifecycle, forked_child_is_refused_the_gpu, .needs = GPU) {
  inherited_kernel = kernel("empty");
  gate *door = occupy(queue);
  in_child(try_the_gpu_after_fork);
  open_gate(door);
  check_device_works();
}

TEST(lifecycle, results_outlive_shutdown_and_are_shared, .bare = true) {
  set_up();
  ol_result_t first = olMemFree(NULL);
  CHECK(olMemFree(NULL) == first);
  tear_down();
  REFUSED(INVALID_NULL_POINTER, first, "NULL == Address");
  set_up();
  CHECK(olMemFree(NULL) == first);
  tear_down();
}

#if OL_ABI >= 23

static size_t gpus_with(const ol_init_args_t *arguments) {
  OK(olInit(arguments));
  const char *chosen = options.device;
  options.device = "host";
  find_devices();
  options.device = chosen;
  size_t count = 0;
  while (gpu(count))
    count++;
  OK(olShutDown());
  return count;
}

TEST(lifecycle, init_selects_platforms, .bare = true, .needs = GPU) {
  ol_init_args_t all = OL_INIT_ARGS_INIT;
  EQUAL(gpus_with(&all), subject->gpus);
  ol_platform_backend_t wanted[] = {OL_PLATFORM_BACKEND_HOST, 77, subject->backend,
                                    subject->backend};
  EQUAL(gpus_with(&(ol_init_args_t){sizeof all, 2, wanted}), 0);
  size_t own = gpus_with(&(ol_init_args_t){sizeof all, 1, &subject->backend});
  COMPARE(own, >, 0);
  ol_init_args_t larger[2] = {{sizeof larger, 4, wanted}};
  EQUAL(gpus_with(larger), own);
}

TEST(lifecycle, init_does_not_keep_the_platform_list, .bare = true, .needs = GPU) {
  ol_platform_backend_t wanted = subject->backend;
  OK(olInit(&(ol_init_args_t){sizeof(ol_init_args_t), 1, &wanted}));
  wanted = OL_PLATFORM_BACKEND_HOST;
  set_up();
  check_device_works();
  tear_down();
  OK(olShutDown());
}

TEST(lifecycle, only_the_first_init_checks_its_argument, .bare = true) {
  ol_init_args_t small = {sizeof small - 1, 1, NULL}, listless = {sizeof listless, 1, NULL};
  REFUSED(INVALID_SIZE, olInit(&small));
  REFUSED(INVALID_NULL_POINTER, olInit(&listless));
  REFUSED(UNINITIALIZED, olShutDown());
  OK(olInit(NULL));
  OK(olInit(&small));
  OK(olShutDown());
  OK(olShutDown());
  REFUSED(UNINITIALIZED, olShutDown());
}

#endif
