// One loop that maps its data every time, and others that do not.

#include <stdio.h>

enum { N = 4096, STEPS = 5 };
static double grid[N], weights[N], tiles[STEPS][N];

int main(void) {
  for (int step = 0; step < STEPS; step++) {
#pragma omp target map(tofrom : grid[0 : N]) map(to : weights[0 : N / 2])
    for (int i = 0; i < N; i++)
      grid[i] += weights[i / 2] + 1;
  }

#pragma omp target data map(tofrom : grid[0 : N])
  for (int step = 0; step < STEPS; step++) {
#pragma omp target map(tofrom : grid[0 : N]) map(to : tiles[step][0 : N])
    for (int i = 0; i < N; i++)
      grid[i] += tiles[step][i] + 1;
#pragma omp target update from(grid[0 : 2])
    grid[0] += 1;
#pragma omp target update to(grid[0 : 1])
  }
  printf("%g\n", grid[0]);
}
