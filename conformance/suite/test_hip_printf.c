// printf from HIP and OpenCL kernels, which are linked with ROCm's own device library.
#include "rpc.h"

#define LONG_TEXT "a string that is too long for the fifty-six bytes of one hostcall packet"

static ol_symbol_handle_t hip_kernel(const char *variant, const char *name) {
  return kernel_in(load_on(device, "print", variant), name);
}

static char *for_kernel(const char *text) { return (char *)pinned_copy(text, strlen(text) + 1); }

static int print_each_kind(const char *variant, const char *line) {
  int *result = pinned_memory(sizeof *result);
  *result = -1;
  OK(launch(queue, hip_kernel(variant, "print_each_kind"), ONE_THREAD,
            ARGUMENTS(for_kernel(LONG_TEXT), result)));
  OK(olSyncQueue(queue));
  const char *printed = flushed_output();
  SAME_TEXT(printed, line);
  OK(launch(NULL, hip_kernel(variant, "print_format"), ONE_THREAD,
            ARGUMENTS(for_kernel("not a constant: %d\n"), 5)));
  printed = flushed_output();
  SAME_TEXT(printed, "not a constant: 5\n");
  return *result;
}

#define EACH_KIND "-7  2.50 -5000000000 0xff z [  ab] " LONG_TEXT " 100%\n"

TEST(hip_printf, by_hostcall_prints_each_kind_of_argument, .needs = AMD | SIMULATOR) {
  EQUAL(print_each_kind("hip-hostcall", EACH_KIND), strlen(EACH_KIND));
}

TEST(hip_printf, to_a_buffer_prints_each_kind_of_argument, .needs = AMD | SIMULATOR) {
  EQUAL(print_each_kind("hip-buffered", EACH_KIND), 0);
}

// More launches on each of two queues than may be printing at once.
static void check_every_line_comes_once(const char *variant) {
  enum { LAUNCHES = 20, THREADS = 70 };
  ol_symbol_handle_t code = hip_kernel(variant, "print_lines");
  ol_queue_handle_t queues[] = {queue, new_queue(device)};
  for (int i = 0; i < LAUNCHES; i++)
    OK(launch(queues[i % 2], code, GRID(2, THREADS / 2), ARGUMENTS(i, 1)));
  OK(olSyncQueue(queue));
  finish_queue(queues[1]);
  static bool seen[LAUNCHES][THREADS];
  int lines = 0, latest[2] = {0}, from, number, length;
  for (const char *at = flushed_output(); *at; at += length, lines++) {
    EQUAL(sscanf(at, "launch %d, number %d\n%n", &from, &number, &length), 2);
    CHECK(!seen[from][number] && from >= latest[from % 2]);
    seen[from][number] = true, latest[from % 2] = from;
  }
  EQUAL(lines, LAUNCHES * THREADS);
}

TEST(hip_printf, by_hostcall_keeps_every_line_in_queue_order, .needs = AMD | SIMULATOR) {
  check_every_line_comes_once("hip-hostcall");
}

TEST(hip_printf, to_a_buffer_keeps_every_line_in_queue_order, .needs = AMD | SIMULATOR) {
  check_every_line_comes_once("hip-buffered");
}

TEST(hip_printf, to_a_buffer_prints_before_a_trap_is_reported, .needs = AMD | SIMULATOR) {
  OK(launch(queue, hip_kernel("hip-buffered", "print_and_trap"), ONE_THREAD, NO_ARGUMENTS));
  REFUSED(UNKNOWN, olSyncQueue(queue), "print_and_trap");
  CHECK(strstr(flushed_output(), "last words\n"));
  // tear_down syncs `queue`.
  OK(olDestroyQueue(queue));
  queue = new_queue(device = host);
}

TEST(hip_printf, says_when_its_buffer_is_full, .needs = AMD | SIMULATOR,
     .settings = {"OFFLOAD_PRINTF_BUFFER_BYTES=100"}) {
  ol_symbol_handle_t code = hip_kernel("hip-buffered", "print_lines");
  OK(launch(NULL, code, ONE_THREAD, ARGUMENTS(0, 3)));
  CHECK(!strstr(flushed_output(), "OFFLOAD_PRINTF_BUFFER_BYTES"));
  OK(launch(NULL, code, ONE_THREAD, ARGUMENTS(0, 4)));
  CHECK(strstr(flushed_output(), "OFFLOAD_PRINTF_BUFFER_BYTES"));
}

TEST(hip_printf, of_opencl_prints_scalars_and_vectors, .needs = AMD | SIMULATOR) {
  OK(launch(NULL, hip_kernel("opencl", "print_each_kind"), ONE_THREAD, ARGUMENTS(7, 2.5f)));
  const char *printed = flushed_output();
  SAME_TEXT(printed, "7: 2.50 -35000000000 words z 100%\n7,2,3,4 2.5,1.0 -1,2,7\n");
}
