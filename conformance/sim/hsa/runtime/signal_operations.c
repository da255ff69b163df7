// The host's loads, stores and waits on signals. They take the lock only if the signal is watched.
#include "chance.h"
#include "clocks.h"
#include "queues.h"
#include "report.h"
#include "signals.h"

enum { EARLY_RETURN_ODDS = 8 };

static void announce_change(sim_signal *signal) {
  if (signal->watch_count) {
    LOCK_MODEL_FOR_SCOPE();
    signal_tell_watches(signal);
  }
  bell_ring(&signal->host_waiters);
}

static void overwrite(sim_signal *signal, hsa_signal_value_t value) {
  if (signal->completers)
    broken_rule("signal %p was overwritten before the packet or copy that names it had completed",
                (void *)signal);
  __atomic_store_n(&signal->shared.value, value, __ATOMIC_SEQ_CST);
}

hsa_signal_value_t hsa_signal_load_relaxed(hsa_signal_t handle) {
  const sim_signal *signal = signal_from(handle, "a load");
  return signal ? signal_value(signal) : 0;
}
SAME_AS(hsa_signal_load_relaxed, hsa_signal_load_scacquire);

void hsa_signal_store_relaxed(hsa_signal_t handle, hsa_signal_value_t value) {
  sim_signal *signal = signal_from(handle, "a store");
  if (!signal)
    return;
  if (signal->shared.kind == AMD_SIGNAL_KIND_DOORBELL) {
    queue_ring_doorbell(OWNER_OF(signal->shared.queue_ptr, queue, shared), value);
    return;
  }
  overwrite(signal, value);
  announce_change(signal);
}
SAME_AS(hsa_signal_store_relaxed, hsa_signal_store_screlease);

void hsa_signal_silent_store_relaxed(hsa_signal_t handle, hsa_signal_value_t value) {
  sim_signal *signal = signal_from(handle, "a silent store");
  if (signal)
    overwrite(signal, value);
}
SAME_AS(hsa_signal_silent_store_relaxed, hsa_signal_silent_store_screlease);

static void add(hsa_signal_t handle, uint64_t change) {
  sim_signal *signal = signal_from(handle, "an addition or subtraction");
  if (!signal)
    return;
  __atomic_fetch_add(&signal->shared.value, change, __ATOMIC_SEQ_CST);
  announce_change(signal);
}

void hsa_signal_add_relaxed(hsa_signal_t handle, hsa_signal_value_t value) { add(handle, value); }
SAME_AS(hsa_signal_add_relaxed, hsa_signal_add_scacquire);
SAME_AS(hsa_signal_add_relaxed, hsa_signal_add_screlease);
SAME_AS(hsa_signal_add_relaxed, hsa_signal_add_scacq_screl);

void hsa_signal_subtract_relaxed(hsa_signal_t handle, hsa_signal_value_t value) {
  add(handle, -(uint64_t)value);
}
SAME_AS(hsa_signal_subtract_relaxed, hsa_signal_subtract_scacquire);
SAME_AS(hsa_signal_subtract_relaxed, hsa_signal_subtract_screlease);
SAME_AS(hsa_signal_subtract_relaxed, hsa_signal_subtract_scacq_screl);

static bool wait_returns_early(void) {
  static _Atomic uint64_t waits;
  if (!settings.execute)
    return false;
  chance stream = chance_for("waits", waits++);
  return chance_one_in(&stream, EARLY_RETURN_ODDS);
}

// Even an active wait sleeps, because the threads that stand for the GPU need the processor.
static hsa_signal_value_t await(hsa_signal_t handle, signal_condition condition, uint64_t timeout,
                                hsa_wait_state_t wait_state, bool may_return_early) {
  uint64_t since = 0, deadline = NEVER;
  for (sim_signal *signal; (signal = signal_from(handle, "a wait"));) {
    uint32_t ticket = bell_ticket(&signal->host_waiters);
    int64_t value = signal_value(signal);
    if (condition_holds(condition, value))
      return value;
    uint64_t now = now_ns();
    if (since == 0) {
      since = now;
      bool gives_up = timeout == 0 || (may_return_early && wait_returns_early());
      deadline = gives_up ? now : deadline_after_system_ticks(timeout);
    }
    if (now >= deadline)
      return value;
    bool polls = !signal->has_event || wait_state == HSA_WAIT_STATE_ACTIVE;
    bell_sleep(&signal->host_waiters, ticket,
               polls ? smaller(deadline, next_poll(since, now)) : deadline);
  }
  return 0;
}

static _Atomic bool runs_only_in_waits;

void hsa_sim_run_only_in_waits(bool is_on) {
  runs_only_in_waits = is_on;
  hsa_sim_hold_queues(is_on);
}

hsa_signal_value_t hsa_signal_wait_relaxed(hsa_signal_t handle, hsa_signal_condition_t comparison,
                                           hsa_signal_value_t operand, uint64_t timeout,
                                           hsa_wait_state_t wait_state) {
  signal_condition condition = {comparison, operand, -1};
  if (!runs_only_in_waits || timeout == 0)
    return await(handle, condition, timeout, wait_state, true);
  hsa_sim_hold_queues(false);
  hsa_signal_value_t value = await(handle, condition, UINT64_MAX, wait_state, false);
  hsa_sim_hold_queues(true);
  return value;
}
SAME_AS(hsa_signal_wait_relaxed, hsa_signal_wait_scacquire);
