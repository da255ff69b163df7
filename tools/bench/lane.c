// Starting the library, and setting up what the cases work with.
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Noreturn void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  _exit(1); // Exit handlers could wait for queues that are held.
}

void check(ol_result_t result, const char *call) {
  if (result != OL_SUCCESS)
    fail(call, result->Details);
}

static ol_platform_backend_t wanted_backend;

static bool note_device(ol_device_handle_t device, void *data) {
  lane_t *lane = data;
  ol_platform_handle_t platform;
  ol_platform_backend_t backend;
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
  CHECK(olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
  bool is_wanted = backend == wanted_backend || wanted_backend == OL_PLATFORM_BACKEND_UNKNOWN;
  if (backend == OL_PLATFORM_BACKEND_HOST)
    lane->host = device;
  else if (!lane->gpu && is_wanted)
    lane->gpu = device;
  return !lane->gpu || !lane->host;
}

lane_t start_library(ol_platform_backend_t backend) {
  wanted_backend = backend;
#if OL_ABI == 22
  CHECK(olInit());
#else
  CHECK(olInit(NULL));
#endif
  lane_t lane = {0};
  CHECK(olIterateDevices(note_device, &lane));
  if (!lane.gpu)
    fail("olIterateDevices", "there is no GPU");
  return lane;
}

double read_clock(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *figures, size_t count) {
  qsort(figures, count, sizeof *figures, compare);
  return figures[count / 2];
}

const char *read_image(const char *path, size_t *size) {
  static _Alignas(16) char image[1 << 16];
  FILE *file = fopen(path, "rb");
  *size = file ? fread(image, 1, sizeof image, file) : 0;
  if (!file || !feof(file))
    fail(path, "cannot be read, or is over 64 KiB");
  fclose(file);
  return image;
}

ol_symbol_handle_t load_kernel(ol_device_handle_t gpu, const char *path) {
  size_t size;
  const char *image = read_image(path, &size);
  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  CHECK(olCreateProgram(gpu, image, size, &program));
  CHECK(olGetSymbol(program, "scale", OL_SYMBOL_KIND_KERNEL, &kernel));
  return kernel;
}

void *fill_large_buffers(void *pinned) {
  void *pageable = malloc(LARGE_BYTES);
  if (!pageable)
    fail("malloc", "out of memory");
  memset(pinned, 1, LARGE_BYTES);
  return memset(pageable, 2, LARGE_BYTES);
}

static void add_large_buffers(lane_t *lane) {
  CHECK(olMemAlloc(lane->gpu, OL_ALLOC_TYPE_DEVICE, LARGE_BYTES, &lane->large));
  CHECK(olMemAlloc(lane->gpu, OL_ALLOC_TYPE_HOST, LARGE_BYTES, &lane->pinned));
  lane->pageable = fill_large_buffers(lane->pinned);
}

void equip_lane(lane_t *lane, const case_t *what) {
  if (!lane->queue)
    CHECK(olCreateQueue(lane->gpu, &lane->queue));
  if (what->uses_second_queue && !lane->second_queue)
    CHECK(olCreateQueue(lane->gpu, &lane->second_queue));
  if (!lane->buffer)
    CHECK(olMemAlloc(lane->gpu, OL_ALLOC_TYPE_DEVICE, 4096, &lane->buffer));
  if (what->pace == LARGE && !lane->large)
    add_large_buffers(lane);
}

void sync_lane(const lane_t *lane) {
  CHECK(olSyncQueue(lane->queue));
  if (lane->second_queue)
    CHECK(olSyncQueue(lane->second_queue));
}
