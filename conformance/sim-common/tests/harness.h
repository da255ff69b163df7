// Declaring cases. Each runs in a process of its own, whose stderr and end are part of the result.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct test_case {
  const char *name;
  void (*run)(void);
  const char *settings[3]; // NAME=value
  const char *says;        // part of what stderr must hold; without it, stderr must be empty
  int exit_status;
  int killed_by;
  struct test_case *next;
} test_case;

void add_case(test_case *added);
extern const char *kernel_directory;
// How the simulator begins its lines. Each set of cases defines this.
extern const char message_prefix[];

#define CASE(case_name, ...)                                                                       \
  static void case_name(void);                                                                     \
  __attribute__((constructor)) static void add_##case_name(void) {                                 \
    static test_case added = {.name = #case_name, .run = case_name, __VA_ARGS__};                  \
    add_case(&added);                                                                              \
  }                                                                                                \
  static void case_name(void)

void check_that(bool holds, const char *condition, const char *file, int line);
#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)

// Polls for as long as the case's time limit allows.
#define EVENTUALLY(condition)                                                                      \
  while (!(condition))                                                                             \
  usleep(100)

// Long enough for anything that the runtime would wrongly do to have happened.
static inline void settle(void) { usleep(20000); }
