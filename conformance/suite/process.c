// Child processes, clocks and what this process holds.
#include "fixture.h"
#include "runner.h"
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#endif

void *shared_memory(size_t size) {
  void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    give_up("cannot map %zu bytes: %s", size, strerror(errno));
  return memory;
}

pid_t fork_dependent(void) {
  pid_t process = fork();
  if (process < 0)
    give_up("cannot fork: %s", strerror(errno));
  if (process == 0)
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  return process;
}

const char *describe_exit(int status) {
  static char text[64];
  if (WIFSIGNALED(status))
    snprintf(text, sizeof text, "killed by a signal: %s", strsignal(WTERMSIG(status)));
  else
    snprintf(text, sizeof text, "exit status %d", WEXITSTATUS(status));
  return status ? text : NULL;
}

void in_child(void (*body)(void)) {
  pid_t process = fork_dependent();
  if (process == 0) {
    body();
    exit(0);
  }
  int status;
  CHECK(TEMP_FAILURE_RETRY(waitpid(process, &status, 0)) == process);
  if (describe_exit(status))
    FAIL("a child process ended: %s", describe_exit(status));
}

void expect_unclean_exit(void) {
  unsetenv("HSA_SIM_STRICT");
  unsetenv("CUDA_SIM_STRICT");
#ifdef VALGRIND_CLO_CHANGE
  VALGRIND_CLO_CHANGE("--leak-check=no");
#endif
}

double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

void sleep_ms(double duration) {
  for (double end = now_ms() + duration; duration > 0; duration = end - now_ms())
    usleep(duration * 1000);
}

void run_threads(size_t count, void *(*body)(void *index)) {
  pthread_t threads[count];
  for (size_t i = 0; i < count; i++)
    EQUAL(pthread_create(&threads[i], NULL, body, (void *)i), 0);
  for (size_t i = 0; i < count; i++)
    EQUAL(pthread_join(threads[i], NULL), 0);
}

double resident_mb(void) {
  FILE *file = fopen("/proc/self/statm", "r");
  size_t pages;
  CHECK(file && fscanf(file, "%*s %zu", &pages) == 1);
  fclose(file);
  return pages * sysconf(_SC_PAGESIZE) / 1e6;
}

size_t count_entries(const char *path) {
  DIR *directory = opendir(path);
  CHECK(directory);
  size_t count = 0;
  while (readdir(directory))
    count++;
  closedir(directory);
  return count;
}

const char *new_output(void) {
  static char text[65536];
  static off_t seen;
  ssize_t size = pread(STDERR_FILENO, text, sizeof text - 1, seen);
  CHECK(size >= 0);
  seen += size;
  text[size] = '\0';
  return text;
}
