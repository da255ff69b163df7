// Messages on stderr, the counters, and the exit status of strict mode.
#pragma once

#include "base.h"

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

// Guarded by the model lock. `broken_rules` is kept apart, since any thread may add to it.
extern hsa_sim_counters_t counters;
extern _Atomic uint64_t broken_rules;

PRINTF_LIKE void say(const char *format, ...);
PRINTF_LIKE void broken_rule(const char *format, ...);
PRINTF_LIKE _Noreturn void fatal(const char *format, ...);

void report_leak(uint64_t count, const char *what);
hsa_status_t unknown_attribute(const char *function, unsigned attribute);

// Counts a call that can fail on real hardware, and says whether HSA_SIM_FAIL_CALL picked it.
bool call_must_fail(void);

// Zeroed memory for the model's own records.
void *new_record(size_t size);

// Notices later changes to bytes that the client has promised to leave alone.
uint64_t fingerprint(const void *bytes, size_t size);
