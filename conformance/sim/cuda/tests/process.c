// Settings, leaks, and what a process may do around the driver.
#include "client.h"

#include <sys/wait.h>

static int attribute(CUdevice_attribute which, CUdevice ordinal) {
  int value;
  OK(cuDeviceGetAttribute(&value, which, ordinal));
  return value;
}

static int device_count(void) {
  int count;
  OK(cuInit(0));
  OK(cuDeviceGetCount(&count));
  return count;
}

CASE(the_default_is_one_sm_90) {
  FAILS(NOT_INITIALIZED, cuDeviceGetCount(&(int){0}));
  CHECK(device_count() == 1 && counters().init_calls == 1);
  CHECK(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0) == 9);
  FAILS(INVALID_DEVICE, cuDeviceGet(&(CUdevice){0}, 1));
}

#define INIT_FAILS(name, error, ...)                                                               \
  CASE(name, __VA_ARGS__) {                                                                        \
    FAILS(error, cuInit(0));                                                                       \
    FAILS(NOT_INITIALIZED, cuDeviceGetCount(&(int){0}));                                           \
  }

INIT_FAILS(there_may_be_no_gpu, NO_DEVICE, .settings = {"CUDA_SIM_GPUS=none"})
INIT_FAILS(there_may_be_no_driver, SYSTEM_DRIVER_MISMATCH, .settings = {"CUDA_SIM_GPUS=no-driver"})
INIT_FAILS(every_gpu_may_be_hidden, NO_DEVICE, .settings = {"CUDA_VISIBLE_DEVICES="})
INIT_FAILS(a_bad_setting_is_explained, INVALID_VALUE, .settings = {"CUDA_SIM_GPUS=sm_90x"},
           .says = "CUDA_SIM_GPUS is \"sm_90x\"")

CASE(visible_devices_are_listed_up_to_a_bad_entry,
     .settings = {"CUDA_SIM_GPUS=sm_70,sm_80,sm_90", "CUDA_VISIBLE_DEVICES=2,GPU-c0d1,7,1"}) {
  CHECK(device_count() == 2);
  CHECK(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0) == 9);
  CHECK(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 1) == 7);
}

CASE(an_old_driver_lacks_newer_calls_and_ptx, .settings = {"CUDA_SIM_DRIVER_VERSION=11040"}) {
  int version;
  OK(cuDriverGetVersion(&version));
  CHECK(version == 11040);
  start();
  FAILS(NOT_SUPPORTED, cuFuncLoad(probe("store")));
  FAILS(UNSUPPORTED_PTX_VERSION, cuModuleLoadData(&probes, read_image("ptx", &(size_t){0})));
}

CASE(the_chosen_call_fails_once, .settings = {"CUDA_SIM_FAIL_CALL=3"}) {
  OK(cuInit(0));
  OK(cuCtxSetCurrent(retain(0)));
  FAILS(OUT_OF_MEMORY, cuStreamCreate(&stream, 0));
  OK(cuStreamCreate(&stream, 0));
  CHECK(counters().fallible_calls == 4 && counters().live_streams == 1);
}

CASE(without_execution_work_completes_unless_held, .settings = {"CUDA_SIM_EXECUTE=off"}) {
  start();
  CUevent event = new_event(0);
  store(stream, words, 1);
  OK(cuStreamQuery(stream));
  cuda_sim_hold_streams(true);
  store(stream, words, 1);
  OK(cuEventRecord(event, stream));
  settle();
  FAILS(NOT_READY, cuEventQuery(event));
  cuda_sim_hold_streams(false);
  OK(cuEventSynchronize(event));
  CHECK(words[0] == 0 && counters().launches == 2);
}

CASE(a_tidy_client_passes_strict_mode, STRICT) {
  start();
  store(stream, words, 1);
  stop();
  cuda_sim_counters_t left = counters();
  CHECK(!left.live_contexts && !left.live_streams && !left.live_modules && !left.live_bytes);
}

#define LEAK(name, creation, message)                                                              \
  CASE(name, STRICT, .says = "leak: 1 " message, .exit_status = STRICT_FAILURE) {                  \
    start();                                                                                       \
    creation;                                                                                      \
    stop();                                                                                        \
  }

LEAK(a_stream_may_not_leak, cuStreamCreate(&(CUstream){0}, 0), "streams")
LEAK(an_event_may_not_leak, new_event(0), "events")
LEAK(a_module_may_not_leak, load("ptx"), "modules")
LEAK(memory_may_not_leak, cuMemAlloc(&(CUdeviceptr){0}, 1), "allocations")

CASE(an_unmodelled_flag_fails_loudly, .says = "flag 0x4 is not modelled") {
  start();
  FAILS(NOT_SUPPORTED, cuEventCreate(&(CUevent){0}, CU_EVENT_INTERPROCESS));
}

CASE(results_have_names) {
  const char *text;
  OK(cuGetErrorName(CUDA_ERROR_NOT_READY, &text));
  CHECK(strcmp(text, "CUDA_ERROR_NOT_READY") == 0);
  FAILS(INVALID_VALUE, cuGetErrorString(12345, &text));
  CHECK(!text);
}

CASE(a_forked_child_has_no_driver) {
  start();
  pid_t child = fork();
  if (child == 0) {
    FAILS(NOT_INITIALIZED, cuStreamQuery(stream));
    FAILS(NOT_INITIALIZED, cuInit(0));
    exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  OK(cuStreamQuery(stream));
}

static void find_driver_down(void) { FAILS(DEINITIALIZED, cuStreamQuery(stream)); }
static void find_driver_up(void) { FAILS(NOT_READY, cuStreamQuery(stream)); }

CASE(exit_handlers_from_before_init_find_the_driver_gone, STRICT) {
  atexit(find_driver_down);
  start();
  atexit(find_driver_up);
  close_gate();
}
