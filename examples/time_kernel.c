// Runs the kernel in saxpy.c on the first GPU, checks its results and prints how long it took.
#include <OffloadAPI.h>
#include <stdio.h>

#include "check.h"

enum { COUNT = 65536, GROUP_SIZE = 256 };

static bool keep_first_gpu(ol_device_handle_t device, void *gpu) {
  ol_device_type_t type;
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_TYPE, sizeof type, &type));
  if (type == OL_DEVICE_TYPE_GPU)
    *(ol_device_handle_t *)gpu = device;
  return type != OL_DEVICE_TYPE_GPU;
}

static ol_program_handle_t load_program(ol_device_handle_t gpu, const char *path) {
  static char image[1 << 20];
  FILE *file = fopen(path, "rb");
  if (!file)
    err(1, "%s", path);
  size_t size = fread(image, 1, sizeof image, file);
  fclose(file);
  ol_program_handle_t program;
  CHECK(olCreateProgram(gpu, image, size, &program));
  return program;
}

int main(int argc, char **argv) {
  if (argc != 2)
    errx(2, "usage: time_kernel saxpy.hsaco");
  ol_device_handle_t gpu = NULL;
  CHECK(olInit(NULL));
  CHECK(olIterateDevices(keep_first_gpu, &gpu));
  if (!gpu)
    errx(1, "no GPU was found");

  ol_program_handle_t program = load_program(gpu, argv[1]);
  ol_symbol_handle_t kernel;
  ol_queue_handle_t queue;
  CHECK(olGetSymbol(program, "saxpy", OL_SYMBOL_KIND_KERNEL, &kernel));
  CHECK(olCreateQueue(gpu, &queue));

  float a = 3, *x, *y;
  CHECK(olMemAlloc(gpu, OL_ALLOC_TYPE_MANAGED, COUNT * sizeof *x, (void **)&x));
  CHECK(olMemAlloc(gpu, OL_ALLOC_TYPE_MANAGED, COUNT * sizeof *y, (void **)&y));
  for (int i = 0; i < COUNT; i++) {
    x[i] = i;
    y[i] = 1;
  }

  ol_kernel_launch_size_args_t size = {
      .Dimensions = 1, .NumGroups = {COUNT / GROUP_SIZE, 1, 1}, .GroupSize = {GROUP_SIZE, 1, 1}};
  void *args[] = {&a, &x, &y};
  size_t arg_sizes[] = {sizeof a, sizeof x, sizeof y};
  ol_event_handle_t start, end;
  float milliseconds;
  CHECK(olCreateEvent(queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &start));
  CHECK(olLaunchKernel(queue, gpu, kernel, &size, NULL, 3, args, arg_sizes));
  CHECK(olCreateEvent(queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &end));
  CHECK(olSyncEvent(end));
  CHECK(olGetEventElapsedTime(start, end, &milliseconds));

  for (int i = 0; i < COUNT; i++)
    if (y[i] != a * i + 1)
      errx(1, "y[%d] is %g, not %g", i, y[i], a * i + 1);
  printf("All %d results are correct. The kernel took %.3f ms\n", COUNT, milliseconds);

  CHECK(olDestroyEvent(start));
  CHECK(olDestroyEvent(end));
  CHECK(olMemFree(x));
  CHECK(olMemFree(y));
  CHECK(olDestroyQueue(queue));
  CHECK(olDestroyProgram(program));
  CHECK(olShutDown());
}
