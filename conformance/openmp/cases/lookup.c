// Which mapping a list item finds.
#include "../device.h"

CASE(lookup, a_section_inside_a_mapping_is_present) {
  int a[16];
  count_from(0, a, 16);
#pragma omp target data map(to : a[2 : 10])
  {
    a[5] = -1;
#pragma omp target map(tofrom : a[4 : 4])
    a[5] += 100;
    EQUAL(a[5], -1);
    EQUAL(peek(&a[5]), 105);
  }
}

CASE(lookup, a_mapping_ends_at_its_bounds) {
  int a[16] = {0};
#pragma omp target data map(alloc : a[4 : 8])
  {
    CHECK(!is_present(&a[3]) && is_present(&a[4]));
    CHECK(is_present((char *)&a[12] - 1) && !is_present(&a[13]));
    EQUAL((int *)mapped(&a[11]) - (int *)mapped(&a[4]), 7);
  }
}

CASE(lookup, adjacent_sections_are_separate) {
  int a[12], *p = a;
  count_from(0, a, 12);
#pragma omp target enter data map(to : p[4 : 4])
#pragma omp target enter data map(to : p[0 : 4])
#pragma omp target enter data map(to : p[8 : 4])
#pragma omp target exit data map(release : p[4 : 4])
  CHECK(!is_present(&a[5]));
  EQUAL(peek(&a[3]), 3);
  EQUAL(peek(&a[8]), 8);
}

CASE(lookup, an_implicit_map_uses_the_part_that_is_present) {
  int a[32];
  count_from(0, a, 32);
#pragma omp target data map(tofrom : a[8 : 8])
  {
#pragma omp target
    a[10] += 100;
    EQUAL(a[10], 10);
  }
  EQUAL(a[10], 110);
  CHECK(!is_present(&a[10]));
}

static uintptr_t value_in_kernel(int *p) {
  uintptr_t seen = 1;
#pragma omp target map(from : seen)
  seen = (uintptr_t)p;
  return seen;
}

CASE(lookup, a_pointer_finds_the_mapping_it_points_into) {
  int a[16] = {0};
#pragma omp target data map(alloc : a)
  EQUAL(value_in_kernel(&a[7]), mapped(&a[7]));
}

CASE(lookup, a_pointer_finds_a_section_that_is_based_on_it) {
  int a[32] = {0}, *p = a;
#pragma omp target data map(alloc : p[10 : 5])
  {
    EQUAL(value_in_kernel(p), (int *)mapped(&a[10]) - 10);
    EQUAL(value_in_kernel(p + 4), (int *)mapped(&a[10]) - 6);
  }
}

CASE(lookup, an_unmatched_pointer_keeps_its_value) {
  int a[32] = {0}, *upper = &a[16];
  EQUAL(value_in_kernel(a), a);
  EQUAL(value_in_kernel(NULL), 0);
#pragma omp target data map(alloc : upper[2 : 4])
  {
    EQUAL(value_in_kernel(a), a);
    EQUAL(value_in_kernel(&a[30]), &a[30]);
  }
}

CASE(lookup, an_empty_section_allocates_nothing) {
  int a[4] = {0}, *p = a;
#pragma omp target data map(tofrom : p[0 : 0])
  CHECK(!is_present(a));
}

CASE(lookup, absent_data_is_ignored_on_exit_and_update) {
  int a[4] = {1, 2, 3, 4};
#pragma omp target update to(a)
#pragma omp target update from(a)
#pragma omp target exit data map(from : a)
#pragma omp target exit data map(delete : a)
  CHECK(counts_from(1, a, 4) && !is_present(a));
}

CASE(lookup, ten_thousand_mappings_stay_apart) {
  enum { COUNT = 10000, STEP = 7919 };
  static int a[COUNT];
  int *p = a;
  for (int i = 0; i < COUNT; i++) {
#pragma omp target enter data map(alloc : p[i * STEP % COUNT : 1])
  }
  for (int i = 0; i < COUNT; i += 2) {
#pragma omp target exit data map(release : p[i : 1])
  }
  for (int i = 0; i < COUNT; i++)
    EQUAL(is_present((char *)&a[i] + 1), i % 2);
}

CASE(lookup, each_device_has_its_own_table, TWO_DEVICES) {
  int x = 1;
#pragma omp target enter data map(to : x) device(0)
  CHECK(!omp_target_is_present(&x, 1));
  x = 2;
#pragma omp target enter data map(to : x) device(1)
#pragma omp target exit data map(from : x) device(0)
  EQUAL(x, 1);
#pragma omp target exit data map(from : x) device(1)
  EQUAL(x, 2);
}
