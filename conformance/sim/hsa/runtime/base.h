// What every file of the runtime needs. It must be included before any system header.
#pragma once

#include "hsa_headers.h"

// Every access is sequentially consistent, so one function serves all memory orders.
#define SAME_AS(original, name) extern __typeof__(original) name __attribute__((alias(#original)))

// Ends a get_info function whose output parameter is called `value`.
#define ANSWER(type, ...)                                                                          \
  return memcpy(value, &(type){__VA_ARGS__}, sizeof(type)), HSA_STATUS_SUCCESS

hsa_status_t unknown_attribute(const char *function, unsigned attribute);
