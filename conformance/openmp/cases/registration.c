// Images that come and go with shared libraries.
#include "../device.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// From libraries/counter.c, which is built under several names. Counts from 10, on the device.
typedef int next_count(void);
next_count linked_next;

static void *load(const char *name) {
  void *library = dlopen(beside_program(name), RTLD_NOW);
  if (!library)
    fail_at(__FILE__, __LINE__, "%s", dlerror());
  return library;
}

static int call(void *library, const char *name) { return ((next_count *)dlsym(library, name))(); }

CASE(registration, a_linked_library_has_its_own_image) {
  EQUAL(linked_next(), 10);
  CHECK(region_runs_on_device());
  EQUAL(linked_next(), 11);
}

CASE(registration, a_library_loaded_later_keeps_existing_mappings) {
  int x = 5, devices = omp_get_num_devices();
#pragma omp target enter data map(to : x)
  void *library = load("libloaded.so");
  EQUAL(call(library, "loaded_next"), 10);
  EQUAL(omp_get_num_devices(), devices);
  dlclose(library);
  EQUAL(peek(&x), 5);
  CHECK(region_runs_on_device());
}

CASE(registration, a_library_may_be_unloaded_unused) {
  dlclose(load("libloaded.so"));
  EQUAL(linked_next(), 10);
}

CASE(registration, a_reloaded_library_starts_afresh) {
  for (int round = 0; round < 20; round++) {
    void *library = load("libloaded.so");
    EQUAL(call(library, "loaded_next"), 10);
    EQUAL(call(library, "loaded_next"), 11);
    EQUAL(linked_next(), 10 + round);
    dlclose(library);
  }
}

CASE(registration, unloading_ends_the_mappings_of_globals) {
  void *library = load("libloaded.so");
  void *global = dlsym(library, "loaded_count");
  call(library, "loaded_next");
  CHECK(is_present(global));
  dlclose(library);
  CHECK(!is_present(global));
}

#if ON_AMD
CASE(registration, unloading_releases_the_image) {
  CHECK(region_runs_on_device());
  uint64_t before = simulator_counters().live_executables;
  void *library = load("libloaded.so");
  call(library, "loaded_next");
  dlclose(library);
  EQUAL(simulator_counters().live_executables, before);
}
#endif

static void reload_or_launch(int thread) {
  for (int round = 0; round < 20; round++)
    if (thread == 0) {
      void *library = load("libloaded.so");
      EQUAL(call(library, "loaded_next"), 10);
      dlclose(library);
    } else {
      for (int i = 0; i < 5; i++)
        CHECK(region_runs_on_device());
    }
}

CASE(registration, goes_on_while_another_thread_launches) { on_threads(2, reload_or_launch); }

static void launch_at_exit(void) { EQUAL(linked_next(), 11); }

CASE(registration, lasts_through_exit_handlers) {
  atexit(launch_at_exit);
  EQUAL(linked_next(), 10);
}

int result;
#pragma omp declare target enter(result)
static bool is_checked_at_exit;

__attribute__((destructor)) static void check_late(void) {
  if (!is_checked_at_exit)
    return;
#pragma omp target update from(result)
  EQUAL(result, 42);
}

// NVIDIA's driver has shut down by then.
#if !ON_NVIDIA
CASE(registration, variables_keep_their_values_for_destructors) {
#pragma omp target
  result = 42;
  is_checked_at_exit = true;
}
#endif

static next_count *late_next;

static void count_at_exit(void) { EQUAL(late_next(), 11); }

CASE(registration, a_loaded_library_lasts_through_earlier_exit_handlers) {
  atexit(count_at_exit);
  late_next = (next_count *)dlsym(load("libloaded.so"), "loaded_next");
  EQUAL(late_next(), 10);
}

#if !ON_GPU
static void load_or_run_the_first_region(int thread) {
  alarm(10);
  if (thread == 0) {
    EQUAL(call(load("libloaded.so"), "loaded_next"), 11);
    return;
  }
  while (access("constructing", F_OK) != 0)
    usleep(1000);
  CHECK(region_runs_on_device());
}

CASE(registration, a_constructor_may_offload_beside_another_threads_first_region) {
  setenv("CONSTRUCTOR_FILE", "constructing", 1);
  on_threads(2, load_or_run_the_first_region);
}

static int table[1 << 16];
static _Atomic bool has_forked;

static int first_entry(void) {
  int entry = 0;
#pragma omp target map(to : table) map(from : entry)
  entry = table[0];
  return entry;
}

static void fork_or_offload(int thread) {
  while (thread == 1 && !has_forked)
    first_entry();
  for (int round = 0; thread == 0 && round < 60; round++) {
    usleep(300);
    pid_t child = fork();
    if (child == 0) {
      alarm(5);
      // A reference of the other thread's region would keep this from being copied.
      table[0] = 7;
      _exit(first_entry() != 7);
    }
    int status;
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
  }
  has_forked = true;
}

CASE(registration, a_forked_child_offloads_though_another_thread_was) {
  first_entry();
  on_threads(2, fork_or_offload);
}

static next_count *slow_next;

static void load_or_launch(int thread) {
  if (thread == 0) {
    EQUAL(slow_next(), 10);
    return;
  }
  while (access("loading", F_OK) != 0)
    usleep(1000);
  alarm(5);
  EQUAL(linked_next(), 11);
  EQUAL(unlink("loading"), 0);
}

CASE(registration, a_slow_load_does_not_delay_another_threads_region) {
  EQUAL(linked_next(), 10);
  slow_next = (next_count *)dlsym(load("libloaded.so"), "loaded_next");
  setenv("SLOW_LOAD_FILE", "loading", 1);
  on_threads(2, load_or_launch);
}
#endif
