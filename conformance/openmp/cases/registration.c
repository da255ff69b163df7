// Images that come and go with shared libraries.
#include "../device.h"

#include <dlfcn.h>
#include <stdlib.h>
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

#if !ON_GPU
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
