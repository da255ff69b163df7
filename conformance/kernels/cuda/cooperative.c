#include <kernel.h>

// Ends only if every group of the grid runs at the same time.
OL_KERNEL(meet, (uint32_t *, arrivals)) {
  if (ol_thread_id(0) != 0)
    return;
  ol_atomic_add(arrivals, 1);
  while (__atomic_load_n(arrivals, __ATOMIC_RELAXED) < ol_num_groups(0))
    continue;
}
