// What OFFLOAD_TRACE writes to standard error, which for a test is a file.
#include "fixture.h"
#include <stdarg.h>

__attribute__((format(printf, 1, 2))) static void expect_output(const char *format, ...) {
  char expected[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(expected, sizeof expected, format, arguments);
  va_end(arguments);
  const char *written = new_output();
  SAME_TEXT(written, expected);
}

TEST(trace, is_off_unless_set_at_the_first_init, .bare = true) {
  unsetenv("OFFLOAD_TRACE");
  set_up();
  setenv("OFFLOAD_TRACE", "1", true);
  OK(init());
  REFUSED(INVALID_NULL_POINTER, olMemFree(NULL));
  OK(olShutDown());
  tear_down();
  CHECK(!strstr(new_output(), "--->"));
}

TEST(trace, starts_and_ends_with_the_library, .bare = true, .settings = {"OFFLOAD_TRACE="}) {
  REFUSED(UNINITIALIZED, olMemFree(NULL));
  OK(init());
  expect_output("---> olInit(%s)-> OL_SUCCESS\n", OL_ABI == 22 ? "" : ".InitArgs = nullptr");
  OK(olShutDown());
  REFUSED(UNINITIALIZED, olMemFree(NULL));
  expect_output("---> olShutDown");
}

TEST(trace, shows_errors_without_the_code_location, .settings = {"OFFLOAD_TRACE=0"}) {
  const char *expected = "---> olMemFree(.Address = nullptr)-> OL_ERRC_INVALID_NULL_POINTER\n"
                         "     *Error Details* validation failure: NULL == Address \n";
  new_output();
  olMemFree(NULL);
  expect_output("%s", expected);
  olMemFreeWithCodeLoc(NULL, &(ol_code_location_t){"a_function", "a_file.c", 12, 34});
  expect_output("%s", expected);
}

TEST(trace, shows_enums_and_outputs, .settings = {"OFFLOAD_TRACE=1"}) {
  new_output();
  ol_device_type_t type;
  OK(olGetDeviceInfo(host, OL_DEVICE_INFO_TYPE, sizeof type, &type));
  expect_output(
      "---> olGetDeviceInfo(.Device = %p, .PropName = OL_DEVICE_INFO_TYPE, .PropSize = 4, "
      ".PropValue = %p (OL_DEVICE_TYPE_HOST))-> OL_SUCCESS\n",
      (void *)host, (void *)&type);

  size_t size;
  OK(olGetQueueInfoSize(queue, OL_QUEUE_INFO_EMPTY, &size));
  expect_output("---> olGetQueueInfoSize(.Queue = %p, .PropName = OL_QUEUE_INFO_EMPTY, "
                ".PropSizeRet = %p (1))-> OL_SUCCESS\n",
                (void *)queue, (void *)&size);

  REFUSED(INVALID_ENUMERATION, olGetQueueInfoSize(queue, 99, &size));
  CHECK(strstr(new_output(), ".PropName = unknown enumerator, "));
}

static bool read_output(ol_device_handle_t found, void *unused) {
  (void)found;
  (void)unused;
  expect_output("---> olIterateDevices");
  return false;
}

TEST(trace, names_a_call_before_making_it, .settings = {"OFFLOAD_TRACE=1"}) {
  new_output();
  OK(olIterateDevices(read_output, NULL));
  CHECK(strstr(new_output(), ", .UserData = nullptr)-> OL_SUCCESS\n"));
}

static void check_reason(ol_platform_backend_t absent, const char *expected) {
  setenv("OFFLOAD_TRACE", "1", true);
  options.device = "host";
  OK(init());
  find_devices();
  CHECK(!device_of(absent, 0));
  const char *reason =
      strstr(new_output(),
             absent == OL_PLATFORM_BACKEND_CUDA ? "no CUDA devices: " : "no AMDGPU devices: ");
  CHECK(reason);
  int length = strcspn(reason, "\n");
  if (!memmem(reason, length, expected, strlen(expected)))
    FAIL("'%.*s' does not mention '%s'", length, reason, expected);
  OK(olShutDown());
}

TEST(trace, says_why_a_platform_has_no_devices, .bare = true, .needs = SIMULATOR,
     .simulator = {"GPUS", "no-driver"}) {
  check_reason(subject->backend, on_cuda() ? "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH" : "driver");
}

TEST(trace, says_that_a_driver_is_too_old, .bare = true, .needs = SIMULATOR | NVIDIA,
     .simulator = {"DRIVER_VERSION", "11080"}) {
  check_reason(subject->backend, "11.8");
}

TEST(trace, says_that_a_driver_is_missing, .bare = true, .needs = GPU) {
  if (driver_function(other_vendor(), on_cuda() ? "hsa_init" : "cuInit"))
    lacking("a machine without the other vendor's driver");
  check_reason(other_vendor(), on_cuda() ? "libhsa-runtime64.so" : "libcuda.so");
}
