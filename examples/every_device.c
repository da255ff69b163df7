// Runs the kernel in dot.c on every device, from each of the given images that suits the device.
#include <inttypes.h>

#include "setup.h"

enum { COUNT = 100000, GROUPS = 16, GROUP_SIZE = 256 };

static int32_t x[COUNT], y[COUNT];
static int64_t expected;
static ol_device_handle_t host;
static int runs;

static void *upload(ol_queue_handle_t queue, ol_device_handle_t device, void *from, size_t size) {
  void *copy;
  CHECK(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, size, &copy));
  CHECK(olMemcpy(queue, copy, device, from, host, size));
  return copy;
}

static int64_t dot_product(ol_device_handle_t device, ol_program_handle_t program) {
  ol_symbol_handle_t kernel;
  ol_queue_handle_t queue;
  CHECK(olGetSymbol(program, "dot", OL_SYMBOL_KIND_KERNEL, &kernel));
  CHECK(olCreateQueue(device, &queue));

  int64_t total = 0;
  uint32_t count = COUNT;
  void *device_x = upload(queue, device, x, sizeof x);
  void *device_y = upload(queue, device, y, sizeof y);
  void *device_total = upload(queue, device, &total, sizeof total);
  ol_kernel_launch_size_args_t size = {
      .Dimensions = 1, .NumGroups = {GROUPS, 1, 1}, .GroupSize = {GROUP_SIZE, 1, 1}};
  void *args[] = {&device_x, &device_y, &count, &device_total};
  size_t arg_sizes[] = {sizeof device_x, sizeof device_y, sizeof count, sizeof device_total};
  CHECK(olLaunchKernel(queue, device, kernel, &size, NULL, 4, args, arg_sizes));
  CHECK(olMemcpy(queue, &total, host, device_total, device, sizeof total));
  CHECK(olSyncQueue(queue));

  CHECK(olMemFree(device_x));
  CHECK(olMemFree(device_y));
  CHECK(olMemFree(device_total));
  CHECK(olDestroyQueue(queue));
  return total;
}

static bool run_images(ol_device_handle_t device, void *paths) {
  char name[256];
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, sizeof name, name));
  int earlier_runs = runs;
  for (char **path = paths; *path; path++) {
    ol_program_handle_t program = load_if_valid(device, *path);
    if (!program)
      continue;
    int64_t total = dot_product(device, program);
    if (total != expected)
      errx(1, "%s: %s gives %" PRId64 ", not %" PRId64, name, *path, total, expected);
    printf("%s: %s gives %" PRId64 ", which is correct\n", name, *path, total);
    CHECK(olDestroyProgram(program));
    runs++;
  }
  if (runs == earlier_runs)
    printf("%s: no image suits it\n", name);
  return true;
}

int main(int argc, char **argv) {
  if (argc < 2)
    errx(2, "usage: every_device IMAGE...");
  for (int i = 0; i < COUNT; i++) {
    x[i] = i;
    y[i] = i % 1000 - 300;
    expected += (int64_t)x[i] * y[i];
  }
  CHECK(olInit(NULL));
  CHECK(olIterateDevices(keep_host, &host));
  CHECK(olIterateDevices(run_images, argv + 1));
  CHECK(olShutDown());
  return runs == 0;
}
