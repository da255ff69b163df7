// What the benchmark asks of the simulated driver that the library has loaded.
#pragma once

#include <stdbool.h>

// The program defines this.
_Noreturn void fail(const char *what, const char *why);

// Fails if the driver is a real one.
void find_simulator(void);

// While held, the GPU finishes nothing.
void hold_queues(bool are_held);
// While on, work finishes while a thread waits for it in the driver, and at no other time.
// This does nothing on the CUDA driver, whose work finishes as it is enqueued.
void run_only_in_waits(bool is_on);
// These two see only the HSA runtime.
double read_packets(void);
bool has_unfinished_copy(void);
