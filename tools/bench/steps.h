// One step each of some whole programs. `tools/runner/src/steps.rs` describes them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  const char *name;
  void (*prepare)(void); // may be null
  void (*step)(void);
  // Whether the results are right after this many steps.
  bool (*is_right)(long steps);
} workload_t;

// Fails if there is none. It has been prepared.
const workload_t *start_workload(const char *name);

// The program defines these. They surround starting this many `nowait` regions.
void before_launches(void), after_launches(int count, int at_once);

// Whether an address lies in the workloads' own data.
bool is_program_data(const void *address);
