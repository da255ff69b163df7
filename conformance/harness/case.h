// How a test program tells its runner what happened. conformance/README.md describes the protocol.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// `settings` is NAME=VALUE for the case's environment, with spaces between several.
void register_case(const char *name, const char *settings, void (*body)(void));
// Lists the registered cases or runs one, as the command line says.
void run_case(int argc, char **argv);
// A program may define this, to be called before the body of its case.
void prepare_case(const char *settings);

// For a program that makes its cases up as it goes. It calls the first once, and the second for
// each case, which it runs if that returns true.
void read_command_line(int argc, char **argv);
bool is_chosen(const char *name, const char *settings);
__attribute__((noreturn)) void finish_without_a_case(void);

// The path of a file that was built beside this program. Valid until the next call.
const char *beside_program(const char *name);

__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line,
                                                             const char *format, ...);
// Ends a case that cannot run on this device. It has then neither passed nor failed.
__attribute__((noreturn)) void not_applicable(const char *why);
void check_equal(const char *file, int line, const char *text, long long left, long long right);

#define CHECK(condition)                                                                           \
  ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, "not true: %s", #condition))
#define EQUAL(left, right)                                                                         \
  check_equal(__FILE__, __LINE__, #left " == " #right, (long long)(left), (long long)(right))

// The runner checks these once the process has ended. Formats give regular expressions, which
// standard error must or must not match.
__attribute__((format(printf, 1, 2))) void expect_message(const char *format, ...);
__attribute__((format(printf, 1, 2))) void expect_no_message(const char *format, ...);
// Standard error holds exactly this text somewhere.
void expect_text(const char *text);
// The library ends the process before the case returns.
void expect_fatal_error(void);
// The process dies of this signal or, if that is 0, exits with this status.
void expect_end(int signal, int status);
// Nothing is left in TMPDIR.
void expect_no_files(void);
// The profile has `count` rows of this name whose detail matches, from `threads` threads (0: any).
__attribute__((format(printf, 4, 5))) void expect_rows(int count, int threads, const char *name,
                                                       const char *detail_format, ...);

#ifdef __cplusplus
}
#endif
