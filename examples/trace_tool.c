// An OMPT tool that sums up the time that each device spends in kernels and copies.
//
//   clang -shared -fPIC trace_tool.c -o trace_tool.so
//   OMP_TOOL_LIBRARIES=./trace_tool.so ./program
#include <omp-tools.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_DEVICES = 256, BUFFER_BYTES = 64 << 10 };

// A device's buffers come one at a time, so its sums need no lock.
static struct device {
  ompt_device_t *handle;
  unsigned long kernels, copies, bytes;
  double kernel_seconds, copy_seconds;
} devices[MOST_DEVICES];

static ompt_function_lookup_t lookup;
#define OMPT(function, ...) ((ompt_##function##_t)lookup("ompt_" #function))(__VA_ARGS__)

static double seconds(struct device *device, ompt_device_time_t start, ompt_device_time_t end) {
  return OMPT(translate_time, device->handle, end) - OMPT(translate_time, device->handle, start);
}

static void add(struct device *device, const ompt_record_ompt_t *record) {
  const ompt_record_target_data_op_t *data = &record->record.target_data_op;
  if (record->type == ompt_callback_target_submit) {
    device->kernels++;
    device->kernel_seconds += seconds(device, record->time, record->record.target_kernel.end_time);
  } else if (data->optype == ompt_target_data_transfer_to_device ||
             data->optype == ompt_target_data_transfer_from_device) {
    device->copies++;
    device->bytes += data->bytes;
    device->copy_seconds += seconds(device, record->time, data->end_time);
  }
}

static void give_buffer(int number, ompt_buffer_t **buffer, size_t *bytes) {
  (void)number;
  *buffer = malloc(*bytes = BUFFER_BYTES);
}

static void read_buffer(int number, ompt_buffer_t *buffer, size_t bytes,
                        ompt_buffer_cursor_t cursor, int is_owned) {
  struct device *device = &devices[number];
  for (int more = bytes > 0; more;
       more = OMPT(advance_buffer_cursor, device->handle, buffer, bytes, cursor, &cursor))
    add(device, OMPT(get_record_ompt, buffer, cursor));
  if (is_owned)
    free(buffer);
}

static void start_device(int number, const char *type, ompt_device_t *handle,
                         ompt_function_lookup_t find, const char *documentation) {
  (void)documentation;
  if (!find || !find("ompt_start_trace")) {
    fprintf(stderr, "device %d (%s) cannot be traced\n", number, type);
    return;
  }
  lookup = find;
  devices[number].handle = handle;
  OMPT(set_trace_ompt, handle, 1, ompt_callback_target_submit);
  OMPT(set_trace_ompt, handle, 1, ompt_callback_target_data_op);
  OMPT(start_trace, handle, give_buffer, read_buffer);
}

static void end_device(int number) {
  struct device *device = &devices[number];
  if (device->handle && OMPT(stop_trace, device->handle) && device->kernels + device->copies > 0)
    fprintf(stderr, "device %d: %lu kernels in %.3f ms, %lu copies of %lu bytes in %.3f ms\n",
            number, device->kernels, 1e3 * device->kernel_seconds, device->copies, device->bytes,
            1e3 * device->copy_seconds);
  device->handle = NULL;
}

static int start_tool(ompt_function_lookup_t find, int initial_device, ompt_data_t *data) {
  (void)initial_device, (void)data;
  ompt_set_callback_t set = (ompt_set_callback_t)find("ompt_set_callback");
  set(ompt_callback_device_initialize, (ompt_callback_t)start_device);
  set(ompt_callback_device_finalize, (ompt_callback_t)end_device);
  return 1;
}

// The devices have not been finalised if the program ends OpenMP early.
static void end_tool(ompt_data_t *data) {
  (void)data;
  for (int number = 0; number < MOST_DEVICES; number++)
    end_device(number);
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  (void)version, (void)runtime;
  static ompt_start_tool_result_t tool = {start_tool, end_tool, {0}};
  return &tool;
}
