// An OMPT tool that prints each device callback, in the form that FORM names, and a program for it.
// Both libraries must make it print the same.
#include <omp-tools.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int input[25], output[50], spare[10];
static uint64_t last_id;

static const char *name_of(const void *address) {
#define NAME(array)                                                                                \
  if ((size_t)address - (size_t)array < sizeof array)                                              \
    return #array;
  NAME(input) NAME(output) NAME(spare) return address ? "other" : "null";
}

static const char *place_of(const void *code) {
  extern const char __executable_start[], etext[];
  return (const char *)code > __executable_start && (const char *)code < etext ? "program"
                                                                               : "elsewhere";
}

static void on_initialize(int device, const char *type, ompt_device_t *handle,
                          ompt_function_lookup_t lookup, const char *text) {
  printf("initialize %d %s %d %d %d\n", device, type, !!handle, !!lookup, !!text);
}

static void on_load(int device, const char *file, int64_t offset, void *in_file, size_t size,
                    void *image) {
  printf("load %d %d %ld %d %zu %.3s\n", device, !!file, offset, !!in_file, size,
         (char *)image + 1);
}

static void on_finalize(int device) { printf("finalize %d\n", device); }

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device,
                      ompt_data_t *task, ompt_id_t id, const void *code) {
  printf("target %d/%d on %d, task %d, from %s, id %lu\n", kind, endpoint, device, !!task,
         place_of(code), id);
}

static void on_data(ompt_id_t region, ompt_id_t id, ompt_target_data_op_t kind, void *from,
                    int from_device, void *to, int to_device, size_t size, const void *code) {
  printf("data %d, %s@%d to %s@%d, %zu bytes, from %s, id %lu/%lu\n", kind, name_of(from),
         from_device, name_of(to), to_device, size, code ? place_of(code) : "null", region, id);
}

static void on_submit(ompt_id_t region, ompt_id_t id, unsigned teams) {
  printf("submit %u, id %lu/%lu\n", teams, region, id);
}

static void fill_in(ompt_scope_endpoint_t endpoint, uint64_t *word) {
  printf("%s ", endpoint == ompt_scope_begin ? "begin" : "end");
  if (endpoint == ompt_scope_begin)
    *word = ++last_id;
}

static void on_target_pair(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device,
                           ompt_data_t *task, ompt_data_t *target_task, ompt_data_t *region,
                           const void *code) {
  printf("(%d, had %lu) ", !!target_task, region->value);
  fill_in(endpoint, &region->value);
  on_target(kind, endpoint, device, task, region->value, code);
}

static void on_data_pair(ompt_scope_endpoint_t endpoint, ompt_data_t *target_task,
                         ompt_data_t *region, ompt_id_t *id, ompt_target_data_op_t kind, void *from,
                         int from_device, void *to, int to_device, size_t size, const void *code) {
  printf("(%d) ", !!target_task);
  fill_in(endpoint, id);
  on_data(region->value, *id, kind, from, from_device, to, to_device, size, code);
}

static void on_submit_pair(ompt_scope_endpoint_t endpoint, ompt_data_t *region, ompt_id_t *id,
                           unsigned teams) {
  fill_in(endpoint, id);
  on_submit(region->value, *id, teams);
}

static int start_tool(ompt_function_lookup_t lookup, int initial_device, ompt_data_t *data) {
  (void)initial_device, (void)data;
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
#define SET(event, function) set(ompt_callback_##event, (ompt_callback_t)function)
  SET(device_initialize, on_initialize), SET(device_load, on_load);
  SET(device_finalize, on_finalize);
  SET(target, on_target), SET(target_data_op, on_data), SET(target_submit, on_submit);
  if (!strcmp(getenv("FORM"), "emi")) {
    SET(target_emi, on_target_pair), SET(target_data_op_emi, on_data_pair);
    SET(target_submit_emi, on_submit_pair);
  }
  return 1;
}

static void end_tool(ompt_data_t *data) {
  (void)data;
  puts("the tool ends");
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  (void)version, (void)runtime;
  static ompt_start_tool_result_t tool = {start_tool, end_tool, {0}};
  return &tool;
}

int main(void) {
  int host = omp_get_initial_device(), large[300] = {0}, sum = 0;
  struct {
    int count, *values;
  } list = {1, spare};
#pragma omp target map(to : input) map(from : output) firstprivate(large)
  output[0] = input[0] + large[0];
#pragma omp target teams num_teams(3)
  {
  }
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < 100; i++)
    sum += i;
#pragma omp target if (0)
  {
  }
#pragma omp target data map(tofrom : input, output)
  {
#pragma omp target update from(input[0 : 5]) to(output[1 : 2])
  }
#pragma omp target enter data map(to : list, list.values[0 : 10])
#pragma omp target exit data map(delete : list, list.values[0 : 10])

  void *block = omp_target_alloc(64, 0);
  omp_target_memcpy(block, input, 48, 0, 0, 0, host);
  omp_target_memcpy(output, block, 24, 0, 0, host, 0);
  omp_target_memcpy(output, input, 8, 0, 0, host, host);
  omp_target_associate_ptr(spare, block, sizeof spare, 0, 0);
  omp_target_disassociate_ptr(spare, 0);
  omp_target_free(block, 0);
}
