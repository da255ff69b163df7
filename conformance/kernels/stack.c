// Kernels that need private memory.
#include <kernel.h>

// Recursion leaves the compiler unable to size the stack.
__attribute__((noinline)) static uint32_t sum_to(uint32_t n) {
  volatile uint32_t kept = n;
  if (n == 0)
    return 0;
  uint32_t below = sum_to(n - 1);
  return below + kept;
}

OL_KERNEL(recurse, (uint32_t *, sums), (uint32_t, depth)) {
  sums[ol_global_id(0)] = sum_to(depth + ol_global_id(0));
}

OL_KERNEL(use_scratch, (uint32_t *, out), (uint32_t, index)) {
  volatile uint32_t squares[64];
  for (uint32_t i = 0; i < 64; i++)
    squares[i] = i * i;
  *out = squares[index];
}
