// The kernels that most tests use.
#include "types.h"
#include <kernel.h>

OL_KERNEL(empty) {}

OL_KERNEL(store, (uint32_t *, target), (uint32_t, value)) { *target = value; }

// Launched for positions 0, 1, 2 and so on, this counts to the end only if they run in that order.
OL_KERNEL(advance, (uint32_t *, counter), (uint32_t, position)) {
  if (*counter == position)
    *counter = position + 1;
}

// Loses counts unless launches run one at a time.
OL_KERNEL(increment, (uint32_t *, counter)) { *counter += 1; }

OL_KERNEL(scramble, (uint32_t *, words), (uint32_t, salt)) {
  uint32_t i = ol_global_id(0);
  words[i] = words[i] * 31 + salt + i;
}

OL_KERNEL(saxpy, (float, a), (const float *, x), (float *, y), (uint32_t, count)) {
  uint32_t i = ol_global_id(0);
  if (i < count)
    y[i] += a * x[i];
}

OL_KERNEL(locate, (place *, places)) {
  uint32_t row = ol_global_id(2) * ol_global_size(1) + ol_global_id(1);
  place *own = &places[row * ol_global_size(0) + ol_global_id(0)];
  for (int d = 0; d < 3; d++) {
    own->thread_id[d] = ol_thread_id(d);
    own->group_size[d] = ol_group_size(d);
    own->group_id[d] = ol_group_id(d);
    own->num_groups[d] = ol_num_groups(d);
  }
}

// Each thread parks `words` values in its own part of group memory, then adds them up.
OL_KERNEL(sum_in_dynamic_memory, (uint32_t *, sums), (uint32_t, words)) {
  volatile uint32_t *own = (uint32_t *)ol_dynamic_memory() + ol_thread_id(0) * words;
  for (uint32_t i = 0; i < words; i++)
    own[i] = ol_global_id(0) + i;
  uint32_t sum = 0;
  for (uint32_t i = 0; i < words; i++)
    sum += own[i];
  sums[ol_global_id(0)] = sum;
}

// A tick is 10 ns on the host and the simulator, and no shorter on any GPU.
#ifdef __AMDGPU__
static uint64_t ticks(void) { return __builtin_readsteadycounter(); }
static void rest(void) { __builtin_amdgcn_s_sleep(64); }
#elif defined(__NVPTX__)
static uint64_t ticks(void) { return __builtin_readsteadycounter() / 10; }
static void rest(void) { __asm__ volatile("nanosleep.u32 2000;"); }
#else
#include <time.h>
static uint64_t ticks(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 100000000 + (uint64_t)now.tv_nsec / 10;
}
static void rest(void) { nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL); }
#endif

// Lasts at least `duration` ticks, and stores its first and last.
OL_KERNEL(linger, (uint64_t *, span), (uint64_t, duration)) {
  uint64_t first = ticks(), last = first;
  for (; last - first < duration; last = ticks())
    rest();
  span[0] = first;
  span[1] = last;
}

OL_KERNEL(wait_at_gate, (gate *, door)) {
  __atomic_store_n(&door->entered, 1, __ATOMIC_RELEASE);
  while (!__atomic_load_n(&door->open, __ATOMIC_ACQUIRE))
    rest();
}
