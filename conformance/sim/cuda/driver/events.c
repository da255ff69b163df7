#include "events.h"
#include "printing.h"

#include "capture.h"
#include "handles.h"
#include "streams.h"

enum { CLOCK_STEP_NS = 512 };

typedef struct CUevent_st {
  context *context;
  bool has_timing, was_recorded;
  work *mark;           // of the latest record, unless that needed none
  uint64_t unmarked_ns; // when a record without a mark was made
  LIST_ENTRY(CUevent_st) link;
} event;

static handle_set handles = {.noun = "event"};

static CUresult check_event(CUevent handle) {
  TRY(context_is_optional());
  REQUIRE(handle_object(&handles, (uintptr_t)handle), CUDA_ERROR_INVALID_HANDLE);
  return context_state(handle->context);
}

static bool is_complete(const event *event) { return !event->mark || event->mark->done; }

static void destroy(event *destroyed) {
  LIST_REMOVE(destroyed, link);
  handle_remove(&handles, destroyed);
  work_drop(destroyed->mark);
  counters.live_events--;
  free(destroyed);
}

uint64_t events_close(context *closed) {
  uint64_t count = 0;
  for (; !LIST_EMPTY(&closed->events); count++)
    destroy(LIST_FIRST(&closed->events));
  return count;
}

CUresult cuEventCreate(CUevent *result, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(result);
  REQUIRE_FLAGS(flags, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
  MAY_FAIL();
  event *created = new_record(sizeof *created);
  created->context = current;
  created->has_timing = !(flags & CU_EVENT_DISABLE_TIMING);
  LIST_INSERT_HEAD(&current->events, created, link);
  handle_add(&handles, created);
  counters.events_created++;
  counters.live_events++;
  ANSWER(result, created);
}

CUresult cuEventDestroy(CUevent event) {
  ENTER_DRIVER();
  TRY(check_event(event));
  destroy(event);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  ENTER_DRIVER();
  TRY(check_event(event));
  FIND_STREAM(target, handle);
  REQUIRE_RULE(event->context == target->context, CUDA_ERROR_INVALID_HANDLE,
               "an event was recorded in a stream of another context");
  MAY_FAIL();
  ++*(event->has_timing ? &counters.timing_records : &counters.no_timing_records);
  event->was_recorded = true;
  work_drop(event->mark);
  event->mark = stream_prepare(target) ? work_retain(new_record(sizeof(work))) : NULL;
  if (event->mark)
    return stream_add(target, event->mark);
  if (event->has_timing)
    event->unmarked_ns = now_ns();
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  ENTER_DRIVER();
  TRY(check_event(event));
  TRY(capture_permits_call());
  return is_complete(event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER_DRIVER();
  TRY(check_event(event));
  TRY(capture_permits_call());
  context *owner = event->context;
  CUresult outcome = event->mark ? work_await(event->mark) : CUDA_SUCCESS;
  printing_flush(owner);
  return outcome;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  ENTER_DRIVER();
  FIND_STREAM(target, handle);
  TRY(check_event(event));
  REQUIRE_FLAGS(flags, CU_EVENT_WAIT_DEFAULT);
  counters.event_waits++;
  timeline_add_wait(target->line, event->mark);
  return timeline_await_room(target->line);
}

static int64_t clock_steps(const event *event) {
  return (event->mark ? event->mark->done_ns : event->unmarked_ns) / CLOCK_STEP_NS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  ENTER_DRIVER();
  REQUIRE_VALUE(milliseconds);
  TRY(check_event(start));
  TRY(check_event(end));
  REQUIRE(start->context == end->context && start->has_timing && end->has_timing &&
              start->was_recorded && end->was_recorded,
          CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(is_complete(start) && is_complete(end), CUDA_ERROR_NOT_READY);
  ANSWER(milliseconds, (float)((clock_steps(end) - clock_steps(start)) * CLOCK_STEP_NS / 1e6));
}

// LLVM 22 looks this function up under its first version's name.
#undef cuEventDestroy
extern __typeof__(cuEventDestroy_v2) cuEventDestroy
    __attribute__((alias("cuEventDestroy_v2"), visibility("default")));
