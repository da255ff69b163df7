// What the profiler's scenarios share. They assert nothing: they use the library and print what
// they saw, and `cargo xtask test profile` compares that with the trace and with stderr.
#pragma once

#include "../../examples/check.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  const char *name;
  void (*run)(void);
} scenario;

// Each list ends with a null name.
extern const scenario work_scenarios[], process_scenarios[];

// From the command line.
extern char **arguments;
extern long repetitions;

// Set by `start`.
extern ol_device_handle_t device, host;
extern ol_queue_handle_t queue;
extern ol_symbol_handle_t empty;

void start(void);
void stop(void);

ol_symbol_handle_t load_kernel(ol_device_handle_t on, const char *image, const char *name);
ol_queue_handle_t create_queue(ol_device_handle_t on);
void *allocate(ol_alloc_type_t type, size_t size);

// Launches a kernel without parameters as 6 groups of 8 threads.
void launch(ol_queue_handle_t on, ol_device_handle_t target, ol_symbol_handle_t kernel);
// Launches `empty` on `queue`, and syncs.
void launch_and_sync(long count);
// Of the clock that kernels read.
uint64_t nanoseconds_per_tick(void);
// Launches a kernel that lasts this long, and stores its first and last tick in `span`.
void linger(ol_queue_handle_t on, ol_symbol_handle_t kernel, uint64_t *span, uint64_t microseconds);

// Prints a line for the test to read.
void report(const char *name, long value);
// How many of this process's threads have a name that starts so.
long count_threads(const char *prefix);
