#include "queues.h"

#include "clocks.h"
#include "faults.h"
#include "handles.h"
#include "lifecycle.h"
#include "packet_processor.h"

handle_set queue_handles = {.noun = "queue"};

static LIST_HEAD(, queue) queues;
static uint64_t next_queue_id;
static bool has_had_error; // on any queue

static uint64_t load_index(const volatile uint64_t *index) {
  return __atomic_load_n(index, __ATOMIC_SEQ_CST);
}

void queues_admit_packets(void) {
  queue *queue;
  LIST_FOREACH(queue, &queues, link) { hardware_queue_admit(&queue->hardware); }
}

void queue_ring_doorbell(queue *queue, uint64_t id) {
  if (id >= load_index(&queue->shared.write_dispatch_id)) {
    broken_rule("the doorbell was rung for packet %" PRIu64 ", which nobody has claimed", id);
    return;
  }
  // Another producer's doorbell may have sent the read index past this packet already.
  if (id >= load_index(&queue->shared.read_dispatch_id) + queue->shared.hsa_queue.size)
    broken_rule("ring overrun: packet %" PRIu64 " was published before its slot was free", id);

  uint64_t rung = queue->hardware.rung_count;
  while (rung <= id && !atomic_compare_exchange_weak(&queue->hardware.rung_count, &rung, id + 1)) {
  }
  // The rules count from this moment. A benchmark would rather not pay for them on its own thread.
  if (settings.execute) {
    LOCK_MODEL_FOR_SCOPE();
    hardware_queue_admit(&queue->hardware);
  }
  if (!queues_are_held)
    bell_ring(&queue->hardware.work_arrived);
}

void queues_halt(const agent *gpu) {
  has_had_error = true;
  queue *queue;
  LIST_FOREACH(queue, &queues, link) {
    if (queue->gpu == gpu)
      hardware_queue_halt(&queue->hardware);
  }
}

static void call_error_callback(void *context) {
  queue *queue = context;
  if (!queue->error_callback)
    fatal("a queue without an error callback stopped with status %#x", queue->error);
  queue->error_callback(queue->error, &queue->shared.hsa_queue, queue->error_data);
}

void hardware_queue_fail(hardware_queue *hardware, hsa_status_t error) {
  queue *queue = queue_of(hardware);
  if (queue->hardware.is_halted)
    return;
  hardware_queue_halt(&queue->hardware);
  has_had_error = true;
  queue->error = error;
  queue->error_errand = (errand){
      .run = call_error_callback, .context = queue, .running_jobs = &queue->hardware.running_jobs};
  errand_post(&queue->error_errand);
}

static queue *new_queue(agent *gpu, uint32_t size) {
  queue *created = aligned_alloc(_Alignof(queue), sizeof *created);
  aql_packet *ring = aligned_alloc(PAGE_BYTES, size * sizeof *ring);
  sim_signal *doorbell = created && ring ? doorbell_create(&created->shared) : NULL;
  if (!doorbell) {
    free(created);
    free(ring);
    return NULL;
  }
  for (uint32_t i = 0; i < size; i++)
    ring[i] = (aql_packet){.dispatch.header = HSA_PACKET_TYPE_INVALID};
  memset(created, 0, sizeof *created);
  created->shared.hsa_queue = (hsa_queue_t){.type = HSA_QUEUE_TYPE_MULTI,
                                            .features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
                                            .base_address = ring,
                                            .doorbell_signal = signal_handle(doorbell),
                                            .size = size,
                                            .id = next_queue_id++};
  created->gpu = gpu;
  created->hardware = (hardware_queue){.shared = &created->shared,
                                       .slots = ring,
                                       .slot_count = size,
                                       .chance = chance_for("queue", created->shared.hsa_queue.id),
                                       .is_halted = gpu_has_faulted(gpu)};
  return created;
}

hsa_status_t hsa_queue_create(hsa_agent_t handle, uint32_t size, hsa_queue_type32_t type,
                              void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data,
                              uint32_t private_size_hint, uint32_t group_size_hint,
                              hsa_queue_t **result) {
  (void)private_size_hint;
  (void)group_size_hint;
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(result && size >= SMALLEST_QUEUE && size <= LARGEST_QUEUE &&
                   (size & (size - 1)) == 0 && type <= HSA_QUEUE_TYPE_COOPERATIVE);
  agent *gpu = agent_from(handle);
  REQUIRE(gpu, HSA_STATUS_ERROR_INVALID_AGENT);
  REQUIRE(gpu->is_gpu && type != HSA_QUEUE_TYPE_COOPERATIVE,
          HSA_STATUS_ERROR_INVALID_QUEUE_CREATION);
  MAY_FAIL();
  queue *created = gpu->queue_count < MOST_QUEUES ? new_queue(gpu, size) : NULL;
  REQUIRE(created, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  created->error_callback = callback;
  created->error_data = data;
  LIST_INSERT_HEAD(&queues, created, link);
  handle_add(&queue_handles, created);
  gpu->queue_count++;
  counters.live_queues++;
  hardware_queue_start(&created->hardware);
  *result = &created->shared.hsa_queue;
  return HSA_STATUS_SUCCESS;
}

static void destroy(queue *queue) {
  handle_remove(&queue_handles, queue);
  LIST_REMOVE(queue, link);
  hardware_queue_stop(&queue->hardware);
  errand_cancel(&queue->error_errand);
  errand_cancel(&queue->scratch_errand);
  signal_retire((sim_signal *)queue->shared.hsa_queue.doorbell_signal.handle);
  queue->gpu->queue_count--;
  counters.live_queues--;
  free(queue->shared.hsa_queue.base_address);
  free(queue);
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *handle) {
  ENTER_RUNTIME();
  queue *queue = handle_object(&queue_handles, (uintptr_t)handle);
  REQUIRE(queue, HSA_STATUS_ERROR_INVALID_QUEUE);
  if (queue->has_faulted_wave)
    never_return();
  hardware_queue *hardware = &queue->hardware;
  hardware_queue_admit(hardware);
  // It is the only safe way to stop the kernels of a GPU that has had an error.
  if (!hardware->is_halted && !has_had_error &&
      (hardware->started_count || !TAILQ_EMPTY(&hardware->admitted)))
    broken_rule("an active queue was destroyed with unfinished packets");
  destroy(queue);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_queue_inactivate(hsa_queue_t *handle) {
  ENTER_RUNTIME();
  queue *queue = handle_object(&queue_handles, (uintptr_t)handle);
  REQUIRE(queue, HSA_STATUS_ERROR_INVALID_QUEUE);
  if (has_had_error)
    broken_rule("a queue was inactivated after an error; a report of its own would crash ROCr");
  hardware_queue_halt(&queue->hardware);
  while (queue->hardware.running_jobs)
    bell_await(&queue->hardware.job_ended, NEVER);
  return HSA_STATUS_SUCCESS;
}

void queues_stop(void) {
  uint64_t leaked = 0;
  const queue *queue;
  LIST_FOREACH(queue, &queues, link) { leaked += !gpu_has_faulted(queue->gpu); }
  report_leak(leaked, "queues");
  while (!LIST_EMPTY(&queues))
    destroy(LIST_FIRST(&queues));
  next_queue_id = 0;
  has_had_error = false;
}

void hsa_sim_hold_queues(bool are_held) {
  LOCK_MODEL_FOR_SCOPE();
  queues_are_held = are_held;
  queue *queue;
  LIST_FOREACH(queue, &queues, link) { bell_ring(&queue->hardware.work_arrived); }
}

uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t *handle) {
  return load_index(&((const amd_queue_t *)handle)->read_dispatch_id);
}
SAME_AS(hsa_queue_load_read_index_relaxed, hsa_queue_load_read_index_scacquire);

uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t *handle) {
  return load_index(&((const amd_queue_t *)handle)->write_dispatch_id);
}
SAME_AS(hsa_queue_load_write_index_relaxed, hsa_queue_load_write_index_scacquire);

uint64_t hsa_queue_add_write_index_relaxed(const hsa_queue_t *handle, uint64_t count) {
  return __atomic_fetch_add(&((amd_queue_t *)handle)->write_dispatch_id, count, __ATOMIC_SEQ_CST);
}
SAME_AS(hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_scacquire);
SAME_AS(hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_screlease);
SAME_AS(hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_scacq_screl);

void hsa_queue_store_write_index_relaxed(const hsa_queue_t *handle, uint64_t index) {
  __atomic_store_n(&((amd_queue_t *)handle)->write_dispatch_id, index, __ATOMIC_SEQ_CST);
}
SAME_AS(hsa_queue_store_write_index_relaxed, hsa_queue_store_write_index_screlease);
