// Shows that a simulator is as hostile, and as strict, as its README says.
// Usage: rules KERNEL_DIRECTORY [PART_OF_NAME]
#include "harness.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { TIME_LIMIT_SECONDS = 60, CHECK_FAILED = 99 };

const char *kernel_directory;

static test_case *first_case, **end_of_cases = &first_case;

void add_case(test_case *added) {
  *end_of_cases = added;
  end_of_cases = &added->next;
}

void check_that(bool holds, const char *condition, const char *file, int line) {
  if (holds)
    return;
  fprintf(stderr, "%s:%d: %s does not hold\n", basename(file), line, condition);
  _exit(CHECK_FAILED);
}

static _Noreturn void become_case(const test_case *test, int error_file) {
  clearenv();
  for (size_t i = 0; i < sizeof test->settings / sizeof *test->settings && test->settings[i]; i++)
    putenv((char *)test->settings[i]);
  dup2(error_file, STDERR_FILENO);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  alarm(TIME_LIMIT_SECONDS);
  test->run();
  exit(0);
}

static const char *judge(const test_case *test, int status, const char *said) {
  static char verdict[128];
  int killed_by = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  int exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  if (killed_by == SIGALRM)
    return "it ran out of time";
  if (killed_by != test->killed_by || exit_status != test->exit_status) {
    snprintf(verdict, sizeof verdict, "it ended with signal %d and status %d, not %d and %d",
             killed_by, exit_status, test->killed_by, test->exit_status);
    return verdict;
  }
  if (!test->says)
    return *said ? "stderr is not empty" : NULL;
  if (strncmp(said, message_prefix, strlen(message_prefix)) == 0 && strstr(said, test->says))
    return NULL;
  snprintf(verdict, sizeof verdict, "the simulator did not say \"%s\"", test->says);
  return verdict;
}

static bool passes(const test_case *test) {
  fflush(stdout);
  int error_file = memfd_create("stderr", 0);
  CHECK(error_file >= 0);
  pid_t child = fork();
  if (child == 0)
    become_case(test, error_file);
  int status = 0;
  CHECK(child > 0 && waitpid(child, &status, 0) == child);
  char said[2048] = "";
  CHECK(pread(error_file, said, sizeof said - 1, 0) >= 0);
  close(error_file);

  const char *fault = judge(test, status, said);
  for (char *line_end; (line_end = strchr(said, '\n'));)
    *line_end = ' ';
  if (fault)
    printf("FAILED %s: %s; stderr: %s\n", test->name, fault, said);
  else
    printf("ok %s\n", test->name);
  return !fault;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3) {
    fprintf(stderr, "usage: %s KERNEL_DIRECTORY [PART_OF_NAME]\n", argv[0]);
    return 2;
  }
  kernel_directory = argv[1];
  unsigned ran = 0, failed = 0;
  for (const test_case *test = first_case; test; test = test->next)
    if (argc == 2 || strstr(test->name, argv[2])) {
      ran++;
      failed += !passes(test);
    }
  return failed || ran == 0;
}
