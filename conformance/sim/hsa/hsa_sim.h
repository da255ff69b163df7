// What tests can ask of the simulated HSA runtime. Find these functions with dlsym on
// libhsa-runtime64.so.1: a real runtime has none of them. README.md lists the settings.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Totals since the process started, except the `live_` fields.
typedef struct hsa_sim_counters_t {
  uint64_t packets; // published to any queue, whether or not they have started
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
} hsa_sim_counters_t;

void hsa_sim_read_counters(hsa_sim_counters_t *counters);

// Fails this many of the calls that HSA_SIM_FAIL_CALL counts, in a row.
void hsa_sim_fail_next_calls(uint64_t count);

// While held, no queue starts or completes a packet. Copy engines keep running.
void hsa_sim_hold_queues(bool held);

// While on, queues are held except during a thread's wait on a signal, which then never times out.
// So work is unfinished before each wait and finished after it, however threads are scheduled.
void hsa_sim_run_only_in_waits(bool on);
