// The command line, and the choice of tests.
#include "runner.h"
#include <getopt.h>
#include <stdarg.h>

struct options options = {.time_scale = 1, .jobs = 2};

static const test *tests[1024];
static size_t test_count;

static const char usage[] =
    "usage: conformance --kernels DIR --device amdgpu|host|cuda|INDEX [OPTION...] [TEST]\n"
    "  --filter TEXT[,TEXT...]   run only tests whose name contains one of these\n"
    "  --exclude TEXT[,TEXT...]  leave out tests whose name contains one of these\n"
    "  --variant NAME            load DIR/*.NAME (default: what suits the device)\n"
    "  --known-failures FILE     expect the tests listed there to fail\n"
    "  --time-scale N            multiply every time limit by N\n"
    "  --jobs N                  run N tests at once (default: 2)\n"
    "  --light                   shrink loop counts and sizes\n"
    "  --list                    print the names of the tests and stop\n"
    "With the name of a TEST, runs that alone, and answers as another runner expects.";

void give_up(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("conformance: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(2);
}

void register_test(const test *entry) {
  if (test_count == LENGTH(tests))
    give_up("more than %zu tests", LENGTH(tests));
  tests[test_count++] = entry;
}

const test *find_test(const char *name) {
  for (size_t i = 0; i < test_count; i++)
    if (!strcmp(tests[i]->name, name))
      return tests[i];
  return NULL;
}

static bool contains_any(const char *name, const char *texts) {
  while (*texts) {
    size_t length = strcspn(texts, ",");
    if (length && memmem(name, strlen(name), texts, length))
      return true;
    texts += length + (texts[length] == ',');
  }
  return false;
}

static bool is_chosen(const test *entry) {
  if (options.only)
    return !strcmp(entry->name, options.only);
  return (!options.filter || contains_any(entry->name, options.filter)) &&
         !(options.exclude && contains_any(entry->name, options.exclude));
}

static int by_name(const void *left, const void *right) {
  return strcmp((*(const test *const *)left)->name, (*(const test *const *)right)->name);
}

static double number(const char *option, double least) {
  char *end;
  double value = strtod(optarg, &end);
  if (*end || !(value >= least && value <= 1000))
    give_up("%s takes a number from %g to 1000, not '%s'", option, least, optarg);
  return value;
}

// Returns whether --list was given.
static bool read_options(int argc, char **argv) {
  static const struct option known[] = {
      {"kernels", required_argument, NULL, 'k'},
      {"device", required_argument, NULL, 'd'},
      {"filter", required_argument, NULL, 'f'},
      {"exclude", required_argument, NULL, 'x'},
      {"variant", required_argument, NULL, 'v'},
      {"known-failures", required_argument, NULL, 'n'},
      {"time-scale", required_argument, NULL, 't'},
      {"jobs", required_argument, NULL, 'j'},
      {"light", no_argument, NULL, 'l'},
      {"list", no_argument, NULL, 'L'},
      {"help", no_argument, NULL, 'h'},
      {0},
  };
  bool list = false;
  for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
    // clang-format off
    switch (option) {
    case 'k': options.kernels = optarg; break;
    case 'd': options.device = optarg; break;
    case 'f': options.filter = optarg; break;
    case 'x': options.exclude = optarg; break;
    case 'v': options.variant = optarg; break;
    case 'n': options.known_failures = optarg; break;
    case 't': options.time_scale = number("--time-scale", 0.01); break;
    case 'j': options.jobs = number("--jobs", 1); break;
    case 'l': options.light = true; break;
    case 'L': list = true; break;
    case 'h': puts(usage); exit(0);
    default: give_up("%s", usage);
    }
    // clang-format on
  }
  if (optind < argc && find_test(argv[optind]))
    options.only = argv[optind++];
  if (optind < argc)
    give_up("unexpected argument '%s'\n%s", argv[optind], usage);
  if (!list && !(options.kernels && options.device))
    give_up("--kernels and --device are required\n%s", usage);
  return list;
}

int main(int argc, char **argv) {
  // Nothing may sit in the buffer when a test's process inherits it.
  setvbuf(stdout, NULL, _IOLBF, 0);
  bool list = read_options(argc, argv);

  qsort(tests, test_count, sizeof *tests, by_name);
  static const test *chosen_tests[LENGTH(tests)];
  size_t chosen = 0;
  for (size_t i = 0; i < test_count; i++)
    if (is_chosen(tests[i]))
      chosen_tests[chosen++] = tests[i];
  if (chosen == 0)
    give_up("--filter and --exclude leave no test; --list alone prints every name");

  if (list) {
    for (size_t i = 0; i < chosen; i++)
      puts(chosen_tests[i]->name);
    return 0;
  }
  survey_device();
  if (options.known_failures)
    read_known_failures(options.known_failures);
  return run_tests(chosen_tests, chosen) > 0;
}
