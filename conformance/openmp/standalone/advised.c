// Loops with needless copies, and loops whose copies only look needless. A test edits this text as
// the advice says, so each construct's body is one line, and each loop starts with `REPEAT`.
#include <stdio.h>
#include <stdlib.h>

enum { N = 512 };
#define REPEAT for (int step = 0; step < 4; step++)
#define EACH for (int i = 0; i < N; i++)

static long checksum;
static long sink[N];

static void look_at(const long *values) {
  EACH checksum = (checksum * 31 + values[i]) % 1000000007;
}

static long *fresh(void) {
  long *values = malloc(N * sizeof *values);
  EACH values[i] = i + 1;
  return values;
}

static void only_read(long *constant) {
  REPEAT {
#pragma omp target map(to : constant[0 : N])
    EACH sink[i] += constant[i];
  }
}

static void read_by_the_host_in_between(long *watched) {
  REPEAT {
#pragma omp target map(tofrom : watched[0 : N])
    EACH watched[i] *= 3;
    look_at(watched);
  }
}

static void never_written(long *input) {
  REPEAT {
    input[step]++;
#pragma omp target map(tofrom : input[0 : N])
    EACH sink[i] += input[i];
  }
}

static void updated_for_nothing(long *settled) {
#pragma omp target data map(to : settled[0 : N])
  REPEAT {
#pragma omp target update to(settled[0 : N])
#pragma omp target
    EACH sink[i] += settled[i];
  }
}

static void swapped(long *front, long *back) {
  REPEAT {
#pragma omp target map(to : front[0 : N]) map(tofrom : back[0 : N])
    EACH back[i] += front[i];
    long *was_front = front;
    front = back;
    back = was_front;
    front[step] += step == 2;
  }
  look_at(front);
}

static void destroyed_by_the_kernel(long *consumed) {
  REPEAT {
#pragma omp target map(to : consumed[0 : N])
    EACH sink[i] += consumed[i]++;
  }
}

static void reduced(void) {
  long sum, sums[N];
  REPEAT {
    sum = 0;
    EACH sums[i] = 0;
#pragma omp target map(tofrom : sum, sums)
    EACH sum += sums[i] += i;
    checksum += sum;
    look_at(sums);
  }
}

static void changed_once(long *edited) {
  REPEAT {
    edited[7] += step == 3;
#pragma omp target map(to : edited[0 : N])
    EACH sink[i] += edited[i];
  }
}

static void changed_through_a_part(long *whole) {
  REPEAT {
#pragma omp target map(to : whole[0 : N])
    EACH sink[i] += whole[i];
#pragma omp target map(to : whole[0 : N / 2])
    whole[0] = 0;
  }
}

static void allocated_anew(void) {
  REPEAT {
    long *temporary = fresh();
#pragma omp target map(to : temporary[0 : N])
    EACH sink[i] += temporary[i];
    free(temporary);
  }
}

static void updated_once(long *refreshed) {
#pragma omp target data map(to : refreshed[0 : N])
  REPEAT {
    refreshed[1] += step == 2;
#pragma omp target update to(refreshed[0 : N])
#pragma omp target
    EACH sink[i] += refreshed[i];
  }
}

int main(void) {
#pragma omp target data map(tofrom : sink)
  {
    only_read(fresh());
    read_by_the_host_in_between(fresh());
    never_written(fresh());
    updated_for_nothing(fresh());
    swapped(fresh(), fresh());
    destroyed_by_the_kernel(fresh());
    reduced();
    changed_once(fresh());
    changed_through_a_part(fresh());
    updated_once(fresh());
    allocated_anew();
  }
  look_at(sink);
  printf("%ld\n", checksum);
}
