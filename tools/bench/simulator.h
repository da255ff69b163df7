// What the benchmark asks of the simulated driver that the library has loaded.
#pragma once

#include <stdbool.h>

// The program defines this.
_Noreturn void fail(const char *what, const char *why);

// Fails if the driver is a real one.
void find_simulator(void);

// While held, the GPU finishes nothing.
void hold_queues(bool are_held);
// Whether AMD's own runtime is there, and its queues are not held.
bool is_real_runtime_working(void);
// While on, work finishes while a thread waits for it in the driver, and at no other time.
// Only the simulated HSA runtime can do that.
void run_only_in_waits(bool is_on);
// The AQL packets so far, and on AMD's own runtime the SDMA packets and the ioctls.
enum { REQUEST_KINDS = 3 };
void read_requests(double requests[REQUEST_KINDS]);
