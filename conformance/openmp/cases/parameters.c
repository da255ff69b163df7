// What a kernel receives, and the clauses that give device addresses to the host.
#include "../device.h"

CASE(parameters, scalars_arrive_by_value) {
  signed char c = -3;
  short s = -300;
  long l = 1L << 40;
  float f = 1.5f;
  double d = -2.25, seen[5];
#pragma omp target map(from : seen)
  {
    seen[0] = c, seen[1] = s, seen[2] = l, seen[3] = f, seen[4] = d;
    c = 0;
  }
  CHECK(seen[0] == -3 && seen[1] == -300 && seen[2] == l && seen[3] == 1.5 && seen[4] == -2.25);
  EQUAL(c, -3);
}

CASE(parameters, a_section_is_indexed_from_its_base) {
  int a[64], *p = a, grid[4][4] = {{0}};
  count_from(0, a, 64);
#pragma omp target map(tofrom : p[60 : 2], grid[2 : 1][0 : 4])
  grid[2][3] = p[60]++ + p[61];
  CHECK(grid[2][3] == 121 && a[60] == 61);
}

#define TEN(each, tens)                                                                            \
  each(tens##0) each(tens##1) each(tens##2) each(tens##3) each(tens##4) each(tens##5)              \
      each(tens##6) each(tens##7) each(tens##8) each(tens##9)
#define SEVENTY(each)                                                                              \
  TEN(each, 1) TEN(each, 2) TEN(each, 3) TEN(each, 4) TEN(each, 5) TEN(each, 6) TEN(each, 7)
#define DECLARE(n) long value##n = n;
#define STORE(n) seen[n - 10] = value##n;

CASE(parameters, seventy_arrive_in_order) {
  int seen[70];
  SEVENTY(DECLARE)
#pragma omp target map(from : seen)
      {SEVENTY(STORE)} CHECK(counts_from(10, seen, 70));
}

CASE(parameters, a_variable_length_array_brings_its_size) {
  volatile int length = 9;
  int count = length, a[count];
#pragma omp target map(from : a)
  for (int i = 0; i < (int)(sizeof a / sizeof *a); i++)
    a[i] = i;
  CHECK(counts_from(0, a, count));
}

CASE(firstprivate, small_and_large_data_is_copied_in_only) {
  char odd[3] = {1, 2, 3};
  double pair[2] = {10, 20};
  int large[600], sum = 0;
  count_from(0, large, 600);
#pragma omp target firstprivate(odd, pair, large) map(from : sum)
  {
    sum = odd[2] + pair[1] + large[599];
    odd[2] = pair[1] = large[599] = 0;
  }
  EQUAL(sum, 622);
  CHECK(odd[2] == 3 && pair[1] == 20 && large[599] == 599 && !is_present(large));
}

CASE(firstprivate, ignores_a_mapped_copy) {
  int a[4] = {1, 2, 3, 4}, seen = 0;
#pragma omp target data map(to : a)
  for (int round = 10; round < 13; round++) {
    a[1] = round;
#pragma omp target firstprivate(a) map(from : seen)
    seen = a[1]++;
    CHECK(seen == round && peek(&a[1]) == 2);
  }
}

CASE(firstprivate, a_pointer_is_not_translated) {
  int a[4] = {0}, *p = a;
  uintptr_t seen = 0;
#pragma omp target data map(to : a)
#pragma omp target firstprivate(p) map(from : seen)
  seen = (uintptr_t)p;
  EQUAL(seen, a);
}

CASE(device_address, use_device_ptr_translates) {
  int a[16] = {0}, *p = a;
#pragma omp target data map(tofrom : p[4 : 4]) use_device_ptr(p)
  {
    EQUAL(p + 4, mapped(&a[4]));
#pragma omp target is_device_ptr(p)
    p[5] = 9;
  }
  CHECK(p == a && a[5] == 9);
}

CASE(device_address, use_device_ptr_finds_an_earlier_mapping) {
  int a[16] = {0}, *p = &a[3];
#pragma omp target data map(to : a)
#pragma omp target data use_device_ptr(p)
  EQUAL(p, mapped(&a[3]));
  CHECK(!is_present(a));
}

CASE(device_address, use_device_ptr_keeps_an_unmapped_pointer) {
  int a[4] = {0}, *p = a;
#pragma omp target data use_device_ptr(p)
  EQUAL(p, a);
}

CASE(device_address, use_device_addr_translates) {
  int x = 1, a[8] = {0}, *host_x = &x, *host_a = a;
#pragma omp target data map(tofrom : x, a) use_device_addr(x, a)
  {
    EQUAL(&x, mapped(host_x));
    EQUAL(&a[2], mapped(host_a + 2));
#pragma omp target has_device_addr(a)
    a[2] = 5;
  }
  EQUAL(a[2], 5);
}

CASE(device_address, use_device_addr_keeps_an_unmapped_variable) {
  int x = 1, *host = &x;
#pragma omp target data use_device_addr(x)
  EQUAL(&x, host);
}
