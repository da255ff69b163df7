// What only C++ has: lambdas, `this`, references, templates and constructors.
#include "../device.h"

template <typename Body> static void for_each_on_device(int count, Body body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < count; i++)
    body(i);
}

CASE(lambdas, captured_references_are_translated) {
  int x = 1, y = 2;
  auto add = [&x, &y] { x += y; };
#pragma omp target map(tofrom : x) map(to : y)
  add();
  EQUAL(x, 3);
  add();
  EQUAL(x, 5);
}

CASE(lambdas, captured_pointers_find_mapped_data) {
  int a[16] = {0}, *p = a, first = 5;
#pragma omp target data map(from : a)
  {
    for_each_on_device(16, [=](int i) { p[i] = first + i; });
    EQUAL(a[1], 0);
  }
  CHECK(counts_from(5, a, 16));
}

CASE(lambdas, an_unmapped_captured_pointer_keeps_its_value) {
  int unmapped = 0, *p = &unmapped;
  uintptr_t seen = 0;
  auto value = [=] { return (uintptr_t)p; };
#pragma omp target map(from : seen)
  seen = value();
  EQUAL(seen, p);
}

namespace {
struct Accumulator {
  int total, count, *values;

  void add_all() {
#pragma omp target map(tofrom : total) map(to : count, values[0 : count])
    for (int i = 0; i < count; i++)
      total += values[i];
  }

  void add_count_in_lambda() {
    auto add = [this] { total += count; };
#pragma omp target map(tofrom : this[0 : 1])
    add();
  }
};
} // namespace

CASE(lambdas, a_captured_this_is_translated) {
  Accumulator sum = {1, 3, nullptr};
  sum.add_count_in_lambda();
  EQUAL(sum.total, 4);
}

CASE(members, of_this_are_mapped) {
  int a[3] = {1, 2, 3};
  Accumulator sum = {10, 3, a};
  sum.add_all();
  CHECK(sum.total == 16 && sum.values == a && !is_present(&sum) && !is_present(a));
}

CASE(parameters, references_map_what_they_refer_to) {
  int x = 1, a[4] = {0}, *p = a;
  int &value = x, *&pointer = p;
#pragma omp target map(tofrom : value, pointer[1 : 2])
  pointer[2] = ++value;
  CHECK(x == 2 && a[2] == 2 && p == a);
}

#pragma omp begin declare target
static volatile int seed = 20;
struct Constructed {
  int value;
  Constructed() : value(seed + (omp_is_initial_device() ? 1 : 2)) {}
};
Constructed constructed;
#pragma omp end declare target

CASE(globals, constructors_run_once_on_the_device) {
  for (int expected = 22; expected < 24; expected++) {
    int seen = 0;
#pragma omp target map(from : seen)
    seen = constructed.value++;
    EQUAL(seen, expected);
  }
  EQUAL(constructed.value, 21);
}
