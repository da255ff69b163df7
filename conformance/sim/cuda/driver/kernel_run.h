// Running a launch: the test's hook, then the kernel's host build.
#pragma once

#include "modules.h"
#include "work.h"

typedef struct launch {
  work work;
  cuda_sim_launch_t given;
  const function *function;
  _Alignas(16) char arguments[];
} launch;

// The `run` of a launch's work.
CUresult kernel_run(work *work);
