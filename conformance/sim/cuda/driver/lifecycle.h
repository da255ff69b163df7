// The checks with which calls of the driver API begin.
#pragma once

#include "base.h"

extern uint64_t driver_version;
extern bool reaches_pageable_memory, insists_on_context;

// Set while a thread runs a host function, a kernel or a hook, none of which may call the API.
extern __thread bool in_stream_work;

// Needs no lock, which a forked child may find held for ever.
CUresult driver_state(const char *function);

// Holds the model lock until the function returns.
#define ENTER_DRIVER()                                                                             \
  TRY(driver_state(__func__));                                                                     \
  LOCK_MODEL_FOR_SCOPE()

#define REQUIRE_VERSION(version) REQUIRE(driver_version >= (version), CUDA_ERROR_NOT_SUPPORTED)
