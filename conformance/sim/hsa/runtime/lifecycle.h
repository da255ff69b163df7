// The checks with which calls of the HSA API begin.
#pragma once

#include "base.h"
#include "report.h"
#include "threads.h"

// Needs no lock. Reports the call if the answer is no.
bool runtime_is_up(const char *function);

#define REQUIRE_ARGUMENT(condition) REQUIRE(condition, HSA_STATUS_ERROR_INVALID_ARGUMENT)
#define REQUIRE_RUNTIME() REQUIRE(runtime_is_up(__func__), HSA_STATUS_ERROR_NOT_INITIALIZED)
#define MAY_FAIL() REQUIRE(!call_must_fail(), HSA_STATUS_ERROR_OUT_OF_RESOURCES)

// Holds the model lock until the function returns.
#define ENTER_RUNTIME()                                                                            \
  LOCK_MODEL_FOR_SCOPE();                                                                          \
  REQUIRE_RUNTIME()

#define TRY(call)                                                                                  \
  do {                                                                                             \
    hsa_status_t tried = (call);                                                                   \
    REQUIRE(tried == HSA_STATUS_SUCCESS, tried);                                                   \
  } while (0)
