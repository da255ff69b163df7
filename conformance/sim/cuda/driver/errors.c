// Names and descriptions of the results that this driver returns.
#include "base.h"

#define FAILURE(name, text) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, text}

static const struct description {
  CUresult result;
  const char *name, *text;
} descriptions[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "the call succeeded"},
    FAILURE(INVALID_VALUE, "an argument is out of range"),
    FAILURE(OUT_OF_MEMORY, "memory has run out"),
    FAILURE(NOT_INITIALIZED, "the driver has not been started in this process"),
    FAILURE(DEINITIALIZED, "the driver has been torn down"),
    FAILURE(NO_DEVICE, "there is no GPU"),
    FAILURE(INVALID_DEVICE, "no GPU has this number"),
    FAILURE(INVALID_IMAGE, "the image is malformed"),
    FAILURE(INVALID_CONTEXT, "the context is missing or wrong"),
    FAILURE(NO_BINARY_FOR_GPU, "the image has no code for this GPU"),
    FAILURE(UNSUPPORTED_LIMIT, "this GPU has no such limit"),
    FAILURE(PEER_ACCESS_UNSUPPORTED, "these GPUs cannot reach each other's memory"),
    FAILURE(INVALID_PTX, "the PTX does not compile"),
    FAILURE(UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    FAILURE(INVALID_HANDLE, "the handle is stale or of the wrong kind or context"),
    FAILURE(NOT_FOUND, "the module has no such symbol"),
    FAILURE(NOT_READY, "the work has not finished"),
    FAILURE(ILLEGAL_ADDRESS, "a kernel used an illegal memory address"),
    FAILURE(LAUNCH_OUT_OF_RESOURCES,
            "the launch has too many arguments or needs too many registers"),
    FAILURE(PEER_ACCESS_ALREADY_ENABLED, "peer access was enabled before"),
    FAILURE(CONTEXT_IS_DESTROYED, "the context no longer exists"),
    FAILURE(HOST_MEMORY_ALREADY_REGISTERED, "part of the range is registered already"),
    FAILURE(HOST_MEMORY_NOT_REGISTERED, "the range is not registered"),
    FAILURE(LAUNCH_FAILED, "a kernel trapped"),
    FAILURE(COOPERATIVE_LAUNCH_TOO_LARGE, "the blocks of a cooperative launch do not all fit"),
    FAILURE(NOT_PERMITTED, "the call is forbidden on this thread"),
    FAILURE(NOT_SUPPORTED, "the driver does not support this"),
    FAILURE(SYSTEM_DRIVER_MISMATCH, "the kernel module does not match this library"),
    FAILURE(STREAM_CAPTURE_UNSUPPORTED, "the call is forbidden while a graph is captured"),
    FAILURE(STREAM_CAPTURE_INVALIDATED, "a forbidden call has spoilt the capture"),
    FAILURE(UNKNOWN, "the cause is not known"),
};

static const struct description *describe(CUresult result) {
  static const struct description nothing;
  for (size_t i = 0; i < LENGTH_OF(descriptions); i++)
    if (descriptions[i].result == result)
      return &descriptions[i];
  return &nothing;
}

CUresult cuGetErrorName(CUresult result, const char **name) {
  REQUIRE_VALUE(name && (*name = describe(result)->name));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult result, const char **text) {
  REQUIRE_VALUE(text && (*text = describe(result)->text));
  return CUDA_SUCCESS;
}
