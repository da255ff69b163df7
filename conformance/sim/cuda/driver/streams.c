#include "streams.h"

#include "capture.h"
#include "handles.h"
#include "printing.h"

static handle_set handles = {.noun = "stream"};

stream *stream_create(context *owner, unsigned flags) {
  stream *created = new_record(sizeof *created);
  created->context = owner;
  created->is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
  created->line = timeline_create(owner);
  return created;
}

static void free_stream(stream *freed) {
  timeline_abandon(freed->line);
  free(freed);
}

static void destroy(stream *destroyed) {
  // What a blocking stream leaves behind still comes before the default stream's next work.
  if (destroyed->is_blocking)
    timeline_add_wait(destroyed->context->default_stream->line, destroyed->line->last);
  LIST_REMOVE(destroyed, link);
  handle_remove(&handles, destroyed);
  counters.live_streams--;
  free_stream(destroyed);
}

uint64_t streams_close(context *closed) {
  uint64_t count = 0;
  for (; !LIST_EMPTY(&closed->streams); count++)
    destroy(LIST_FIRST(&closed->streams));
  free_stream(closed->default_stream);
  closed->default_stream = NULL;
  return count;
}

CUresult stream_find(const char *function, CUstream handle, stream **found) {
  REQUIRE_RULE(handle != CU_STREAM_PER_THREAD, CUDA_ERROR_NOT_SUPPORTED,
               "%s: the per-thread default stream is not modelled", function);
  if (!handle || handle == CU_STREAM_LEGACY) {
    context *current;
    TRY(context_current(function, &current));
    ANSWER(found, current->default_stream);
  }
  *found = handle_object(&handles, (uintptr_t)handle);
  return *found ? context_state(handle->context) : CUDA_ERROR_INVALID_HANDLE;
}

bool stream_prepare(stream *target) {
  const context *owner = target->context;
  if (target == owner->default_stream) {
    const stream *other;
    LIST_FOREACH(other, &owner->streams, link) {
      if (other->is_blocking)
        timeline_add_wait(target->line, other->line->last);
    }
  } else if (target->is_blocking) {
    timeline_add_wait(target->line, owner->default_stream->line->last);
  }
  return !timeline_skips_work(target->line);
}

CUresult stream_add(stream *target, work *added) {
  timeline_add(target->line, added);
  return timeline_await_room(target->line);
}

CUresult stream_await(stream *target) {
  if (target == target->context->default_stream)
    stream_prepare(target);
  return target->line->last ? work_await(target->line->last) : CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *result, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(result);
  REQUIRE_FLAGS(flags, CU_STREAM_NON_BLOCKING);
  MAY_FAIL();
  stream *created = stream_create(current, flags);
  LIST_INSERT_HEAD(&current->streams, created, link);
  handle_add(&handles, created);
  counters.live_streams++;
  ANSWER(result, created);
}

CUresult cuStreamDestroy(CUstream handle) {
  ENTER_DRIVER();
  REQUIRE(handle_object(&handles, (uintptr_t)handle), CUDA_ERROR_INVALID_HANDLE);
  TRY(context_state(handle->context));
  destroy(handle);
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
  ENTER_DRIVER();
  TRY(context_is_optional());
  FIND_STREAM(target, handle);
  TRY(capture_permits_call());
  REQUIRE(!target->line->last, CUDA_ERROR_NOT_READY);
  if (target == target->context->default_stream) {
    const stream *other;
    LIST_FOREACH(other, &target->context->streams, link) {
      REQUIRE(!other->is_blocking || !other->line->last, CUDA_ERROR_NOT_READY);
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
  ENTER_DRIVER();
  // Even a failed context gives up its text.
  if ((uintptr_t)handle > (uintptr_t)CU_STREAM_PER_THREAD &&
      handle_object(&handles, (uintptr_t)handle) && handle->context->error)
    printing_flush(handle->context);
  FIND_STREAM(target, handle);
  TRY(capture_permits_call());
  context *owner = target->context;
  CUresult outcome = stream_await(target);
  printing_flush(owner);
  return outcome;
}

typedef struct host_call {
  work work;
  CUhostFn function;
  CUstreamCallback callback;
  CUstream handle;
  void *data;
} host_call;

// After a fault a callback is told of it, and a host function is dropped.
static CUresult run_host_call(work *work) {
  const host_call *call = (host_call *)work;
  lock_model();
  printing_flush(work->context);
  unlock_model();
  if (call->callback)
    call->callback(call->handle, work->context->error, call->data);
  else if (!work->context->error)
    call->function(call->data);
  return CUDA_SUCCESS;
}

static CUresult add_host_call(stream *target, host_call call) {
  MAY_FAIL();
  stream_prepare(target);
  call.work = (work){.kind = WORK_HOST_FUNCTION, .run = run_host_call};
  return stream_add(target, memcpy(new_record(sizeof call), &call, sizeof call));
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data) {
  ENTER_DRIVER();
  FIND_STREAM(target, handle);
  REQUIRE_VALUE(function);
  return add_host_call(target, (host_call){.function = function, .data = data});
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void *data,
                             unsigned flags) {
  ENTER_DRIVER();
  FIND_STREAM(target, handle);
  REQUIRE_VALUE(callback && flags == 0);
  return add_host_call(target, (host_call){.callback = callback, .handle = handle, .data = data});
}
