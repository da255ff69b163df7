// A shared library with a kernel and a device global. NAME starts the names of its symbols.
#define JOIN(first, second) first##second
#define NAMED(name, suffix) JOIN(name, suffix)
#define COUNT NAMED(NAME, _count)

#pragma omp begin declare target
int COUNT = 10;
#pragma omp end declare target

int NAMED(NAME, _next)(void) {
  int seen = 0;
  COUNT = -1;
#pragma omp target map(from : seen)
  seen = COUNT++;
  return seen;
}
