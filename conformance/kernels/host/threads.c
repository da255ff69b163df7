// Kernels that look at how the host runs them.
#define _GNU_SOURCE
#include <kernel.h>
#include <unistd.h>

// Ends only once `wanted` groups have started.
OL_KERNEL(meet, (uint32_t *, arrived), (uint32_t, wanted)) {
  ol_atomic_add(arrived, 1);
  while (ol_atomic_add(arrived, 0) < wanted)
    usleep(100);
}

OL_KERNEL(meet_and_divide, (uint32_t *, arrived), (float *, numbers)) {
  ol_atomic_add(arrived, 1);
  while (ol_atomic_add(arrived, 0) < ol_num_groups(0))
    usleep(100);
  numbers[ol_group_id(0)] /= 3;
}

OL_KERNEL(nap_and_note_thread, (int32_t *, threads), (uint32_t, microseconds)) {
  if (microseconds)
    usleep(microseconds);
  threads[ol_group_id(0)] = gettid();
}

// Every thread but the first keeps `bytes` of stack across a barrier.
OL_KERNEL(hoard, (uint32_t *, intact), (uint32_t, bytes)) {
  uint32_t self = ol_thread_id(0), size = self ? bytes : 1;
  volatile uint8_t kept[size];
  kept[0] = kept[size - 1] = (uint8_t)self;
  ol_barrier();
  ol_atomic_add(intact, kept[0] == (uint8_t)self && kept[size - 1] == (uint8_t)self);
}
