// Queues: their order, their independence, and host functions on them.
#include "fixture.h"

static bool is_empty(ol_queue_handle_t asked) {
  bool empty = INFO(Queue, bool, asked, OL_QUEUE_INFO_EMPTY);
#if OL_ABI >= 23
  bool finished = !empty;
  OK(olQueryQueue(asked, &finished));
  OK(olQueryQueue(asked, NULL));
  // The last of the work may end between the two questions.
  CHECK(finished || !empty);
  return finished && empty;
#else
  return empty;
#endif
}

TEST(queue, starts_empty_on_its_device) {
  CHECK(INFO(Queue, ol_device_handle_t, queue, OL_QUEUE_INFO_DEVICE) == device);
  CHECK(is_empty(queue));
  OK(olSyncQueue(queue));
}

TEST(queue, is_busy_until_its_work_ends) {
  gate *door = occupy(queue);
  CHECK(!INFO(Queue, bool, queue, OL_QUEUE_INFO_EMPTY));
#if OL_ABI >= 23
  bool finished = true;
  OK(olQueryQueue(queue, &finished));
  CHECK(!finished);
#endif
  hold(queue);
  open_gate(door);
  settle();
  CHECK(!is_empty(queue));
  release_hold();
  while (!is_empty(queue))
    sleep_ms(0.1);
}

TEST(queue, runs_launches_in_order) {
  uint32_t *counter = pinned_memory(sizeof *counter), count = scaled(10000, 100);
  for (uint32_t i = 0; i < count; i++)
    RUN(queue, "advance", counter, i);
  OK(olSyncQueue(queue));
  EQUAL(*counter, count);
}

TEST(queue, destroy_neither_waits_nor_cancels) {
  uint32_t *word = pinned_memory(sizeof *word);
  ol_queue_handle_t brief = new_queue(device);
  gate *door = occupy(brief);
  RUN(brief, "store", word, 6u);
  OK(olLaunchHostFunction(brief, count_call, word));
  OK(olDestroyQueue(brief));
  EQUAL(*word, 0);
  open_gate(door);
  await_value(word, 7);
}

enum { THREADS = 4 };
static uint32_t *counters;

static void *launch_and_sync(void *index) {
  uint32_t *own = &counters[(size_t)index];
  for (uint32_t i = 0; i < scaled(500, 20); i++) {
    RUN(queue, "advance", own, i);
    RUN(queue, "increment", &counters[THREADS]);
    if (i % 5 == 4) {
      OK(olSyncQueue(queue));
      EQUAL(*own, i + 1);
    }
  }
  return NULL;
}

TEST(queue, is_shared_by_threads) {
  counters = pinned_memory((THREADS + 1) * sizeof *counters);
  run_threads(THREADS, launch_and_sync);
  EQUAL(counters[THREADS], THREADS * scaled(500, 20));
}

static gate *shared_door;

// The first thread waits for a kernel that only the second can end.
static void *sync_or_carry_on(void *index) {
  if (index == 0) {
    OK(olSyncQueue(queue));
    CHECK(shared_door->open);
  } else {
    settle();
    CHECK(!INFO(Queue, bool, queue, OL_QUEUE_INFO_EMPTY));
    RUN(queue, "increment", counters);
    OK(olDestroyEvent(new_event(queue)));
    open_gate(shared_door);
  }
  return NULL;
}

TEST(queue, stays_usable_while_a_thread_syncs_it) {
  counters = pinned_memory(sizeof *counters);
  shared_door = occupy(queue);
  run_threads(2, sync_or_carry_on);
  OK(olSyncQueue(queue));
  EQUAL(*counters, 1);
}

TEST(queue, takes_4000_launches_behind_a_running_kernel) {
  // A CUDA stream takes about a thousand.
  uint32_t *counter = pinned_memory(sizeof *counter), count = scaled(on_cuda() ? 900 : 4000, 600);
  gate *door = occupy(queue);
  for (uint32_t i = 0; i < count; i++)
    RUN(queue, "advance", counter, i);
  open_gate(door);
  OK(olSyncQueue(queue));
  EQUAL(*counter, count);
}

static void advance_on_host(void *position) {
  EQUAL(*counters, (size_t)position);
  ++*counters;
}

TEST(queue, runs_host_functions_once_and_in_order) {
  counters = pinned_memory(sizeof *counters);
  size_t count = scaled(1000, 100);
  for (size_t i = 0; i < count; i++)
    OK(olLaunchHostFunction(queue, advance_on_host, (void *)i));
  OK(olSyncQueue(queue));
  EQUAL(*counters, count);
}

TEST(queue, orders_host_functions_with_kernels) {
  counters = pinned_memory(sizeof *counters);
  uint32_t count = scaled(1000, 40);
  for (uint32_t i = 0; i < count; i += 2) {
    RUN(queue, "advance", counters, i);
    OK(olLaunchHostFunction(queue, advance_on_host, (void *)(size_t)(i + 1)));
  }
  OK(olSyncQueue(queue));
  EQUAL(*counters, count);
}

static void record_thread(void *thread) { *(pthread_t *)thread = pthread_self(); }

TEST(queue, runs_host_functions_on_another_thread) {
  pthread_t thread = pthread_self();
  OK(olLaunchHostFunction(queue, record_thread, &thread));
  OK(olSyncQueue(queue));
  CHECK(!pthread_equal(thread, pthread_self()));
}

TEST(queue, held_does_not_delay_32_others) {
  uint32_t *late = pinned_memory(sizeof *late), *words = device_memory(32 * sizeof *words);
  hold(queue);
  RUN(queue, "store", late, 1u);
  OK(olMemcpy(queue, words, device, late, host, sizeof *late));

  ol_queue_handle_t others[32];
  uint32_t results[32];
  for (uint32_t i = 0; i < 32; i++) {
    others[i] = new_queue(device);
    RUN(others[i], "store", &words[i], i);
    OK(olMemcpy(others[i], &results[i], host, &words[i], device, sizeof *words));
    OK(olLaunchHostFunction(others[i], count_call, &results[i]));
  }
  for (size_t i = 0; i < 32; i++) {
    finish_queue(others[i]);
    EQUAL(results[i], i + 1);
  }
  EQUAL(*late, 0);
  release_hold();
}

static void meet(void *barrier) { pthread_barrier_wait(barrier); }

TEST(queue, host_functions_of_different_queues_block_together) {
  ol_queue_handle_t queues[16];
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, LENGTH(queues));
  for (size_t i = 0; i < LENGTH(queues); i++) {
    queues[i] = new_queue(device);
    OK(olLaunchHostFunction(queues[i], meet, &barrier));
  }
  for (size_t i = 0; i < LENGTH(queues); i++)
    finish_queue(queues[i]);
}

TEST(queue, held_accepts_100000_launches, .seconds = 90) {
  uint32_t *counter = pinned_memory(sizeof *counter), count = scaled(100000, 200);
  hold(queue);
  for (uint32_t i = 0; i < count; i++)
    RUN(queue, "advance", counter, i);
  EQUAL(*counter, 0);
  release_hold();
  OK(olSyncQueue(queue));
  EQUAL(*counter, count);
}

static void *chain_queues(void *unused) {
  uint32_t *counter = pinned_memory(sizeof *counter), launches = 0;
  size_t count = scaled(200000, 200);
  hold(queue);
  ol_event_handle_t last = new_event(queue);
  for (size_t i = 0; i < count; i++) {
    ol_queue_handle_t link = new_queue(device);
    OK(olWaitEvents(link, &last, 1));
    OK(olDestroyEvent(last));
    if (i % (count / 10) == 0)
      RUN(link, "advance", counter, launches++);
    last = new_event(link);
    OK(olDestroyQueue(link));
  }
  EQUAL(*counter, 0);
  release_hold();
  finish_event(last);
  EQUAL(*counter, launches);
  return unused;
}

TEST(queue, chain_of_200000_finishes_on_a_small_stack, .seconds = 90) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  EQUAL(pthread_attr_setstacksize(&small, 256 * KIB), 0);
  EQUAL(pthread_setattr_default_np(&small), 0);
  run_threads(1, chain_queues);
}

static void use_another_queue(void *word) {
  ol_queue_handle_t other = new_queue(device);
  RUN(other, "advance", word, 0u);
  finish_queue(other);
  OK(launch(NULL, kernel("advance"), ONE_THREAD, ARGUMENTS(word, 1u)));
}

TEST(queue, host_function_may_wait_for_other_work) {
  uint32_t *counter = pinned_memory(sizeof *counter);
  OK(olLaunchHostFunction(queue, use_another_queue, counter));
  RUN(queue, "advance", counter, 2u);
  OK(olSyncQueue(queue));
  EQUAL(*counter, 3);
}

static void extend_and_destroy(void *own) {
  RUN(own, "store", counters, 7u);
  OK(olDestroyQueue(own));
}

TEST(queue, host_function_may_extend_and_destroy_its_queue) {
  counters = pinned_memory(sizeof *counters);
  ol_queue_handle_t own = new_queue(device);
  slow_work(own);
  OK(olLaunchHostFunction(own, extend_and_destroy, own));
  await_value(counters, 7);
}

static uint32_t refusals;

static void sync_in_vain(void *awaited) {
  REFUSED(INVALID_ARGUMENT, olSyncQueue(awaited), "host function");
  ol_event_handle_t event = new_event(awaited);
  REFUSED(INVALID_ARGUMENT, olSyncEvent(event), "host function");
  OK(olDestroyEvent(event));
  count_call(&refusals);
}

TEST(queue, host_function_that_syncs_its_queue_is_refused) {
  slow_work(queue);
  OK(olLaunchHostFunction(queue, sync_in_vain, queue));
  OK(olSyncQueue(queue));
  EQUAL(refusals, 1);
  check_device_works();
}

TEST(queue, host_function_that_syncs_a_dependent_queue_is_refused) {
  ol_queue_handle_t second = new_queue(device), third = new_queue(device);
  hold(queue);
  OK(olLaunchHostFunction(queue, sync_in_vain, third));
  order_after(second, queue);
  order_after(third, second);
  release_hold();
  await_value(&refusals, 1);
  finish_queue(third);
  finish_queue(second);
}

static pthread_barrier_t both_running;

static void sync_the_other(void *other) {
  pthread_barrier_wait(&both_running);
  ol_result_t result = olSyncQueue(other);
  if (result) {
    REFUSED(INVALID_ARGUMENT, result, "host function");
    count_call(&refusals);
  }
}

TEST(queue, host_functions_that_sync_each_other_do_not_deadlock) {
  ol_queue_handle_t other = new_queue(device);
  pthread_barrier_init(&both_running, NULL, 3);
  OK(olLaunchHostFunction(queue, sync_the_other, other));
  OK(olLaunchHostFunction(other, sync_the_other, queue));
  pthread_barrier_wait(&both_running);
  OK(olSyncQueue(queue));
  finish_queue(other);
  COMPARE(refusals, >=, 1);
}

static void sync_earlier_event(void *event) {
  finish_event(event);
  count_call(counters);
}

TEST(queue, host_function_may_sync_an_earlier_event_of_its_queue) {
  counters = pinned_memory(sizeof *counters);
  slow_work(queue);
  OK(olLaunchHostFunction(queue, sync_earlier_event, new_event(queue)));
  OK(olSyncQueue(queue));
  EQUAL(*counters, 1);
}

TEST(queue, does_not_wait_for_the_long_kernels_of_seven_others, .needs = AMD) {
  uint32_t *word = pinned_memory(sizeof *word);
  ol_queue_handle_t busy[7];
  gate *doors[LENGTH(busy)];
  for (size_t i = 0; i < LENGTH(busy); i++)
    doors[i] = occupy(busy[i] = new_queue(device));
  slow_work(queue);
  RUN(queue, "store", word, 1u);
  OK(olSyncQueue(queue));
  EQUAL(*word, 1);
  for (size_t i = 0; i < LENGTH(busy); i++)
    open_gate(doors[i]), finish_queue(busy[i]);
}
