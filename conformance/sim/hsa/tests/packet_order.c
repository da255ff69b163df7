// The order in which packets run and complete.
#include "client.h"

enum { BATCH = 40 };

static bool batch_runs_in_order(uint16_t header_bits) {
  start();
  hsa_sim_hold_queues(true);
  for (unsigned i = 0; i < BATCH; i++) {
    dispatch packet = probe("append", words, i);
    packet.header |= header_bits;
    submit(queue, &packet);
  }
  hsa_sim_hold_queues(false);
  wait_for(submit_barrier(NO_SIGNAL, BARRIER_BIT));
  CHECK(words[0] == BATCH);
  bool in_order = true;
  for (unsigned i = 0; i < BATCH; i++)
    in_order &= words[1 + i] == i;
  return in_order;
}

CASE(packets_without_the_barrier_bit_run_out_of_order) { CHECK(!batch_runs_in_order(0)); }

CASE(the_barrier_bit_keeps_packets_in_order) { CHECK(batch_runs_in_order(BARRIER_BIT)); }

static hsa_signal_t start_endless_kernel(void) {
  start();
  hsa_signal_t done = launch(probe("await", words, 1));
  EVENTUALLY(words[1]);
  return done;
}

CASE(later_packets_complete_while_an_earlier_kernel_runs) {
  hsa_signal_t first = start_endless_kernel();
  wait_for(submit_barrier(NO_SIGNAL, 0));
  CHECK(!is_done(first));
  wait_for(launch(probe("store", words, 1)));
  wait_for(first);
}

CASE(the_barrier_bit_waits_for_a_running_kernel) {
  hsa_signal_t first = start_endless_kernel(), second = submit_barrier(NO_SIGNAL, BARRIER_BIT);
  settle();
  CHECK(!is_done(second));
  words[0] = 1;
  wait_for(second);
  CHECK(is_done(first));
}

CASE(the_read_index_passes_a_running_kernel) {
  hsa_signal_t done = start_endless_kernel();
  CHECK(hsa_queue_load_read_index_scacquire(queue) == 1 && !is_done(done));
}

CASE(inactivating_a_queue_stops_its_kernel) {
  hsa_signal_t done = start_endless_kernel();
  OK(hsa_queue_inactivate(queue));
  CHECK(!is_done(done));
  OK(hsa_signal_destroy(done));
  stop();
}

CASE(completion_lags_behind_the_results) {
  start();
  // A fresh queue has fresh delays, which are frequent.
  for (bool lagged = false; !lagged; OK(hsa_queue_destroy(queue))) {
    queue = new_queue();
    for (unsigned i = 0; i < 100 && !lagged; i++) {
      words[0] = 0;
      hsa_signal_t done = launch(probe("store", words, 1));
      EVENTUALLY(words[0]);
      usleep(200);
      lagged = !is_done(done);
      wait_for(done);
    }
  }
}

CASE(a_barrier_packet_holds_back_later_packets) {
  start();
  hsa_signal_t gate = new_signal(1);
  submit_barrier(gate, 0);
  hsa_signal_t done = launch(probe("store", words, 7));
  settle();
  CHECK(words[0] == 0);
  hsa_signal_store_screlease(gate, 0);
  wait_for(done);
  CHECK(words[0] == 7);
}

CASE(a_barrier_notices_a_write_through_the_value_pointer) {
  start();
  volatile int64_t *value;
  hsa_signal_t done = submit_barrier(new_gpu_only_signal(1, &value), 0);
  settle();
  CHECK(!is_done(done));
  *value = 0;
  wait_for(done);
}

CASE(a_barrier_or_needs_one_dependency_and_ignores_null) {
  start();
  hsa_barrier_and_packet_t packet = barrier(new_signal(1), new_signal(1));
  packet.header += HSA_PACKET_TYPE_BARRIER_OR - HSA_PACKET_TYPE_BARRIER_AND;
  packet.dep_signal[4] = new_signal(1);
  submit(queue, &packet);
  settle();
  CHECK(!is_done(packet.completion_signal));
  hsa_signal_subtract_screlease(packet.dep_signal[4], 1);
  wait_for(packet.completion_signal);
}

CASE(a_barrier_value_packet_compares_with_any_value) {
  start();
  hsa_amd_barrier_value_packet_t packet = {.header.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE,
                                           .signal = new_signal(0),
                                           .value = 5,
                                           .mask = -1,
                                           .cond = HSA_SIGNAL_CONDITION_GTE,
                                           .completion_signal = new_signal(1)};
  submit(queue, &packet);
  settle();
  CHECK(!is_done(packet.completion_signal));
  hsa_signal_add_relaxed(packet.signal, 6);
  wait_for(packet.completion_signal);
}

CASE(the_processor_stops_at_an_unpublished_slot) {
  start();
  uint64_t skipped = hsa_queue_add_write_index_relaxed(queue, 1);
  hsa_signal_t done = submit_barrier(NO_SIGNAL, 0);
  settle();
  CHECK(!is_done(done));
  hsa_barrier_and_packet_t filler = barrier(NO_SIGNAL, NO_SIGNAL);
  write_packet(queue, skipped, &filler);
  wait_for(done);
}

static void check_held_queue(uint64_t final_word) {
  start();
  hsa_sim_hold_queues(true);
  launch(probe("store", words, 7));
  hsa_signal_t done = submit_barrier(NO_SIGNAL, BARRIER_BIT);
  wait_for(upload(device_memory(gpus[0], PAGE), words, NO_SIGNAL));
  settle();
  hsa_sim_counters_t held = counters();
  CHECK(held.packets == 2 && held.dispatch_packets == 1 && held.barrier_packets == 1);
  CHECK(held.async_copies == 1 && held.finished_copies == 1 && words[0] == 0 && !is_done(done));
  hsa_sim_hold_queues(false);
  wait_for(done);
  CHECK(words[0] == final_word);
}

CASE(held_queues_count_packets_but_do_not_start_them) { check_held_queue(7); }

CASE(queues_can_be_made_to_run_only_in_waits) {
  start();
  hsa_sim_run_only_in_waits(true);
  // Often enough that an ordinary wait would have returned early.
  for (int i = 0; i < 24; i++) {
    hsa_signal_t done = launch(probe("store", words, 7));
    settle();
    CHECK(!is_done(done));
    CHECK(hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, 1, HSA_WAIT_STATE_ACTIVE) ==
          0);
  }
}

CASE(benchmark_mode_completes_without_executing, .settings = {"HSA_SIM_EXECUTE=0"}) {
  check_held_queue(0);
}
