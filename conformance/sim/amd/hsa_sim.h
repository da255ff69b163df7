// What tests can ask of the simulated HSA runtime, and of the simulated kernel driver below a real
// one. Find these functions with dlsym, on libhsa-runtime64.so.1 or among the preloaded libraries.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Totals since the process started, except the `live_` fields. Each simulator leaves at 0 what it
// cannot see: the kernel driver counts only packets, ioctls, allocations and broken rules.
typedef struct hsa_sim_counters_t {
  uint64_t packets; // published to a client's queue, whether or not they have started
  uint64_t dispatch_packets;
  uint64_t barrier_packets;
  uint64_t timestamp_reads; // of a packet, a copy or the system clock
  uint64_t async_copies;
  uint64_t finished_copies;
  uint64_t signals_created;
  uint64_t allocations;
  uint64_t fallible_calls; // the calls that HSA_SIM_FAIL_CALL counts
  uint64_t broken_rules;
  uint64_t live_signals;
  uint64_t live_queues;
  uint64_t live_executables;
  uint64_t live_allocations;
  uint64_t live_bytes;
  uint64_t internal_packets; // published to ROCr's own queues
  uint64_t sdma_packets;
  uint64_t ioctls;
} hsa_sim_counters_t;

void hsa_sim_read_counters(hsa_sim_counters_t *counters);

// While held, no queue starts or completes a packet. Copy engines keep running.
void hsa_sim_hold_queues(bool held);

// The kernel driver has neither of the rest.

// Fails this many of the calls that HSA_SIM_FAIL_CALL counts, in a row.
void hsa_sim_fail_next_calls(uint64_t count);

// While on, queues are held except during a thread's wait on a signal, which then never times out.
// So work is unfinished before each wait and finished after it, however threads are scheduled.
void hsa_sim_run_only_in_waits(bool on);
