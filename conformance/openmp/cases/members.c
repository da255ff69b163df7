// Parts of structures, and the alignment of device storage.
#include "../device.h"

struct record {
  int before, first, gap, values[4], after;
};

CASE(members, move_each_by_their_own_map_type) {
  struct record s = {1, 2, 3, {4, 5, 6, 7}, 8};
#pragma omp target map(to : s.first) map(tofrom : s.values[1 : 2])
  {
    s.values[1] += s.first;
    s.first = 0;
  }
  CHECK(s.first == 2 && s.gap == 3 && s.values[0] == 4 && s.values[1] == 7 && s.values[2] == 6);
  CHECK(!is_present(&s.first) && !is_present(&s.values[1]));
}

CASE(members, keep_their_distance_on_the_device) {
  struct record s = {0};
#pragma omp target data map(to : s.first, s.values)
  {
    EQUAL((int *)mapped(s.values) - (int *)mapped(&s.first), 2);
    CHECK(!is_present(&s.before));
  }
}

CASE(members, share_one_count) {
  struct record s = {.first = 1, .after = 2};
#pragma omp target enter data map(to : s.first, s.after)
  s.first = 10;
#pragma omp target enter data map(to : s.first, s.after)
  poke(&s.after, 20);
#pragma omp target exit data map(from : s.first, s.after)
  CHECK(s.first == 10 && s.after == 2);
#pragma omp target exit data map(from : s.first, s.after)
  CHECK(s.first == 1 && s.after == 20 && !is_present(&s.first));
}

CASE(members, of_a_present_structure_move_only_with_always) {
  struct record s = {.first = 1, .after = 2};
#pragma omp target data map(to : s)
  {
    s.first = 10;
    s.after = 20;
#pragma omp target data map(always, to : s.first) map(tofrom : s.after)
    CHECK(peek(&s.first) == 10 && peek(&s.after) == 2);
    EQUAL(s.after, 20);
  }
}

CASE(members, are_deleted_together) {
  struct record s = {0};
#pragma omp target enter data map(to : s.first, s.after)
#pragma omp target enter data map(to : s.first, s.after)
#pragma omp target exit data map(delete : s.first, s.after)
  CHECK(!is_present(&s.first) && !is_present(&s.after));
}

CASE(members, mapped_apart_are_found_from_the_first) {
  struct {
    int first[8], second[8];
  } s = {0};
#pragma omp target enter data map(to : s.first)
#pragma omp target enter data map(to : s.second)
#pragma omp target
  s.first[1] = 3;
#pragma omp target exit data map(from : s.first)
#pragma omp target exit data map(release : s.second)
  EQUAL(s.first[1], 3);
}

CASE(members, that_point_to_deleted_data_can_be_set_again) {
  int data[4] = {0};
  struct {
    int *pointer;
  } s = {data};
  uintptr_t seen = 1;
#pragma omp target enter data map(to : s)
#pragma omp target enter data map(to : s.pointer[0 : 4])
#pragma omp target exit data map(delete : data)
  s.pointer = NULL;
#pragma omp target update to(s)
#pragma omp target map(from : seen)
  seen = (uintptr_t)s.pointer;
#pragma omp target exit data map(delete : s)
  EQUAL(seen, 0);
}

CASE(members, can_be_held) {
  struct record s = {.first = 1};
#pragma omp target data map(ompx_hold, tofrom : s.first, s.after)
  {
#pragma omp target exit data map(delete : s.first, s.after)
    poke(&s.first, 2);
  }
  CHECK(s.first == 2 && !is_present(&s.first));
}

CASE(members, of_nested_structures_are_found) {
  struct {
    int tag;
    struct record left, right;
  } s = {.left.after = 1, .right.first = 2};
#pragma omp target map(to : s.left.after) map(tofrom : s.right.first)
  s.right.first += s.left.after;
  EQUAL(s.right.first, 3);
}

CASE(alignment, of_members_matches_the_host) {
  struct {
    int skipped, first;
    double second;
    _Alignas(16) char third[16];
  } s = {0};
#pragma omp target data map(to : s.first, s.second, s.third)
  {
    EQUAL((uintptr_t)mapped(&s.second) % 8, 0);
    EQUAL((uintptr_t)mapped(s.third) % 16, 0);
  }
}

CASE(alignment, of_64_bytes_is_kept) {
  static struct {
    _Alignas(64) char bytes[64];
  } lines[32];
  for (int i = 0; i < 32; i++) {
#pragma omp target enter data map(alloc : lines[i : 1])
    EQUAL((uintptr_t)mapped(&lines[i]) % 64, 0);
  }
}

CASE(alignment, of_a_64_byte_member_is_kept) {
  static struct {
    int skipped[5], first;
    _Alignas(64) char line[64];
  } all[16];
  for (int i = 0; i < 16; i++) {
    __typeof__(*all) *s = &all[i];
#pragma omp target enter data map(alloc : s->first, s->line)
    EQUAL((uintptr_t)mapped(s->line) % 64, 0);
  }
}

CASE(alignment, of_a_page_is_kept) {
  static struct {
    _Alignas(4096) char bytes[4096];
  } pages[4];
  for (int i = 0; i < 4; i++) {
#pragma omp target enter data map(alloc : pages[i : 1])
    EQUAL((uintptr_t)mapped(&pages[i]) % 4096, 0);
  }
}
