// Correct programs to run under the checker. The argument picks one. It prints the bytes that it
// mapped, its processor time in seconds, and its peak memory in bytes.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { SIDE = 256, LONG = 4 << 20, SHORT = 1 << 20 };

static double *filled(int count, double value) {
  double *array = malloc(count * sizeof *array);
  if (!array)
    abort();
  for (int i = 0; i < count; i++)
    array[i] = value;
  return array;
}

// Each returns the doubles that it mapped, or 0 for a wrong result.
static int jacobi(void) {
  double *old = filled(SIDE * SIDE, 0), *new = filled(SIDE * SIDE, 0), change = 0;
  for (int i = 0; i < SIDE; i++)
    old[i] = new[i] = 1;
#pragma omp target data map(tofrom : old[0 : SIDE * SIDE], new[0 : SIDE * SIDE])
  for (int step = 0; step < 40; step++) {
    double *from = step % 2 ? new : old, *to = step % 2 ? old : new;
    change = 0;
#pragma omp target teams distribute parallel for collapse(2) reduction(+ : change)
    for (int y = 1; y < SIDE - 1; y++)
      for (int x = 1; x < SIDE - 1; x++) {
        int i = y * SIDE + x;
        to[i] = (from[i - 1] + from[i + 1] + from[i - SIDE] + from[i + SIDE]) / 4;
        change += to[i] - from[i];
      }
  }
  return change > 0 && old[SIDE + SIDE / 2] > 0.5 ? 2 * SIDE * SIDE : 0;
}

static int passes(void) {
  double *x = filled(LONG, 0.5), *y = filled(LONG, 1);
#pragma omp target data map(to : x[0 : LONG]) map(tofrom : y[0 : LONG])
  for (int pass = 0; pass < 4; pass++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < LONG; i++)
      y[i] += 3 * x[i];
  }
  return y[LONG - 1] == 7 ? 2 * LONG : 0;
}

static int once(void) {
  double *x = filled(LONG, 0.5), *y = filled(LONG, 1);
#pragma omp target teams distribute parallel for map(to : x[0 : LONG]) map(from : y[0 : LONG])
  for (int i = 0; i < LONG; i++)
    y[i] = 3 * x[i];
  return y[LONG - 1] == 1.5 ? 2 * LONG : 0;
}

static int gather(void) {
  double *x = filled(SHORT, 0.5), *y = filled(SHORT, 1);
#pragma omp target data map(to : x[0 : SHORT]) map(tofrom : y[0 : SHORT])
  for (int pass = 0; pass < 4; pass++) {
#pragma omp target teams distribute parallel for
    for (unsigned i = 0; i < SHORT; i++)
      y[i * 40503 % SHORT] += x[i * 2654435761u % SHORT];
  }
  return y[SHORT - 1] == 3 ? 2 * SHORT : 0;
}

// Unlike getrusage's, it leaves out the command that started this program.
static long peak_memory(void) {
  char line[256];
  long kibibytes = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status))
    sscanf(line, "VmHWM: %ld", &kibibytes);
  return kibibytes * 1024;
}

int main(int count, char **words) {
  const char *name = words[count - 1];
  int doubles = !strcmp(name, "jacobi")   ? jacobi()
                : !strcmp(name, "passes") ? passes()
                : !strcmp(name, "once")   ? once()
                                          : gather();
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  double seconds = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
                   (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
  printf("%zu %f %ld\n", doubles * sizeof(double), seconds, peak_memory());
  return !doubles;
}
