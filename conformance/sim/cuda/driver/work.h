// Work in streams: when it may start, the threads that run it, and waiting for it.
#pragma once

#include "contexts.h"

typedef struct work work;

typedef enum { WORK_MARK, WORK_TRANSFER, WORK_KERNEL, WORK_HOST_FUNCTION } work_kind;

// Each kind of work begins a larger record with this one. All but the first four fields start zero.
struct work {
  work_kind kind;
  // Does the work, without the lock. An error becomes the context's sticky one. May be null.
  CUresult (*run)(work *work);
  // Lets go of what the work holds, whether or not it ran. May be null.
  void (*release)(work *work);
  // A reference to what must be done first, besides the stream's earlier work.
  work *awaited;

  context *context;
  bool started, done;
  uint64_t done_ns;
  uint64_t references;
  bell finished;
  LIST_HEAD(, timeline) parked; // the lines whose first work awaits this
  STAILQ_ENTRY(work) link;
};

// The unfinished work of one stream.
typedef struct timeline {
  context *context;
  STAILQ_HEAD(, work) pending;
  work *last;
  unsigned length;
  bool is_abandoned;
  TAILQ_ENTRY(timeline) link;
  // A busy line either takes turns or is parked, so that a long chain of waits is not searched.
  bool is_parked;
  TAILQ_ENTRY(timeline) turn;
  LIST_ENTRY(timeline) parking;
} timeline;

timeline *timeline_create(context *owner);
// The record is freed once its work is done.
void timeline_abandon(timeline *line);

// Whether work would complete the moment it is added, so that the caller need not make any.
bool timeline_skips_work(const timeline *line);

// Takes over a record from `new_record`. It may be freed as soon as the lock is next released.
void timeline_add(timeline *line, work *added);
void timeline_add_wait(timeline *line, work *awaited);

// Blocks while the stream holds more than the driver has room for.
CUresult timeline_await_room(timeline *line);

work *work_retain(work *work);
void work_drop(work *work);

// These release the lock while they wait, and return the sticky error if there is one.
CUresult work_await(work *work);
CUresult work_await_context(context *context);
CUresult work_await_running_kernels(context *context);

// Unlike those, this also waits for the kernels of a failed context. False if time ran out.
bool work_await_idle(context *context, uint64_t deadline_ns);

void work_fail_context(context *context, CUresult error);
