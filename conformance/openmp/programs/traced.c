// An OMPT tool that traces devices. It checks each record against what the callbacks announced.
#include "../device.h"

#include <omp-tools.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST = 1 << 16, MILLISECOND = 1000000 };

// An id is an index, and 0 is that of routines.
static struct {
  _Atomic int announced;
  int records;
  bool has_begun, has_ended;
} regions[MOST];
static struct {
  ompt_id_t region;
  int records;
  ompt_device_time_t start, end;
} operations[MOST];
static _Atomic int last_region, last_operation, last_kernel, buffers_out, records_read;
static int restarts_left;
static size_t buffer_bytes = 3 * sizeof(ompt_record_ompt_t) + 5;

static ompt_device_t *device;
static ompt_function_lookup_t lookup;
#define OMPT(function, ...) ((ompt_##function##_t)lookup("ompt_" #function))(__VA_ARGS__)

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int number,
                      ompt_data_t *task, ompt_data_t *target_task, ompt_data_t *region,
                      const void *code) {
  (void)kind, (void)number, (void)task, (void)target_task, (void)code;
  static _Thread_local uint64_t open;
  EQUAL(region->value, open);
  open = region->value = endpoint == ompt_scope_begin ? ++last_region : 0;
}

static void on_submit(ompt_scope_endpoint_t endpoint, ompt_data_t *region, ompt_id_t *id,
                      unsigned teams) {
  if (endpoint == ompt_scope_begin) {
    CHECK((*id = ++last_operation) < MOST);
    regions[operations[*id].region = region->value].announced++;
    if (teams)
      last_kernel = *id;
  }
}

static void on_data(ompt_scope_endpoint_t endpoint, ompt_data_t *target_task, ompt_data_t *region,
                    ompt_id_t *id) {
  (void)target_task;
  on_submit(endpoint, region, id, 0);
}

static void read_record(const ompt_record_ompt_t *record) {
  __auto_type region = &regions[record->target_id];
  CHECK(record->time && record->thread_id && !region->has_ended);
  records_read++;
  if (record->type == ompt_callback_target) {
    EQUAL(record->record.target.target_id, record->target_id);
    EQUAL(region->has_begun, record->record.target.endpoint == ompt_scope_end);
    region->has_ended = region->has_begun, region->has_begun = true;
    return;
  }
  bool is_kernel = record->type == ompt_callback_target_submit;
  __auto_type kernel = &record->record.target_kernel;
  __auto_type data = &record->record.target_data_op;
  __auto_type operation = &operations[is_kernel ? kernel->host_op_id : data->host_op_id];
  CHECK(operation->region == record->target_id && !operation->records++);
  operation->start = record->time, operation->end = is_kernel ? kernel->end_time : data->end_time;
  CHECK(operation->start <= operation->end && (!is_kernel || kernel->granted_num_teams));
  region->records++;
}

static void request(int number, ompt_buffer_t **buffer, size_t *bytes) {
  EQUAL(number, 0);
  *buffer = buffer_bytes ? malloc(buffer_bytes) : NULL, *bytes = buffer_bytes;
  buffers_out += !!*buffer;
}

static void complete(int number, ompt_buffer_t *buffer, size_t bytes, ompt_buffer_cursor_t cursor,
                     int is_owned) {
  static _Atomic int calls;
  CHECK(number == 0 && is_owned && !calls++);
  if (restarts_left > 0 && restarts_left--) {
    OMPT(stop_trace, device), OMPT(start_trace, device, request, complete);
    usleep(100);
  }
  for (bool more = bytes; more;
       more = OMPT(advance_buffer_cursor, device, buffer, bytes, cursor, &cursor)) {
    EQUAL(OMPT(get_record_type, buffer, cursor), ompt_record_ompt);
    read_record(OMPT(get_record_ompt, buffer, cursor));
  }
  free(buffer), buffers_out--, calls--;
}

static void on_initialize(int number, const char *type, ompt_device_t *handle,
                          ompt_function_lookup_t find) {
  (void)type;
  if (number == 0)
    device = handle, lookup = find;
}

static ompt_finalize_tool_t finalize_tool;

static int start_tool(ompt_function_lookup_t find, int initial_device, ompt_data_t *data) {
  (void)initial_device, (void)data;
  ompt_set_callback_t set = (ompt_set_callback_t)find("ompt_set_callback");
  finalize_tool = (ompt_finalize_tool_t)find("ompt_finalize_tool");
  set(ompt_callback_device_initialize, (ompt_callback_t)on_initialize);
  set(ompt_callback_target_emi, (ompt_callback_t)on_target);
  set(ompt_callback_target_data_op_emi, (ompt_callback_t)on_data);
  set(ompt_callback_target_submit_emi, (ompt_callback_t)on_submit);
  return 1;
}

static bool must_end_empty;

static void end_tool(ompt_data_t *data) {
  (void)data;
  if (must_end_empty && (buffers_out || !regions[last_region].has_ended))
    _exit(1);
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  (void)version, (void)runtime;
  static ompt_start_tool_result_t tool = {start_tool, end_tool, {0}};
  return &tool;
}

static int kernel_microseconds;

static cuda_sim_verdict_t stand_in(const cuda_sim_launch_t *launch, void *unused) {
  (void)launch, (void)unused;
  usleep(kernel_microseconds);
  return CUDA_SIM_DONE;
}

static void start(void) {
  CHECK(lookup && lookup("ompt_start_trace"));
  if (ON_NVIDIA)
    hook_cuda_launches(stand_in);
  EQUAL(OMPT(set_trace_ompt, device, 1, 0), ompt_set_sometimes);
  CHECK(OMPT(start_trace, device, request, complete));
}

static void region(int unused) {
  int a[4] = {unused}, b[4];
  struct {
    int *first, *second;
  } pair = {a, b};
#pragma omp target map(pair, pair.first[0 : 4], pair.second[0 : 4])
  pair.second[0] = pair.first[0];
}

// Returns how many regions are in the trace. Each is there whole, or not at all.
static int stop(void) {
  CHECK(OMPT(stop_trace, device));
  EQUAL(buffers_out, 0);
  int traced = 0;
  for (int id = 1; id <= last_region; id++) {
    EQUAL(regions[id].has_begun, regions[id].has_ended);
    EQUAL(regions[id].records, regions[id].has_ended ? regions[id].announced : 0);
    traced += regions[id].has_ended;
  }
  return traced;
}

static void trace_every_kind(void) {
  start();
  region(0);
  int rows[4][4] = {0}, *block = omp_target_alloc(sizeof rows, DEVICE);
  const size_t volume[] = {2, 2}, offsets[] = {0, 0}, extents[] = {4, 4};
  omp_target_memset(block, 0, sizeof rows, DEVICE);
  omp_target_memcpy(block + 8, block, 16, 0, 0, DEVICE, DEVICE);
  omp_target_memcpy_rect(rows, block, 4, 2, volume, offsets, offsets, extents, extents, HOST,
                         DEVICE);
  omp_target_free(block, DEVICE);
  for (int i = 0; i < 20; i++) {
#pragma omp target nowait map(rows[i % 4]) depend(inout : rows[i % 4])
    rows[i % 4][0]++;
  }
#pragma omp taskwait
  EQUAL(stop(), 21);
  EQUAL(regions[0].records, regions[0].announced);
  CHECK(regions[0].records >= 6);
}

CASE(tracing, has_one_record_for_each_operation) { trace_every_kind(); }

CASE(tracing, works_beside_the_profiler,
     "LIBOMPTARGET_PROFILE=trace.json LIBOMPTARGET_PROFILE_GRANULARITY=0") {
  expect_rows(21, 0, "Runtime: target exe", ".");
  trace_every_kind();
}

CASE(tracing, gives_the_kernels_own_time) {
  start();
  kernel_microseconds = 30000;
  ompt_device_time_t before = OMPT(get_device_time, device);
  double wall_before = omp_get_wtime();
#pragma omp target
  for (double begun = omp_get_wtime(); omp_get_wtime() - begun < 0.03;) {
  }
  CHECK(OMPT(flush_trace, device));
  __auto_type kernel = operations[last_kernel];
  CHECK(kernel.end - kernel.start >= 29 * MILLISECOND && kernel.start + MILLISECOND >= before);
  double wall_end = OMPT(translate_time, device, kernel.end);
  CHECK(wall_end > wall_before + 0.025 && wall_end < omp_get_wtime() + 0.005);
  CHECK(OMPT(get_device_num_procs, device) > 0);
}

CASE(tracing, leaves_out_what_is_paused_or_not_wanted) {
  start();
  CHECK(OMPT(pause_trace, NULL, 1));
  region(0);
  CHECK(OMPT(pause_trace, NULL, 0));
  EQUAL(OMPT(set_trace_ompt, NULL, 0, ompt_callback_target_data_op_emi), ompt_set_always);
  EQUAL(OMPT(set_trace_ompt, device, 1, ompt_callback_thread_begin), ompt_set_never);
  EQUAL(OMPT(set_trace_native, device, 1, -1), ompt_set_never);
  EQUAL(OMPT(flush_trace, &last_region), 0);
  region(0);
  CHECK(OMPT(stop_trace, NULL));
  region(0);
  EQUAL(records_read, 3);
}

static void run_regions(int thread) {
  for (int i = 0; i < 40; i++)
    region(thread);
}

static void run_regions_or_switch(int thread) {
  static _Atomic int finished;
  if (thread > 0)
    run_regions(thread), finished++;
  while (thread == 0 && finished < 3) {
    OMPT(stop_trace, device), usleep(200);
    OMPT(start_trace, device, request, complete), usleep(200);
  }
}

CASE(tracing, starts_and_stops_under_running_regions) {
  start();
  region(0);
  on_threads(4, run_regions_or_switch);
  CHECK(stop() > 0);
}

CASE(tracing, restarts_inside_a_delivery) {
  restarts_left = 200;
  start();
  on_threads(4, run_regions);
  restarts_left = 0;
  CHECK(stop() > 0);
}

CASE(tracing, goes_on_after_a_null_or_tiny_buffer) {
  expect_message("OMPT tool gave no buffer.*104 bytes");
  expect_message("OMPT tool gave a buffer of 50 bytes");
  for (buffer_bytes = 0; buffer_bytes <= 50; buffer_bytes += 50)
    start(), region(0);
  buffer_bytes = sizeof(ompt_record_ompt_t);
  region(0);
  EQUAL(stop(), 1);
}

CASE(tracing, is_delivered_before_the_tool_ends) {
  buffer_bytes = 1 << 20;
  start();
  region(0);
  must_end_empty = true;
}

CASE(tracing, is_delivered_before_an_exit_handler_ends_the_tool) {
  atexit(finalize_tool);
  buffer_bytes = 1 << 20;
  start();
  region(0);
  must_end_empty = true;
}
