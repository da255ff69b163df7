// The one thread that runs every signal handler, error callback and scratch request.
#pragma once

#include "agents.h"
#include "base.h"

// A call to make on that thread, without the lock. The poster owns the record.
typedef struct errand {
  void (*run)(void *context);
  void *context;
  const unsigned *running_jobs; // if set, the call waits until this is 0
  bool is_posted;
  TAILQ_ENTRY(errand) link;
} errand;

void event_thread_start(void);
void event_thread_stop(void);
bool on_event_thread(void);

void errand_post(errand *errand);

// Afterwards the errand is neither waiting nor, unless it is the caller, running.
void errand_cancel(errand *errand);

// To be called when a count that an errand may be waiting on has dropped.
void errands_reconsider(void);
