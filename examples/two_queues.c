// Overlaps copies and kernels: one queue uploads the next part of an array while another runs the
// kernel in saxpy.c on the last. `offload profile --html` shows the two side by side.
#include "setup.h"

enum { PARTS = 8, PART = 16384, COUNT = PARTS * PART, GROUP_SIZE = 256 };

static ol_device_handle_t device, host;
static ol_program_handle_t program;

static bool load_on_first_suitable(ol_device_handle_t candidate, void *path) {
  device = candidate;
  program = load_if_valid(device, path);
  return !program;
}

static float *allocate(ol_alloc_type_t type) {
  void *array;
  CHECK(olMemAlloc(device, type, COUNT * sizeof(float), &array));
  return array;
}

int main(int argc, char **argv) {
  if (argc != 2)
    errx(2, "usage: two_queues IMAGE");
  CHECK(olInit(NULL));
  CHECK(olIterateDevices(keep_host, &host));
  CHECK(olIterateDevices(load_on_first_suitable, argv[1]));
  if (!program)
    errx(1, "%s suits no device", argv[1]);
  ol_symbol_handle_t kernel;
  ol_queue_handle_t uploads, kernels;
  CHECK(olGetSymbol(program, "saxpy", OL_SYMBOL_KIND_KERNEL, &kernel));
  CHECK(olCreateQueue(device, &uploads));
  CHECK(olCreateQueue(device, &kernels));

  // A device copies pinned memory by itself, so this thread can run ahead.
  float a = 3, *x = allocate(OL_ALLOC_TYPE_HOST), *y = allocate(OL_ALLOC_TYPE_HOST);
  float *device_x = allocate(OL_ALLOC_TYPE_DEVICE), *device_y = allocate(OL_ALLOC_TYPE_DEVICE);
  for (int i = 0; i < COUNT; i++) {
    x[i] = i;
    y[i] = 1;
  }

  ol_kernel_launch_size_args_t size = {
      .Dimensions = 1, .NumGroups = {PART / GROUP_SIZE, 1, 1}, .GroupSize = {GROUP_SIZE, 1, 1}};
  for (int first = 0; first < COUNT; first += PART) {
    float *part_x = device_x + first, *part_y = device_y + first;
    ol_event_handle_t uploaded;
    CHECK(olMemcpy(uploads, part_x, device, x + first, host, PART * sizeof *x));
    CHECK(olMemcpy(uploads, part_y, device, y + first, host, PART * sizeof *y));
    CHECK(olCreateEvent(uploads, OL_EVENT_FLAGS_NONE, &uploaded));

    void *args[] = {&a, &part_x, &part_y};
    size_t arg_sizes[] = {sizeof a, sizeof part_x, sizeof part_y};
    CHECK(olWaitEvents(kernels, &uploaded, 1));
    CHECK(olLaunchKernel(kernels, device, kernel, &size, NULL, 3, args, arg_sizes));
    CHECK(olMemcpy(kernels, y + first, host, part_y, device, PART * sizeof *y));
    CHECK(olDestroyEvent(uploaded));
  }
  CHECK(olSyncQueue(kernels));

  for (int i = 0; i < COUNT; i++)
    if (y[i] != a * i + 1)
      errx(1, "y[%d] is %g, not %g", i, y[i], a * i + 1);
  printf("All %d results are correct\n", COUNT);
  // This releases the memory, the queues and the program too.
  CHECK(olShutDown());
}
