// An OpenMP program that copies an unchanged array to the device at every step, and the remedy.
// `offload profile` shows the first loop's copies of `weights`, and `--advice` that they are
// needless.
//
//   clang-22 -O2 -g -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu needless_copy.c -o needless_copy
//   offload profile -- ./needless_copy
#include <err.h>
#include <stdio.h>

enum { COUNT = 65536, STEPS = 10 };

static void wasteful(const int *weights, int *values) {
#pragma omp target data map(tofrom : values[0 : COUNT])
  for (int step = 0; step < STEPS; step++) {
#pragma omp target teams distribute parallel for map(to : weights[0 : COUNT])
    for (int i = 0; i < COUNT; i++)
      values[i] += weights[i];
  }
}

static void mended(const int *weights, int *values) {
#pragma omp target data map(tofrom : values[0 : COUNT]) map(to : weights[0 : COUNT])
  for (int step = 0; step < STEPS; step++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < COUNT; i++)
      values[i] += weights[i];
  }
}

int main(void) {
  static int weights[COUNT], values[COUNT];
  for (int i = 0; i < COUNT; i++)
    weights[i] = i;
  wasteful(weights, values);
  mended(weights, values);
  for (int i = 0; i < COUNT; i++)
    if (values[i] != 2 * STEPS * i)
      errx(1, "values[%d] is %d, not %d", i, values[i], 2 * STEPS * i);
  printf("All %d results are correct\n", COUNT);
}
