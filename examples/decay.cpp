// Sums exp(-x) over a grid on the default device. docs/openmp.md shows how to build it for a GPU.
#include <cmath>
#include <cstdio>
#include <omp.h>
#include <vector>

int main() {
  std::vector<double> values(1000);
  double *data = values.data(), sum = 0;
  int count = values.size(), on_host = 1;
#pragma omp target teams distribute parallel for map(from : data[0 : count], on_host)
  for (int i = 0; i < count; i++) {
    data[i] = std::exp(-double(i) / count);
    if (i == 0)
      on_host = omp_is_initial_device();
  }
  for (double value : values)
    sum += value;
  std::printf("%.3f on the %s\n", sum, on_host ? "host" : "device");
  return on_host || std::abs(sum - 632.437) > 0.001;
}
