// Another library's work on a queue's own stream.
#include "fixture.h"

#if OL_ABI >= 23
#include <OffloadExtensions.h>

static uint32_t is_open;

static void wait_until_open(void *unused) {
  (void)unused;
  await_value(&is_open, 1);
}

static void open_up(void) { __atomic_store_n(&is_open, 1, __ATOMIC_SEQ_CST); }

// Copies the first word to the second, once it is let. The driver wants a current context for it.
static void copy_when_open(void *stream, void *words) {
  CUDA(cuLaunchHostFunc, stream, wait_until_open, (void *)NULL);
  CUDA(cuMemcpyDtoDAsync_v2, (uint32_t *)words + 1, words, sizeof(uint32_t), stream);
}

TEST(lending, orders_the_librarys_work_with_the_queues, .needs = NVIDIA) {
  uint32_t *words = device_memory(12), *out = pinned_memory(4), five = 5;
  slow_work(queue);
  OK(olLaunchHostFunction(queue, count_call, out));
  OK(olMemFill(queue, words, sizeof five, &five, sizeof five));
  ol_event_handle_t before = new_event(queue);
  OK(olxLendQueueStream(queue, copy_when_open, words));
  ol_event_handle_t after = new_event(queue);
  ol_queue_handle_t other = new_queue(device);
  OK(olWaitEvents(other, &after, 1));
  OK(olMemcpy(other, out, host, words + 1, device, sizeof *out));
  finish_event(before);
  settle();
  CHECK(!is_complete(after) && *out == 1);
  open_up();
  finish_queue(other);
  EQUAL(*out, 5);
  finish_event(after);
}

TEST(lending, keeps_a_queue_busy_and_freed_memory_alive, .needs = NVIDIA) {
  void *words, *next;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 8, &words));
  OK(olxLendQueueStream(queue, copy_when_open, words));
  CHECK(!INFO(Queue, bool, queue, OL_QUEUE_INFO_EMPTY));
  OK(olMemFree(words));
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 8, &next));
  CHECK(next != words);
  open_up();
  OK(olMemFree(next));
}

// So many come and go that idle queues lose their streams.
static void churn_queues_and_copy(void *stream, void *words) {
  ol_queue_handle_t others[600];
  for (size_t i = 0; i < LENGTH(others); i++) {
    OK(olMemFill(others[i] = new_queue(device), words, 1, "\7", 4));
    OK(olSyncQueue(others[i]));
  }
  for (size_t i = 0; i < LENGTH(others); i++)
    finish_queue(others[i]);
  REFUSED(INVALID_ARGUMENT, olShutDown(), "borrowed");
  copy_when_open(stream, words);
}

TEST(lending, lets_the_borrower_use_the_api, .needs = NVIDIA) {
  uint32_t *words = device_memory(8);
  OK(olxLendQueueStream(queue, churn_queues_and_copy, words));
  settle();
  CHECK(!INFO(Queue, bool, queue, OL_QUEUE_INFO_EMPTY));
  open_up();
  OK(olSyncQueue(queue));
  EQUAL(*(uint32_t *)download(words + 1, 4), 0x07070707);
}

static void never(void *stream, void *unused) {
  (void)unused;
  FAIL("it was lent %p", stream);
}

static void borrow_own_stream(void *unused) {
  if (on_cuda())
    REFUSED(INVALID_ARGUMENT, olxLendQueueStream(queue, never, unused), "deadlock");
  else
    REFUSED(UNSUPPORTED, olxLendQueueStream(queue, never, unused), "stream");
}

TEST(lending, is_refused_where_it_cannot_work) {
  REFUSED(INVALID_NULL_HANDLE, olxLendQueueStream(NULL, never, NULL));
  REFUSED(INVALID_NULL_POINTER, olxLendQueueStream(queue, NULL, NULL));
  OK(olLaunchHostFunction(queue, borrow_own_stream, NULL));
  OK(olSyncQueue(queue));
}

#endif
