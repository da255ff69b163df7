// Finds the devices that tests use.
#include "fixture.h"

ol_device_handle_t device, host;

static ol_device_handle_t devices[256];
static size_t device_count;

ol_platform_handle_t platform_of(ol_device_handle_t of) {
  return INFO(Device, ol_platform_handle_t, of, OL_DEVICE_INFO_PLATFORM);
}

ol_platform_backend_t backend_of(ol_device_handle_t of) {
  return INFO(Platform, ol_platform_backend_t, platform_of(of), OL_PLATFORM_INFO_BACKEND);
}

const char *device_text(ol_device_handle_t of, ol_device_info_t property) {
  static char text[256];
  OK(olGetDeviceInfo(of, property, sizeof text, text));
  return text;
}

static bool remember(ol_device_handle_t found, void *unused) {
  (void)unused;
  devices[device_count++] = found;
  return device_count < LENGTH(devices);
}

ol_device_handle_t device_of(ol_platform_backend_t backend, size_t index) {
  for (size_t i = 0; i < device_count; i++)
    if (backend_of(devices[i]) == backend && index-- == 0)
      return devices[i];
  return NULL;
}

static ol_device_handle_t chosen_device(void) {
  if (!strcmp(options.device, "host"))
    return host;
  if (!strcmp(options.device, "amdgpu"))
    return device_of(OL_PLATFORM_BACKEND_AMDGPU, 0);
  if (!strcmp(options.device, "cuda"))
    return device_of(OL_PLATFORM_BACKEND_CUDA, 0);
  char *end;
  size_t index = strtoul(options.device, &end, 10);
  return end != options.device && !*end && index < device_count ? devices[index] : NULL;
}

void find_devices(void) {
  device_count = 0;
  OK(olIterateDevices(remember, NULL));
  host = device_of(OL_PLATFORM_BACKEND_HOST, 0);
  CHECK(host);
  device = chosen_device();
  if (!device)
    FAIL("none of the %zu devices that the library lists is '%s'", device_count, options.device);
}

ol_device_handle_t gpu(size_t index) {
  for (size_t i = 0; i < device_count; i++)
    if (backend_of(devices[i]) != OL_PLATFORM_BACKEND_HOST && index-- == 0)
      return devices[i];
  return NULL;
}

ol_device_handle_t another_gpu(void) {
  return device_of(subject->backend, device_of(subject->backend, 0) == device);
}

ol_device_handle_t foreign_gpu(void) { return device_of(other_vendor(), 0); }
