// Loading a program from a file, and finding the host.
#pragma once

#include <stdio.h>

#include "check.h"

// Returns null if the image is for another device.
static inline ol_program_handle_t load_if_valid(ol_device_handle_t device, const char *path) {
  static char image[4 << 20];
  FILE *file = fopen(path, "rb");
  if (!file)
    err(1, "%s", path);
  size_t size = fread(image, 1, sizeof image, file);
  if (!feof(file))
    errx(1, "%s is not a file of less than %zu bytes", path, sizeof image);
  fclose(file);

  bool is_valid;
  ol_program_handle_t program = NULL;
  CHECK(olIsValidBinary(device, image, size, &is_valid));
  if (is_valid)
    CHECK(olCreateProgram(device, image, size, &program));
  return program;
}

// For olIterateDevices. Copies name the host device as the owner of ordinary memory.
static inline bool keep_host(ol_device_handle_t device, void *host) {
  ol_device_type_t type;
  CHECK(olGetDeviceInfo(device, OL_DEVICE_INFO_TYPE, sizeof type, &type));
  *(ol_device_handle_t *)host = device;
  return type != OL_DEVICE_TYPE_HOST;
}
