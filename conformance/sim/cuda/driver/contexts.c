#include "contexts.h"
#include "printing.h"

#include "allocations.h"
#include "events.h"
#include "guard.h"
#include "handles.h"
#include "modules.h"
#include "streams.h"

enum { DEEPEST_STACK = 64, MOST_STACK_BYTES = 512 * 1024 };
// How long the kernels of a failed context get to end by themselves.
enum { GRACE_NS = 100000000 };
enum { MODELLED_FLAGS = CU_CTX_SCHED_MASK | CU_CTX_MAP_HOST };

static handle_set handles = {.noun = "context"};
static context *primaries[MOST_GPUS];
static bell context_closed;

static __thread context *stack[DEEPEST_STACK];
static __thread unsigned depth;

CUresult context_state(const context *context) {
  return context->stage == CONTEXT_UP ? context->error : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_from_handle(CUcontext handle) {
  return handle_object(&handles, (uintptr_t)handle) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult context_current(const char *function, context **current) {
  REQUIRE_RULE(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "%s needs a current context", function);
  *current = stack[depth - 1];
  return context_state(*current);
}

CUresult context_is_optional(void) {
  return insists_on_context && depth == 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

static context *new_context(device *gpu) {
  context *created = new_record(sizeof *created);
  created->device = gpu;
  handle_add(&handles, created);
  return created;
}

static void open_context(context *opened) {
  opened->stage = CONTEXT_UP;
  opened->error = CUDA_SUCCESS;
  opened->limits[CU_LIMIT_STACK_SIZE] = KIB;
  opened->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = MIB;
  opened->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB;
  opened->reachable_devices = 1u << opened->device->ordinal;
  opened->default_stream = stream_create(opened, CU_STREAM_DEFAULT);
  counters.live_contexts++;
}

static void close_context(context *closed, bool leftovers_are_leaks) {
  if (closed->stage != CONTEXT_UP)
    return;
  closed->stage = CONTEXT_CLOSING;
  while (closed->unfinished_work > 0)
    if (!work_await_idle(closed, now_ns() + GRACE_NS) && closed->error)
      guard_stop_kernels(closed);
  printing_flush(closed);
  uint64_t modules = modules_close(closed), allocations = allocations_close(closed);
  uint64_t events = events_close(closed), streams = streams_close(closed);
  // A failed context refuses to take anything back.
  if (leftovers_are_leaks && !closed->error) {
    report_leak(modules, "modules");
    report_leak(allocations, "allocations or registered ranges");
    report_leak(events, "events");
    report_leak(streams, "streams");
  }
  for (size_t i = 0; i < LENGTH_OF(primaries); i++)
    if (primaries[i] && primaries[i] != closed && closed->is_primary)
      primaries[i]->reachable_devices &= ~(1u << closed->device->ordinal);
  closed->stage = CONTEXT_DOWN;
  counters.live_contexts--;
  bell_ring(&context_closed);
}

static context *primary_of(CUdevice ordinal) {
  if (!device_at(ordinal))
    return NULL;
  if (!primaries[ordinal]) {
    primaries[ordinal] = new_context(device_at(ordinal));
    primaries[ordinal]->is_primary = true;
  }
  while (primaries[ordinal]->stage == CONTEXT_CLOSING)
    bell_await(&context_closed, NEVER);
  return primaries[ordinal];
}

#define ENTER_PRIMARY(ordinal)                                                                     \
  ENTER_DRIVER();                                                                                  \
  context *primary = primary_of(ordinal);                                                          \
  REQUIRE(primary, CUDA_ERROR_INVALID_DEVICE)

CUresult cuDevicePrimaryCtxRetain(CUcontext *result, CUdevice ordinal) {
  ENTER_PRIMARY(ordinal);
  REQUIRE_VALUE(result);
  MAY_FAIL();
  if (primary->stage == CONTEXT_DOWN)
    open_context(primary);
  primary->retains++;
  ANSWER(result, primary);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
  ENTER_PRIMARY(ordinal);
  REQUIRE_RULE(primary->retains > 0, CUDA_ERROR_INVALID_CONTEXT,
               "a primary context was released more often than it was retained");
  if (--primary->retains == 0)
    close_context(primary, true);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice ordinal) {
  ENTER_PRIMARY(ordinal);
  close_context(primary, false);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned *flags, int *active) {
  ENTER_PRIMARY(ordinal);
  REQUIRE_VALUE(flags && active);
  *flags = primary->flags;
  ANSWER(active, primary->stage == CONTEXT_UP);
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice ordinal, unsigned flags) {
  ENTER_PRIMARY(ordinal);
  REQUIRE_FLAGS(flags, MODELLED_FLAGS);
  primary->flags = flags;
  return CUDA_SUCCESS;
}

static CUresult push(context *pushed) {
  REQUIRE_RULE(depth < DEEPEST_STACK, CUDA_ERROR_OUT_OF_MEMORY,
               "a thread has pushed %u contexts without popping them", depth);
  stack[depth++] = pushed;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *result, unsigned flags, CUdevice ordinal) {
  ENTER_DRIVER();
  REQUIRE_VALUE(result);
  REQUIRE_FLAGS(flags, MODELLED_FLAGS);
  REQUIRE(device_at(ordinal), CUDA_ERROR_INVALID_DEVICE);
  MAY_FAIL();
  context *created = new_context(device_at(ordinal));
  TRY(push(created));
  open_context(created);
  ANSWER(result, created);
}

CUresult cuCtxDestroy(CUcontext destroyed) {
  ENTER_DRIVER();
  TRY(context_from_handle(destroyed));
  REQUIRE_RULE(!destroyed->is_primary && destroyed->stage == CONTEXT_UP, CUDA_ERROR_INVALID_CONTEXT,
               "cuCtxDestroy was given a primary or a destroyed context");
  if (depth > 0 && stack[depth - 1] == destroyed)
    depth--;
  close_context(destroyed, false);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *result) {
  TRY(driver_state(__func__));
  REQUIRE_VALUE(result);
  ANSWER(result, depth > 0 ? stack[depth - 1] : NULL);
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  ENTER_DRIVER();
  if (handle)
    TRY(context_from_handle(handle));
  depth -= depth > 0;
  return handle ? push(handle) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  ENTER_DRIVER();
  REQUIRE_VALUE(handle);
  TRY(context_from_handle(handle));
  return push(handle);
}

CUresult cuCtxPopCurrent(CUcontext *popped) {
  TRY(driver_state(__func__));
  REQUIRE_RULE(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "cuCtxPopCurrent found no context to pop");
  depth--;
  if (popped)
    *popped = stack[depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *ordinal) {
  // Programs use this call to ask whether there is a context, so having none breaks no rule.
  TRY(driver_state(__func__));
  REQUIRE_VALUE(ordinal);
  REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  ANSWER(ordinal, stack[depth - 1]->device->ordinal);
}

CUresult cuCtxSynchronize(void) {
  ENTER_CONTEXT();
  CUresult outcome = work_await_context(current);
  printing_flush(current);
  return outcome;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(flags == 0);
  TRY(context_from_handle(peer));
  REQUIRE(peer != current && peer->stage == CONTEXT_UP, CUDA_ERROR_INVALID_CONTEXT);
  REQUIRE(devices_are_peers(current->device, peer->device), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  uint32_t bit = 1u << peer->device->ordinal;
  REQUIRE(!(current->reachable_devices & bit), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  MAY_FAIL();
  current->reachable_devices |= bit;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(value);
  REQUIRE((unsigned)limit < MODELLED_LIMITS, NOT_MODELLED("limit", limit));
  ANSWER(value, current->limits[limit]);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  ENTER_CONTEXT();
  REQUIRE((unsigned)limit < MODELLED_LIMITS, NOT_MODELLED("limit", limit));
  if (limit == CU_LIMIT_STACK_SIZE) {
    REQUIRE_VALUE(value <= MOST_STACK_BYTES);
    // The stacks are replaced at once, so nothing may be using them.
    TRY(work_await_context(current));
  }
  REQUIRE(value <= settings.gpu_memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  current->limits[limit] = round_up(value, 16);
  return CUDA_SUCCESS;
}
