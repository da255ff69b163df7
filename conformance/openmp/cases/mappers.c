// User-defined mappers.
#include "../device.h"

typedef struct {
  int length, *data;
} list;
#pragma omp declare mapper(list v) map(v, v.data[0 : v.length])

// A type of its own, since clang ignores the name where there is a default mapper too.
typedef struct {
  int *data;
} stack;
#pragma omp declare mapper(head : stack s) map(s, s.data[0 : 1])

typedef struct {
  int tag;
  list left, right;
} pair;
#pragma omp declare mapper(pair p) map(p.tag, p.left, p.right)

CASE(mappers, map_what_an_object_points_to) {
  int a[4] = {1, 2, 3, 4};
  list v = {4, a};
#pragma omp target map(tofrom : v)
  for (int i = 0; i < v.length; i++)
    v.data[i] += 10;
  CHECK(counts_from(11, a, 4) && v.data == a);
}

CASE(mappers, leave_nothing_present) {
  int a[4] = {0};
  list v = {4, a};
#pragma omp target data map(tofrom : v)
  CHECK(is_present(&v) && is_present(a));
  CHECK(!is_present(a));
  CHECK(!is_present(&v));
}

CASE(mappers, copy_anew_for_each_region) {
  int a[4] = {1, 2, 3, 4};
  list v = {0, a};
  for (int length = 1; length <= 4; length++) {
    int last = 0;
    v.length = length;
#pragma omp target map(from : last)
    last = v.data[v.length - 1];
    EQUAL(last, length);
  }
}

CASE(mappers, are_chosen_by_name) {
  int a[4] = {1, 2, 3, 4};
  stack s = {a};
#pragma omp target data map(to : s)
  CHECK(!is_present(a));
#pragma omp target data map(mapper(head), to : s)
  CHECK(peek(a) == 1 && !is_present(&a[2]));
}

CASE(mappers, take_the_map_type_of_the_clause) {
  int a[2] = {1, 2};
  list v = {2, a};
#pragma omp target data map(to : v)
  poke(a, 5);
  EQUAL(a[0], 1);
}

CASE(mappers, count_across_enter_and_exit) {
  int a[2] = {1, 2};
  list v = {2, a};
#pragma omp target enter data map(to : v)
#pragma omp target enter data map(to : v)
  poke(a, 5);
#pragma omp target exit data map(from : v)
  CHECK(a[0] == 1 && is_present(&v));
#pragma omp target exit data map(from : v)
  CHECK(a[0] == 5 && v.data == a && !is_present(a));
}

CASE(mappers, apply_to_updates) {
  int a[2] = {1, 2};
  list v = {2, a};
#pragma omp target enter data map(to : v)
  a[1] = 20;
#pragma omp target update to(v)
  CHECK(peek(&a[1]) == 20 && peek_pointer(&v.data) == mapped(a));
  poke(a, 10);
#pragma omp target update from(v)
  CHECK(a[0] == 10 && v.data == a);
}

CASE(mappers, apply_to_each_element_of_an_array) {
  int storage[5][2] = {{0}};
  list all[5];
  for (int i = 0; i < 5; i++)
    all[i] = (list){2, storage[i]};
#pragma omp target map(tofrom : all[1 : 3])
  for (int i = 1; i < 4; i++)
    all[i].data[1] = i * all[i].length;
  for (int i = 0; i < 5; i++) {
    CHECK(all[i].data == storage[i] && !is_present(storage[i]));
    EQUAL(storage[i][1], i % 4 ? 2 * i : 0);
  }
}

CASE(mappers, leave_no_array_present) {
  int storage[3] = {0};
  list all[3] = {{1, &storage[0]}, {1, &storage[1]}, {1, &storage[2]}};
#pragma omp target data map(tofrom : all[0 : 3])
  CHECK(is_present(&all[2]));
  CHECK(!is_present(all) && !is_present(&storage[1]));
}

CASE(mappers, nest) {
  int a[2] = {1, 2}, b[3] = {3, 4, 5};
  pair p = {0, {2, a}, {3, b}};
#pragma omp target map(tofrom : p)
  {
    p.tag = p.left.data[1] + p.right.data[2];
    p.right.data[0] = 30;
  }
  CHECK(b[0] == 30 && p.left.data == a && p.right.data == b && !is_present(a) && !is_present(b));
  EQUAL(p.tag, 7);
}

CASE(mappers, nest_in_arrays) {
  int storage[4] = {1, 2, 3, 4};
  pair all[2] = {{0, {1, &storage[0]}, {1, &storage[1]}}, {0, {1, &storage[2]}, {1, &storage[3]}}};
#pragma omp target map(tofrom : all[0 : 2])
  for (int i = 0; i < 2; i++)
    all[i].tag = all[i].left.data[0] + all[i].right.data[0]++;
  CHECK(storage[1] == 3 && storage[3] == 5 && all[1].right.data == &storage[3]);
  CHECK(all[0].tag == 3 && all[1].tag == 7);
}

CASE(mappers, accept_an_empty_list) {
  list v = {0, NULL};
  int is_null = 0;
#pragma omp target map(to : v) map(from : is_null)
  is_null = v.data == NULL;
  EQUAL(is_null, 1);
}
