// AMD kernels that were written in assembly, whose metadata says little or is wrong.
#include "fixture.h"

typedef struct words {
  uint32_t at[8];
} words;

static ol_symbol_handle_t handwritten(const char *name) {
  if (strcmp(subject->name, "gfx90a"))
    not_applicable("needs a gfx90a");
  return kernel_in(load_on(device, "handwritten", "gfx90a"), name);
}

static words counting = {{1, 2, 3, 4, 5, 6, 7, 8}};
static const ol_kernel_launch_size_args_t SHAPE = {2, {3, 5, 1}, {7, 1, 1}, 48};

static void check_receives_all(const char *name) {
  words *seen = pinned_memory(sizeof *seen);
  OK(launch(NULL, handwritten(name), ONE_THREAD, ARGUMENTS(seen, counting)));
  SAME_BYTES(seen, &counting, sizeof *seen);
}

TEST(assembly, runs_without_metadata, .needs = AMD) {
  words *seen = pinned_memory(sizeof *seen);
  OK(launch(NULL, handwritten("undescribed"), ONE_THREAD,
            ARGUMENTS(seen, 7u, (uint64_t)9 << 32 | 8, (uint16_t)10, 11u)));
  CHECK(seen->at[0] == 7 && seen->at[2] == 8 && seen->at[3] == 9);
  CHECK((uint16_t)seen->at[4] == 10 && seen->at[5] == 11);
}

TEST(assembly, gets_the_arguments_that_its_metadata_leaves_out, .needs = AMD) {
  words *seen = pinned_memory(sizeof *seen);
  hold(queue);
  OK(launch(queue, handwritten("short_list"), ONE_THREAD, ARGUMENTS(seen, 7u, 8u)));
  release_hold();
  OK(olSyncQueue(queue));
  CHECK(seen->at[0] == 7 && seen->at[1] == 8);
}

TEST(assembly, gets_a_long_block_of_unstated_size, .needs = AMD) {
  typedef struct {
    uint32_t before[248];
    words last;
    uint32_t odd;
  } long_block;
  words *seen = pinned_memory(sizeof *seen);
  long_block block = {.last = counting};
  OK(launch(NULL, handwritten("long_block"), ONE_THREAD, ARGUMENTS(seen, block)));
  SAME_BYTES(seen, &counting, sizeof *seen);
}

TEST(assembly, without_metadata_gets_hidden_arguments_unless_it_has_its_own_there, .needs = AMD) {
  words *seen = pinned_memory(sizeof *seen);
  ol_symbol_handle_t code = handwritten("undescribed_with_hidden_block");
  OK(launch(NULL, code, &SHAPE, ARGUMENTS(seen)));
  CHECK(seen->at[0] == 3 && seen->at[1] == 5 && seen->at[3] == (1 << 16 | 7));
  OK(launch(NULL, code, &SHAPE, ARGUMENTS(seen, 100u, 200u)));
  CHECK(seen->at[0] == 100 && seen->at[1] == 200);
}

TEST(assembly, gets_hidden_arguments_where_it_lists_them, .needs = AMD) {
  words *seen = pinned_memory(sizeof *seen);
#if OL_ABI == 22
  OK(launch(NULL, handwritten("scattered"), &SHAPE, ARGUMENTS(seen, -1, 77)));
#else
  OK(launch(NULL, handwritten("scattered"), &SHAPE, ARGUMENTS(seen, 77)));
#endif
  const words expected = {{5, 77, 48, 7, 0, 0, 3, 0}};
  SAME_BYTES(seen, &expected, sizeof *seen);
}

TEST(assembly, keeps_an_argument_that_a_hidden_one_overlaps, .needs = AMD) {
  words *seen = pinned_memory(sizeof *seen);
  OK(launch(NULL, handwritten("overlapping"), &SHAPE, ARGUMENTS(seen, 77)));
  CHECK(seen->at[0] == 77 && seen->at[1] == 5);
}

// The simulator reports a packet with less group memory than the descriptor asks for.
TEST(assembly, gets_the_group_memory_of_its_descriptor, .needs = AMD) {
  check_receives_all("understated");
}

TEST(assembly, that_cannot_be_launched_does_not_stop_the_others, .needs = AMD) {
  check_receives_all("short_list");
  ol_symbol_handle_t symbol;
  REFUSED(INVALID_BINARY,
          olGetSymbol(load_on(device, "handwritten", "gfx90a"), "too_large", OL_SYMBOL_KIND_KERNEL,
                      &symbol),
          "1000000", "limit");
}
