#include "threads.h"

#include "report.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// A bell's state counts rings above a flag that saves the system call when nobody sleeps.
enum { HAS_SLEEPERS = 1, ONE_RING = 2 };

static pthread_mutex_t model_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

uint64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void lock_model(void) { pthread_mutex_lock(&model_lock); }

void unlock_model(void) { pthread_mutex_unlock(&model_lock); }

void unlock_model_at_scope_end(const int *unused) {
  (void)unused;
  unlock_model();
}

void bell_ring(bell *bell) {
  if (atomic_fetch_add(&bell->state, ONE_RING) & HAS_SLEEPERS) {
    atomic_fetch_and(&bell->state, ~(uint32_t)HAS_SLEEPERS);
    syscall(SYS_futex, &bell->state, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
  }
}

uint32_t bell_ticket(bell *bell) { return bell->state | HAS_SLEEPERS; }

void bell_sleep(bell *bell, uint32_t ticket, uint64_t deadline_ns) {
  if ((atomic_fetch_or(&bell->state, HAS_SLEEPERS) | HAS_SLEEPERS) != ticket)
    return;
  struct timespec deadline = {deadline_ns / NS_PER_SECOND, deadline_ns % NS_PER_SECOND};
  int client_errno = errno;
  syscall(SYS_futex, &bell->state, FUTEX_WAIT_BITSET_PRIVATE, ticket,
          deadline_ns == NEVER ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
  errno = client_errno;
}

void bell_sleep_outside_lock(bell *bell, uint32_t ticket, uint64_t deadline_ns) {
  unlock_model();
  bell_sleep(bell, ticket, deadline_ns);
  lock_model();
}

void bell_await(bell *bell, uint64_t deadline_ns) {
  bell_sleep_outside_lock(bell, bell_ticket(bell), deadline_ns);
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument) {
  // These threads stand for hardware, which takes none of the process's signals.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (error)
    fatal("cannot start the thread %s: %s", name, strerror(error));
  pthread_setname_np(thread, name);
  return thread;
}

void thread_join_outside_lock(pthread_t thread) {
  unlock_model();
  pthread_join(thread, NULL);
  lock_model();
}
