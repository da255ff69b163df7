// Device pointers that are set to device storage, and stay so.
#include "../device.h"

struct vector {
  int length, *data, tag;
};

CASE(attach, a_member_points_at_its_section) {
  int a[8];
  count_from(0, a, 8);
  struct vector s = {4, a, 0};
#pragma omp target map(tofrom : s, s.data[2 : 4])
  s.tag = s.data[2]++ + s.length;
  CHECK(s.data == a && s.tag == 6 && a[2] == 3);
  CHECK(!is_present(&s) && !is_present(&a[2]));
}

CASE(attach, happens_when_the_pointee_is_new) {
  int a[4] = {0};
  struct vector s = {4, a, 0};
#pragma omp target enter data map(to : s)
  EQUAL(peek_pointer(&s.data), a);
#pragma omp target enter data map(to : s.data[0 : 4])
  EQUAL(peek_pointer(&s.data), mapped(a));
#pragma omp target exit data map(release : s.data[0 : 4])
  CHECK(is_present(&s) && !is_present(a));
}

CASE(attach, happens_when_the_pointer_is_new) {
  int a[4] = {0};
  struct vector s = {4, a, 0};
#pragma omp target enter data map(to : a)
#pragma omp target enter data map(to : s, s.data[0 : 0])
  EQUAL(peek_pointer(&s.data), mapped(a));
}

CASE(attach, does_not_happen_when_neither_is_new) {
  int a[4] = {0}, *p = a;
#pragma omp target enter data map(to : a)
#pragma omp target enter data map(to : p)
#pragma omp target enter data map(to : p[0 : 4])
  EQUAL(peek_pointer(&p), a);
}

CASE(attach, can_be_made_unconditional, "LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS=1") {
  int a[4] = {0}, *p = a;
#pragma omp target enter data map(to : a)
#pragma omp target enter data map(to : p)
#pragma omp target enter data map(to : p[0 : 4])
  EQUAL(peek_pointer(&p), mapped(a));
}

CASE(attach, does_not_map_the_pointer) {
  int a[4] = {0}, *p = a;
#pragma omp target data map(to : p[0 : 4])
  CHECK(is_present(a) && !is_present(&p));
}

CASE(attach, follows_a_pointer_that_has_moved) {
  int first[2] = {0}, second[2] = {0};
  struct vector s = {2, first, 0};
#pragma omp target enter data map(to : s, s.data[0 : 2])
  s.data = second;
#pragma omp target enter data map(to : s.data[0 : 2])
  EQUAL(peek_pointer(&s.data), mapped(second));
#pragma omp target update from(s)
  EQUAL(s.data, second);
}

CASE(attach, follows_a_pointee_that_was_mapped_anew) {
  int a[4] = {0}, filler[4] = {0};
  struct vector s = {4, a, 0};
#pragma omp target enter data map(to : s, s.data[0 : 4])
#pragma omp target exit data map(delete : s.data[0 : 4])
#pragma omp target enter data map(to : filler)
#pragma omp target enter data map(to : s.data[0 : 4])
  EQUAL(peek_pointer(&s.data), mapped(a));
}

CASE(attach, builds_an_array_of_rows) {
  int storage[3][2] = {{1, 2}, {3, 4}, {5, 6}}, *rows[3], sum = 0;
  for (int i = 0; i < 3; i++)
    rows[i] = storage[2 - i];
#pragma omp target enter data map(to : rows)
  for (int i = 0; i < 3; i++) {
#pragma omp target enter data map(to : rows[i][0 : 2])
  }
#pragma omp target map(tofrom : sum)
  for (int i = 0; i < 3; i++)
    sum = 10 * sum + rows[i][1];
  EQUAL(sum, 642);
#pragma omp target exit data map(from : rows)
  CHECK(rows[0] == storage[2] && rows[1] == storage[1] && rows[2] == storage[0]);
}

CASE(attach, builds_a_chain) {
  int a[2] = {1, 2};
  struct vector inner = {2, a, 0};
  struct {
    struct vector *inner;
  } outer = {&inner};
#pragma omp target map(tofrom : outer, outer.inner[0 : 1], outer.inner->data[0 : 2])
  outer.inner->tag = outer.inner->data[1]++;
  CHECK(outer.inner == &inner && inner.data == a && inner.tag == 2 && a[1] == 3);
}

static int numbers[4];
static struct vector holder = {4, numbers, 0};

static void enter_holder(void) {
#pragma omp target enter data map(to : holder, holder.data[0 : 4])
}

CASE(attached, pointer_survives_an_update_to_the_device) {
  enter_holder();
  holder.length = 2, holder.tag = 3;
#pragma omp target update to(holder)
  CHECK(peek(&holder.length) == 2 && peek(&holder.tag) == 3);
  CHECK(peek_pointer(&holder.data) == mapped(numbers) && holder.data == numbers);
}

CASE(attached, pointer_survives_an_update_from_the_device) {
  enter_holder();
  poke(&holder.tag, 3);
#pragma omp target update from(holder)
  CHECK(holder.tag == 3 && holder.data == numbers);
}

CASE(attached, pointer_survives_always_to) {
  enter_holder();
  holder.length = 2, holder.tag = 3;
#pragma omp target enter data map(always, to : holder)
  CHECK(peek(&holder.length) == 2 && peek(&holder.tag) == 3);
  EQUAL(peek_pointer(&holder.data), mapped(numbers));
}

CASE(attached, pointer_survives_always_from) {
  enter_holder();
#pragma omp target map(always, from : holder)
  holder.tag = holder.data[1] + 3;
  CHECK(holder.tag == 3 && holder.data == numbers);
}

CASE(attached, pointer_outside_a_copy_is_left_alone) {
  enter_holder();
  holder.data = NULL;
#pragma omp target update from(holder.tag)
  EQUAL(holder.data, NULL);
}

CASE(attached, pointer_is_forgotten_with_its_mapping) {
  enter_holder();
#pragma omp target exit data map(delete : holder)
  holder.data = NULL;
#pragma omp target data map(tofrom : holder)
  EQUAL(peek_pointer(&holder.data), NULL);
  EQUAL(holder.data, NULL);
}
