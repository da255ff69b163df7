// Declares the cases that show a simulator to be as hostile, and as strict, as its README says.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "../../../harness/case.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct rule_case {
  const char *name;
  const char *settings[3]; // NAME=value
  const char *says;        // part of what stderr must hold; without it, stderr must be empty
  int exit_status;
  int killed_by;
} rule_case;

// How the simulator begins its lines. Each set of cases defines this.
extern const char message_prefix[];

static inline void begin_rule_case(const rule_case *test) {
  clearenv();
  for (size_t i = 0; i < sizeof test->settings / sizeof *test->settings && test->settings[i]; i++)
    putenv((char *)test->settings[i]);
  expect_end(test->killed_by, test->exit_status);
  if (test->says) {
    expect_message("^%s", message_prefix);
    expect_text(test->says);
  } else {
    expect_no_message("(?s).");
  }
}

#define CASE(case_name, ...)                                                                       \
  static void case_name(void);                                                                     \
  static void run_##case_name(void) {                                                              \
    begin_rule_case(&(rule_case){.name = #case_name, __VA_ARGS__});                                \
    case_name();                                                                                   \
  }                                                                                                \
  __attribute__((constructor)) static void add_##case_name(void) {                                 \
    register_case(#case_name, "", run_##case_name);                                                \
  }                                                                                                \
  static void case_name(void)

// Polls for as long as the case's time limit allows.
#define EVENTUALLY(condition)                                                                      \
  while (!(condition))                                                                             \
  usleep(100)

// Long enough for anything that the runtime would wrongly do to have happened.
static inline void settle(void) { usleep(20000); }
