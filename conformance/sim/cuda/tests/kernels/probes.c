// The kernels that the rule tests launch.
#include <kernel.h>

typedef struct pair {
  char tag;
  double weight;
} pair;

OL_GLOBAL uint32_t total = 40;
OL_GLOBAL volatile uint32_t digits;

__attribute__((constructor(202))) static void second(void) { digits = digits * 10 + 2; }
__attribute__((constructor(201))) static void first(void) { digits = digits * 10 + 1; }
__attribute__((destructor)) static void last(void) { digits = digits * 10 + 3; }

OL_KERNEL(store, (uint32_t *, target), (uint32_t, value)) { *target = value; }

OL_KERNEL(count, (uint32_t *, out)) { *out = ++total; }

OL_KERNEL(mix, (char, a), (pair, b), (uint32_t *, out), (uint16_t, c)) {
  *out = a + b.tag + (uint32_t)b.weight + c;
}

OL_KERNEL(number, (uint32_t *, out)) {
  uint32_t row = ol_global_id(2) * ol_global_size(1) + ol_global_id(1);
  uint32_t i = row * ol_global_size(0) + ol_global_id(0);
  out[i] = i;
}

OL_KERNEL(reverse, (uint32_t *, words)) {
  OL_GROUP_MEMORY uint32_t parked[64];
  parked[ol_thread_id(0)] = words[ol_thread_id(0)];
  ol_barrier();
  words[ol_thread_id(0)] = parked[ol_group_size(0) - 1 - ol_thread_id(0)];
}

// Ends once `awaited` threads have arrived, which the host may add to.
OL_KERNEL(meet, (uint32_t *, arrived), (uint32_t, awaited)) {
  ol_atomic_add(arrived, 1);
  while (*(volatile uint32_t *)arrived < awaited) {
  }
}

OL_KERNEL(hit_trap) { __builtin_trap(); }

#ifdef __NVPTX__
OL_KERNEL(only_on_gpu, (uint32_t *, target), (uint32_t, value)) { *target = value; }
OL_GLOBAL uint16_t gpu_table[3] = {7, 8, 900};
OL_KERNEL(disagree, (uint32_t, value)) { total = value; }
OL_KERNEL(give_up) {}
#else
// As a kernel does that finds no memory for its barriers.
static const char *refuse(const void *args, const ol_host_group_t *group) {
  (void)args, (void)group;
  return "it was told not to";
}
static void run_nothing(const void *args, const ol_host_group_t *group) { refuse(args, group); }
const ol_host_kernel_t ol_kernel_give_up = {1, 0, NULL, run_nothing, refuse};
OL_KERNEL(disagree, (uint64_t, value)) { total = value; }
#endif
