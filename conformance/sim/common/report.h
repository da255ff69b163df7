// Messages on stderr, and the exit status of strict mode.
#pragma once

#include "basics.h"

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

extern _Atomic uint64_t broken_rules;
extern uint64_t fallible_calls, calls_to_fail; // guarded by the model lock

PRINTF_LIKE void say(const char *format, ...);
PRINTF_LIKE void broken_rule(const char *format, ...);
PRINTF_LIKE _Noreturn void fatal(const char *format, ...);

// For mistakes that a real runtime might let pass, or that no sound client makes.
#define REQUIRE_RULE(condition, status, ...) REQUIRE(condition, (broken_rule(__VA_ARGS__), status))

void report_leak(uint64_t count, const char *what);

// Counts a call that can fail on real hardware, and says whether the FAIL_CALL setting picked it.
bool call_must_fail(void);

// Zeroed memory for the model's own records.
void *new_record(size_t size);

// Notices later changes to bytes that the client has promised to leave alone.
uint64_t fingerprint(const void *bytes, size_t size);
