// `target update`, with and without strides.
#include "../device.h"

#include <string.h>

// Maps `count` zeros, then numbers the host's elements from 1.
static void prepare(int *values, int count) {
  for (int i = 0; i < count; i++)
    values[i] = 0;
#pragma omp target enter data map(to : values[0 : count])
  count_from(1, values, count);
}

// A bit for each element that has reached the device.
static uint64_t moved(int *values, int count) {
#pragma omp target exit data map(from : values[0 : count])
  uint64_t bits = 0;
  for (int i = 0; i < count; i++) {
    CHECK(values[i] == 0 || values[i] == i + 1);
    bits |= (uint64_t)(values[i] != 0) << i;
  }
  return bits;
}

#define BIT(index) ((uint64_t)1 << (index))

CASE(update, moves_only_its_section) {
  int a[20];
  prepare(a, 20);
#pragma omp target update to(a[3 : 2])
  EQUAL(moved(a, 20), BIT(3) | BIT(4));
}

CASE(update, with_a_false_condition_moves_nothing) {
  int a[4];
  prepare(a, 4);
#pragma omp target update to(a) if (a[0] == 0)
  EQUAL(moved(a, 4), 0);
}

CASE(strided, from_the_first_element) {
  int a[20];
  prepare(a, 20);
#pragma omp target update to(a[0 : 3 : 4])
  EQUAL(moved(a, 20), BIT(0) | BIT(4) | BIT(8));
}

CASE(strided, from_an_offset) {
  int a[20];
  prepare(a, 20);
#pragma omp target update to(a[3 : 4 : 2])
  EQUAL(moved(a, 20), BIT(3) | BIT(5) | BIT(7) | BIT(9));
}

CASE(strided, of_a_variable_length) {
  int a[20];
  volatile int length = 4;
  prepare(a, 20);
#pragma omp target update to(a[0 : length : 2])
  EQUAL(moved(a, 20), BIT(0) | BIT(2) | BIT(4) | BIT(6));
}

CASE(strided, back_to_the_host) {
  int a[20];
  prepare(a, 20);
#pragma omp target update from(a[1 : 3 : 5])
  for (int i = 0; i < 20; i++)
    EQUAL(a[i], i == 1 || i == 6 || i == 11 ? 0 : i + 1);
}

CASE(strided, through_a_pointer) {
  int a[20], *p = a;
  prepare(a, 20);
#pragma omp target update to(p[0 : 3 : 3])
  EQUAL(moved(a, 20), BIT(0) | BIT(3) | BIT(6));
}

CASE(strided, a_block_of_a_matrix) {
  int a[6][8];
  prepare((int *)a, 48);
#pragma omp target update to(a[1 : 2][3 : 2])
  EQUAL(moved((int *)a, 48), BIT(11) | BIT(12) | BIT(19) | BIT(20));
}

CASE(strided, in_two_dimensions) {
  int a[6][8];
  prepare((int *)a, 48);
#pragma omp target update to(a[0 : 2 : 2][1 : 2 : 3])
  EQUAL(moved((int *)a, 48), BIT(1) | BIT(4) | BIT(17) | BIT(20));
}

CASE(strided, in_three_dimensions) {
  int a[3][4][5];
  prepare((int *)a, 60);
#pragma omp target update to(a[0 : 2 : 2][1 : 2][0 : 2 : 4])
  uint64_t plane = BIT(5) | BIT(9) | BIT(10) | BIT(14);
  EQUAL(moved((int *)a, 60), plane | plane << 40);
}

CASE(strided, beside_a_plain_item) {
  int a[8], b[8];
  prepare(a, 8);
  prepare(b, 8);
#pragma omp target update to(a[0 : 2 : 2], b[6 : 2])
  EQUAL(moved(a, 8), BIT(0) | BIT(2));
  EQUAL(moved(b, 8), BIT(6) | BIT(7));
}

CASE(strided, of_bytes_in_four_dimensions) {
  unsigned char pixels[8][5][4] = {0};
#pragma omp target data map(tofrom : pixels)
  {
    memset(pixels, 1, sizeof pixels);
#pragma omp target update to(pixels[0 : 1][0 : 1][0 : 2 : 2])
  }
  for (size_t i = 0; i < sizeof pixels; i++)
    EQUAL(((unsigned char *)pixels)[i], i == 0 || i == 2);
}

CASE(strided, of_a_member) {
  struct {
    int first[2], middle[8], last[2];
  } s;
  prepare((int *)&s, 12);
#pragma omp target update to(s.middle[1 : 2 : 2])
#pragma omp target update to(s.first, s.middle[4 : 2 : 3])
  EQUAL(moved((int *)&s, 12), BIT(0) | BIT(1) | BIT(3) | BIT(5) | BIT(6) | BIT(9));
}

CASE(strided, of_a_member_between_two_others_is_refused) {
  expect_fatal_error();
  expect_message("s.middle.*ambiguous");
  struct {
    int first, middle[8], last;
  } s;
  prepare((int *)&s, 10);
#pragma omp target update to(s.first, s.middle[1 : 2 : 2], s.last)
}

#if __clang_major__ == 22
CASE(strided, with_an_offset_and_a_step_in_an_outer_axis_is_refused) {
  expect_fatal_error();
  expect_message("ambiguous");
  int a[6][8];
  prepare((int *)a, 48);
#pragma omp target update to(a[1 : 2 : 2][0 : 4])
}

CASE(strided, with_a_variable_step_is_refused) {
  expect_fatal_error();
  expect_message("ambiguous");
  int a[8];
  volatile int step = 2;
  prepare(a, 8);
#pragma omp target update to(a[0 : 4 : step])
}
#endif
