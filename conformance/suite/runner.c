// Runs each test in a process of its own. The runner itself never calls the library, so a forked
// child finds it untouched.
#include "runner.h"
#include "fixture.h"
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USUAL_SECONDS = 20, KNOWN_HANG_SECONDS = 2, SHOWN_OUTPUT_BYTES = 1500 };

typedef struct job {
  const test *test;
  report report;
  enum { WAITING, RUNNING, ENDED } stage;
  pid_t process;
  int output;
  int status;
  double deadline_ms;
  bool timed_out;
} job;

static unsigned passed, failed, known, inapplicable;

static const char *unmet_need(unsigned needs) {
  bool on_host = subject->backend == OL_PLATFORM_BACKEND_HOST;
  if (needs & (GPU | SIMULATOR | SIMULATED_RUNTIME | TWO_GPUS | TWO_VENDORS) && on_host)
    return "needs a GPU";
  if (needs & AMD && subject->backend != OL_PLATFORM_BACKEND_AMDGPU)
    return "needs an AMD GPU";
  if (needs & NVIDIA && !on_cuda())
    return "needs an NVIDIA GPU";
  if (needs & HOST_DEVICE && !on_host)
    return "needs the host device";
  if (needs & SIMULATOR && !subject->simulated)
    return "needs the simulated driver";
  if (needs & SIMULATED_RUNTIME && subject->has_real_runtime)
    return "needs the simulated runtime";
  if (needs & TWO_GPUS && !subject->simulated && subject->vendors_gpus < 2)
    return "needs two GPUs of one vendor";
  if (needs & TWO_VENDORS && subject->vendors_gpus == subject->gpus)
    return "needs an AMD and an NVIDIA GPU";
  if (needs & TWO_VENDORS && needs & SIMULATOR && !subject->both_simulated)
    return "needs both simulated drivers";
  if (needs & FULL_RUN && options.light)
    return "too large for --light";
  return NULL;
}

static double limit_in_seconds(const test *entry) {
  const known_failure *listed = find_known_failure(entry->name);
  if (listed && listed->hangs)
    return KNOWN_HANG_SECONDS * options.time_scale;
  // NVIDIA's driver can take a second to start, and some tests start it hundreds of times.
  double allowance = on_cuda() && !subject->simulated ? 4 : 1;
  return (entry->seconds ? entry->seconds : USUAL_SECONDS) * allowance * options.time_scale;
}

__attribute__((noreturn)) static void perform(job *self) {
  const test *entry = self->test;
  own_report = &self->report;
  dup2(self->output, STDOUT_FILENO);
  dup2(self->output, STDERR_FILENO);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

  if (entry->needs & TWO_GPUS)
    set_simulator(subject->backend, "GPUS", on_cuda() ? "sm_90,sm_90" : "gfx90a,gfx90a");
  if (entry->simulator.name)
    set_simulator(subject->backend, entry->simulator.name, entry->simulator.value);
  for (size_t i = 0; i < LENGTH(entry->settings) && entry->settings[i]; i++)
    putenv((char *)entry->settings[i]);

  if (!entry->bare)
    set_up();
  entry->body();
  note("after the test's last line");
  if (!entry->bare)
    tear_down();
  if (own_report->state == UNFINISHED)
    own_report->state = FINISHED;
  exit(0);
}

static void start(job *self) {
  const char *why = unmet_need(self->test->needs);
  if (why) {
    self->report.state = NOT_APPLICABLE;
    strcpy(self->report.message, why);
    self->output = -1;
    self->stage = ENDED;
    return;
  }
  self->output = memfd_create("output", MFD_CLOEXEC);
  if (self->output < 0)
    give_up("cannot capture a test's output: %s", strerror(errno));
  pid_t process = fork_dependent();
  if (process == 0)
    perform(self);
  self->process = process;
  self->deadline_ms = now_ms() + 1000 * limit_in_seconds(self->test);
  self->stage = RUNNING;
}

static void check_on(job *self) {
  if (waitpid(self->process, &self->status, WNOHANG) == self->process) {
    self->stage = ENDED;
  } else if (now_ms() > self->deadline_ms) {
    self->timed_out = true;
    kill(self->process, SIGKILL);
  }
}

static const char *why_it_failed(const job *self) {
  static char text[64];
  if (self->report.state == FAILED)
    return self->report.message;
  if (self->timed_out) {
    snprintf(text, sizeof text, "still running after %g s", limit_in_seconds(self->test));
    return text;
  }
  if (describe_exit(self->status))
    return describe_exit(self->status);
  return self->report.state == UNFINISHED ? "the process exited before the test ended" : NULL;
}

static void print_end_of_output(int output, FILE *to) {
  char text[SHOWN_OUTPUT_BYTES + 1] = {0};
  off_t size = lseek(output, 0, SEEK_END);
  if (pread(output, text, SHOWN_OUTPUT_BYTES,
            size > SHOWN_OUTPUT_BYTES ? size - SHOWN_OUTPUT_BYTES : 0) <= 0)
    return;
  for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
    fprintf(to, "    | %s\n", line);
}

// For another runner, in the protocol of conformance/README.md.
static void answer(const job *self) {
  const char *why = why_it_failed(self), *where = self->report.note;
  if (why) {
    failed++;
    printf("failed\t%s%s%s\n", why, *where ? "; " : "", where);
    print_end_of_output(self->output, stderr);
  } else if (self->report.state == FINISHED) {
    puts("returned");
  } else {
    printf("%s\t%s\n", self->report.state == LACKING ? "lacks" : "not applicable",
           self->report.message);
  }
}

static void print_verdict(const job *self) {
  const char *name = self->test->name, *why = why_it_failed(self), *where = self->report.note;
  const known_failure *listed = find_known_failure(name);
  if (why && listed) {
    known++;
    printf("known %s: %s\n", name, listed->reason);
  } else if (why) {
    failed++;
    printf("FAILED %s: %s%s%s\n", name, why, *where ? "; " : "", where);
    print_end_of_output(self->output, stdout);
  } else if (self->report.state != FINISHED) {
    inapplicable++;
    printf("n/a %s: %s%s\n", name, self->report.state == LACKING ? "needs " : "",
           self->report.message);
  } else if (listed && !listed->depends_on_timing) {
    failed++;
    printf("FAILED %s: passes, but %s lists it\n", name, options.known_failures);
  } else {
    passed++;
    printf("ok %s\n", name);
  }
  if (self->output >= 0)
    close(self->output);
}

unsigned run_tests(const test *const *tests, size_t count) {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  sigprocmask(SIG_BLOCK, &child_ended, NULL);

  job *jobs = shared_memory(count * sizeof *jobs);
  for (size_t started = 0, printed = 0; printed < count;) {
    unsigned running = 0;
    for (size_t i = printed; i < started; i++) {
      if (jobs[i].stage == RUNNING)
        check_on(&jobs[i]);
      running += jobs[i].stage == RUNNING;
    }
    for (; started < count && running < options.jobs; started++) {
      jobs[started].test = tests[started];
      start(&jobs[started]);
      running += jobs[started].stage == RUNNING;
    }
    while (printed < started && jobs[printed].stage == ENDED)
      (options.only ? answer : print_verdict)(&jobs[printed++]);
    if (running)
      sigtimedwait(&child_ended, NULL, &(struct timespec){.tv_nsec = 50000000});
  }

  if (options.only)
    return failed;
  printf("%u passed, %u failed", passed, failed);
  if (known)
    printf(", %u known", known);
  if (inapplicable)
    printf(", %u not applicable", inapplicable);
  putchar('\n');
  return failed;
}
