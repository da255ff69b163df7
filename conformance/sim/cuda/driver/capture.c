// One capture at a time is modelled, in the global mode, and its graph is empty.
#include "capture.h"

#include "streams.h"

static __thread CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
static __thread bool is_capturing_thread;
static const stream *captured;
static bool is_spoilt;

CUresult capture_permits_call(void) {
  if (!captured || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
      (thread_mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL && !is_capturing_thread))
    return CUDA_SUCCESS;
  is_spoilt = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  TRY(driver_state(__func__));
  REQUIRE_VALUE(mode && (unsigned)*mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  CUstreamCaptureMode previous = thread_mode;
  thread_mode = *mode;
  ANSWER(mode, previous);
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  ENTER_DRIVER();
  FIND_STREAM(target, handle);
  REQUIRE(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, NOT_MODELLED("mode", mode));
  REQUIRE(!captured, NOT_MODELLED("simultaneous capture", 2));
  captured = target;
  is_capturing_thread = true;
  is_spoilt = false;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  ENTER_DRIVER();
  FIND_STREAM(target, handle);
  REQUIRE_VALUE(graph && target == captured && is_capturing_thread);
  captured = NULL;
  is_capturing_thread = false;
  *graph = is_spoilt ? NULL : new_record(1);
  return is_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  ENTER_DRIVER();
  REQUIRE_VALUE(graph);
  free(graph);
  return CUDA_SUCCESS;
}
