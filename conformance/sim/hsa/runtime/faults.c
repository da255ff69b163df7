#include "faults.h"

#include "allocations.h"
#include "copy_engines.h"
#include "event_thread.h"
#include "lifecycle.h"
#include "queues.h"

#include <stdio.h>

enum { MOST_LISTENERS = 16 };

typedef struct fault {
  errand errand;
  hsa_amd_event_t event;
  char description[256];
} fault;

static fault first_fault;
static struct {
  hsa_amd_system_event_callback_t callback;
  void *data;
} listeners[MOST_LISTENERS];
static _Atomic unsigned listener_count;

// By node. The driver remembers these when the runtime restarts.
static bool has_faulted[MOST_AGENTS];
static bool has_reported;

void faults_start(void) {
  listener_count = 0;
  has_reported = false;
}

bool gpu_has_faulted(const agent *gpu) { return has_faulted[gpu->node]; }

void never_return(void) {
  static bell silence;
  for (;;)
    bell_await(&silence, NEVER);
}

static void deliver(void *context) {
  const fault *fault = context;
  bool is_handled = false;
  for (unsigned i = 0; i < listener_count; i++)
    is_handled |= listeners[i].callback(&fault->event, listeners[i].data) == HSA_STATUS_SUCCESS;
  if (!is_handled)
    fatal("no handler accepted a memory fault at %#" PRIx64 ": %s",
          fault->event.memory_fault.virtual_address, fault->description);
}

void raise_memory_fault(agent *gpu, uint64_t address, const char *description) {
  has_faulted[gpu->node] = true;
  queues_halt(gpu);
  copy_engines_halt(gpu);
  if (has_reported)
    return;
  has_reported = true;
  const allocation *touched = allocation_at(address);
  bool is_read_only = touched && touched->kind == LOADED_CODE && touched->owner == gpu;
  fault *fault = &first_fault;
  fault->errand = (errand){.run = deliver, .context = fault, .running_jobs = &gpu->running_jobs};
  fault->event.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT;
  // Hardware reports the page, not the byte.
  fault->event.memory_fault = (hsa_amd_gpu_memory_fault_info_t){
      agent_handle(gpu), address - address % PAGE_BYTES,
      is_read_only ? HSA_AMD_MEMORY_FAULT_READ_ONLY : HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT};
  snprintf(fault->description, sizeof fault->description, "%s", description);
  errand_post(&fault->errand);
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t callback,
                                                   void *data) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(callback);
  MAY_FAIL();
  REQUIRE_RULE(listener_count < MOST_LISTENERS, HSA_STATUS_ERROR_OUT_OF_RESOURCES,
               "more than %d system event handlers are not modelled", MOST_LISTENERS);
  listeners[listener_count].callback = callback;
  listeners[listener_count].data = data;
  listener_count++;
  return HSA_STATUS_SUCCESS;
}
