// Adds the dot product of x and y to `total`. Groups have 256 threads.
#include <kernel.h>

OL_KERNEL(dot, (const int32_t *, x), (const int32_t *, y), (uint32_t, count), (int64_t *, total)) {
  OL_GROUP_MEMORY int64_t sums[256];
  uint32_t self = ol_thread_id(0);

  int64_t own = 0;
  for (uint32_t i = ol_global_id(0); i < count; i += ol_global_size(0))
    own += (int64_t)x[i] * y[i];
  sums[self] = own;

  for (uint32_t half = 128; half > 0; half /= 2) {
    ol_barrier();
    if (self < half)
      sums[self] += sums[self + half];
  }
  if (self == 0)
    ol_atomic_add(total, sums[0]);
}
