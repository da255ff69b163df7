// An APU with xnack uses mapped data in place.
#include "../device.h"

#if ON_AMD
#define APU "HSA_SIM_APU=on HSA_XNACK=1"

int own_copy = 5, *own_pointer, own_linked[2];
#pragma omp declare target enter(own_copy, own_pointer) link(own_linked)

#pragma omp begin declare target
static int read_globals(void) { return own_copy + own_pointer[1] + own_linked[1]++; }
#pragma omp end declare target

static bool is_used_in_place(void) {
  simulator_counters();
  int a[4] = {0};
  uintptr_t seen = 0;
#pragma omp target map(tofrom : a) map(from : seen)
  seen = (uintptr_t)a, a[3] = 1 + omp_is_initial_device();
  EQUAL(a[3], 1);
  return seen == (uintptr_t)a;
}

CASE(zero_copy, an_apu_with_xnack_copies_nothing, APU) {
  CHECK(is_used_in_place());
  int x = 1;
#pragma omp target enter data map(close, to : x)
#pragma omp target map(present, tofrom : x)
  x++;
  CHECK(x == 2 && omp_get_mapped_ptr(&x, DEVICE) == &x);
}

CASE(zero_copy, needs_xnack, "HSA_SIM_APU=on HSA_XNACK=0") { CHECK(!is_used_in_place()); }

CASE(zero_copy, needs_an_apu, "HSA_SIM_APU=off HSA_XNACK=1") { CHECK(!is_used_in_place()); }

CASE(zero_copy, can_be_asked_of_another_gpu, "HSA_SIM_APU=off HSA_XNACK=1 OMPX_APU_MAPS=1") {
  CHECK(is_used_in_place());
}

CASE(zero_copy, declared_variables_keep_their_copies_and_point_at_the_host, APU) {
  CHECK(is_used_in_place());
  int a[2] = {0, 20}, seen = 0;
  own_copy = 6, own_pointer = a, own_linked[1] = 300;
#pragma omp target data map(to : own_pointer[0 : 2]) map(tofrom : own_linked)
#pragma omp target map(from : seen)
  seen = read_globals();
  CHECK(seen == 325 && own_linked[1] == 301);
}
#endif
