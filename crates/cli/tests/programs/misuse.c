// Launches `square` through the C API, rightly or with the mistakes that its second argument names.
#include <OffloadAPI.h>
#include <stdio.h>
#include <string.h>

#include "check.h"

enum { COUNT = 60, BYTES = COUNT * sizeof(float) };

static char image[1 << 20];
static size_t image_size;

static bool keep_able(ol_device_handle_t device, void *able) {
  bool is_valid;
  CHECK(olIsValidBinary(device, image, image_size, &is_valid));
  *(ol_device_handle_t *)able = device;
  return !is_valid;
}

int main(int argc, char **argv) {
  FILE *file = argc == 3 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    errx(2, "usage: misuse IMAGE MISTAKES");
  image_size = fread(image, 1, sizeof image, file);
  ol_device_handle_t device;
  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  ol_queue_handle_t queue;
  void *x, *y;
  CHECK(olInit(NULL));
  CHECK(olIterateDevices(keep_able, &device));
  CHECK(olCreateProgram(device, image, image_size, &program));
  CHECK(olGetSymbol(program, "square", OL_SYMBOL_KIND_KERNEL, &kernel));
  CHECK(olCreateQueue(device, &queue));
  const char *mistakes = argv[2];
  ol_alloc_type_t managed = OL_ALLOC_TYPE_MANAGED, own = OL_ALLOC_TYPE_DEVICE;
  bool is_swapped = strstr(mistakes, "swap"), frees_early = strstr(mistakes, "free");
  size_t x_bytes = BYTES - 4 * !!strstr(mistakes, "read");
  size_t y_bytes = BYTES - 4 * !!strstr(mistakes, "write");
  CHECK(olMemAlloc(device, is_swapped ? managed : own, x_bytes, &x));
  CHECK(olMemAlloc(device, is_swapped ? own : managed, y_bytes, &y));
  CHECK(olMemFill(queue, x, sizeof(float), &(float){3}, x_bytes));
  CHECK(olSyncQueue(queue));
  if (frees_early)
    CHECK(olMemFree(x));
  ol_kernel_launch_size_args_t size = {1, {1, 1, 1}, {COUNT, 1, 1}, 0};
  CHECK(olLaunchKernel(queue, device, kernel, &size, NULL, 2, (void *[]){&x, &y}, (size_t[]){8, 8}));
  // Work that is enqueued may go on using it.
  if (!frees_early)
    CHECK(olMemFree(x));
  CHECK(olSyncQueue(queue));
  if (strstr(mistakes, "tidy"))
    CHECK(olMemFree(y));
  if (strstr(mistakes, "shut"))
    CHECK(olShutDown());
}
