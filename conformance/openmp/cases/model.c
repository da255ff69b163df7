// Seeded runs of random data directives, against a model of OpenMP 5.2's rules for them.
#include "../device.h"

#include <stdlib.h>

enum { ROWS = 6, COLUMNS = 8, LENGTH = ROWS * COLUMNS, STEPS = 1500, MAX_DEPTH = 3, UNSET = -1 };
enum { TO = 1, FROM = 2, ALWAYS = 4, DELETE = 8, HOLD = 16 };

typedef struct {
  int start, length;
} section;

typedef struct {
  section range;
  int references[2]; // dynamic and held
} mapping;

static int *data;
static uint64_t state;
static int step, last_value;

static struct {
  int host[LENGTH], device[LENGTH];
  mapping at[LENGTH]; // by its start; of length 0 where none starts
} model;

static int below(int bound) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 33) % bound;
}

static bool holds(section outer, section inner) {
  return outer.start <= inner.start && inner.start + inner.length <= outer.start + outer.length;
}

static bool overlap(section a, section b) {
  return a.start < b.start + b.length && b.start < a.start + a.length && a.length && b.length;
}

static mapping *find(bool (*relation)(section, section), section item) {
  for (int i = 0; i < LENGTH; i++)
    if (relation(model.at[i].range, item))
      return &model.at[i];
  return NULL;
}

static void move(int *to, const int *from, section item) {
  for (int i = item.start; i < item.start + item.length; i++)
    to[i] = from[i];
}

// `parts` are the list items. Members lie inside `whole`, which is what counts for them.
typedef struct {
  int count;
  section whole[2], parts[2];
} items;

static void model_enter(items list, int type) {
  mapping *found[2];
  bool is_new[2];
  for (int i = 0; i < list.count; i++) {
    section whole = list.whole[i];
    is_new[i] = !(found[i] = find(holds, whole));
    if (is_new[i]) {
      *(found[i] = &model.at[whole.start]) = (mapping){whole, {0, 0}};
      for (int k = 0; k < whole.length; k++)
        model.device[whole.start + k] = UNSET;
    }
    if (i == 1 && found[1] == found[0])
      is_new[1] = is_new[0];
    else
      found[i]->references[!!(type & HOLD)]++;
    if (type & TO && (is_new[i] || type & ALWAYS))
      move(model.device, model.host, list.parts[i]);
  }
}

static void model_exit(items list, int type) {
  mapping *found[2] = {NULL, NULL};
  for (int i = 0; i < list.count; i++)
    if ((found[i] = find(holds, list.whole[i])) && (i == 0 || found[1] != found[0])) {
      int *count = &found[i]->references[!!(type & HOLD)];
      *count = type & DELETE || *count == 0 ? 0 : *count - 1;
    }
  for (int i = 0; i < list.count; i++) {
    bool is_last = found[i] && found[i]->references[0] + found[i]->references[1] == 0;
    if (found[i] && type & FROM && (is_last || type & ALWAYS))
      move(model.host, model.device, list.parts[i]);
    if (is_last)
      found[i]->range.length = 0;
  }
}

static void model_update(int type, section first, int count, int stride) {
  for (int i = 0; i < count; i++, first.start += stride)
    if (find(holds, first))
      type == TO ? move(model.device, model.host, first) : move(model.host, model.device, first);
}

// Compares both sides with the model. It then gives the host, and what is unset, new values.
static void compare(void) {
  for (int i = 0; i < LENGTH; i++) {
    bool is_mapped = find(holds, (section){i, 1});
    if (data[i] != model.host[i] || is_present(&data[i]) != is_mapped)
      fail_at(__FILE__, __LINE__, "step %d: element %d differs on the host", step, i);
    if (is_mapped && model.device[i] == UNSET)
      poke(&data[i], model.device[i] = ++last_value);
    else if (is_mapped && (i + step) % 4 == 0 && peek(&data[i]) != model.device[i])
      fail_at(__FILE__, __LINE__, "step %d: element %d differs on the device", step, i);
    data[i] = model.host[i] = ++last_value;
  }
}

static section any_section(void) {
  mapping *some = find(overlap, (section){below(LENGTH), 4});
  section room = some && below(3) ? some->range : (section){0, LENGTH};
  int length = 1 + below(room.length < 12 ? room.length : 12);
  return (section){room.start + below(room.length - length + 1), length};
}

// A program must not extend a mapping.
static bool can_enter(section item) { return find(holds, item) || !find(overlap, item); }

struct triple {
  int first, middle, last;
};

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define A data [a.start:a.length]
#define B alias [b.start:b.length]
#define MEMBERS triple->first, triple->last
#define ENTER(list, type, ...)                                                                     \
  if (choice-- == 0 && can_enter(list.whole[0]) && (list.count == 1 || can_enter_second(list))) {  \
    model_enter(list, type);                                                                       \
    PRAGMA(omp target enter data map(__VA_ARGS__))                                                 \
  }
#define EXIT(list, type, ...)                                                                      \
  if (choice-- == 0) {                                                                             \
    model_exit(list, type);                                                                        \
    PRAGMA(omp target exit data map(__VA_ARGS__))                                                  \
  }
#define UPDATE(type, first, count, stride, ...)                                                    \
  if (choice-- == 0) {                                                                             \
    model_update(type, first, count, stride);                                                      \
    PRAGMA(omp target update __VA_ARGS__)                                                          \
  }

static bool can_enter_second(items list) {
  return can_enter(list.whole[1]) &&
         (holds(list.whole[0], list.whole[1]) || !overlap(list.whole[0], list.whole[1]) ||
          find(holds, list.whole[0]));
}

static void enter_or_exit(section a) {
  section b = below(2) ? any_section() : (section){a.start + below(a.length), 1};
  section three = {a.start < LENGTH - 3 ? a.start : 0, 3};
  struct triple *triple = (struct triple *)&data[three.start];
  int *alias = data, choice = below(15);
  items one = {1, {a}, {a}}, two = {2, {a, b}, {a, b}};
  items members = {2, {three, three}, {{three.start, 1}, {three.start + 2, 1}}};
  ENTER(one, TO, to : A)
  ENTER(one, 0, alloc : A)
  ENTER(one, TO | ALWAYS, always, to : A)
  ENTER(one, TO, close, to : A)
  ENTER(two, TO, to : A, B)
  ENTER(members, TO, to : MEMBERS)
  EXIT(one, FROM, from : A)
  EXIT(one, FROM, from : A)
  EXIT(one, 0, release : A)
  EXIT(one, DELETE, delete : A)
  EXIT(one, FROM | ALWAYS, always, from : A)
  EXIT(two, FROM, from : A, B)
  EXIT(two, DELETE, delete : A, B)
  // What clang makes of members is present only if the span between them is.
  if (can_enter(three)) {
    EXIT(members, FROM, from : MEMBERS)
    EXIT(members, DELETE, delete : MEMBERS)
  }
}

__attribute__((noinline)) static void update(section a) {
  int choice = below(4), count = 1 + (a.length - 1) / 3;
  section first = {a.start, 1};
  UPDATE(TO, first, count, 3, to(data [a.start:count:3]))
  UPDATE(FROM, first, count, 3, from(data [a.start:count:3]))
  if (can_enter(a)) {
    UPDATE(TO, a, 1, 0, to(A))
    UPDATE(FROM, a, 1, 0, from(A))
  }
}

__attribute__((noinline)) static void update_rows(void) {
  int (*matrix)[COLUMNS] = (int (*)[COLUMNS])data;
  int row = below(ROWS), rows = 1 + below(ROWS - row);
  int column = below(COLUMNS), columns = 1 + below((COLUMNS - column + 1) / 2);
  for (int i = row; i < row + rows; i++)
    model_update(FROM, (section){i * COLUMNS + column, 1}, columns, 2);
#pragma omp target update from(matrix[row : rows][column:columns : 2])
}

static void run_steps(int count, int depth);

static void hold_for_some_steps(section a, int depth) {
  items one = {1, {a}, {a}};
  model_enter(one, TO | HOLD);
#pragma omp target data map(ompx_hold, tofrom : A)
  {
    compare();
    run_steps(below(8), depth + 1);
  }
  model_exit(one, FROM | HOLD);
}

static void run_region(section a) {
  items one = {1, {a}, {a}};
  int *values = data, start = a.start, length = a.length;
  model_enter(one, TO);
  model.device[start]++;
#pragma omp target map(tofrom : values[start : length])
  values[start]++;
  model_exit(one, FROM);
}

static void run_steps(int count, int depth) {
  for (int i = 0; i < count; i++, step++) {
    section a = any_section();
    int choice = below(12);
    if (choice == 0 && depth < MAX_DEPTH && can_enter(a))
      hold_for_some_steps(a, depth);
    else if (choice == 1 && can_enter(a) && !ON_NVIDIA)
      run_region(a);
    else if (choice == 2)
      update_rows();
    else if (choice < 5)
      update(a);
    else
      enter_or_exit(a);
    compare();
  }
}

CASE(model, agrees_on_random_data_directives) {
  data = calloc(LENGTH, sizeof *data);
  state = 1;
  run_steps(STEPS, 0);
}
