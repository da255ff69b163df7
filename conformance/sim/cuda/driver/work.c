#include "work.h"

#include "chance.h"

#include <time.h>

enum { STREAM_CAPACITY = 1024, MOST_IDLE_THREADS = 3 };

static TAILQ_HEAD(, timeline) busy_lines = TAILQ_HEAD_INITIALIZER(busy_lines);
static TAILQ_HEAD(, timeline) turns = TAILQ_HEAD_INITIALIZER(turns);
static bool streams_held;
static unsigned idle_threads;
static bell work_ready, context_idle;
static chance delays;

work *work_retain(work *work) {
  work->references++;
  return work;
}

void work_drop(work *work) {
  if (work && --work->references == 0)
    free(work);
}

static bool may_start(const work *next) {
  if (next->started)
    return false;
  if (next->kind == WORK_HOST_FUNCTION && next->context->runs_host_function)
    return false;
  return next->context->error || (!streams_held && (!next->awaited || next->awaited->done));
}

static timeline *ready_line(void) {
  for (timeline *line = TAILQ_FIRST(&turns), *following; line; line = following) {
    following = TAILQ_NEXT(line, turn);
    work *first = STAILQ_FIRST(&line->pending);
    if (may_start(first))
      return line;
    if (!first->started && first->awaited && !first->awaited->done && !line->context->error) {
      TAILQ_REMOVE(&turns, line, turn);
      LIST_INSERT_HEAD(&first->awaited->parked, line, parking);
      line->is_parked = true;
    }
  }
  return NULL;
}

static void unpark(timeline *line) {
  LIST_REMOVE(line, parking);
  line->is_parked = false;
  TAILQ_INSERT_TAIL(&turns, line, turn);
}

static void finish_first(timeline *line) {
  work *first = STAILQ_FIRST(&line->pending);
  STAILQ_REMOVE_HEAD(&line->pending, link);
  first->done = true;
  while (!LIST_EMPTY(&first->parked))
    unpark(LIST_FIRST(&first->parked));
  if (first->release)
    first->release(first);
  work_drop(first->awaited);
  bell_ring(&first->finished);
  work_drop(first);
  if (--line->context->unfinished_work == 0)
    bell_ring(&context_idle);
  TAILQ_REMOVE(&turns, line, turn);
  if (--line->length > 0) {
    TAILQ_INSERT_TAIL(&turns, line, turn);
    return;
  }
  TAILQ_REMOVE(&busy_lines, line, link);
  if (line->is_abandoned)
    free(line);
  else
    line->last = NULL;
}

static void pause_for(uint64_t ns) {
  if (ns > 0)
    nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

static void run(work *next) {
  context *owner = next->context;
  bool is_host_function = next->kind == WORK_HOST_FUNCTION;
  uint32_t reach = next->kind == WORK_KERNEL ? owner->reachable_devices : ALL_DEVICES;
  uint64_t before = chance_delay(&delays), after = chance_delay(&delays);
  owner->runs_host_function |= is_host_function;
  unlock_model();
  pause_for(before);
  devices_open_memory(is_host_function ? 0 : reach);
  CUresult result = next->run ? next->run(next) : CUDA_SUCCESS;
  uint64_t done_ns = now_ns();
  pause_for(after);
  lock_model();
  next->done_ns = done_ns;
  owner->runs_host_function &= !is_host_function;
  if (result != CUDA_SUCCESS)
    work_fail_context(owner, result);
}

static void start_thread(void);

static void *serve(void *unused) {
  in_stream_work = true;
  LOCK_MODEL_FOR_SCOPE();
  for (;;) {
    timeline *line = ready_line();
    if (!line && idle_threads > MOST_IDLE_THREADS)
      break;
    if (!line) {
      bell_await(&work_ready, NEVER);
      continue;
    }
    work *next = STAILQ_FIRST(&line->pending);
    next->started = true;
    bool is_wanted =
        next->kind == WORK_HOST_FUNCTION || (settings.execute && !line->context->error);
    if (is_wanted) {
      // Work may last for ever, so another thread must stand by for the other streams.
      if (--idle_threads == 0)
        start_thread();
      if (ready_line())
        bell_ring(&work_ready);
      run(next);
      idle_threads++;
    } else {
      next->done_ns = now_ns();
    }
    finish_first(line);
  }
  idle_threads--;
  return unused;
}

static void start_thread(void) {
  idle_threads++;
  pthread_detach(thread_start("cuda-sim-stream", serve, NULL));
}

timeline *timeline_create(context *owner) {
  timeline *line = new_record(sizeof *line);
  line->context = owner;
  STAILQ_INIT(&line->pending);
  return line;
}

void timeline_abandon(timeline *line) {
  line->is_abandoned = true;
  if (line->length == 0)
    free(line);
}

bool timeline_skips_work(const timeline *line) {
  return !settings.execute && !streams_held && line->length == 0;
}

void timeline_add(timeline *line, work *added) {
  if (idle_threads == 0) {
    delays = chance_for("delays", 0);
    start_thread();
  }
  added->context = line->context;
  added->context->unfinished_work++;
  line->last = work_retain(added);
  STAILQ_INSERT_TAIL(&line->pending, added, link);
  if (line->length++ > 0)
    return;
  TAILQ_INSERT_TAIL(&busy_lines, line, link);
  TAILQ_INSERT_TAIL(&turns, line, turn);
  if (may_start(added))
    bell_ring(&work_ready);
}

void timeline_add_wait(timeline *line, work *awaited) {
  if (!awaited || awaited->done)
    return;
  work *wait = new_record(sizeof *wait);
  wait->awaited = work_retain(awaited);
  timeline_add(line, wait);
}

CUresult timeline_await_room(timeline *line) {
  return line->length > STREAM_CAPACITY ? work_await(STAILQ_FIRST(&line->pending)) : CUDA_SUCCESS;
}

// A transfer that has started may be writing to memory that its caller is about to take back.
static bool is_over(const work *work) {
  return work->done || (work->context->error && !(work->started && work->kind == WORK_TRANSFER));
}

CUresult work_await(work *work) {
  work_retain(work);
  while (!is_over(work))
    bell_await(&work->finished, NEVER);
  CUresult error = work->context->error;
  work_drop(work);
  return error;
}

// Waits for the work that `pick` finds now, but not for any that is added meanwhile.
static CUresult await_picked(context *context, work *(*pick)(const timeline *line)) {
  if (context->unfinished_work == 0)
    return context->error;
  work **picked = new_record(context->unfinished_work * sizeof *picked);
  size_t count = 0;
  timeline *line;
  TAILQ_FOREACH(line, &busy_lines, link) {
    if (line->context == context && pick(line))
      picked[count++] = work_retain(pick(line));
  }
  counters.context_waits += count > 0;
  for (size_t i = 0; i < count; i++) {
    work_await(picked[i]);
    work_drop(picked[i]);
  }
  free(picked);
  return context->error;
}

static work *last_work(const timeline *line) { return line->last; }

static work *running_kernel(const timeline *line) {
  work *first = STAILQ_FIRST(&line->pending);
  return first->started && first->kind == WORK_KERNEL ? first : NULL;
}

CUresult work_await_context(context *context) { return await_picked(context, last_work); }

CUresult work_await_running_kernels(context *context) {
  return await_picked(context, running_kernel);
}

bool work_await_idle(context *context, uint64_t deadline_ns) {
  while (context->unfinished_work > 0 && now_ns() < deadline_ns)
    bell_await(&context_idle, deadline_ns);
  return context->unfinished_work == 0;
}

void work_fail_context(context *context, CUresult error) {
  if (context->error)
    return;
  context->error = error;
  timeline *line;
  TAILQ_FOREACH(line, &busy_lines, link) {
    if (line->is_parked)
      unpark(line);
    work *each;
    STAILQ_FOREACH(each, &line->pending, link) { bell_ring(&each->finished); }
  }
  bell_ring(&work_ready);
}

void cuda_sim_hold_streams(bool hold) {
  LOCK_MODEL_FOR_SCOPE();
  streams_held = hold;
  bell_ring(&work_ready);
}
