// Sums exp(-x) over a grid on the default device. docs/openmp.md shows how to build it for a GPU.
#include <math.h>
#include <omp.h>
#include <stdio.h>

int main(void) {
  enum { COUNT = 1000 };
  double sum = 0;
  int on_host = 1;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(from : on_host)
  for (int i = 0; i < COUNT; i++) {
    sum += exp(-(double)i / COUNT);
    if (i == 0)
      on_host = omp_is_initial_device();
  }
  printf("%.3f on the %s\n", sum, on_host ? "host" : "device");
  return on_host || fabs(sum - 632.437) > 0.001;
}
