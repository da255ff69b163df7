// Like mistakes.c.
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace solver {
#pragma omp begin declare target
int factor = 1;
#pragma omp end declare target
} // namespace solver

struct Field {
  int count;
  char is_used;
  double *values;

  void scale(int extra) {
// 1 overrun field.values[0:field.count]
#pragma omp target teams distribute parallel for
    for (int i = 0; i < count + extra; i++)
      values[i] = i * solver::factor;
  }
};

template <class Work> static double total(int count, Work work) {
  double sum = 0;
// 2 stale-on-device solver::factor
// 3 stale-on-device field.values[0:field.count]
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < count; i++)
    sum += work(i) * solver::factor;
  return sum;
}

int main(int count, char **words) {
  int mistake = std::atoi(words[count - 1]);
  std::vector<double> values(131, 1);
  Field field{131, 1, values.data()};
#pragma omp target data map(to : field, field.values[0 : field.count])
  {
    field.scale(mistake == 1);
    solver::factor = 3;
#pragma omp target update to(solver::factor) if (mistake != 2)
    values[5] = 9;
#pragma omp target update to(field.values[5 : 1]) if (mistake != 3)
    const double *data = values.data();
#pragma omp target data use_device_ptr(data)
    std::printf("%g\n", total(131, [=](int i) { return data[i]; }));
  }
}
