// The GPU clock and the system clock. Both follow CLOCK_MONOTONIC.
#pragma once

#include "base.h"
#include "kernel_run.h"
#include "threads.h"

enum { GPU_CLOCK_HERTZ = 100000000 };
enum { NS_PER_GPU_TICK = NS_PER_SECOND / GPU_CLOCK_HERTZ };

void clocks_start(void);
uint64_t gpu_ticks_now(void);
uint64_t system_clock_hertz(void);
uint64_t system_ticks_at(uint64_t ns);
uint64_t deadline_after_system_ticks(uint64_t ticks);
