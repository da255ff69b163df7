// Times triad_kernel.c on the host device, and the same loop under `omp parallel for`, in turns.
// Usage: triad IMAGE ELEMENTS ROUNDS. Prints each round's two fastest passes, in nanoseconds.
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "../../examples/setup.h"

enum { GROUP_SIZE = 1024, TIMED_PASSES = 3 };

static ol_device_handle_t host;
static ol_symbol_handle_t kernel;
static double *a, *b, *c;
static uint32_t count;

static void with_kernel(double scalar) {
  ol_kernel_launch_size_args_t size = {1, {count / GROUP_SIZE, 1, 1}, {GROUP_SIZE, 1, 1}, 0};
  void *args[] = {&a, &b, &c, &scalar};
  size_t arg_sizes[] = {sizeof a, sizeof b, sizeof c, sizeof scalar};
  CHECK(olLaunchKernel(NULL, host, kernel, &size, NULL, 4, args, arg_sizes));
}

static void with_openmp(double scalar) {
#pragma omp parallel for
  for (size_t i = 0; i < count; i++)
    a[i] = b[i] + scalar * c[i];
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static double time_of(void (*triad)(double), double scalar) {
  // The other side's threads stop spinning meanwhile, and the first pass wakes this side's.
  usleep(20000);
  triad(0);
  double time = INFINITY;
  for (int pass = 0; pass < TIMED_PASSES; pass++) {
    double start = now();
    triad(scalar);
    double took = now() - start;
    time = took < time ? took : time;
  }
  for (size_t i = 0; i < count; i++)
    if (a[i] != i + scalar * 2)
      errx(1, "a[%zu] is %g", i, a[i]);
  return time;
}

int main(int argc, char **argv) {
  if (argc != 4 || !(count = atoi(argv[2])) || count % GROUP_SIZE)
    errx(2, "usage: triad IMAGE ELEMENTS ROUNDS, with a multiple of %d elements", GROUP_SIZE);
  CHECK(olInit(NULL));
  CHECK(olIterateDevices(keep_host, &host));
  CHECK(olGetSymbol(load_if_valid(host, argv[1]), "triad", OL_SYMBOL_KIND_KERNEL, &kernel));
  double **arrays[] = {&a, &b, &c};
  for (int i = 0; i < 3; i++)
    CHECK(olMemAlloc(host, OL_ALLOC_TYPE_DEVICE, count * sizeof *a, (void **)arrays[i]));
#pragma omp parallel for
  for (size_t i = 0; i < count; i++)
    a[i] = 0, b[i] = i, c[i] = 2;

  for (int round = atoi(argv[3]); round > 0; round--) {
    double openmp = time_of(with_openmp, 3);
    printf("%.0f %.0f\n", openmp, time_of(with_kernel, 5));
  }
  CHECK(olShutDown());
}
