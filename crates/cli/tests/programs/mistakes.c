// Correct, unless its argument picks a mistake. A comment gives each one's number, the rule that it
// breaks and the variable, above the construct that the finding names.
#include <stdio.h>
#include <stdlib.h>

enum { N = 1031, TASKS = 24 };

static int mistake;

static int *counting(int count) {
  int *array = malloc(count * sizeof *array);
  for (int i = 0; i < count; i++)
    array[i] = i;
  return array;
}

static long sum(const volatile int *array) {
  long total = 0;
  for (int i = 0; i < N; i++)
    total += array[i];
  return total;
}

static long short_update(void) {
  int *a = counting(N), count = mistake == 1 ? 1025 : N;
#pragma omp target enter data map(to : a[0 : N])
// 1 stale-on-host a[0:N]
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++)
    a[i] += 1;
#pragma omp target update from(a[0 : count])
  long total = sum(a);
#pragma omp target exit data map(delete : a[0 : N])
  return total;
}

static long scratch(void) {
  int *work = counting(N);
  long total = 0;
#pragma omp target data map(alloc : work[0 : N])
  {
// 2 lost-result work[0:N]
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
      work[i] = 7;
#pragma omp target teams distribute parallel for reduction(+ : total)
    for (int i = 0; i < N; i++)
      total += work[i];
  }
  return total + (mistake == 2 ? sum(work) : 0);
}

static double largest(void) {
  double *b = calloc(N, sizeof *b), most = 0;
#pragma omp target data map(alloc : b[0 : N])
  {
#pragma omp target update to(b[0 : N]) if (mistake != 3)
// 3 unwritten-read b[0:N]
#pragma omp target map(most)
    for (int i = 0; i < N; i++)
      most = b[i] > most ? b[i] : most;
  }
  return most;
}

// Each slow region is still running, or has yet to start, when the quick one is launched.
static long many_at_once(void) {
  int *slow[TASKS], *quick[TASKS], extra = mistake == 4;
  for (int task = 0; task < TASKS; task++) {
    int *c = slow[task] = counting(N), *d = quick[task] = counting(N);
// 4 overrun c[0:N]
#pragma omp target nowait map(c[0 : N])
    for (int i = 0; i < N + extra; i++)
      c[i] = i > 0 ? c[i - 1] + 2 : 0;
#pragma omp target nowait map(d[0 : N])
    d[0] = 1;
  }
#pragma omp taskwait
  return sum(slow[TASKS - 1]) + sum(quick[0]);
}

int main(int count, char **words) {
  mistake = atoi(words[count - 1]);
  printf("%ld\n", short_update());
  printf("%ld\n", scratch());
  printf("%g\n", largest());
  printf("%ld\n", mistake % 4 ? 0 : many_at_once());
}
