// The part of the Offload API that the benchmark uses, on HIP, so that the same cases measure it.
// This file's own instructions are the benchmark's, and are not counted.
#include "bench.h"

// HIP's package has no headers. Its handles are pointers, and its errors and flags are integers.
enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2, NON_BLOCKING = 1, DISABLE_TIMING = 2 };
enum { ARGUMENT_BUFFER = 1, ARGUMENT_BYTES = 2, NO_MORE = 3 };
const char *hipGetErrorString(int);
int hipInit(unsigned), hipDeviceReset(void);
int hipModuleLoadData(void *, const void *), hipModuleGetFunction(void *, void *, const char *);
int hipMalloc(void **, size_t), hipHostMalloc(void **, size_t, unsigned), hipFree(void *);
int hipMemcpyAsync(void *, const void *, size_t, int, void *);
int hipStreamCreateWithFlags(void *, unsigned), hipStreamSynchronize(void *);
int hipStreamWaitEvent(void *, void *, unsigned),
    hipLaunchHostFunc(void *, void (*)(void *), void *);
int hipModuleLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, void *, void **, void *);
int hipEventCreateWithFlags(void *, unsigned), hipEventRecord(void *, void *);
int hipEventSynchronize(void *), hipEventDestroy(void *);

#define GPU ((ol_device_handle_t)1)
#define HOST ((ol_device_handle_t)2)
#define HIP(call) (must(call, #call), OL_SUCCESS)
#define UNUSED __attribute__((unused))

static void must(int error, const char *call) {
  if (error)
    fail(call, hipGetErrorString(error));
}

ol_result_t olInit(void) { return HIP(hipInit(0)); }

ol_result_t olShutDown(void) { return HIP(hipDeviceReset()); }

ol_result_t olIterateDevices(ol_device_iterate_cb_t visit, void *data) {
  if (visit(GPU, data))
    visit(HOST, data);
  return OL_SUCCESS;
}

// Each device is its own platform.
ol_result_t olGetDeviceInfo(ol_device_handle_t device, ol_device_info_t name UNUSED,
                            size_t size UNUSED, void *platform) {
  *(void **)platform = device;
  return OL_SUCCESS;
}

ol_result_t olGetPlatformInfo(ol_platform_handle_t platform, ol_platform_info_t name UNUSED,
                              size_t size UNUSED, void *backend) {
  bool is_gpu = (void *)platform == GPU;
  *(ol_platform_backend_t *)backend =
      is_gpu ? OL_PLATFORM_BACKEND_AMDGPU : OL_PLATFORM_BACKEND_HOST;
  return OL_SUCCESS;
}

ol_result_t olCreateProgram(ol_device_handle_t device UNUSED, const void *image, size_t size UNUSED,
                            ol_program_handle_t *program) {
  return HIP(hipModuleLoadData(program, image));
}

ol_result_t olGetSymbol(ol_program_handle_t program, const char *name, ol_symbol_kind_t kind UNUSED,
                        ol_symbol_handle_t *kernel) {
  return HIP(hipModuleGetFunction(kernel, program, name));
}

ol_result_t olMemAlloc(ol_device_handle_t device UNUSED, ol_alloc_type_t type, size_t size,
                       void **block) {
  return HIP(type == OL_ALLOC_TYPE_HOST ? hipHostMalloc(block, size, 0) : hipMalloc(block, size));
}

ol_result_t olMemFree(void *block) { return HIP(hipFree(block)); }

ol_result_t olMemcpy(ol_queue_handle_t queue, void *to, ol_device_handle_t to_device,
                     const void *from, ol_device_handle_t from_device UNUSED, size_t size) {
  int kind = to_device == GPU ? HOST_TO_DEVICE : DEVICE_TO_HOST;
  return HIP(hipMemcpyAsync(to, from, size, kind, queue));
}

ol_result_t olCreateQueue(ol_device_handle_t device UNUSED, ol_queue_handle_t *queue) {
  return HIP(hipStreamCreateWithFlags(queue, NON_BLOCKING));
}

ol_result_t olSyncQueue(ol_queue_handle_t queue) { return HIP(hipStreamSynchronize(queue)); }

ol_result_t olLaunchKernel(ol_queue_handle_t queue, ol_device_handle_t device UNUSED,
                           ol_symbol_handle_t kernel, const void *arguments, size_t bytes,
                           const ol_kernel_launch_size_args_t *size) {
  uintptr_t extra[] = {ARGUMENT_BUFFER, (uintptr_t)arguments, ARGUMENT_BYTES, (uintptr_t)&bytes,
                       NO_MORE};
  ol_dimensions_t grid = size->NumGroups, group = size->GroupSize;
  return HIP(hipModuleLaunchKernel(kernel, grid.x, grid.y, grid.z, group.x, group.y, group.z,
                                   size->DynSharedMemory, queue, NULL, extra));
}

ol_result_t olLaunchHostFunction(ol_queue_handle_t queue, ol_host_function_cb_t function,
                                 void *data) {
  return HIP(hipLaunchHostFunc(queue, function, data));
}

ol_result_t olCreateEvent(ol_queue_handle_t queue, ol_event_handle_t *event) {
  must(hipEventCreateWithFlags(event, DISABLE_TIMING), "hipEventCreate");
  return HIP(hipEventRecord(*event, queue));
}

ol_result_t olSyncEvent(ol_event_handle_t event) { return HIP(hipEventSynchronize(event)); }

ol_result_t olWaitEvents(ol_queue_handle_t queue, ol_event_handle_t *event, size_t count UNUSED) {
  return HIP(hipStreamWaitEvent(queue, *event, 0));
}

ol_result_t olDestroyEvent(ol_event_handle_t event) { return HIP(hipEventDestroy(event)); }
