// Makes the library print each kind of line of LIBOMPTARGET_INFO, and then the error that the
// argument picks. Both libraries must print the same.
#include <omp.h>
#include <stdlib.h>

void ompx_dump_mapping_tables(void);

int table[4];
#pragma omp declare target enter(table)

static int samples[64];

static void use_every_clause(int argc) {
  int held[8] = {0}, weights[3] = {1}, sum = 0, *heap = calloc(10, sizeof *heap),
      *unmapped = calloc(1, 4);
  struct {
    int count, *values;
  } list = {1, heap};
#pragma omp target data map(to : samples[0 : 32]) map(ompx_hold, tofrom : held)
  {
#pragma omp target map(always, tofrom : samples[2 : 4]) map(list.count, list.values[0 : 10])       \
    map(unmapped[0 : 0]) firstprivate(weights)
    samples[2] = argc + held[0] + table[0] + weights[0] + list.count + !unmapped;
#pragma omp target update to(samples[0 : 2], unmapped[0 : 1]) from(held, table)
    ompx_dump_mapping_tables();
    omp_target_is_present(samples, 0);
  }
#pragma omp target enter data map(to : heap[0 : 10])
#pragma omp target enter data map(alloc : heap[0 : 10])
#pragma omp target exit data map(release : heap[0 : 10])
#pragma omp target exit data map(delete : heap[0 : 10])
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < 100; i++)
    sum += i;
}

int main(int argc, char **argv) {
  if (argc == 1) {
    use_every_clause(argc);
    return 0;
  }
#pragma omp target enter data map(to : samples[0 : 15])
  switch (atoi(argv[1])) {
  case 0: {
#pragma omp target map(present, to : samples[20 : 5])
    samples[20] = 1;
  } break;
  case 1: {
#pragma omp target enter data map(present, to : samples[10 : 20])
  } break;
  case 2: {
#pragma omp target enter data map(to : samples[10 : 20])
  } break;
  case 3: {
#pragma omp target exit data map(present, from : samples[10 : 20])
  } break;
  default: {
#pragma omp target update to(present : samples[10 : 20])
  }
  }
}
