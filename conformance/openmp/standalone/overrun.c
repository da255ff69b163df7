// Writes as many elements as its argument says to a mapped array of 1,000, for tools that check the
// heap.
#include <stdlib.h>

int main(int argc, char **argv) {
  enum { LENGTH = 1000 };
  int count = atoi(argv[argc - 1]);
  double *values = aligned_alloc(64, LENGTH * sizeof *values);
#pragma omp target map(from : values[0 : LENGTH])
  for (int i = 0; i < count; i++)
    values[i] = i; // The write.
  free(values);
}
