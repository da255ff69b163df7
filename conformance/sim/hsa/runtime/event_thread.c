#include "event_thread.h"

#include "chance.h"
#include "clocks.h"
#include "lifecycle.h"
#include "signals.h"

typedef struct handler {
  watch watch;
  hsa_amd_signal_handler function;
  void *argument;
  bool is_woken;
  TAILQ_ENTRY(handler) link; // in `sleeping` or `woken`
} handler;

static TAILQ_HEAD(handler_list, handler) sleeping, woken;
static TAILQ_HEAD(, errand) errands;
static const errand *running_errand;
static bell work_arrived, errand_finished;
static chance order_chance;
static pthread_t thread;
static bool is_stopping;
static _Thread_local bool is_event_thread;

bool on_event_thread(void) { return is_event_thread; }

static void wake_handler(void *context) {
  handler *handler = context;
  if (handler->is_woken)
    return;
  handler->is_woken = true;
  TAILQ_REMOVE(&sleeping, handler, link);
  if (chance_one_in(&order_chance, 2))
    TAILQ_INSERT_HEAD(&woken, handler, link);
  else
    TAILQ_INSERT_TAIL(&woken, handler, link);
  bell_ring(&work_arrived);
}

static void put_to_sleep(handler *handler) {
  handler->is_woken = false;
  TAILQ_INSERT_TAIL(&sleeping, handler, link);
}

static void install(handler *handler, sim_signal *signal) {
  handler->watch.signal = signal;
  watch_begin(&handler->watch);
  put_to_sleep(handler);
  if (handler->watch.was_met)
    wake_handler(handler);
}

static void run_handler(handler *handler) {
  TAILQ_REMOVE(&woken, handler, link);
  sim_signal *signal = handler->watch.signal;
  int64_t value = signal_value(signal);
  if (!watch_sample(&handler->watch)) {
    put_to_sleep(handler);
    return;
  }
  watch_end(&handler->watch);
  unlock_model();
  bool stays = handler->function(value, handler->argument);
  lock_model();
  if (stays && signal->shared.kind == AMD_SIGNAL_KIND_USER)
    install(handler, signal);
  else
    free(handler);
}

static bool run_an_errand(void) {
  errand *errand;
  TAILQ_FOREACH(errand, &errands, link) {
    if (!errand->running_jobs || *errand->running_jobs == 0)
      break;
  }
  if (!errand)
    return false;
  TAILQ_REMOVE(&errands, errand, link);
  errand->is_posted = false;
  running_errand = errand;
  unlock_model();
  errand->run(errand->context);
  lock_model();
  running_errand = NULL;
  bell_ring(&errand_finished);
  return true;
}

static void *serve(void *unused) {
  is_event_thread = true;
  LOCK_MODEL_FOR_SCOPE();
  uint64_t not_before = 0;
  while (!is_stopping) {
    if (run_an_errand())
      continue;
    if (TAILQ_EMPTY(&woken)) {
      bell_await(&work_arrived, NEVER);
      not_before = now_ns() + chance_delay(&order_chance);
    } else if (now_ns() < not_before) {
      bell_await(&work_arrived, not_before);
    } else {
      run_handler(TAILQ_FIRST(&woken));
    }
  }
  return unused;
}

void event_thread_start(void) {
  TAILQ_INIT(&sleeping);
  TAILQ_INIT(&woken);
  TAILQ_INIT(&errands);
  order_chance = chance_for("handlers", 0);
  is_stopping = false;
  thread = thread_start("hsa-sim events", serve, NULL);
}

static void discard_handlers(struct handler_list *list) {
  for (handler *handler; (handler = TAILQ_FIRST(list));) {
    TAILQ_REMOVE(list, handler, link);
    watch_end(&handler->watch);
    free(handler);
  }
}

void event_thread_stop(void) {
  is_stopping = true;
  bell_ring(&work_arrived);
  thread_join_outside_lock(thread);
  discard_handlers(&sleeping);
  discard_handlers(&woken);
}

void errand_post(errand *errand) {
  if (errand->is_posted)
    return;
  errand->is_posted = true;
  TAILQ_INSERT_TAIL(&errands, errand, link);
  bell_ring(&work_arrived);
}

void errand_cancel(errand *errand) {
  if (errand->is_posted)
    TAILQ_REMOVE(&errands, errand, link);
  errand->is_posted = false;
  while (running_errand == errand && !is_event_thread)
    bell_await(&errand_finished, NEVER);
}

void errands_reconsider(void) {
  if (!TAILQ_EMPTY(&errands))
    bell_ring(&work_arrived);
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t handle, hsa_signal_condition_t comparison,
                                          hsa_signal_value_t operand,
                                          hsa_amd_signal_handler function, void *argument) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(function && comparison <= HSA_SIGNAL_CONDITION_GTE);
  sim_signal *signal = signal_from(handle, __func__);
  REQUIRE(signal && signal->shared.kind == AMD_SIGNAL_KIND_USER && !signal->is_gpu_only,
          HSA_STATUS_ERROR_INVALID_SIGNAL);
  MAY_FAIL();
  handler *added = new_record(sizeof *added);
  added->function = function;
  added->argument = argument;
  added->watch = (watch){.condition = {comparison, operand, -1},
                         .watcher = "handler",
                         .wake = wake_handler,
                         .context = added};
  install(added, signal);
  return HSA_STATUS_SUCCESS;
}
