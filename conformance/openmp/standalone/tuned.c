// Runs ten kernels, and then does what its argument says.
#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 4096, STEPS = 10 };
static int values[N];

static void advance(void) {
#pragma omp target teams distribute parallel for num_teams(4) thread_limit(128) map(tofrom : values)
  for (int i = 0; i < N; i++)
    values[i]++;
}

static void serial(void) {
#pragma omp target map(tofrom : values)
  values[0]++;
}

static void stuck(void) {
  volatile int flag = 0;
  alarm(1);
#pragma omp target map(to : flag)
  while (!flag) {
  }
}

#define REGION(a, b, c) _Pragma("omp target map(to : x, y) map(from : z)") z[a] = x[b] + y[c];
#define FUNCTION(name)                                                                             \
  static void name(void) {                                                                         \
    static int x[64], y[64], z[64];                                                                \
    for (int step = 0; step < 3; step++) {                                                         \
      REGION(0, 1, 2)                                                                              \
    }                                                                                              \
  }
#define FIVE(DO, stem) DO(stem##0) DO(stem##1) DO(stem##2) DO(stem##3) DO(stem##4)
#define THIRTY(DO) FIVE(DO, a) FIVE(DO, b) FIVE(DO, c) FIVE(DO, d) FIVE(DO, e) FIVE(DO, f)
#define CALL(name) name();
THIRTY(FUNCTION)

int main(int count, char **words) {
  const char *then = count > 1 ? words[1] : "";
  for (int step = 0; step < STEPS; step++)
    advance();
  if (!strcmp(then, "abort"))
    abort();
  assert(strcmp(then, "assert"));
  if (!strcmp(then, "_exit"))
    _exit(0);
  if (!strcmp(then, "kill"))
    raise(SIGKILL);
  if (!strcmp(then, "exec"))
    execl(words[0], words[0], NULL);
  if (!strcmp(then, "failed exec"))
    execl("/", "/", NULL);
  if (!strcmp(then, "serial"))
    serial();
  if (!strcmp(then, "stuck"))
    stuck();
  if (!strcmp(then, "many")) {
    THIRTY(CALL)
  }
}
