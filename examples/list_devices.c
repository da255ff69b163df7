// Prints a line for each device: its platform, its name and its product name.
#include <OffloadAPI.h>
#include <stdio.h>

#include "check.h"

static bool print_device(ol_device_handle_t device, void *unused) {
  (void)unused;
  ol_platform_handle_t platform;
  char platform_name[256], name[256], product[256];
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
  CHECK(olGetPlatformInfo(platform, OL_PLATFORM_INFO_NAME, sizeof platform_name, platform_name));
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, sizeof name, name));
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_PRODUCT_NAME, sizeof product, product));
  printf("%s\t%s\t%s\n", platform_name, name, product);
  return true;
}

int main(void) {
  CHECK(olInit(NULL));
  CHECK(olIterateDevices(print_device, NULL));
  CHECK(olShutDown());
}
