// Waits, handlers, and the life of a signal.
#include "client.h"

static hsa_signal_t start_with_held_barrier(hsa_signal_t *dependency, volatile int64_t **value) {
  start();
  hsa_sim_hold_queues(true);
  *dependency = new_gpu_only_signal(1, value);
  return submit_barrier(*dependency, 0);
}

CASE(rearming_a_dependency_is_reported_and_missed, .says = "re-armed before the barrier packet") {
  hsa_signal_t gate;
  volatile int64_t *value;
  hsa_signal_t done = start_with_held_barrier(&gate, &value);
  hsa_signal_store_relaxed(gate, 0);
  CHECK(counters().broken_rules == 0);
  *value = 1;
  hsa_sim_hold_queues(false);
  EVENTUALLY(counters().broken_rules == 1);
  CHECK(!is_done(done));
}

CASE(destroying_a_dependency_is_reported, .says = "destroyed while a packet or copy names it") {
  hsa_signal_t gate;
  volatile int64_t *value;
  start_with_held_barrier(&gate, &value);
  OK(hsa_signal_destroy(gate));
}

static hsa_signal_t start_with_pending_signal(void) {
  start();
  return submit_barrier(new_signal(1), 0);
}

CASE(destroying_a_pending_signal_is_reported, .says = "destroyed while a packet or copy names it") {
  OK(hsa_signal_destroy(start_with_pending_signal()));
}

CASE(overwriting_a_pending_signal_is_reported, .says = "was overwritten before") {
  hsa_signal_silent_store_relaxed(start_with_pending_signal(), 1);
}

CASE(reusing_a_pending_signal_is_reported, .says = "is not armed for it") {
  hsa_barrier_and_packet_t again = barrier(NO_SIGNAL, start_with_pending_signal());
  submit(queue, &again);
}

CASE(one_signal_may_count_several_packets) {
  start();
  hsa_barrier_and_packet_t packet = barrier(NO_SIGNAL, new_signal(3));
  for (int i = 0; i < 3; i++)
    submit(queue, &packet);
  wait_for(packet.completion_signal);
}

CASE(using_a_destroyed_signal_is_reported, .says = "a load names") {
  start_runtime();
  hsa_signal_t stale = new_signal(1);
  OK(hsa_signal_destroy(stale));
  new_signal(1);
  hsa_signal_load_relaxed(stale);
}

CASE(a_wait_may_return_unsatisfied) {
  start_runtime();
  uint64_t hertz;
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hertz));
  hsa_signal_t never = new_signal(1);
  unsigned early = 0, timed_out = 0;
  for (int i = 0; i < 50; i++) {
    uint64_t before = monotonic_ns();
    CHECK(hsa_signal_wait_relaxed(never, HSA_SIGNAL_CONDITION_LT, 1, hertz / 500,
                                  HSA_WAIT_STATE_BLOCKED) == 1);
    ++*(monotonic_ns() - before < 2000000 ? &early : &timed_out);
  }
  CHECK(early > 0 && timed_out > early);
}

static _Atomic unsigned handler_calls;

static bool count_three_calls(hsa_signal_value_t value, void *unused) {
  (void)unused;
  CHECK(value == 0);
  return ++handler_calls < 3;
}

static hsa_status_t add_handler(hsa_signal_t signal, hsa_amd_signal_handler handler) {
  return hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_EQ, 0, handler, NULL);
}

CASE(each_kind_of_signal_refuses_the_feature_of_the_other) {
  start_runtime();
  volatile int64_t *value;
  CHECK(hsa_amd_signal_value_pointer(new_signal(1), &value) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  hsa_signal_t for_gpu;
  OK(hsa_signal_create(5, 1, gpus, &for_gpu));
  OK(hsa_amd_signal_value_pointer(for_gpu, &value));
  CHECK(*value == 5 && add_handler(for_gpu, count_three_calls) == HSA_STATUS_ERROR_INVALID_SIGNAL);
}

CASE(a_signal_beyond_the_driver_events_still_completes) {
  start();
  for (int i = 0; i < 4096; i++)
    new_signal(1);
  wait_for(launch(probe("store", words, 1)));
}

CASE(a_handler_stays_while_it_returns_true) {
  start_runtime();
  hsa_signal_t signal = new_signal(1);
  OK(add_handler(signal, count_three_calls));
  settle();
  CHECK(handler_calls == 0);
  hsa_signal_store_screlease(signal, 0);
  EVENTUALLY(handler_calls >= 3);
  settle();
  CHECK(handler_calls == 3);
}

static bool block_until_released(hsa_signal_value_t value, void *unused) {
  (void)unused;
  words[2] = 1;
  EVENTUALLY(words[3]);
  return value != 0;
}

CASE(a_blocked_handler_stalls_other_handlers_and_scratch) {
  start();
  OK(add_handler(new_signal(0), block_until_released));
  EVENTUALLY(words[2]);
  OK(add_handler(new_signal(0), count_three_calls));
  hsa_signal_t done = launch(probe("use_scratch", words, 3));
  settle();
  CHECK(handler_calls == 0 && !is_done(done));
  words[3] = 1;
  wait_for(done);
  EVENTUALLY(handler_calls);
}

static bool shut_down(hsa_signal_value_t value, void *unused) {
  (void)unused;
  CHECK(hsa_shut_down() != HSA_STATUS_SUCCESS);
  handler_calls++;
  return value != 0;
}

CASE(shutting_down_from_a_handler_is_reported, .says = "called from a handler") {
  start_runtime();
  OK(add_handler(new_signal(0), shut_down));
  EVENTUALLY(handler_calls);
}
