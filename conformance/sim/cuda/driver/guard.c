#include "guard.h"
#include "printing.h"

#include "work.h"

#include <setjmp.h>
#include <signal.h>

// A stray access is the kernel's bug and is reported as the GPU would, so Valgrind need not.
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#endif

enum { SIGNAL_STACK_BYTES = 64 * 1024 };

typedef struct guard {
  const context *context;
  pthread_t thread;
  sigjmp_buf escape;
  volatile sig_atomic_t is_armed;
  LIST_ENTRY(guard) link;
} guard;

static const int caught[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
// The handlers are ours only while some kernel runs. These are the client's.
static struct sigaction displaced[NSIG];
static LIST_HEAD(, guard) guards;
// The handler may run on any thread, where the first use of dynamic TLS would allocate.
static __thread guard *own_guard __attribute__((tls_model("initial-exec")));

static void on_signal(int number, siginfo_t *info, void *machine) {
  if (own_guard && own_guard->is_armed)
    siglongjmp(own_guard->escape, number);
  if (own_guard && info->si_code == SI_TKILL)
    return;
  const struct sigaction *client = &displaced[number];
  if (client->sa_handler == SIG_DFL || client->sa_handler == SIG_IGN) {
    sigaction(number, client, NULL);
    raise(number);
  } else if (client->sa_flags & SA_SIGINFO) {
    client->sa_sigaction(number, info, machine);
  } else {
    client->sa_handler(number);
  }
}

static void enlist(guard *added) {
  LOCK_MODEL_FOR_SCOPE();
  struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  for (size_t i = 0; i < LENGTH_OF(caught); i++) {
    struct sigaction found;
    sigaction(caught[i], NULL, &found);
    if (found.sa_sigaction != on_signal) {
      displaced[caught[i]] = found;
      sigaction(caught[i], &ours, NULL);
    }
  }
  LIST_INSERT_HEAD(&guards, added, link);
}

static void discharge(guard *removed) {
  LIST_REMOVE(removed, link);
  for (size_t i = 0; LIST_EMPTY(&guards) && i < LENGTH_OF(caught); i++) {
    struct sigaction found;
    sigaction(caught[i], NULL, &found);
    if (found.sa_sigaction == on_signal)
      sigaction(caught[i], &displaced[caught[i]], NULL);
  }
}

// Returns the signal that ended the run, or zero.
static int run_armed(guard *armed, void (*run)(void *), void *argument) {
  sigset_t signals;
  sigemptyset(&signals);
  for (size_t i = 0; i < LENGTH_OF(caught); i++)
    sigaddset(&signals, caught[i]);
  pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
  int number = sigsetjmp(armed->escape, true);
  armed->is_armed = number == 0;
  if (number == 0)
    run(argument);
  armed->is_armed = false;
  return number;
}

CUresult guard_run(context *owner, void (*run)(void *), void *argument) {
  printing_set_context(owner);
  // A kernel that overflows its stack leaves no room there for the handler.
  stack_t spare = {.ss_sp = malloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
  if (!spare.ss_sp || sigaltstack(&spare, NULL) != 0)
    fatal("cannot give a kernel a signal stack: %m");
  guard own = {.context = owner, .thread = pthread_self()};
  own_guard = &own;
  enlist(&own);
  VALGRIND_DISABLE_ERROR_REPORTING;
  int number = run_armed(&own, run, argument);
  VALGRIND_ENABLE_ERROR_REPORTING;

  LOCK_MODEL_FOR_SCOPE();
  // This system call also delivers any signal that `guard_stop_kernels` has sent.
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  free(spare.ss_sp);
  discharge(&own);
  own_guard = NULL;
  if (number == SIGSEGV || number == SIGBUS)
    work_fail_context(owner, CUDA_ERROR_ILLEGAL_ADDRESS);
  else if (number != 0)
    work_fail_context(owner, CUDA_ERROR_LAUNCH_FAILED);
  return owner->error;
}

void guard_stop_kernels(const context *failed) {
  const guard *each;
  LIST_FOREACH(each, &guards, link) {
    if (each->context == failed && each->is_armed)
      pthread_kill(each->thread, SIGTRAP);
  }
}
