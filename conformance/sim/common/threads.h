// The one lock that guards the model, and the means to sleep until something changes.
#pragma once

#include "basics.h"

#include <pthread.h>

#define NEVER UINT64_MAX
enum { NS_PER_SECOND = 1000000000 };

uint64_t now_ns(void);

// Functions that are not exported expect the lock to be held, unless they say otherwise.
// It is never held while a kernel, a copy or a client's callback runs.
void lock_model(void);
void unlock_model(void);

void unlock_model_at_scope_end(const int *unused);
#define LOCK_MODEL_FOR_SCOPE()                                                                     \
  __attribute__((cleanup(unlock_model_at_scope_end), unused)) const int held = (lock_model(), 0)

// Unlike a condition variable, a bell can be rung without the lock. Take a ticket, test the
// condition, then sleep: any ring since the ticket ends the sleep, and so may nothing at all.
typedef struct bell {
  _Atomic uint32_t state;
} bell;

void bell_ring(bell *bell);
uint32_t bell_ticket(bell *bell);
void bell_sleep(bell *bell, uint32_t ticket, uint64_t deadline_ns);
void bell_sleep_outside_lock(bell *bell, uint32_t ticket, uint64_t deadline_ns);

// For conditions that change only under the lock, which need no earlier ticket.
void bell_await(bell *bell, uint64_t deadline_ns);

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
void thread_join_outside_lock(pthread_t thread);
