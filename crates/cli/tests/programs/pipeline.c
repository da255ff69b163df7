// Uploads chunks on one queue, while another works on them and downloads the results.
#include <OffloadAPI.h>
#include <stdio.h>

#include "check.h"

enum { CHUNKS = 4, COUNT = 1 << 20, GROUPS = 16, GROUP_SIZE = 256, BYTES = COUNT * sizeof(float) };

static ol_device_handle_t gpu, host;

static bool keep_device(ol_device_handle_t device, void *unused) {
  (void)unused;
  ol_device_type_t type;
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_TYPE, sizeof type, &type));
  *(type == OL_DEVICE_TYPE_GPU ? &gpu : &host) = device;
  return true;
}

static float *allocate(ol_alloc_type_t type) {
  void *memory;
  CHECK(olMemAlloc(gpu, type, CHUNKS * BYTES, &memory));
  return memory;
}

static void launch(ol_queue_handle_t queue, ol_program_handle_t program, const char *name, float *x,
                   float *y) {
  ol_symbol_handle_t kernel;
  CHECK(olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &kernel));
  ol_kernel_launch_size_args_t size = {1, {GROUPS, 1, 1}, {GROUP_SIZE, 1, 1}, 0};
  CHECK(olLaunchKernel(queue, gpu, kernel, &size, NULL, 2, (void *[]){&x, &y},
                       (size_t[]){sizeof x, sizeof y}));
}

int main(int argc, char **argv) {
  static char image[1 << 20];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    errx(2, "usage: pipeline kernels.hsaco");
  size_t image_size = fread(image, 1, sizeof image, file);

  ol_program_handle_t program;
  ol_queue_handle_t upload, compute;
  CHECK(olInit(NULL));
  CHECK(olIterateDevices(keep_device, NULL));
  CHECK(olCreateProgram(gpu, image, image_size, &program));
  CHECK(olCreateQueue(gpu, &upload));
  CHECK(olCreateQueue(gpu, &compute));
  float *data = allocate(OL_ALLOC_TYPE_MANAGED), zero = 0;
  float *x = allocate(OL_ALLOC_TYPE_DEVICE), *y = allocate(OL_ALLOC_TYPE_DEVICE);
  for (int i = 0; i < CHUNKS * COUNT; i++)
    data[i] = 3;

  for (int at = 0; at < CHUNKS * COUNT; at += COUNT) {
    ol_event_handle_t uploaded;
    CHECK(olMemcpy(upload, x + at, gpu, data + at, host, BYTES));
    CHECK(olMemFill(upload, y + at, sizeof zero, &zero, BYTES));
    CHECK(olCreateEvent(upload, OL_EVENT_FLAGS_NONE, &uploaded));
    CHECK(olWaitEvents(compute, &uploaded, 1));
    launch(compute, program, "square", x + at, y + at);
    launch(compute, program, "smooth", x + at, y + at);
    CHECK(olMemcpy(compute, data + at, host, y + at, gpu, BYTES));
  }
  CHECK(olSyncQueue(compute));
  printf("%g\n", data[0]);
  CHECK(olShutDown());
}
