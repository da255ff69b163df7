// Standard output carries the lines that the runner reads. Standard error is the library's.
#define _GNU_SOURCE
#include "case.h"

#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_CASES = 512 };

static struct {
  const char *name, *settings;
  void (*body)(void);
} cases[MOST_CASES];
static int case_count;
static const char *program_dir;
// Null while the cases are being listed.
static const char *chosen_name;

void register_case(const char *name, const char *settings, void (*body)(void)) {
  if (case_count == MOST_CASES)
    errx(2, "more than %d cases", MOST_CASES);
  cases[case_count++] = (__typeof__(*cases)){name, settings, body};
}

void read_command_line(int argc, char **argv) {
  if (argc != 2)
    errx(2, "give --list, or the name of a case");
  setvbuf(stdout, NULL, _IOLBF, 0);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  program_dir = dirname(strdup(argv[0]));
  chosen_name = strcmp(argv[1], "--list") ? argv[1] : NULL;
}

bool is_chosen(const char *name, const char *settings) {
  if (!chosen_name)
    printf("%s %s\n", name, settings);
  return chosen_name && !strcmp(name, chosen_name);
}

void finish_without_a_case(void) {
  if (chosen_name)
    errx(2, "no case is named '%s'; --list prints the names", chosen_name);
  exit(0);
}

__attribute__((weak)) void prepare_case(const char *settings) { (void)settings; }

void run_case(int argc, char **argv) {
  read_command_line(argc, argv);
  for (int i = 0; i < case_count; i++)
    if (is_chosen(cases[i].name, cases[i].settings)) {
      prepare_case(cases[i].settings);
      cases[i].body();
      puts("returned");
      return;
    }
  finish_without_a_case();
}

// Weak, for the programs that need a `main` of their own.
__attribute__((weak)) int main(int argc, char **argv) {
  run_case(argc, argv);
  return 0;
}

const char *beside_program(const char *name) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", program_dir, name);
  return path;
}

#define FINISH_LINE(format)                                                                        \
  do {                                                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vprintf(format, arguments);                                                                    \
    va_end(arguments);                                                                             \
    putchar('\n');                                                                                 \
  } while (0)

void fail_at(const char *file, int line, const char *format, ...) {
  flockfile(stdout);
  printf("failed\t%s:%d: ", file, line);
  FINISH_LINE(format);
  _exit(3);
}

void not_applicable(const char *why) {
  flockfile(stdout);
  printf("not applicable\t%s\n", why);
  _exit(4);
}

void check_equal(const char *file, int line, const char *text, long long left, long long right) {
  if (left != right)
    fail_at(file, line, "not true: %s (%lld and %lld)", text, left, right);
}

void expect_message(const char *format, ...) {
  printf("message\t");
  FINISH_LINE(format);
}

void expect_no_message(const char *format, ...) {
  printf("no message\t");
  FINISH_LINE(format);
}

void expect_text(const char *text) { printf("text\t%s\n", text); }

void expect_fatal_error(void) { puts("fatal"); }

void expect_end(int signal, int status) { printf("end\t%d\t%d\n", signal, status); }

void expect_no_files(void) { puts("no files"); }

void expect_rows(int count, int threads, const char *name, const char *detail_format, ...) {
  printf("rows\t%d\t%d\t%s\t", count, threads, name);
  FINISH_LINE(detail_format);
}
