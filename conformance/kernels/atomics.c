// Every atomic operation, from many threads at once.
#include "types.h"
#include <kernel.h>

// Every thread of the grid does each operation once. `base` moves the operands to where signed and
// unsigned, or 32 and 64 bits, give different answers.
#define CONTEND(cells, type, base)                                                                 \
  do {                                                                                             \
    type self = (type)ol_global_id(0), bit = (type)(1ull << self % (8 * sizeof(type) - 1));        \
    ol_atomic_add(&(cells)[TICKET_SUM], ol_atomic_add(&(cells)[TICKETS], 1));                      \
    ol_atomic_min(&(cells)[LEAST], base + self);                                                   \
    ol_atomic_max(&(cells)[GREATEST], base + self);                                                \
    ol_atomic_or(&(cells)[BITS_SET], bit);                                                         \
    ol_atomic_and(&(cells)[BITS_LEFT], ~bit);                                                      \
    ol_atomic_add(&(cells)[SWAPPED_OUT], ol_atomic_exchange(&(cells)[SWAPPED_IN], self + 1));      \
    for (type guess = 0, seen;                                                                     \
         (seen = ol_atomic_compare_exchange(&(cells)[COMPARED], guess, guess + 3)) != guess;)      \
      guess = seen;                                                                                \
  } while (0)

#define CONTEND_FOR_ALL(tallies)                                                                   \
  do {                                                                                             \
    CONTEND((tallies).i32, int32_t, -TALLY_OFFSET);                                                \
    CONTEND((tallies).u32, uint32_t, (1u << 31) - TALLY_OFFSET);                                   \
    CONTEND((tallies).i64, int64_t, -TALLY_OFFSET);                                                \
    CONTEND((tallies).u64, uint64_t, ((uint64_t)1 << 63) - TALLY_OFFSET);                          \
    ol_atomic_add(&(tallies).f32[1], ol_atomic_add(&(tallies).f32[0], 0.5f));                      \
    ol_atomic_add(&(tallies).f64[1], ol_atomic_add(&(tallies).f64[0], 0.25));                      \
  } while (0)

OL_KERNEL(contend_in_global_memory, (tallies *, shared)) { CONTEND_FOR_ALL(*shared); }

// Each group leaves a part, and whichever finishes last adds them up.
OL_KERNEL(last_group_adds, (volatile uint32_t *, parts), (uint32_t *, done), (uint32_t *, sum)) {
  parts[ol_group_id(0)] = ol_group_id(0) + 1;
  ol_fence();
  if (ol_atomic_add(done, 1) != ol_num_groups(0) - 1)
    return;
  ol_fence();
  for (uint32_t i = 0; i < ol_num_groups(0); i++)
    *sum += parts[i];
}

// One group works on a copy of `shared`.
OL_KERNEL(contend_in_group_memory, (tallies *, shared)) {
  OL_GROUP_MEMORY tallies copy;
  if (ol_thread_id(0) == 0)
    __builtin_memcpy((void *)&copy, shared, sizeof copy);
  ol_barrier();
  CONTEND_FOR_ALL(copy);
  ol_barrier();
  if (ol_thread_id(0) == 0)
    __builtin_memcpy(shared, (void *)&copy, sizeof copy);
}
