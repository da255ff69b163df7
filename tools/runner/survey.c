// Prints a line for each GPU, and then an empty one. It goes on until its input ends, which keeps
// the driver loaded: without that, NVIDIA's can take seconds to start in each later process.
#include <OffloadAPI.h>
#include <dlfcn.h>
#include <stdio.h>

#include "../../examples/check.h"

static bool is_simulated(bool is_cuda) {
  void *driver = dlopen(is_cuda ? "libcuda.so.1" : "libhsa-runtime64.so.1", RTLD_NOW);
  return driver && dlsym(driver, is_cuda ? "cuda_sim_read_counters" : "hsa_sim_read_counters");
}

// The name of an NVIDIA device is that of its product, so the driver is asked for its processor.
static void print_next_nvidia_processor(void) {
  enum { MAJOR = 75, MINOR = 76 };
  static int ordinal;
  int major = 0, minor = 0;
  int (*get_attribute)(int *, int, int) =
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDeviceGetAttribute");
  get_attribute(&major, MAJOR, ordinal);
  get_attribute(&minor, MINOR, ordinal++);
  printf("\tsm_%d%d", major, minor);
}

static void print_text(ol_device_handle_t device, ol_device_info_t property) {
  char text[256];
  CHECK(olGetDeviceInfo(device, property, sizeof text, text));
  printf("\t%s", text);
}

static bool print_gpu(ol_device_handle_t device, void *unused) {
  (void)unused;
  ol_platform_handle_t platform;
  ol_platform_backend_t backend;
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
  CHECK(olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
  if (backend == OL_PLATFORM_BACKEND_HOST)
    return true;
  bool is_cuda = backend == OL_PLATFORM_BACKEND_CUDA;
  printf("%s\t%s", is_cuda ? "cuda" : "amdgpu", is_simulated(is_cuda) ? "simulated" : "real");
  if (is_cuda)
    print_next_nvidia_processor();
  else
    print_text(device, OL_DEVICE_INFO_NAME);
  print_text(device, OL_DEVICE_INFO_PRODUCT_NAME);
  print_text(device, OL_DEVICE_INFO_DRIVER_VERSION);
  putchar('\n');
  return true;
}

int main(void) {
  CHECK(olInit(NULL));
  CHECK(olIterateDevices(print_gpu, NULL));
  putchar('\n');
  fflush(stdout);
  while (getchar() != EOF) {
  }
  CHECK(olShutDown());
}
