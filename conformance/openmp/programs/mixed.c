// Target regions and the Offload API in one program, on one device.
#include "../device.h"

#include <OffloadAPI.h>

#define OK(call) CHECK((call) == OL_SUCCESS)

enum { COUNT = 64, SIZE = COUNT * sizeof(int) };
static ol_device_handle_t host, gpu;

static bool keep_device(ol_device_handle_t device, void *unused) {
  (void)unused;
  ol_platform_handle_t platform;
  ol_platform_backend_t backend;
  OK(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
  OK(olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
  if (backend == OL_PLATFORM_BACKEND_HOST)
    host = device;
  if (backend == (ON_NVIDIA ? OL_PLATFORM_BACKEND_CUDA : OL_PLATFORM_BACKEND_AMDGPU))
    gpu = device;
  return !host || (ON_GPU && !gpu);
}

static ol_device_handle_t start_api(void) {
#if OL_ABI == 22
  OK(olInit());
#else
  OK(olInit(NULL));
#endif
  host = gpu = NULL;
  OK(olIterateDevices(keep_device, NULL));
  return ON_GPU ? gpu : host;
}

static void increment_between_copies(ol_device_handle_t device, int *memory) {
  int a[COUNT];
  count_from(0, a, COUNT);
  OK(olMemcpy(NULL, memory, device, a, host, SIZE));
#pragma omp target teams distribute parallel for is_device_ptr(memory)
  for (int i = 0; i < COUNT; i++)
    memory[i]++;
  OK(olMemcpy(NULL, a, host, memory, device, SIZE));
  CHECK(counts_from(1, a, COUNT));
  EQUAL(read_device(memory + 5), 6);
}

CASE(mixed, openmp_uses_memory_from_the_api) {
  ol_device_handle_t device = start_api();
  void *memory;
  OK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, SIZE, &memory));
  increment_between_copies(device, memory);
  OK(olMemFree(memory));
  OK(olShutDown());
}

CASE(mixed, the_api_uses_memory_from_openmp) {
  int *memory = omp_target_alloc(SIZE, DEVICE);
  increment_between_copies(start_api(), memory);
  OK(olShutDown());
  omp_target_free(memory, DEVICE);
}

CASE(mixed, mappings_outlast_the_api) {
  int x = 7;
#pragma omp target enter data map(to : x)
  for (int round = 0; round < 3; round++) {
    start_api();
    CHECK(region_runs_on_device());
    OK(olShutDown());
    CHECK(region_runs_on_device());
  }
  EQUAL(peek(&x), 7);
}
