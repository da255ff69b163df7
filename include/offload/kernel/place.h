// Part of kernel.h: where in the grid a host thread is.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct ol_host_group_t {
  uint32_t num_groups[3];
  uint32_t group_size[3];
  uint32_t group_id[3];
  void *dynamic_memory;
} ol_host_group_t;

// The group that is running, for barriers.
typedef struct ol_run_t_ {
  const void *args;
  void (*run_row)(const void *args);
  // The first barrier sets these two.
  struct ol_fibers_t_ *fibers;
  void (*finish)(struct ol_run_t_ *run);
  // Why the group was given up, and where that jumps to.
  const char *failure;
  void *escape[5];
} ol_run_t_;

// No type of <stdint.h> is `long long`. So the compiler knows that stores to a kernel's arrays
// leave these alone, keeps them in registers, and can vectorize the loop over the threads.
typedef struct ol_place_t_ {
  long long thread_id[3], global_id[3], group_id[3], group_size[3], num_groups[3];
  // A thread has reached a barrier, which has taken over the threads after it.
  long long is_interleaved;
  void *dynamic_memory;
  ol_run_t_ *run;
} ol_place_t_;

// Weak, so that the source files of one image share it.
__attribute__((weak, visibility("hidden"))) __thread ol_place_t_ ol_place_;

static inline uint32_t ol_thread_id(int d) { return (uint32_t)ol_place_.thread_id[d]; }
static inline uint32_t ol_global_id(int d) { return (uint32_t)ol_place_.global_id[d]; }
static inline uint32_t ol_group_id(int d) { return (uint32_t)ol_place_.group_id[d]; }
static inline uint32_t ol_group_size(int d) { return (uint32_t)ol_place_.group_size[d]; }
static inline uint32_t ol_num_groups(int d) { return (uint32_t)ol_place_.num_groups[d]; }
static inline void *ol_dynamic_memory(void) { return ol_place_.dynamic_memory; }

static inline void ol_move_(int d, uint32_t thread) {
  ol_place_.thread_id[d] = thread;
  ol_place_.global_id[d] = ol_group_id(d) * ol_group_size(d) + thread;
}
