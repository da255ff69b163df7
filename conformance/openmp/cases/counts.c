// Reference counts, and the modifiers that decide when data moves.
#include "../device.h"

CASE(counts, each_map_type_moves_data_its_own_way) {
  int in = 1, out = 2, both = 3, neither = 4;
#pragma omp target map(to : in) map(from : out) map(tofrom : both) map(alloc : neither)
  {
    neither = 40;
    out = in + both + neither;
    in = 10;
    both = 30;
  }
  CHECK(in == 1 && out == 44 && both == 30 && neither == 4);
  CHECK(!is_present(&in) && !is_present(&out) && !is_present(&both) && !is_present(&neither));
}

CASE(counts, only_the_first_entry_and_last_exit_copy) {
  int x = 1;
#pragma omp target enter data map(to : x)
  x = 2;
#pragma omp target enter data map(to : x)
#pragma omp target exit data map(from : x)
  CHECK(x == 2 && peek(&x) == 1);
#pragma omp target exit data map(from : x)
  CHECK(x == 1 && !is_present(&x));
}

CASE(counts, release_copies_nothing) {
  int x = 1;
#pragma omp target enter data map(to : x)
  poke(&x, 2);
#pragma omp target exit data map(release : x)
  CHECK(x == 1 && !is_present(&x));
}

CASE(counts, a_section_counts_for_its_whole_mapping) {
  int a[8];
  count_from(0, a, 8);
#pragma omp target enter data map(to : a)
#pragma omp target enter data map(to : a[2 : 2])
#pragma omp target exit data map(release : a)
  poke(&a[0], 50);
  poke(&a[5], 55);
#pragma omp target exit data map(from : a[4 : 2])
  CHECK(a[0] == 0 && a[5] == 55 && !is_present(a));
}

CASE(counts, two_names_for_one_array_copy_both_ways) {
  int a[4] = {1, 2, 3, 4}, *in = a, *out = a;
#pragma omp target map(to : in[0 : 4]) map(from : out[0 : 4])
  for (int i = 0; i < 4; i++)
    out[i] = in[i] + 10;
  CHECK(counts_from(11, a, 4) && !is_present(a));
}

CASE(counts, an_alias_that_is_mapped_second_is_still_copied_in) {
  int a[4] = {1, 2, 3, 4}, *in = a, *out = a;
#pragma omp target data map(from : out[0 : 4]) map(to : in[0 : 4])
  EQUAL(peek(&a[2]), 3);
}

CASE(counts, delete_ends_every_reference) {
  int x = 1;
  for (int i = 0; i < 3; i++) {
#pragma omp target enter data map(to : x)
  }
  poke(&x, 2);
#pragma omp target exit data map(delete : x)
  CHECK(x == 1 && !is_present(&x));
}

CASE(counts, delete_inside_a_region_leaves_nothing_to_copy_out) {
  int x = 1;
#pragma omp target data map(tofrom : x)
  {
    poke(&x, 2);
#pragma omp target exit data map(delete : x)
    CHECK(!is_present(&x));
  }
  EQUAL(x, 1);
}

CASE(counts, always_copies_present_data) {
  int x = 1;
#pragma omp target data map(to : x)
  {
    x = 2;
#pragma omp target map(always, tofrom : x)
    x *= 10;
    EQUAL(x, 20);
    x = 3;
#pragma omp target data map(always, alloc : x)
    EQUAL(peek(&x), 20);
    EQUAL(x, 3);
  }
}

CASE(counts, always_copies_only_its_section) {
  int a[4] = {1, 2, 3, 4};
#pragma omp target enter data map(to : a)
  count_from(11, a, 4);
#pragma omp target enter data map(always, to : a[1 : 2])
  CHECK(peek(&a[0]) == 1 && peek(&a[1]) == 12 && peek(&a[2]) == 13 && peek(&a[3]) == 4);
}

CASE(counts, hold_outlasts_delete_and_release) {
  int x = 1;
#pragma omp target data map(ompx_hold, tofrom : x)
  {
#pragma omp target enter data map(to : x)
#pragma omp target exit data map(delete : x)
#pragma omp target exit data map(release : x)
    poke(&x, 2);
#pragma omp target exit data map(from : x)
    EQUAL(x, 1);
  }
  CHECK(x == 2 && !is_present(&x));
}

CASE(counts, the_plain_count_outlasts_hold) {
  int x = 1;
#pragma omp target data map(ompx_hold, tofrom : x)
  {
#pragma omp target enter data map(alloc : x)
    poke(&x, 2);
  }
  CHECK(x == 1 && is_present(&x));
#pragma omp target exit data map(from : x)
  CHECK(x == 2 && !is_present(&x));
}

CASE(counts, present_accepts_mapped_data_and_counts) {
  int a[8] = {0};
#pragma omp target enter data map(to : a)
#pragma omp target map(present, tofrom : a[2 : 2])
  a[2] = 7;
  EQUAL(a[2], 0);
#pragma omp target enter data map(present, alloc : a)
#pragma omp target exit data map(present, release : a)
#pragma omp target update from(present : a[2 : 1])
  EQUAL(a[2], 7);
}

CASE(counts, present_is_not_checked_at_the_end_of_a_region) {
  int x = 1;
#pragma omp target enter data map(to : x)
#pragma omp target data map(present, alloc : x)
  {
#pragma omp target exit data map(delete : x)
  }
  CHECK(!is_present(&x));
}

CASE(counts, close_is_an_ordinary_map) {
  int x = 1;
#pragma omp target data map(close, tofrom : x)
  {
    poke(&x, 2);
    EQUAL(x, 1);
  }
  CHECK(x == 2 && !is_present(&x));
}

CASE(counts, host_data_may_change_once_it_has_been_entered) {
  enum { COUNT = 1 << 20 };
  static int a[COUNT];
  count_from(0, a, COUNT);
#pragma omp target enter data map(to : a)
  count_from(-COUNT, a, COUNT);
#pragma omp target exit data map(from : a)
  CHECK(counts_from(0, a, COUNT));
}

// `count` is what the plain reference count must be.
static void take_random_steps(int *x, int *count, int holds, unsigned *seed) {
  for (int step = 0; step < (holds ? 6 : 300); step++) {
    *seed = *seed * 1103515245 + 12345;
    unsigned choice = (*seed >> 16) % 16;
    if (choice < 6) {
#pragma omp target enter data map(alloc : x[0 : 1])
      ++*count;
    } else if (choice < 12) {
#pragma omp target exit data map(release : x[0 : 1])
      *count -= *count > 0;
    } else if (choice < 14) {
#pragma omp target map(alloc : x[0 : 1])
      *x = 1;
    } else if (choice == 14) {
#pragma omp target exit data map(delete : x[0 : 1])
      *count = 0;
    } else if (holds < 2) {
#pragma omp target data map(ompx_hold, alloc : x[0 : 1])
      take_random_steps(x, count, holds + 1, seed);
    }
    EQUAL(is_present(x), *count + holds > 0);
  }
}

CASE(counts, follow_a_model_through_random_steps) {
  int x, count = 0;
  take_random_steps(&x, &count, 0, &(unsigned){1});
}

CASE(counts, one_entry_that_names_an_array_twice_counts_once) {
  int a[4] = {1}, *alias = a;
#pragma omp target enter data map(to : a[0 : 4]) map(to : alias[1 : 2])
  poke(a, 5);
#pragma omp target exit data map(from : a[0 : 4])
  CHECK(a[0] == 5 && !is_present(a));
}

CASE(counts, one_exit_that_names_an_array_twice_counts_once) {
  int a[4] = {1}, *alias = a;
#pragma omp target enter data map(to : a[0 : 4])
#pragma omp target enter data map(to : a[0 : 4])
#pragma omp target exit data map(release : a[0 : 4]) map(release : alias[1 : 2])
  CHECK(is_present(a));
}

CASE(counts, an_exit_that_names_more_than_is_mapped_is_ignored) {
  int a[8] = {0};
#pragma omp target enter data map(to : a[0 : 2])
  poke(a, 7);
#pragma omp target exit data map(from : a[0 : 8])
  CHECK(a[0] == 0 && is_present(a));
}

CASE(counts, held_data_cannot_be_disassociated) {
  int x = 0;
  void *block = omp_target_alloc(sizeof x, DEVICE);
  EQUAL(omp_target_associate_ptr(&x, block, sizeof x, 0, DEVICE), 0);
#pragma omp target data map(ompx_hold, alloc : x)
  CHECK(omp_target_disassociate_ptr(&x, DEVICE) != 0 && is_present(&x));
  EQUAL(omp_target_disassociate_ptr(&x, DEVICE), 0);
  omp_target_free(block, DEVICE);
}
