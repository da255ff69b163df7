#include "signals.h"

#include "agents.h"
#include "chance.h"
#include "clocks.h"
#include "lifecycle.h"

#include <sys/mman.h>

enum { MOST_SIGNALS = 2 * 1000 * 1000, DRIVER_EVENTS = 4096 };

// A destroyed signal waits behind this many others before reuse, so that stale handles get caught.
enum { QUARANTINE = 256 };

sim_signal *signal_array;
_Atomic uint64_t signal_array_bytes;

static STAILQ_HEAD(, sim_signal) free_signals;
static uint64_t free_count;
static unsigned events_in_use;
static chance junk_chance;

void report_bad_signal(hsa_signal_t handle, const char *user) {
  broken_rule("%s names %#" PRIx64 ", which is not a live signal", user, handle.handle);
}

void signals_start(void) {
  // The array is never unmapped, so a handle from an earlier life is refused rather than a crash.
  if (!signal_array)
    signal_array = mmap(NULL, MOST_SIGNALS * sizeof(sim_signal), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (signal_array == MAP_FAILED)
    fatal("the host has no address space left for signals");
  STAILQ_INIT(&free_signals);
  free_count = events_in_use = 0;
  junk_chance = chance_for("signals", 0);
}

void signals_stop(void) {
  report_leak(counters.live_signals, "signals");
  counters.live_signals = 0;
  madvise(signal_array, atomic_exchange(&signal_array_bytes, 0), MADV_DONTNEED);
}

static sim_signal *take_slot(amd_signal_kind64_t kind) {
  sim_signal *signal;
  if (free_count > QUARANTINE) {
    signal = STAILQ_FIRST(&free_signals);
    STAILQ_REMOVE_HEAD(&free_signals, free_link);
    free_count--;
  } else if (signal_array_bytes < MOST_SIGNALS * sizeof *signal) {
    signal = signal_array + atomic_fetch_add(&signal_array_bytes, sizeof *signal) / sizeof *signal;
  } else {
    return NULL;
  }
  // Believable timestamps are the worst thing that a signal that was never timed can hold.
  uint64_t end = gpu_ticks_now() - chance_below(&junk_chance, GPU_CLOCK_HERTZ);
  uint64_t start = end - chance_below(&junk_chance, GPU_CLOCK_HERTZ / 1000);
  signal->shared = (amd_signal_t){.kind = kind, .start_ts = start, .end_ts = end};
  signal->timestamps = UNTIMED;
  signal->is_gpu_only = signal->has_event = false;
  return signal;
}

static void recycle_if_unused(sim_signal *signal) {
  if (signal->shared.kind != AMD_SIGNAL_KIND_INVALID || signal->watch_count || signal->completers)
    return;
  STAILQ_INSERT_TAIL(&free_signals, signal, free_link);
  free_count++;
}

sim_signal *doorbell_create(amd_queue_t *queue) {
  sim_signal *doorbell = take_slot(AMD_SIGNAL_KIND_DOORBELL);
  if (doorbell)
    doorbell->shared.queue_ptr = queue;
  return doorbell;
}

void signal_retire(sim_signal *signal) {
  events_in_use -= signal->has_event;
  signal->shared.kind = AMD_SIGNAL_KIND_INVALID;
  recycle_if_unused(signal);
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t value, uint32_t consumer_count,
                                   const hsa_agent_t *consumers, uint64_t attributes,
                                   hsa_signal_t *handle) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(handle && (consumers || consumer_count == 0));
  REQUIRE_RULE(attributes <= HSA_AMD_SIGNAL_AMD_GPU_ONLY, HSA_STATUS_ERROR_INVALID_ARGUMENT,
               "signal attributes %#" PRIx64 " are not modelled", attributes);
  agent_set listed = 0;
  for (uint32_t i = 0; i < consumer_count; i++) {
    const agent *consumer = agent_from(consumers[i]);
    REQUIRE_ARGUMENT(consumer && !(listed & agent_bit(consumer)));
    listed |= agent_bit(consumer);
  }
  MAY_FAIL();
  sim_signal *signal = take_slot(AMD_SIGNAL_KIND_USER);
  REQUIRE(signal, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  signal->shared.value = value;
  signal->is_gpu_only = attributes || (listed && !(listed & agent_bit(&agents[0])));
  signal->has_event = !signal->is_gpu_only && events_in_use < DRIVER_EVENTS;
  events_in_use += signal->has_event;
  counters.signals_created++;
  counters.live_signals++;
  *handle = signal_handle(signal);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_signal_create(hsa_signal_value_t value, uint32_t consumer_count,
                               const hsa_agent_t *consumers, hsa_signal_t *handle) {
  return hsa_amd_signal_create(value, consumer_count, consumers, 0, handle);
}

hsa_status_t hsa_signal_destroy(hsa_signal_t handle) {
  ENTER_RUNTIME();
  sim_signal *signal = signal_from(handle, __func__);
  REQUIRE(signal && signal->shared.kind == AMD_SIGNAL_KIND_USER, HSA_STATUS_ERROR_INVALID_SIGNAL);
  // A handler holds a reference of its own to the signal; hardware does not.
  bool is_named = signal->completers;
  watch *watch;
  LIST_FOREACH(watch, &signal->watches, link) { is_named |= watch->wake == wake_by_ringing; }
  if (is_named)
    broken_rule("signal %#" PRIx64 " was destroyed while a packet or copy names it", handle.handle);
  counters.live_signals--;
  signal_retire(signal);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_signal_value_pointer(hsa_signal_t handle,
                                          volatile hsa_signal_value_t **pointer) {
  REQUIRE_RUNTIME();
  sim_signal *signal = signal_from(handle, __func__);
  REQUIRE(signal, HSA_STATUS_ERROR_INVALID_SIGNAL);
  REQUIRE_ARGUMENT(pointer && signal->is_gpu_only);
  *pointer = &signal->shared.value;
  return HSA_STATUS_SUCCESS;
}

void wake_by_ringing(void *bell) { bell_ring(bell); }

void watch_begin(watch *watch) {
  LIST_INSERT_HEAD(&watch->signal->watches, watch, link);
  watch->signal->watch_count++;
  watch->was_met = false;
  watch_sample(watch);
}

// Judging by samples also catches a client that re-arms through the value pointer.
bool watch_sample(watch *watch) {
  bool is_met = condition_holds(watch->condition, signal_value(watch->signal));
  if (watch->was_met && !is_met)
    broken_rule("signal %p was re-armed before the %s that depends on it had seen it",
                (void *)watch->signal, watch->watcher);
  return watch->was_met = is_met;
}

void watch_end(watch *watch) {
  if (!watch->signal)
    return;
  LIST_REMOVE(watch, link);
  watch->signal->watch_count--;
  recycle_if_unused(watch->signal);
  watch->signal = NULL;
}

void signal_tell_watches(sim_signal *signal) {
  watch *watch;
  LIST_FOREACH(watch, &signal->watches, link) {
    if (watch_sample(watch))
      watch->wake(watch->context);
  }
}

void signal_add_completer(sim_signal *signal, const char *completer) {
  int64_t value = signal_value(signal);
  if (value <= (int64_t)signal->completers)
    broken_rule("the completion signal %p of a %s is not armed for it: its value is %" PRId64
                ", with %u earlier uses unfinished",
                (void *)signal, completer, value, (unsigned)signal->completers);
  signal_tell_watches(signal);
  signal->completers++;
  signal->timestamps = UNTIMED;
}

void signal_complete(sim_signal *signal, int64_t change) {
  // First, since a client may re-arm the signal as soon as it sees the new value.
  signal->completers--;
  __atomic_fetch_add(&signal->shared.value, change, __ATOMIC_SEQ_CST);
  signal_tell_watches(signal);
  // Without a driver event there is no interrupt. The wake-up on a GPU-only signal stands in for
  // the spinning of its waiters.
  if (signal->has_event || signal->is_gpu_only)
    bell_ring(&signal->host_waiters);
  recycle_if_unused(signal);
}

void signal_abandon(sim_signal *signal) {
  signal->completers--;
  recycle_if_unused(signal);
}
