// Launches `square` through the C API, rightly or with the mistake that its second argument names.
#include <OffloadAPI.h>
#include <stdio.h>
#include <string.h>

#include "check.h"

enum { COUNT = 60, BYTES = COUNT * sizeof(float) };

static bool keep_gpu(ol_device_handle_t device, void *gpu) {
  ol_device_type_t type;
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_TYPE, sizeof type, &type));
  *(ol_device_handle_t *)gpu = device;
  return type != OL_DEVICE_TYPE_GPU;
}

int main(int argc, char **argv) {
  static char image[1 << 20];
  FILE *file = argc == 3 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    errx(2, "usage: misuse kernels.hsaco MISTAKE");
  ol_device_handle_t gpu;
  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  ol_queue_handle_t queue;
  void *x, *y;
  CHECK(olInit(NULL));
  CHECK(olIterateDevices(keep_gpu, &gpu));
  CHECK(olCreateProgram(gpu, image, fread(image, 1, sizeof image, file), &program));
  CHECK(olGetSymbol(program, "square", OL_SYMBOL_KIND_KERNEL, &kernel));
  CHECK(olCreateQueue(gpu, &queue));
  CHECK(olMemAlloc(gpu, OL_ALLOC_TYPE_DEVICE, strcmp(argv[2], "read") ? BYTES : BYTES - 4, &x));
  CHECK(olMemAlloc(gpu, OL_ALLOC_TYPE_MANAGED, strcmp(argv[2], "write") ? BYTES : BYTES - 4, &y));
  bool frees_early = !strcmp(argv[2], "free");
  if (frees_early)
    CHECK(olMemFree(x));
  ol_kernel_launch_size_args_t size = {1, {1, 1, 1}, {COUNT, 1, 1}, 0};
  CHECK(olLaunchKernel(queue, gpu, kernel, &size, NULL, 2, (void *[]){&x, &y}, (size_t[]){8, 8}));
  // Work that is enqueued may go on using it.
  if (!frees_early)
    CHECK(olMemFree(x));
  CHECK(olSyncQueue(queue));
}
