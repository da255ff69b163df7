// What the parts of the runner share. Tests need only harness.h.
#pragma once

#include "harness.h"
#include <sys/types.h>

// Written by a test's processes and read by the runner.
typedef struct report {
  enum { UNFINISHED, FINISHED, FAILED, NOT_APPLICABLE, LACKING } state;
  char message[1024];
  char note[256];
} report;
extern report *own_report;

typedef struct known_failure {
  const char *name;
  const char *reason;
  bool hangs;
  bool depends_on_timing;
} known_failure;

void read_known_failures(const char *path);
const known_failure *find_known_failure(const char *name);
const test *find_test(const char *name);

// Ends the run over a mistake in how it was started.
__attribute__((noreturn, format(printf, 1, 2))) void give_up(const char *format, ...);
// Like fork, but the child dies with its parent.
pid_t fork_dependent(void);
// How a process ended, or NULL for an exit with status 0.
const char *describe_exit(int status);

// Prints the head of the report and sets `subject`.
void survey_device(void);
// Prints a line for each test and the totals. Returns the number of failures.
unsigned run_tests(const test *const *tests, size_t count);
