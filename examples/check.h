// Ends the program, with the library's explanation, if a call fails.
#pragma once

#include <OffloadAPI.h>
#include <err.h>

#define CHECK(call)                                                                                \
  do {                                                                                             \
    ol_result_t result = call;                                                                     \
    if (result != OL_SUCCESS)                                                                      \
      errx(1, "%s: %s", #call, result->Details);                                                   \
  } while (0)
