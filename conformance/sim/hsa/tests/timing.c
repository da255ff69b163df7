// Clocks and the timestamps in completion signals.
#include "client.h"

#include <hsa/amd_hsa_signal.h>

static uint64_t system_number(hsa_system_info_t attribute) {
  uint64_t number;
  OK(hsa_system_get_info(attribute, &number));
  return number;
}

static hsa_amd_profiling_dispatch_time_t times_of(hsa_signal_t signal) {
  hsa_amd_profiling_dispatch_time_t times;
  OK(hsa_amd_profiling_get_dispatch_time(gpus[0], signal, &times));
  return times;
}

static hsa_signal_t start_with_timed_packet(void) {
  start();
  OK(hsa_amd_profiling_set_profiler_enabled(queue, true));
  hsa_signal_t done = launch(probe("read_clock", words, 0));
  wait_for(done);
  return done;
}

CASE(all_clocks_share_one_time_line, .settings = {"HSA_SIM_SEED=2"}) {
  uint64_t before_ns = monotonic_ns();
  hsa_signal_t first = start_with_timed_packet();
  const amd_signal_t *raw = (const amd_signal_t *)first.handle;
  CHECK(before_ns / 10 <= raw->start_ts && raw->start_ts <= words[0]);
  CHECK(words[0] <= raw->end_ts && raw->end_ts <= monotonic_ns() / 10);

  settle();
  hsa_signal_t second = submit_barrier(NO_SIGNAL, BARRIER_BIT);
  wait_for(second);
  int64_t hertz = system_number(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
  uint64_t end = times_of(second).end;
  int64_t converted_ns = (end - times_of(first).end) * 1e9 / hertz;
  int64_t raw_ns = (((const amd_signal_t *)second.handle)->end_ts - raw->end_ts) * 10;
  CHECK(raw_ns >= 20000000 && llabs(converted_ns - raw_ns) <= 1100);
  usleep(2);
  uint64_t since_end = system_number(HSA_SYSTEM_INFO_TIMESTAMP) - end;
  CHECK(since_end * 1e9 / hertz < monotonic_ns() - before_ns);
  CHECK(counters().timestamp_reads == 3);
}

CASE(the_seed_changes_the_frequency_and_the_epoch) {
  uint64_t hertz[2], now[2];
  for (int i = 0; i < 2; i++) {
    setenv("HSA_SIM_SEED", i ? "1" : "0", true);
    start_runtime();
    hertz[i] = system_number(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
    now[i] = system_number(HSA_SYSTEM_INFO_TIMESTAMP);
    OK(hsa_shut_down());
  }
  CHECK(hertz[0] == 1000000000 && hertz[1] != hertz[0]);
  CHECK(llabs((int64_t)(now[1] - now[0])) > 2 * (int64_t)monotonic_ns());
}

CASE(two_reads_of_one_signal_differ_a_little) {
  hsa_signal_t done = start_with_timed_packet();
  int64_t difference = times_of(done).end - times_of(done).end;
  CHECK(difference != 0 && llabs(difference) < 1000);
}

CASE(an_unfinished_signal_has_the_times_of_its_last_use, .says = "stale timestamps") {
  hsa_signal_t done = start_with_timed_packet();
  uint64_t first_end = times_of(done).end;
  hsa_signal_store_relaxed(done, 1);
  hsa_barrier_and_packet_t blocked = barrier(new_signal(1), done);
  submit(queue, &blocked);
  settle();
  CHECK(llabs((int64_t)(times_of(done).end - first_end)) < 1000);
}

CASE(the_profiling_bit_latches_at_the_first_packet, .says = "stale timestamps") {
  start();
  wait_for(launch(probe("store", words, 1)));
  OK(hsa_amd_profiling_set_profiler_enabled(queue, true));
  uint64_t before = system_number(HSA_SYSTEM_INFO_TIMESTAMP);
  hsa_signal_t done = launch(probe("store", words, 1));
  wait_for(done);
  CHECK(times_of(done).start < before);
}

CASE(copies_are_timed_only_once_that_is_enabled, .says = "not a profiled copy") {
  start();
  void *memory = device_memory(gpus[0], PAGE);
  hsa_signal_t untimed = upload(memory, words, NO_SIGNAL);
  OK(hsa_amd_profiling_async_copy_enable(true));
  uint64_t before = system_number(HSA_SYSTEM_INFO_TIMESTAMP);
  hsa_signal_t timed = upload(memory, words, NO_SIGNAL);
  wait_for(timed);
  hsa_amd_profiling_async_copy_time_t times;
  OK(hsa_amd_profiling_get_async_copy_time(timed, &times));
  CHECK(before - 1000 <= times.start && times.start <= times.end && !counters().broken_rules);
  OK(hsa_amd_profiling_get_async_copy_time(untimed, &times));
}
