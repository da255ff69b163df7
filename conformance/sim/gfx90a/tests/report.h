// Runs the one case that the command line names, or lists each.
#pragma once

#include "../../../harness/case.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// Formats the reason for a failure; it lasts until the next one.
__attribute__((format(printf, 1, 2))) static const char *because(const char *format, ...) {
  static char reason[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return reason;
}

static bool is_chosen_in(const char *group, const char *name) {
  char whole[512];
  snprintf(whole, sizeof whole, "%s/%s", group, name);
  return is_chosen(whole, "");
}

// A case passes when it has no reason to fail.
static _Noreturn void conclude(const char *reason) {
  if (reason)
    printf("failed\t%s\n", reason);
  else
    puts("returned");
  exit(reason != NULL);
}

#define report(group, name, reason) (is_chosen_in(group, name) ? conclude(reason) : (void)0)
