#include "report.h"

#include "settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_RULES_PRINTED = 100, STRICT_EXIT_STATUS = 70 };

_Atomic uint64_t broken_rules;
uint64_t fallible_calls, calls_to_fail;

// A process id rather than a flag, so that a forked child does not inherit the verdict.
static _Atomic pid_t failed_process;

static void print_line(const char *label, const char *format, va_list arguments) {
  char text[512];
  vsnprintf(text, sizeof text, format, arguments);
  fprintf(stderr, "%s: %s%s\n", simulator.name, label, text);
}

#define PRINT_LINE(label, format)                                                                  \
  do {                                                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    print_line(label, format, arguments);                                                          \
    va_end(arguments);                                                                             \
  } while (0)

static uint64_t count_broken_rule(void) {
  if (settings.strict)
    failed_process = getpid();
  return ++broken_rules;
}

void say(const char *format, ...) { PRINT_LINE("", format); }

void broken_rule(const char *format, ...) {
  uint64_t count = count_broken_rule();
  if (count <= MOST_RULES_PRINTED)
    PRINT_LINE("broken rule: ", format);
  if (count == MOST_RULES_PRINTED)
    say("further broken rules are counted but not printed");
}

void fatal(const char *format, ...) {
  PRINT_LINE("fatal: ", format);
  abort();
}

void report_leak(uint64_t count, const char *what) {
  if (count == 0)
    return;
  count_broken_rule();
  say("leak: %" PRIu64 " %s at the last %s", count, what, simulator.closing_call);
}

bool call_must_fail(void) {
  bool is_in_run = calls_to_fail > 0;
  calls_to_fail -= is_in_run;
  return ++fallible_calls == settings.fail_call || is_in_run;
}

void *new_record(size_t size) {
  void *record = calloc(1, size);
  if (!record)
    fatal("the host has no memory left for the model");
  return record;
}

uint64_t fingerprint(const void *bytes, size_t size) {
  uint64_t hash = size;
  for (size_t offset = 0; offset < size; offset += sizeof hash) {
    uint64_t word = 0;
    memcpy(&word, (const char *)bytes + offset, smaller(sizeof word, size - offset));
    hash = (hash ^ hash >> 29 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  }
  return hash;
}

static void give_verdict(int status, void *unused) {
  (void)unused;
  if (status != 0 || failed_process != getpid())
    return;
  say("failing under %sSTRICT: %" PRIu64 " broken rules or leaks", simulator.settings_prefix,
      (uint64_t)broken_rules);
  fflush(NULL);
  _exit(STRICT_EXIT_STATUS);
}

// A handler registered this late runs after the destructors of all libraries, any of which may
// still shut the runtime down.
__attribute__((destructor)) static void schedule_verdict(void) { on_exit(give_verdict, NULL); }
