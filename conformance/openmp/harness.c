// Standard output carries the lines that the runner reads. Standard error is the library's.
#define _GNU_SOURCE
#include "harness.h"

#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_CASES = 512, MOST_THREADS = 16 };

static struct {
  const char *name, *settings;
  void (*body)(void);
} cases[MOST_CASES];
static int case_count;
static const char *program_dir;

void register_case(const char *name, const char *settings, void (*body)(void)) {
  if (case_count == MOST_CASES)
    errx(2, "more than %d cases", MOST_CASES);
  cases[case_count++] = (__typeof__(*cases)){name, settings, body};
}

void run_case(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  program_dir = dirname(strdup(argv[0]));
  if (argc == 1) {
    for (int i = 0; i < case_count; i++)
      printf("%s %s\n", cases[i].name, cases[i].settings);
    exit(0);
  }
  for (int i = 0; i < case_count; i++)
    if (!strcmp(cases[i].name, argv[1])) {
      adapt_to_driver(cases[i].settings);
      cases[i].body();
      puts("returned");
      return;
    }
  errx(2, "no case is named '%s'; run without arguments for the list", argv[1]);
}

// Weak, for the program whose target regions have to be in `main`.
__attribute__((weak)) int main(int argc, char **argv) {
  run_case(argc, argv);
  return 0;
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

void not_run(const char *why) {
  flockfile(stdout);
  printf("not run\t%s\n", why);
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

void expect_fatal_error(void) { puts("fatal"); }

void expect_no_files(void) { puts("no files"); }

void expect_rows(int count, int threads, const char *name, const char *detail_format, ...) {
  printf("rows\t%d\t%d\t%s\t", count, threads, name);
  FINISH_LINE(detail_format);
}

static pthread_barrier_t starting_line;
static void (*thread_body)(int);

static void *start_thread(void *index) {
  pthread_barrier_wait(&starting_line);
  thread_body((intptr_t)index);
  return NULL;
}

void on_threads(int count, void (*body)(int index)) {
  pthread_t threads[MOST_THREADS];
  CHECK(count <= MOST_THREADS);
  thread_body = body;
  pthread_barrier_init(&starting_line, NULL, count);
  for (intptr_t i = 0; i < count; i++)
    EQUAL(pthread_create(&threads[i], NULL, start_thread, (void *)i), 0);
  for (int i = 0; i < count; i++)
    pthread_join(threads[i], NULL);
  pthread_barrier_destroy(&starting_line);
}

const char *beside_program(const char *name) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", program_dir, name);
  return path;
}
