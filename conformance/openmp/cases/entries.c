// Map entries that other compilers emit and clang's C does not, passed straight to the library.
#include "../device.h"

enum { TO = 1, FROM = 2, ALWAYS = 4, PTR_AND_OBJ = 0x10, RETURN_PARAM = 0x40, ATTACH = 0x4000 };
#define MEMBER_OF_FIRST ((int64_t)1 << 48)

typedef void data_call(void *location, int64_t device, int32_t count, void **bases, void **begins,
                       int64_t *sizes, int64_t *types, void **names, void **mappers);
data_call __tgt_target_data_begin_mapper, __tgt_target_data_end_mapper;

// Returns what the library left as the base.
static void *one_entry(data_call *call, void *base, void *begin, int64_t size, int64_t type) {
  call(NULL, -1, 1, &base, &begin, &size, &type, NULL, NULL);
  return base;
}

CASE(entries, ptr_and_obj_maps_and_counts_both) {
  int a[8] = {0}, *p = a;
  for (int i = 0; i < 2; i++)
    one_entry(__tgt_target_data_begin_mapper, &p, &a[2], 16, PTR_AND_OBJ | TO);
  EQUAL(peek_pointer(&p), (int *)mapped(&a[2]) - 2);
  poke(&a[3], 7);
  one_entry(__tgt_target_data_end_mapper, &p, &a[2], 16, PTR_AND_OBJ | FROM);
  CHECK(a[3] == 0 && is_present(&p));
  one_entry(__tgt_target_data_end_mapper, &p, &a[2], 16, PTR_AND_OBJ | FROM);
  CHECK(a[3] == 7 && p == a && !is_present(&a[2]));
}

CASE(entries, ptr_and_obj_releases_its_pointer) {
  int a[4] = {0}, *p = a;
  one_entry(__tgt_target_data_begin_mapper, &p, a, sizeof a, PTR_AND_OBJ | TO);
  one_entry(__tgt_target_data_end_mapper, &p, a, sizeof a, PTR_AND_OBJ | FROM);
  CHECK(!is_present(&p));
}

CASE(entries, ptr_and_obj_of_a_member_counts_the_pointee) {
  int a[4] = {1, 2, 3, 4};
  struct {
    long tag;
    int *data;
  } s = {0, a};
  void *bases[] = {&s, &s.data}, *begins[] = {&s, a};
  int64_t sizes[] = {sizeof s, sizeof a};
  int64_t types[] = {TO | FROM, MEMBER_OF_FIRST | PTR_AND_OBJ | TO | FROM};
  __tgt_target_data_begin_mapper(NULL, -1, 2, bases, begins, sizes, types, NULL, NULL);
  CHECK(peek_pointer(&s.data) == mapped(a) && peek(&a[3]) == 4);
  poke(&a[0], 9);
  __tgt_target_data_end_mapper(NULL, -1, 2, bases, begins, sizes, types, NULL, NULL);
  CHECK(a[0] == 9 && s.data == a && !is_present(&s) && !is_present(a));
}

CASE(entries, ptr_and_obj_returns_the_translated_base) {
  int a[8] = {0}, *p = a;
  void *base =
      one_entry(__tgt_target_data_begin_mapper, &p, &a[2], 16, PTR_AND_OBJ | TO | RETURN_PARAM);
  EQUAL(base, (int *)mapped(&a[2]) - 2);
}

CASE(entries, attach_always_sets_an_old_pointer) {
  int a[4] = {0}, *p = a;
#pragma omp target enter data map(to : a, p)
  one_entry(__tgt_target_data_begin_mapper, &p, a, sizeof p, ATTACH | ALWAYS);
  EQUAL(peek_pointer(&p), mapped(a));
  one_entry(__tgt_target_data_end_mapper, &p, a, sizeof p, ATTACH | ALWAYS);
  CHECK(is_present(&p) && is_present(a));
}

CASE(entries, attach_copies_the_rest_of_a_descriptor) {
  int a[4] = {0};
  struct {
    int *data, lower, upper;
  } descriptor = {a, 0, 0};
#pragma omp target enter data map(to : a, descriptor)
  descriptor.lower = 1, descriptor.upper = 4;
  one_entry(__tgt_target_data_begin_mapper, &descriptor, a, sizeof descriptor, ATTACH | ALWAYS);
  EQUAL(peek_pointer(&descriptor.data), mapped(a));
  CHECK(peek(&descriptor.lower) == 1 && peek(&descriptor.upper) == 4);
}
