// What events cost the device, and what profiling events measure.
#include "fixture.h"
#include "hsa_client.h"

// The queue stays busy throughout, and is then synced through every event. Returns the number of
// timestamps used.
static uint64_t launch_with_events(ol_event_handle_t (*make_event)(ol_queue_handle_t),
                                   uint32_t markers_each) {
  uint32_t *counter = pinned_memory(sizeof *counter), count = scaled(on_cuda() ? 400 : 1000, 50);
  ol_event_handle_t *events = pageable_memory(count * sizeof *events);
  // Whatever the first launch and event set up is not counted.
  RUN(queue, "store", counter, 0u);
  finish_event(make_event(queue));

  driver_counts before = read_counters();
  hold_hardware_queues(true);
  for (uint32_t i = 0; i < count; i++) {
    RUN(queue, "advance", counter, i);
    events[i] = make_event(queue);
    // Fails a library that sends more before it can fill the held queue and wait for ever.
    COMPARE(read_counters().markers - before.markers, <=, (i + 1) * markers_each);
  }
  hold_hardware_queues(false);
  for (size_t i = 0; i < count; i++)
    finish_event(events[i]);
  OK(olSyncQueue(queue));
  EQUAL(*counter, count);

  driver_counts after = read_counters();
  EQUAL(after.launches - before.launches, count);
  EQUAL(after.markers - before.markers, count * markers_each);
  return after.timestamps - before.timestamps;
}

TEST(timing, sync_only_events_add_no_packet_or_timestamp, .needs = SIMULATOR | AMD) {
  EQUAL(launch_with_events(new_event, 0), 0);
}

// CUDA has no other way to mark a place in a stream.
TEST(timing, sync_only_events_add_one_untimed_record_each, .needs = SIMULATOR | NVIDIA) {
  launch_with_events(new_event, 1);
  EQUAL(read_counters().timestamps, 0);
}

TEST(timing, launches_and_events_on_an_idle_queue_add_no_marker, .needs = SIMULATOR) {
  uint32_t *counter = pinned_memory(sizeof *counter);
  RUN(queue, "advance", counter, 0u);
  OK(olSyncQueue(queue));
  driver_counts before = read_counters();
  for (uint32_t i = 1; i <= 20; i++) {
    finish_event(new_event(queue));
    RUN(queue, "advance", counter, i);
    OK(olSyncQueue(queue));
  }
  EQUAL(*counter, 21);
  EQUAL(read_counters().markers, before.markers);
}

TEST(timing, sync_only_events_reuse_their_signals, .needs = SIMULATOR) {
  uint32_t *counter = pinned_memory(sizeof *counter), count = scaled(2000, 200);
  for (uint32_t i = 0; i < count; i++) {
    RUN(queue, "advance", counter, i);
    finish_event(new_event(queue));
  }
  EQUAL(*counter, count);
  COMPARE(read_counters().signals_created, <, count / 2);
}

TEST(timing, sync_only_events_take_no_signal, .needs = SIMULATOR) {
  size_t count = scaled(5000, 500);
  ol_event_handle_t *events = pageable_memory(count * sizeof *events);
  gate *door = occupy(queue);
  // On CUDA the first one has to mark the place.
  if (on_cuda())
    OK(olDestroyEvent(new_event(queue)));
  driver_counts before = read_counters();
  for (size_t i = 0; i < count; i++)
    events[i] = new_event(queue);
  EQUAL(read_counters().signals_created, before.signals_created);
  EQUAL(read_counters().markers, before.markers);
  open_gate(door);
  for (size_t i = 0; i < count; i++)
    finish_event(events[i]);
}

#if OL_ABI >= 23

TEST(timing, profiling_events_add_one_packet_each, .needs = SIMULATOR) {
  launch_with_events(new_profiling_event, 1);
}

// Of the clock that `linger` reads. An AMD GPU has this rate or a lower one.
enum { USUAL_TICKS_PER_MS = 100000 };
// Drivers convert device ticks with a ratio that they keep adjusting.
static const double CLOCK_ERROR_MS = 0.02;

static float elapsed_ms(ol_event_handle_t start, ol_event_handle_t end) {
  float elapsed;
  OK(olGetEventElapsedTime(start, end, &elapsed));
  return elapsed;
}

static float finish_pair(ol_event_handle_t start, ol_event_handle_t end) {
  OK(olSyncEvent(start));
  OK(olSyncEvent(end));
  float elapsed = elapsed_ms(start, end);
  OK(olDestroyEvent(start));
  OK(olDestroyEvent(end));
  return elapsed;
}

// 0 if it is not known.
static uint64_t ticks_per_ms(void) {
  return subject->backend == OL_PLATFORM_BACKEND_AMDGPU ? amd_clock_hertz() / 1000
                                                        : USUAL_TICKS_PER_MS;
}

static void linger_ms(uint64_t *span, uint64_t duration) {
  RUN(queue, "linger", span, duration * (ticks_per_ms() ?: USUAL_TICKS_PER_MS));
}

TEST(timing, back_to_back_events_are_never_negative) {
  enum { BATCH = 50 };
  for (size_t batch = 0; batch < scaled(10000, 100) / BATCH; batch++) {
    ol_event_handle_t events[2 * BATCH];
    for (size_t i = 0; i < LENGTH(events); i++)
      events[i] = new_profiling_event(queue);
    for (size_t i = 0; i < LENGTH(events); i += 2)
      COMPARE(finish_pair(events[i], events[i + 1]), >=, 0);
  }
}

TEST(timing, twenty_ms_of_work_measure_as_such) {
  uint64_t *span = pinned_memory(2 * sizeof *span);
  double wall_start = now_ms();
  ol_event_handle_t start = new_profiling_event(queue);
  linger_ms(span, 20);
  float elapsed = finish_pair(start, new_profiling_event(queue));
  COMPARE(elapsed, >=, 20 - CLOCK_ERROR_MS);
  COMPARE(elapsed, <=, now_ms() - wall_start + CLOCK_ERROR_MS);
}

// Kernels read the device's clock just inside and just outside the two events. The program makes
// no call until long after they ran, and reuses the queue before it asks.
TEST(timing, agrees_with_the_device_clock_however_late) {
  if (!ticks_per_ms())
    not_applicable("the rate of this GPU's clock is not known");
  uint64_t (*spans)[2] = pinned_memory(3 * sizeof *spans);
  uint32_t *done = pinned_memory(sizeof *done);
  for (uint32_t duration = 1; duration <= scaled(27, 3); duration *= 3) {
    note("around %u ms", duration);
    linger_ms(spans[0], 2);
    ol_event_handle_t start = new_profiling_event(queue);
    linger_ms(spans[1], duration);
    ol_event_handle_t end = new_profiling_event(queue);
    linger_ms(spans[2], 0);
    RUN(queue, "store", done, duration);
    await_value(done, duration);
    sleep_ms(scaled(100, 15));
    for (size_t i = 0; i < scaled(200, 5); i++)
      finish_event(new_profiling_event(queue));

    float elapsed = finish_pair(start, end);
    COMPARE(elapsed, >=, (double)(spans[1][1] - spans[1][0]) / ticks_per_ms() - CLOCK_ERROR_MS);
    COMPARE(elapsed, <=, (double)(spans[2][0] - spans[0][1]) / ticks_per_ms() + CLOCK_ERROR_MS);
  }
}

TEST(timing, works_on_a_queue_that_has_already_run_kernels) {
  uint64_t *span = pinned_memory(2 * sizeof *span);
  check_device_works();
  ol_event_handle_t start = new_profiling_event(queue);
  linger_ms(span, 2);
  COMPARE(finish_pair(start, new_profiling_event(queue)), >=, 2 - CLOCK_ERROR_MS);
}

TEST(timing, counts_idle_time_and_host_functions) {
  ol_event_handle_t start = new_profiling_event(queue);
  OK(olSyncEvent(start));
  sleep_ms(3);
  hold(queue);
  ol_event_handle_t end = new_profiling_event(queue);
  sleep_ms(3);
  release_hold();
  COMPARE(finish_pair(start, end), >=, 6 - CLOCK_ERROR_MS);
}

TEST(timing, is_repeatable_signed_and_zero_for_one_event) {
  ol_event_handle_t start = new_profiling_event(queue);
  slow_work(queue);
  ol_event_handle_t end = new_profiling_event(queue);
  OK(olSyncQueue(queue));
  float first = elapsed_ms(start, end);
  COMPARE(first, >, 0);
  EQUAL(elapsed_ms(end, start), -first);
  EQUAL(elapsed_ms(end, end), 0);
  settle();
  EQUAL(finish_pair(start, end), first);
}

TEST(timing, spans_two_queues_even_destroyed_ones) {
  uint64_t *span = pinned_memory(2 * sizeof *span);
  ol_queue_handle_t other = new_queue(device);
  ol_event_handle_t start = new_profiling_event(queue);
  linger_ms(span, 2);
  order_after(other, queue);
  ol_event_handle_t end = new_profiling_event(other);
  OK(olDestroyQueue(other));
  COMPARE(finish_pair(start, end), >=, 2 - CLOCK_ERROR_MS);
}

TEST(timing, is_refused_before_the_end_event_completes) {
  ol_event_handle_t start = new_profiling_event(queue);
  gate *door = occupy(queue);
  ol_event_handle_t end = new_profiling_event(queue);
  float elapsed = -5;
  REFUSED(UNKNOWN, olGetEventElapsedTime(start, end, &elapsed), "complete");
  REFUSED(UNKNOWN, olGetEventElapsedTime(end, start, &elapsed), "complete");
  EQUAL(elapsed, -5);
  open_gate(door);
  COMPARE(finish_pair(start, end), >, 0);
}

TEST(timing, is_refused_for_a_sync_only_event) {
  ol_event_handle_t timed = new_profiling_event(queue), plain = new_event(queue);
  OK(olSyncQueue(queue));
  float elapsed = -5;
  const char *flag = "OL_EVENT_FLAGS_ENABLE_PROFILING";
  REFUSED(INVALID_ARGUMENT, olGetEventElapsedTime(timed, plain, &elapsed), flag);
  REFUSED(INVALID_ARGUMENT, olGetEventElapsedTime(plain, timed, &elapsed), flag);
  EQUAL(elapsed, -5);
  finish_event(timed);
  finish_event(plain);
}

TEST(timing, is_refused_across_devices, .needs = TWO_GPUS) {
  ol_event_handle_t here = new_profiling_event(queue);
  OK(olSyncEvent(here));
  ol_device_handle_t others[] = {another_gpu(), host};
  for (size_t i = 0; i < LENGTH(others); i++) {
    ol_queue_handle_t other = new_queue(others[i]);
    ol_event_handle_t there = new_profiling_event(other), plain = new_event(other);
    finish_queue(other);
    float elapsed;
    REFUSED(INVALID_DEVICE, olGetEventElapsedTime(here, there, &elapsed));
    REFUSED(INVALID_ARGUMENT, olGetEventElapsedTime(here, plain, &elapsed));
    finish_event(there);
    finish_event(plain);
  }
  finish_event(here);
}

#endif
