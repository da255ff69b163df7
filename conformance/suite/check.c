// The checks of harness.h.
#include "runner.h"
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

report *own_report;

void fail_at(const char *file, int line, const char *format, ...) {
  static atomic_flag failing = ATOMIC_FLAG_INIT;
  while (atomic_flag_test_and_set(&failing))
    pause();
  // A child process that failed first knows more than the parent that saw it exit.
  if (own_report->state != FAILED) {
    char *text = own_report->message;
    int used = sprintf(text, "%s:%d: ", basename(file), line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof own_report->message - used, format, arguments);
    va_end(arguments);
    while ((text = strchr(text, '\n')))
      *text = ' ';
    own_report->state = FAILED;
  }
  expect_unclean_exit();
  _exit(1);
}

static _Noreturn void leave_out(int state, const char *message) {
  snprintf(own_report->message, sizeof own_report->message, "%s", message);
  own_report->state = state;
  expect_unclean_exit();
  _exit(0);
}

void not_applicable(const char *why) { leave_out(NOT_APPLICABLE, why); }

void lacking(const char *what) { leave_out(LACKING, what); }

void note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(own_report->note, sizeof own_report->note, format, arguments);
  va_end(arguments);
}

void check_bytes(const char *file, int line, const void *bytes, const void *expected, size_t size) {
  const unsigned char *left = bytes, *right = expected;
  if (!memcmp(left, right, size))
    return;
  size_t i = 0;
  while (i + 1 < size && left[i] == right[i])
    i++;
  fail_at(file, line, "byte %zu of %zu is 0x%02x, not 0x%02x", i, size, left[i], right[i]);
}

static const char *code_name(ol_errc_t code) {
#define NAMED(name) [OL_ERRC_##name] = #name
  static const char *const names[OL_ERRC_LAST] = {
      NAMED(SUCCESS),
      NAMED(UNKNOWN),
      NAMED(HOST_IO),
      NAMED(INVALID_BINARY),
      NAMED(INVALID_NULL_POINTER),
      NAMED(INVALID_ARGUMENT),
      NAMED(NOT_FOUND),
      NAMED(OUT_OF_RESOURCES),
      NAMED(INVALID_SIZE),
      NAMED(INVALID_ENUMERATION),
      NAMED(HOST_TOOL_NOT_FOUND),
      NAMED(INVALID_VALUE),
      NAMED(UNIMPLEMENTED),
      NAMED(UNSUPPORTED),
      NAMED(ASSEMBLE_FAILURE),
      NAMED(COMPILE_FAILURE),
      NAMED(LINK_FAILURE),
      NAMED(BACKEND_FAILURE),
      NAMED(UNINITIALIZED),
      NAMED(INVALID_NULL_HANDLE),
      NAMED(INVALID_PLATFORM),
      NAMED(INVALID_DEVICE),
      NAMED(INVALID_QUEUE),
      NAMED(INVALID_EVENT),
      NAMED(SYMBOL_KIND),
  };
#undef NAMED
  return (unsigned)code < OL_ERRC_LAST ? names[code] : "an unknown code";
}

void check_result(const char *file, int line, const char *call, ol_result_t result,
                  ol_errc_t expected, const char *const *texts) {
  if (!result && expected == OL_ERRC_SUCCESS)
    return;
  int length = strcspn(call, "(");
  if (!result)
    fail_at(file, line, "%.*s succeeded; expected %s", length, call, code_name(expected));
  if (!result->Details || !*result->Details)
    fail_at(file, line, "%.*s gave %s without details", length, call, code_name(result->Code));
  if (result->Code != expected || expected == OL_ERRC_SUCCESS)
    fail_at(file, line, "%.*s gave %s (%s); expected %s", length, call, code_name(result->Code),
            result->Details, code_name(expected));
  for (; *texts; texts++)
    if (!strcasestr(result->Details, *texts))
      fail_at(file, line, "%.*s does not mention '%s' in '%s'", length, call, *texts,
              result->Details);
}
