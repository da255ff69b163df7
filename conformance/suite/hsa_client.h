// Calls AMD's runtime as another library would. The suite builds without its headers.
#pragma once

#include "fixture.h"

// A function with these parameters.
#define HSA(name, ...)                                                                             \
  ((uint32_t (*)(__VA_ARGS__))driver_function(OL_PLATFORM_BACKEND_AMDGPU, #name))

typedef uint32_t visitor(uint64_t handle, void *data);
enum { CPU_AGENT, GPU_AGENT };

uint64_t first_agent(unsigned kind);
// Of the clock that kernels read on the first GPU, or 0 if the runtime is too old to say.
uint64_t amd_clock_hertz(void);
