// Barriers in every position.
#include <kernel.h>

OL_GROUP_MEMORY uint32_t ring[1024];

static uint32_t rank(void) {
  return (ol_thread_id(2) * ol_group_size(1) + ol_thread_id(1)) * ol_group_size(0) +
         ol_thread_id(0);
}

static uint32_t group_threads(void) {
  return ol_group_size(0) * ol_group_size(1) * ol_group_size(2);
}

static uint32_t grid_rank(void) {
  uint32_t group =
      (ol_group_id(2) * ol_num_groups(1) + ol_group_id(1)) * ol_num_groups(0) + ol_group_id(0);
  return group * group_threads() + rank();
}

// Gives `value` away, and returns what the thread `partner` gave.
__attribute__((noinline)) static uint32_t trade(uint32_t value, uint32_t partner) {
  ring[rank()] = value;
  ol_barrier();
  uint32_t received = ring[partner];
  ol_barrier();
  return received;
}

// Moves each group's values one place down, `steps` times. The ids are read anew at each step.
OL_KERNEL(rotate, (uint32_t *, values), (uint32_t, steps)) {
  uint32_t value = values[grid_rank()];
  for (uint32_t i = 0; i < steps; i++)
    value = trade(value, (rank() + 1) % group_threads());
  values[grid_rank()] = value;
}

// Reverses the values of the threads from `first` to `last`. The rest return at once.
OL_KERNEL(reverse_some, (uint32_t *, values), (uint32_t, first), (uint32_t, last)) {
  if (rank() < first || rank() > last)
    return;
  values[grid_rank()] = trade(values[grid_rank()], first + last - rank());
}

// Each run of 64 threads stays for one round more than the run before it, and counts who is left.
OL_KERNEL(leave_in_turn, (uint32_t *, seen)) {
  if (rank() < 16)
    ring[rank()] = 0;
  ol_barrier();
  uint32_t total = 0;
  for (uint32_t round = 0; round <= rank() / 64; round++) {
    ol_atomic_add(&ring[round], 1);
    ol_barrier();
    total += ring[round];
  }
  seen[grid_rank()] = total;
}

// Trades on the way down and up, so each barrier finds more frames, or fewer, than the last.
__attribute__((noinline)) static uint32_t descend(uint32_t depth, uint32_t opposite) {
  volatile uint32_t kept[8];
  for (uint32_t i = 0; i < 8; i++)
    kept[i] = rank() + depth + i;
  uint32_t sum = trade(rank(), opposite);
  if (depth > 0)
    sum += descend(depth - 1, opposite);
  return sum + trade(kept[rank() % 8], opposite);
}

OL_KERNEL(keep_private_values, (uint32_t *, sums), (double *, reals), (uint32_t, depth)) {
  double real = reals[grid_rank()] * 0.5;
  sums[grid_rank()] = descend(depth, group_threads() - 1 - rank());
  reals[grid_rank()] = real + 1;
}
