// A shared library with a kernel and a device global. NAME starts the names of its symbols.
#define JOIN(first, second) first##second
#define NAMED(name, suffix) JOIN(name, suffix)
#define COUNT NAMED(NAME, _count)

#pragma omp begin declare target
int COUNT = 10;
#pragma omp end declare target

int NAMED(NAME, _next)(void) {
  int seen = 0;
  COUNT = -1;
#pragma omp target map(from : seen)
  seen = COUNT++;
  return seen;
}

#if !ON_GPU
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// On request, the loading of a device's copy lasts for as long as a file exists.
#pragma omp begin declare target
__attribute__((constructor)) static void take_long(void) {
  const char *path = getenv("SLOW_LOAD_FILE");
  if (!path || omp_is_initial_device())
    return;
  fclose(fopen(path, "w"));
  while (access(path, F_OK) == 0)
    usleep(1000);
}
#pragma omp end declare target

// On request, it makes a file, gives another thread time to start a region, and runs one itself.
__attribute__((constructor)) static void count_while_loading(void) {
  const char *path = getenv("CONSTRUCTOR_FILE");
  if (!path)
    return;
  fclose(fopen(path, "w"));
  usleep(300000);
  NAMED(NAME, _next)();
}
#endif
