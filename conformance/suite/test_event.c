// Events as points on a queue.
#include "fixture.h"

TEST(event, on_an_idle_queue_is_complete) {
  ol_event_handle_t event = new_event(queue);
  CHECK(is_complete(event));
  finish_event(event);
}

TEST(event, names_its_queue) {
  ol_event_handle_t event = new_event(queue);
  CHECK(INFO(Event, ol_queue_handle_t, event, OL_EVENT_INFO_QUEUE) == queue);
  finish_event(event);
}

TEST(event, sync_waits_for_earlier_work) {
  uint32_t *word = pinned_memory(sizeof *word);
  slow_work(queue);
  RUN(queue, "store", word, 7u);
  ol_event_handle_t event = new_event(queue);
  for (int i = 0; i < 3; i++) {
    OK(olSyncEvent(event));
    EQUAL(*word, 7);
  }
  OK(olDestroyEvent(event));
}

TEST(event, sync_does_not_wait_for_later_work) {
  slow_work(queue);
  ol_event_handle_t event = new_event(queue);
  gate *door = occupy(queue);
  OK(olSyncEvent(event));
  CHECK(is_complete(event));
  OK(olDestroyEvent(event));
  open_gate(door);
}

TEST(event, is_incomplete_behind_a_running_kernel) {
  gate *door = occupy(queue);
  ol_event_handle_t event = new_event(queue);
  settle();
  CHECK(!is_complete(event));
  open_gate(door);
  OK(olSyncEvent(event));
  CHECK(is_complete(event));
  OK(olDestroyEvent(event));
}

TEST(event, is_incomplete_behind_a_host_function) {
  hold(queue);
  ol_event_handle_t event = new_event(queue);
  settle();
  CHECK(!is_complete(event));
  release_hold();
  OK(olSyncEvent(event));
  CHECK(is_complete(event));
  OK(olDestroyEvent(event));
}

TEST(event, completes_for_a_program_that_only_polls) {
  uint32_t *word = pinned_memory(sizeof *word), calls = 0;
  slow_work(queue);
  OK(olLaunchHostFunction(queue, count_call, &calls));
  RUN(queue, "store", word, 7u);
  ol_event_handle_t event = new_event(queue);
  while (!is_complete(event))
    sleep_ms(0.1);
  EQUAL(calls, 1);
  EQUAL(*word, 7);
  OK(olDestroyEvent(event));
}

TEST(event, outlives_its_queue) {
  uint32_t *word = pinned_memory(sizeof *word);
  ol_queue_handle_t brief = new_queue(device);
  slow_work(brief);
  RUN(brief, "store", word, 7u);
  ol_event_handle_t event = new_event(brief);
  OK(olDestroyQueue(brief));
  OK(olSyncEvent(event));
  EQUAL(*word, 7);
  CHECK(INFO(Event, ol_queue_handle_t, event, OL_EVENT_INFO_QUEUE) == brief);
  OK(olDestroyEvent(event));
}

TEST(event, can_be_queried_after_its_queue_is_destroyed) {
  ol_queue_handle_t brief = new_queue(device);
  gate *door = occupy(brief);
  ol_event_handle_t event = new_event(brief);
  OK(olDestroyQueue(brief));
  CHECK(!is_complete(event));
  open_gate(door);
  OK(olSyncEvent(event));
  CHECK(is_complete(event));
  OK(olDestroyEvent(event));
}

TEST(event, stays_complete_while_its_queue_moves_on) {
  uint32_t *counter = pinned_memory(sizeof *counter);
  RUN(queue, "increment", counter);
  ol_event_handle_t old = new_event(queue);
  for (size_t i = 0; i < scaled(5000, 20); i++)
    RUN(queue, "increment", counter);
  gate *door = occupy(queue);
  CHECK(is_complete(old));

  ol_queue_handle_t other = new_queue(device);
  uint32_t calls = 0;
  OK(olWaitEvents(other, &old, 1));
  OK(olLaunchHostFunction(other, count_call, &calls));
  finish_queue(other);
  EQUAL(calls, 1);
  finish_event(old);
  open_gate(door);
}

// `awaited` is blocked; nothing behind the wait may run until the caller unblocks it.
static uint32_t *enqueue_behind(ol_queue_handle_t awaited) {
  uint32_t *counter = pinned_memory(sizeof *counter);
  RUN(awaited, "advance", counter, 0u);
  order_after(queue, awaited);
  RUN(queue, "advance", counter, 1u);
  settle();
  EQUAL(*counter, 0);
  return counter;
}

TEST(event, destroyed_at_once_still_orders_behind_a_kernel) {
  ol_queue_handle_t first = new_queue(device);
  gate *door = occupy(first);
  uint32_t *counter = enqueue_behind(first);
  open_gate(door);
  OK(olSyncQueue(queue));
  EQUAL(*counter, 2);
  finish_queue(first);
}

TEST(event, destroyed_at_once_still_orders_behind_a_host_function) {
  ol_queue_handle_t first = new_queue(device);
  hold(first);
  uint32_t *counter = enqueue_behind(first);
  release_hold();
  OK(olSyncQueue(queue));
  EQUAL(*counter, 2);
  finish_queue(first);
}

TEST(event, after_a_wait_covers_the_awaited_work) {
  uint32_t *word = pinned_memory(sizeof *word);
  ol_queue_handle_t first = new_queue(device);
  slow_work(first);
  RUN(first, "store", word, 7u);
  order_after(queue, first);
  finish_event(new_event(queue));
  EQUAL(*word, 7);
  finish_queue(first);
}

// More than the five dependencies of one barrier packet or copy.
TEST(event, one_wait_takes_many) {
  enum { COUNT = 12 };
  uint32_t *words = pinned_memory(COUNT * sizeof *words),
           *copy = device_memory(COUNT * sizeof *copy);
  ol_queue_handle_t queues[COUNT];
  ol_event_handle_t events[COUNT];
  for (uint32_t i = 0; i < COUNT; i++) {
    queues[i] = new_queue(device);
    if (i % 5 == 1)
      slow_work(queues[i]);
    RUN(queues[i], "store", &words[i], i + 1);
    events[i] = new_event(queues[i]);
  }
  OK(olWaitEvents(queue, events, COUNT));
  OK(olMemcpy(queue, copy, device, words, host, COUNT * sizeof *words));
  OK(olSyncQueue(queue));
  const uint32_t *seen = download(copy, COUNT * sizeof *copy);
  for (size_t i = 0; i < COUNT; i++) {
    EQUAL(seen[i], i + 1);
    finish_event(events[i]);
    finish_queue(queues[i]);
  }
}

TEST(event, wait_for_none_or_its_own_queue_changes_nothing) {
  uint32_t *counter = pinned_memory(sizeof *counter);
  RUN(queue, "advance", counter, 0u);
  ol_event_handle_t event = new_event(queue), own[] = {event, event};
  OK(olWaitEvents(queue, own, 0));
  OK(olWaitEvents(queue, own, 2));
  RUN(queue, "advance", counter, 1u);
  OK(olSyncQueue(queue));
  EQUAL(*counter, 2);
  finish_event(event);
}

TEST(event, two_queues_take_turns) {
  uint32_t *counter = pinned_memory(sizeof *counter), turns = scaled(1000, 30);
  ol_queue_handle_t queues[] = {queue, new_queue(device)};
  for (uint32_t i = 0; i < turns; i++) {
    RUN(queues[i % 2], "advance", counter, i);
    order_after(queues[1 - i % 2], queues[i % 2]);
  }
  finish_queue(queues[1]);
  EQUAL(*counter, turns);
}

TEST(event, orders_a_gpu_and_the_host, .needs = GPU) {
  uint32_t *counter = pinned_memory(sizeof *counter), turns = scaled(200, 10);
  ol_queue_handle_t on_host = new_queue(host);
  ol_symbol_handle_t host_advance = kernel_in(load_on(host, "basic", "host"), "advance");
  for (uint32_t i = 0; i < turns; i += 2) {
    RUN(queue, "advance", counter, i);
    order_after(on_host, queue);
    OK(launch_on(on_host, host, host_advance, ONE_THREAD, ARGUMENTS(counter, i + 1)));
    order_after(queue, on_host);
  }
  OK(olSyncQueue(queue));
  EQUAL(*counter, turns);
  finish_queue(on_host);
}

static ol_event_handle_t shared_event;
static uint32_t *shared_word;

static void *sync_shared_event(void *unused) {
  OK(olSyncEvent(shared_event));
  EQUAL(*shared_word, 7);
  return unused;
}

TEST(event, wakes_every_thread_that_syncs_it) {
  shared_word = pinned_memory(sizeof *shared_word);
  slow_work(queue);
  RUN(queue, "store", shared_word, 7u);
  shared_event = new_event(queue);
  run_threads(4, sync_shared_event);
  OK(olDestroyEvent(shared_event));
}
