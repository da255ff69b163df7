// One line for each case.
#pragma once

#include <stdarg.h>
#include <stdio.h>

static int failures;

// Formats the reason for a failure; it lasts until the next one.
__attribute__((format(printf, 1, 2))) static const char *because(const char *format, ...) {
  static char reason[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return reason;
}

// A case passes when it has no reason to fail.
static void report(const char *group, const char *name, const char *reason) {
  if (reason)
    printf("FAILED %s/%s: %s\n", group, name, reason);
  else
    printf("ok %s/%s\n", group, name);
  failures += reason != NULL;
}
