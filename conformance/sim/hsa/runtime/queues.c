#include "queues.h"

#include "clocks.h"
#include "handles.h"
#include "lifecycle.h"
#include "packet_processor.h"

handle_set queue_handles = {.noun = "queue"};

_Atomic bool queues_are_held;

static LIST_HEAD(, queue) queues;
static uint64_t next_queue_id;

static uint64_t load_index(const volatile uint64_t *index) {
  return __atomic_load_n(index, __ATOMIC_SEQ_CST);
}

static aql_packet *slot_of(const queue *queue, uint64_t id) {
  const hsa_queue_t *ring = &queue->shared.hsa_queue;
  return (aql_packet *)ring->base_address + id % ring->size;
}

void queue_admit_packets(queue *queue) {
  uint64_t ring_end = queue->shared.read_dispatch_id + queue->shared.hsa_queue.size;
  while (!queue->is_halted && queue->admitted_count < smaller(queue->rung_count, ring_end)) {
    aql_packet *slot = slot_of(queue, queue->admitted_count);
    if ((__atomic_load_n(&slot->header, __ATOMIC_ACQUIRE) & 0xff) == HSA_PACKET_TYPE_INVALID)
      return;
    packet *admitted = packet_admit(queue, slot, queue->admitted_count++);
    TAILQ_INSERT_TAIL(&queue->admitted, admitted, link);
  }
}

void queues_admit_packets(void) {
  queue *queue;
  LIST_FOREACH(queue, &queues, link) { queue_admit_packets(queue); }
}

void queue_ring_doorbell(queue *queue, uint64_t id) {
  if (id >= load_index(&queue->shared.write_dispatch_id)) {
    broken_rule("the doorbell was rung for packet %" PRIu64 ", which nobody has claimed", id);
    return;
  }
  // Another producer's doorbell may have sent the read index past this packet already.
  if (id >= load_index(&queue->shared.read_dispatch_id) + queue->shared.hsa_queue.size)
    broken_rule("ring overrun: packet %" PRIu64 " was published before its slot was free", id);

  uint64_t rung = queue->rung_count;
  while (rung <= id && !atomic_compare_exchange_weak(&queue->rung_count, &rung, id + 1)) {
  }
  // The rules count from this moment. A benchmark would rather not pay for them on its own thread.
  if (settings.execute) {
    LOCK_MODEL_FOR_SCOPE();
    queue_admit_packets(queue);
  }
  if (!queues_are_held)
    bell_ring(&queue->work_arrived);
}

packet *queue_start_packet(queue *queue) {
  packet *started = TAILQ_FIRST(&queue->admitted);
  TAILQ_REMOVE(&queue->admitted, started, link);
  TAILQ_INSERT_TAIL(&queue->started, started, link);
  queue->started_count++;

  aql_packet *slot = slot_of(queue, started->id);
  if (memcmp(slot, &started->aql, sizeof *slot) != 0)
    broken_rule("packet %" PRIu64 " was changed after it was published", started->id);
  __atomic_store_n(&slot->header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELAXED);
  __atomic_store_n(&queue->shared.read_dispatch_id, started->id + 1, __ATOMIC_SEQ_CST);
  return started;
}

void queue_remove_started(queue *queue, packet *packet) {
  TAILQ_REMOVE(&queue->started, packet, link);
  queue->started_count--;
}

// A running packet is abandoned by its own thread, once the kernel has noticed.
static void halt(queue *queue) {
  queue->is_halted = true;
  packet *packet, *next;
  while ((packet = TAILQ_FIRST(&queue->admitted))) {
    TAILQ_REMOVE(&queue->admitted, packet, link);
    packet_abandon(packet);
  }
  for (packet = TAILQ_FIRST(&queue->started); packet; packet = next) {
    next = TAILQ_NEXT(packet, link);
    if (packet->state != PACKET_RUNNING) {
      queue_remove_started(queue, packet);
      packet_abandon(packet);
    }
  }
  bell_ring(&queue->work_arrived);
  bell_ring(&queue->leader_wanted);
}

void queues_halt(const agent *gpu) {
  queue *queue;
  LIST_FOREACH(queue, &queues, link) {
    if (queue->gpu == gpu)
      halt(queue);
  }
}

static void call_error_callback(void *context) {
  queue *queue = context;
  if (!queue->error_callback)
    fatal("a queue without an error callback stopped with status %#x", queue->error);
  queue->error_callback(queue->error, &queue->shared.hsa_queue, queue->error_data);
}

void queue_fail(queue *queue, hsa_status_t error) {
  if (queue->is_halted)
    return;
  halt(queue);
  queue->error = error;
  queue->error_errand =
      (errand){.run = call_error_callback, .context = queue, .running_jobs = &queue->running_jobs};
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
  created->chance = chance_for("queue", created->shared.hsa_queue.id);
  created->is_halted = gpu->has_faulted;
  TAILQ_INIT(&created->admitted);
  TAILQ_INIT(&created->started);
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
  packet_processor_start(created);
  *result = &created->shared.hsa_queue;
  return HSA_STATUS_SUCCESS;
}

static void destroy(queue *queue) {
  handle_remove(&queue_handles, queue);
  LIST_REMOVE(queue, link);
  halt(queue);
  for (unsigned i = 0; i < queue->thread_count; i++)
    thread_join_outside_lock(queue->threads[i]);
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
  queue_admit_packets(queue);
  if (!queue->is_halted && (queue->started_count || !TAILQ_EMPTY(&queue->admitted)))
    broken_rule("an active queue was destroyed with unfinished packets");
  destroy(queue);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_queue_inactivate(hsa_queue_t *handle) {
  ENTER_RUNTIME();
  queue *queue = handle_object(&queue_handles, (uintptr_t)handle);
  REQUIRE(queue, HSA_STATUS_ERROR_INVALID_QUEUE);
  halt(queue);
  while (queue->running_jobs)
    bell_await(&queue->job_ended, NEVER);
  return HSA_STATUS_SUCCESS;
}

void queues_stop(void) {
  report_leak(counters.live_queues, "queues");
  while (!LIST_EMPTY(&queues))
    destroy(LIST_FIRST(&queues));
  next_queue_id = 0;
}

void hsa_sim_hold_queues(bool are_held) {
  LOCK_MODEL_FOR_SCOPE();
  queues_are_held = are_held;
  queue *queue;
  LIST_FOREACH(queue, &queues, link) { bell_ring(&queue->work_arrived); }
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
