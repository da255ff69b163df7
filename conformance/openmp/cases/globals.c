// `declare target` variables and functions.
#include "../device.h"

int counter = 5, table[4] = {1, 2, 3, 4}, *global_pointer;
#pragma omp declare target enter(counter, table, global_pointer)
int linked[4] = {1, 2, 3, 4};
#pragma omp declare target link(linked)

static int next_count(int device) {
  int seen = 0;
#pragma omp target map(from : seen) device(device)
  seen = counter++;
  return seen;
}

CASE(globals, start_from_their_initialiser) {
  counter = 100;
  CHECK(is_present(&counter));
  EQUAL(next_count(DEVICE), 5);
  EQUAL(next_count(DEVICE), 6);
  EQUAL(counter, 100);
}

CASE(globals, move_with_update_and_always) {
  counter = 100;
#pragma omp target update to(counter)
  EQUAL(next_count(DEVICE), 100);
#pragma omp target exit data map(always, from : counter)
  EQUAL(counter, 101);
  poke(&table[2], 30);
#pragma omp target update from(table[2 : 1])
  EQUAL(table[2], 30);
}

CASE(globals, are_never_unmapped_or_copied_by_a_plain_map) {
  counter = 100;
#pragma omp target data map(tofrom : counter)
  EQUAL(peek(&counter), 5);
#pragma omp target exit data map(from : counter)
#pragma omp target exit data map(delete : counter)
  CHECK(counter == 100 && peek(&counter) == 5);
}

CASE(globals, are_separate_on_each_device, TWO_DEVICES) {
  EQUAL(next_count(0), 5);
  EQUAL(next_count(0), 6);
  EQUAL(next_count(1), 5);
}

#pragma omp begin declare target
static int second_of_pointer(void) { return global_pointer[1]; }
static int bump_linked(void) { return linked[2]++; }
#pragma omp end declare target

CASE(globals, a_pointer_is_attached) {
  int a[2] = {7, 8}, seen = 0;
  global_pointer = a;
#pragma omp target data map(to : global_pointer[0 : 2])
#pragma omp target map(from : seen)
  seen = second_of_pointer();
  CHECK(seen == 8 && global_pointer == a);
}

CASE(globals, link_gives_storage_only_while_mapped) {
  CHECK(!is_present(linked));
  for (int round = 10; round < 30; round += 10) {
    int seen = 0;
    linked[2] = round;
#pragma omp target map(tofrom : linked) map(from : seen)
    seen = bump_linked();
    CHECK(seen == round && linked[2] == round + 1 && !is_present(linked));
  }
}

CASE(globals, link_follows_a_data_region) {
#pragma omp target data map(tofrom : linked)
  {
#pragma omp target
    bump_linked();
    EQUAL(linked[2], 3);
  }
  EQUAL(linked[2], 4);
}

int plus_counter(int x) { return x + counter; }
int times_counter(int x) { return x * counter; }
int minus_counter(int x) { return x - counter; }
#pragma omp declare target enter(times_counter, plus_counter, minus_counter) indirect

CASE(indirect, a_captured_function_pointer_is_translated) {
  int (*functions[])(int) = {plus_counter, times_counter, minus_counter}, seen[3];
  counter = 100;
  for (int i = 0; i < 3; i++) {
    int (*function)(int) = functions[i], result = 0;
#pragma omp target map(from : result)
    result = function(7);
    seen[i] = result;
  }
  CHECK(seen[0] == 12 && seen[1] == 35 && seen[2] == 2);
}
