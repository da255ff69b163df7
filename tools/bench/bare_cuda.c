// Events are made once and recorded again and again, which is the least that the driver can charge.
#include "bare_cuda.h"
#include "bench.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// Drivers before CUDA 12.8 lack the version that the header would choose.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

// clang-format off
#define FUNCTIONS(X)                                                                               \
  X(cuCtxPopCurrent) X(cuCtxPushCurrent) X(cuDeviceGet) X(cuDevicePrimaryCtxRetain)                \
  X(cuEventCreate) X(cuEventElapsedTime) X(cuEventRecord) X(cuEventSynchronize) X(cuGetErrorName)  \
  X(cuInit) X(cuLaunchHostFunc) X(cuLaunchKernel) X(cuMemAlloc) X(cuMemAllocHost) X(cuMemFree)     \
  X(cuMemcpyDtoHAsync) X(cuMemcpyHtoDAsync) X(cuModuleGetFunction) X(cuModuleLoadData)             \
  X(cuStreamCreate) X(cuStreamSynchronize) X(cuStreamWaitEvent)
// clang-format on

// The header's macros turn each name into that of its current version first.
#define QUOTE(name) #name
#define DECLARE(name) typeof(name) *name;
#define FIND(name) cuda.name = find(driver, QUOTE(name));
#define CALL(call) check_cuda(cuda.call, #call)

static struct {
  FUNCTIONS(DECLARE)
} cuda;

static CUcontext context;
static CUfunction kernel;
static CUstream stream, second_stream;
static CUevent sync_event, start_event, end_event;
static CUdeviceptr buffer, large;
static void *pinned, *pageable;

static void *find(void *driver, const char *name) {
  void *function = driver ? dlsym(driver, name) : NULL;
  if (!function)
    fail(name, dlerror());
  return function;
}

static void check_cuda(CUresult result, const char *call) {
  if (result == CUDA_SUCCESS)
    return;
  const char *name = NULL;
  cuda.cuGetErrorName(result, &name);
  fail(call, name ? name : "an unknown error");
}

void enter_bare_cuda(void) { CALL(cuCtxPushCurrent(context)); }
void leave_bare_cuda(void) { CALL(cuCtxPopCurrent(&context)); }

void sync_bare_cuda(bool also_second_stream) {
  CALL(cuStreamSynchronize(stream));
  if (also_second_stream)
    CALL(cuStreamSynchronize(second_stream));
}

void start_bare_cuda(const char *image_path) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  FUNCTIONS(FIND)
  CUdevice device;
  CUmodule module;
  size_t size;
  CALL(cuInit(0));
  CALL(cuDeviceGet(&device, 0));
  CALL(cuDevicePrimaryCtxRetain(&context, device));
  enter_bare_cuda();
  CALL(cuModuleLoadData(&module, read_image(image_path, &size)));
  CALL(cuModuleGetFunction(&kernel, module, "scale"));
  CALL(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CALL(cuStreamCreate(&second_stream, CU_STREAM_NON_BLOCKING));
  CALL(cuEventCreate(&sync_event, CU_EVENT_DISABLE_TIMING));
  CALL(cuEventCreate(&start_event, CU_EVENT_DEFAULT));
  CALL(cuEventCreate(&end_event, CU_EVENT_DEFAULT));
  CALL(cuMemAlloc(&buffer, 4096));
  CALL(cuMemAlloc(&large, LARGE_BYTES));
  CALL(cuMemAllocHost(&pinned, LARGE_BYTES));
  pageable = fill_large_buffers(pinned);
  leave_bare_cuda();
}

static void launch_in(CUstream in) {
  float factor = 2;
  unsigned count = 64;
  void *values[] = {&buffer, &buffer, &factor, &count};
  CALL(cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, in, values, NULL));
}

static void launch(void) { launch_in(stream); }

static void launch_and_sync(void) {
  launch();
  CALL(cuStreamSynchronize(stream));
}

static void launch_and_event(void) {
  launch();
  CALL(cuEventRecord(sync_event, stream));
}

static void idle_event(void) {
  CALL(cuEventRecord(sync_event, stream));
  CALL(cuEventSynchronize(sync_event));
}

static void cross_stream_wait(void) {
  launch_and_event();
  CALL(cuStreamWaitEvent(second_stream, sync_event, 0));
  launch_in(second_stream);
}

static void launch_and_timing_event(void) {
  launch();
  CALL(cuEventRecord(end_event, stream));
}

static void timed_launch(void) {
  float milliseconds;
  CALL(cuEventRecord(start_event, stream));
  launch_and_timing_event();
  CALL(cuEventSynchronize(end_event));
  CALL(cuEventElapsedTime(&milliseconds, start_event, end_event));
}

static void small_copy(void) {
  static const char bytes[64] = {1};
  CALL(cuMemcpyHtoDAsync(buffer, bytes, sizeof bytes, stream));
}

static void small_fetch(void) {
  char bytes[64];
  CALL(cuMemcpyDtoHAsync(bytes, buffer, sizeof bytes, stream));
  CALL(cuStreamSynchronize(stream));
}

static void allocate_and_free(void) {
  CUdeviceptr memory;
  CALL(cuMemAlloc(&memory, 256));
  CALL(cuMemFree(memory));
}

static void do_nothing(void *data) { (void)data; }
static void host_function(void) { CALL(cuLaunchHostFunc(stream, do_nothing, NULL)); }

static void upload(const void *from) { CALL(cuMemcpyHtoDAsync(large, from, LARGE_BYTES, stream)); }
static void download(void *to) { CALL(cuMemcpyDtoHAsync(to, large, LARGE_BYTES, stream)); }
static void upload_pageable(void) { upload(pageable); }
static void upload_pinned(void) { upload(pinned); }
static void download_pageable(void) { download(pageable); }
static void download_pinned(void) { download(pinned); }

bare_operation_t *find_bare_cuda_case(const char *name) {
  static const struct {
    const char *name;
    bare_operation_t *operation;
  } cases[] = {
      {"launch-busy", launch},
      {"launch-sync", launch_and_sync},
      {"launch-event", launch_and_event},
      {"event-idle", idle_event},
      {"cross-queue", cross_stream_wait},
      {"launch-profiling-event", launch_and_timing_event},
      {"timed-launch", timed_launch},
      {"copy-64", small_copy},
      {"fetch-64", small_fetch},
      {"alloc-free", allocate_and_free},
      {"host-function", host_function},
      {"upload-pageable", upload_pageable},
      {"upload-pinned", upload_pinned},
      {"download-pageable", download_pageable},
      {"download-pinned", download_pinned},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    if (strcmp(cases[i].name, name) == 0)
      return cases[i].operation;
  return NULL;
}
