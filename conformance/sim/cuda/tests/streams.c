// The order of work, host functions and events.
#include "client.h"

#include <math.h>

CASE(a_stream_is_in_order_and_independent_of_the_others) {
  start();
  close_gate();
  store(stream, words, 1);
  store(other_stream, words + 1, 2);
  store(NULL, words + 2, 3);
  OK(cuStreamSynchronize(other_stream));
  OK(cuStreamSynchronize(NULL));
  FAILS(NOT_READY, cuStreamQuery(stream));
  CHECK(words[0] == 0 && words[1] == 2 && words[2] == 3);
  CHECK_WAITS(OK(cuStreamSynchronize(stream)));
  CHECK(words[0] == 1);
}

CASE(blocking_streams_take_turns_with_the_default_one) {
  start();
  OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  OK(cuStreamCreate(&other_stream, CU_STREAM_DEFAULT));
  close_gate();
  FAILS(NOT_READY, cuStreamQuery(NULL));
  store(NULL, words, 1);
  store(other_stream, words, 2);
  settle();
  CHECK(words[0] == 0);
  CHECK_WAITS(OK(cuStreamSynchronize(other_stream)));
  CHECK(words[0] == 2);
}

CASE(held_streams_start_nothing_and_outlive_their_handles) {
  start();
  cuda_sim_hold_streams(true);
  store(stream, words, 1);
  OK(cuStreamDestroy(stream));
  settle();
  CHECK(words[0] == 0);
  cuda_sim_hold_streams(false);
  EVENTUALLY(words[0] == 1);
}

CASE(a_full_stream_blocks_its_caller) {
  start();
  close_gate();
  for (int i = 1; i < 1024; i++)
    store(stream, words, i);
  CHECK_WAITS(store(stream, words, 0));
}

CASE(a_capture_forbids_queries_unless_the_thread_is_relaxed) {
  start();
  CUgraph graph;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(cuThreadExchangeStreamCaptureMode(&mode));
  OK(cuStreamQuery(other_stream));
  OK(cuThreadExchangeStreamCaptureMode(&mode));
  FAILS(STREAM_CAPTURE_UNSUPPORTED, cuStreamQuery(other_stream));
  FAILS(STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
  OK(cuStreamQuery(other_stream));
}

static void call_the_driver(void *result) { *(CUresult *)result = cuStreamQuery(stream); }

CASE(a_host_function_may_not_call_the_driver, .says = "called from a host function") {
  start();
  CUresult result = CUDA_SUCCESS;
  OK(cuLaunchHostFunc(stream, call_the_driver, &result));
  OK(cuStreamSynchronize(stream));
  FAILS(NOT_PERMITTED, result);
}

static void block_on_word(void *unused) {
  (void)unused;
  words[0]++;
  EVENTUALLY(words[1]);
}

CASE(a_blocked_host_function_holds_up_those_of_other_streams) {
  start();
  OK(cuLaunchHostFunc(stream, block_on_word, NULL));
  OK(cuLaunchHostFunc(other_stream, block_on_word, NULL));
  EVENTUALLY(words[0]);
  settle();
  CHECK(words[0] == 1);
  words[1] = 1;
  EVENTUALLY(words[0] == 2);
}

static void note_result(CUstream from, CUresult result, void *unused) {
  (void)from, (void)unused;
  words[2] = result;
}

CASE(after_a_fault_only_callbacks_run) {
  start();
  cuda_sim_hold_streams(true);
  OK(launch(probe("hit_trap"), stream, 0, 0));
  OK(cuLaunchHostFunc(stream, block_on_word, NULL));
  OK(cuStreamAddCallback(stream, note_result, NULL, 0));
  cuda_sim_hold_streams(false);
  EVENTUALLY(words[2] == CUDA_ERROR_LAUNCH_FAILED);
  CHECK(words[0] == 0);
}

CASE(a_wait_keeps_what_the_event_had_captured) {
  start();
  CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
  OK(cuEventQuery(event));
  close_gate();
  OK(cuEventRecord(event, stream));
  FAILS(NOT_READY, cuEventQuery(event));
  OK(cuStreamWaitEvent(other_stream, event, 0));
  OK(cuEventRecord(event, NULL));
  OK(cuEventSynchronize(event));
  OK(cuEventDestroy(event));
  CHECK_WAITS(OK(cuStreamSynchronize(other_stream)));
  cuda_sim_counters_t seen = counters();
  CHECK(seen.no_timing_records == 2 && seen.timing_records == 0 && seen.event_waits == 1);
}

CASE(a_wait_crosses_contexts, TWO_GPUS) {
  start();
  CUevent event = new_event(0);
  close_gate();
  OK(cuEventRecord(event, stream));
  OK(cuCtxSetCurrent(retain(1)));
  OK(cuStreamWaitEvent(NULL, event, 0));
  CHECK_WAITS(OK(cuCtxSynchronize()));
}

CASE(elapsed_time_needs_two_finished_timing_events) {
  start();
  CUevent before = new_event(0), after = new_event(0), untimed = new_event(CU_EVENT_DISABLE_TIMING);
  float milliseconds;
  OK(cuEventRecord(before, stream));
  OK(cuEventRecord(untimed, stream));
  FAILS(INVALID_HANDLE, cuEventElapsedTime(&milliseconds, before, after));
  close_gate();
  FAILS(INVALID_HANDLE, cuEventElapsedTime(&milliseconds, before, untimed));
  OK(cuEventRecord(after, stream));
  FAILS(NOT_READY, cuEventElapsedTime(&milliseconds, before, after));
  CHECK_WAITS(OK(cuEventSynchronize(after)));
  OK(cuEventElapsedTime(&milliseconds, before, after));
  CHECK(milliseconds >= 20 && counters().timing_records == 2);
  CHECK(milliseconds == (float)(round(milliseconds / 512e-6) * 512 / 1e6));
}
