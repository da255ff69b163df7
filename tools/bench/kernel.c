// The kernel that the benchmark launches. Its four parameters matter, not its result.
#include <kernel.h>

OL_KERNEL(scale, (float *, out), (const float *, in), (float, factor), (uint32_t, count)) {
  uint32_t i = ol_thread_id(0);
  if (i < count)
    out[i] = factor * in[i];
}
