#include "copy_engines.h"

#include "chance.h"
#include "clocks.h"
#include "event_thread.h"
#include "faults.h"
#include "lifecycle.h"
#include "profiling.h"
#include "signals.h"
#include "transfers.h"

// From this size up, a copy within one GPU is done by a kernel on an internal queue.
#define KERNEL_COPY_BYTES MIB

// That queue has room for this many packets. A copy takes one, and its dependencies another.
enum { INTERNAL_QUEUE_PACKETS = 64 };

typedef enum { INBOUND, OUTBOUND, COPY_KERNEL, ENGINES_PER_AGENT } engine_kind;

typedef struct copy {
  buffer to, from;
  uint64_t size;
  watch dependencies[MOST_DEPENDENCIES];
  sim_signal *completion;
  int64_t final_value;
  bool is_profiled;
  unsigned packets;
  TAILQ_ENTRY(copy) link;
} copy;

typedef struct engine {
  agent *agent;
  TAILQ_HEAD(, copy) waiting;
  bool is_copying;
  bool is_halted;
  bool has_thread;
  pthread_t thread;
  bool runs_kernels;
  uint64_t packets_taken, packets_done;
  bell work_arrived, copy_ended;
  chance chance;
} engine;

static engine engines[MOST_AGENTS * ENGINES_PER_AGENT];

static engine *engine_of(const agent *agent, engine_kind kind) {
  return &engines[agent->index * ENGINES_PER_AGENT + kind];
}

static engine *choose_engine(const agent *to, const agent *from, uint64_t size) {
  if (!from->is_gpu)
    return engine_of(to, INBOUND);
  bool is_kernel =
      engine_of(from, INBOUND)->runs_kernels || (from == to && size >= KERNEL_COPY_BYTES);
  return engine_of(from, is_kernel ? COPY_KERNEL : OUTBOUND);
}

// ROCr spins meanwhile, with no way out.
static void await_packets(engine *engine, uint64_t count) {
  while (engine->packets_done < count)
    bell_await(&engine->copy_ended, NEVER);
}

void copy_engines_upload_code(const agent *gpu) {
  if (gpu_has_faulted(gpu))
    never_return();
  engine *engine = engine_of(gpu, COPY_KERNEL);
  await_packets(engine, engine->packets_taken);
}

static void end_dependencies(copy *copy) {
  for (unsigned i = 0; i < MOST_DEPENDENCIES; i++)
    watch_end(&copy->dependencies[i]);
}

static void release(copy *copy) {
  end_dependencies(copy);
  buffer_close(&copy->to);
  buffer_close(&copy->from);
  free(copy);
}

static void abandon(copy *copy) {
  signal_abandon(copy->completion);
  release(copy);
}

static void complete(copy *copy, uint64_t start_ticks, uint64_t end_ticks) {
  if (copy->is_profiled)
    record_times(copy->completion, TIMED_COPY, start_ticks, end_ticks);
  // An engine without PCIe atomics cannot subtract: it stores a value fixed at submission.
  counters.finished_copies++;
  signal_complete(copy->completion, copy->final_value - signal_value(copy->completion));
  release(copy);
}

static bool is_ready(copy *copy) {
  bool all = true;
  for (unsigned i = 0; i < MOST_DEPENDENCIES; i++)
    all &= !copy->dependencies[i].signal || watch_sample(&copy->dependencies[i]);
  return all;
}

// Between two CPU agents ROCr starts a thread for each copy, so there none blocks another.
static copy *next_ready_copy(engine *engine) {
  copy *copy = TAILQ_FIRST(&engine->waiting);
  while (copy && !is_ready(copy))
    copy = engine->agent->is_gpu ? NULL : TAILQ_NEXT(copy, link);
  return copy;
}

static void dawdle(engine *engine) {
  uint64_t delay = chance_delay(&engine->chance);
  for (uint64_t until = delay ? now_ns() + delay : 0; until && now_ns() < until;)
    bell_await(&engine->work_arrived, until);
}

static void perform(engine *engine, copy *copy) {
  TAILQ_REMOVE(&engine->waiting, copy, link);
  end_dependencies(copy);
  engine->is_copying = true;
  engine->agent->running_jobs++;
  uint64_t start_ticks = gpu_ticks_now();
  if (settings.execute) {
    const buffer *unreachable = !copy->from.bytes ? &copy->from
                                : !copy->to.bytes ? &copy->to
                                                  : NULL;
    if (!unreachable)
      move_bytes_outside_lock(&copy->to, &copy->from, copy->size);
    else if (engine->agent->is_gpu)
      raise_memory_fault(engine->agent, unreachable->address, "in an asynchronous copy");
    else
      fatal("the CPU cannot copy the memory at %#" PRIx64, unreachable->address);
  }
  uint64_t end_ticks = gpu_ticks_now();
  dawdle(engine);
  if (engine->is_halted) {
    abandon(copy);
  } else {
    engine->packets_done += copy->packets;
    bell_ring(&engine->copy_ended);
    complete(copy, start_ticks, end_ticks);
  }
  engine->is_copying = false;
  engine->agent->running_jobs--;
  errands_reconsider();
}

static void *serve(void *context) {
  engine *engine = context;
  LOCK_MODEL_FOR_SCOPE();
  uint64_t idle_since = now_ns();
  while (!engine->is_halted) {
    // Before sampling, so that a dependency that is re-armed too soon is really missed.
    if (next_ready_copy(engine))
      dawdle(engine);
    uint32_t ticket = bell_ticket(&engine->work_arrived);
    copy *ready = next_ready_copy(engine);
    if (ready) {
      perform(engine, ready);
    } else if (!TAILQ_EMPTY(&engine->waiting)) {
      bell_sleep_outside_lock(&engine->work_arrived, ticket, next_poll(idle_since, now_ns()));
      continue;
    } else if (!engine->is_halted) {
      bell_await(&engine->work_arrived, NEVER);
    }
    idle_since = now_ns();
  }
  return NULL;
}

static void halt(engine *engine) {
  engine->is_halted = true;
  for (copy *copy; (copy = TAILQ_FIRST(&engine->waiting));) {
    TAILQ_REMOVE(&engine->waiting, copy, link);
    abandon(copy);
  }
  bell_ring(&engine->work_arrived);
}

void copy_engines_halt(const agent *gpu) {
  for (engine_kind kind = 0; kind < ENGINES_PER_AGENT; kind++)
    halt(engine_of(gpu, kind));
}

void copy_engines_start(void) {
  const char *sdma = getenv("HSA_ENABLE_SDMA");
  bool has_sdma = !sdma || strcmp(sdma, "0") != 0;
  for (unsigned i = 0; i < agent_count * ENGINES_PER_AGENT; i++) {
    agent *agent = &agents[i / ENGINES_PER_AGENT];
    engines[i] = (engine){.agent = agent,
                          .chance = chance_for("copy", i),
                          .is_halted = gpu_has_faulted(agent),
                          .runs_kernels =
                              agent->is_gpu && (!has_sdma || i % ENGINES_PER_AGENT == COPY_KERNEL)};
    TAILQ_INIT(&engines[i].waiting);
  }
}

void copy_engines_stop(void) {
  for (engine *engine = engines; engine < engines + agent_count * ENGINES_PER_AGENT; engine++) {
    if (!engine->is_halted && (engine->is_copying || !TAILQ_EMPTY(&engine->waiting)))
      broken_rule("the runtime was shut down with unfinished copies");
    halt(engine);
    if (engine->has_thread)
      thread_join_outside_lock(engine->thread);
  }
}

// A dependency that is met already is dropped, and the signal is then free for other uses.
static void add_dependencies(engine *engine, copy *copy, const hsa_signal_t *handles,
                             uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    sim_signal *signal = (sim_signal *)handles[i].handle;
    if (signal_value(signal) == 0)
      continue;
    copy->dependencies[i] = (watch){.signal = signal,
                                    .condition = IS_ZERO,
                                    .watcher = "copy",
                                    .wake = wake_by_ringing,
                                    .context = &engine->work_arrived};
    watch_begin(&copy->dependencies[i]);
  }
}

static void submit(engine *engine, copy *copy) {
  if (engine->is_halted) {
    abandon(copy);
    return;
  }
  bool is_idle = TAILQ_EMPTY(&engine->waiting);
  TAILQ_INSERT_TAIL(&engine->waiting, copy, link);
  if (!engine->has_thread)
    engine->thread = thread_start("hsa-sim copies", serve, engine);
  engine->has_thread = true;
  if (is_idle || !engine->agent->is_gpu)
    bell_ring(&engine->work_arrived);
}

hsa_status_t hsa_amd_memory_async_copy(void *destination, hsa_agent_t destination_agent,
                                       const void *source, hsa_agent_t source_agent, size_t size,
                                       uint32_t dependency_count, const hsa_signal_t *dependencies,
                                       hsa_signal_t completion_handle) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(destination && source);
  REQUIRE_RULE(!dependencies == !dependency_count, HSA_STATUS_ERROR_INVALID_ARGUMENT,
               "a copy's dependency list must be null exactly when its count is 0");
  REQUIRE_RULE(dependency_count <= MOST_DEPENDENCIES, HSA_STATUS_ERROR_INVALID_ARGUMENT,
               "a copy has %u dependencies, but an engine has room for 5", dependency_count);
  const agent *to = agent_from(destination_agent), *from = agent_from(source_agent);
  REQUIRE(to && from, HSA_STATUS_ERROR_INVALID_AGENT);
  bool waits = false;
  for (uint32_t i = 0; i < dependency_count; i++) {
    const sim_signal *dependency = signal_from(dependencies[i], "a copy");
    REQUIRE(dependency, HSA_STATUS_ERROR_INVALID_SIGNAL);
    waits |= signal_value(dependency) != 0;
  }
  sim_signal *completion = signal_from(completion_handle, "a copy");
  REQUIRE(completion, HSA_STATUS_ERROR_INVALID_SIGNAL);
  if (size == 0)
    return HSA_STATUS_SUCCESS;
  MAY_FAIL();

  if (completion->completers)
    broken_rule("a copy shares its completion signal %p with other unfinished work",
                (void *)completion);
  signal_add_completer(completion, "copy");
  counters.async_copies++;

  engine *engine = choose_engine(to, from, size);
  // Waking a thread only to skip the copy would be the larger part of what a benchmark measures.
  if (!settings.execute && !waits && !copies_are_profiled() && TAILQ_EMPTY(&engine->waiting)) {
    counters.finished_copies++;
    signal_complete(completion, -1);
    return HSA_STATUS_SUCCESS;
  }
  unsigned packets = engine->runs_kernels ? 1 + (dependency_count > 0) : 0;
  engine->packets_taken += packets;
  if (engine->packets_taken > INTERNAL_QUEUE_PACKETS)
    await_packets(engine, engine->packets_taken - INTERNAL_QUEUE_PACKETS);
  copy *added = new_record(sizeof *added);
  added->packets = packets;
  added->size = size;
  added->completion = completion;
  added->final_value = signal_value(completion) - 1;
  added->is_profiled = copies_are_profiled();
  if (settings.execute) {
    added->to = buffer_open(engine->agent, destination, size);
    added->from = buffer_open(engine->agent, source, size);
  }
  add_dependencies(engine, added, dependencies, dependency_count);
  submit(engine, added);
  return HSA_STATUS_SUCCESS;
}
