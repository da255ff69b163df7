// Signals, and the record of which unfinished work names each of them.
#pragma once

#include "aql.h"
#include "base.h"
#include "threads.h"

typedef enum { UNTIMED, TIMED_PACKET, TIMED_COPY } timing;

// A barrier, copy or handler that has yet to see its condition hold.
typedef struct watch {
  struct sim_signal *signal;
  signal_condition condition;
  const char *watcher; // for messages
  void (*wake)(void *context);
  void *context;
  bool was_met;
  LIST_ENTRY(watch) link;
} watch;

typedef struct sim_signal {
  amd_signal_t shared; // what a handle points to
  LIST_HEAD(, watch) watches;
  _Atomic uint32_t watch_count;
  _Atomic uint32_t completers; // unfinished packets and copies that will subtract from it
  bell host_waiters;
  bool is_gpu_only;
  bool has_event;
  timing timestamps; // what wrote them during the latest use
  STAILQ_ENTRY(sim_signal) free_link;
} sim_signal;

// All signals live in one array, which makes checking a handle cheap and safe without the lock.
extern sim_signal *signal_array;
extern _Atomic uint64_t signal_array_bytes;

void report_bad_signal(hsa_signal_t handle, const char *user);

// Needs no lock. Reports a handle that is not live, and returns null for it.
static inline sim_signal *signal_from(hsa_signal_t handle, const char *user) {
  uint64_t offset = handle.handle - (uintptr_t)signal_array;
  sim_signal *signal = (sim_signal *)handle.handle;
  if (offset < signal_array_bytes && offset % sizeof *signal == 0 &&
      signal->shared.kind != AMD_SIGNAL_KIND_INVALID)
    return signal;
  report_bad_signal(handle, user);
  return NULL;
}

static inline int64_t signal_value(const sim_signal *signal) {
  return __atomic_load_n(&signal->shared.value, __ATOMIC_SEQ_CST);
}

static inline hsa_signal_t signal_handle(const sim_signal *signal) {
  return (hsa_signal_t){(uintptr_t)signal};
}

void signals_start(void);
void signals_stop(void);

sim_signal *doorbell_create(amd_queue_t *queue);
void signal_retire(sim_signal *signal);

// Wakes the watches whose condition now holds, and reports those that have missed their moment.
void signal_tell_watches(sim_signal *signal);

void watch_begin(watch *watch);
bool watch_sample(watch *watch);
void watch_end(watch *watch); // harmless if it has ended already
void wake_by_ringing(void *bell);

// A packet or copy is submitted, then either completes or is abandoned.
void signal_add_completer(sim_signal *signal, const char *completer);
void signal_complete(sim_signal *signal, int64_t change);
void signal_abandon(sim_signal *signal);
