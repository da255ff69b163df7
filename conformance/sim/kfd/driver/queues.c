#include "queues.h"

#include "buffers.h"
#include "events.h"

#include <sys/prctl.h>

#define SILENT UINT64_MAX

enum { DOORBELLS_PER_GPU = DOORBELL_BYTES / sizeof(uint64_t) };
// The size by which ROCr's own AQL queues are known.
enum { INTERNAL_QUEUE_PACKETS = 64 };
enum { SHORTEST_PAUSE_NS = 20000, LONGEST_PAUSE_NS = 2000000, TIMER_SLACK_NS = 1000 };

static LIST_HEAD(, queue) queues;
// By id, which also picks the doorbell.
static queue *numbered[DOORBELLS_PER_GPU];
static _Atomic uint64_t *doorbells[MOST_GPUS];
static bool is_watching;
static uint64_t last_activity_ns;
static bell activity;

void queues_start(void) {
  LIST_INIT(&queues);
  memset(numbered, 0, sizeof numbered);
  for (unsigned i = 0; i < settings.gpu_count; i++)
    if (!(doorbells[i] = view_of_file(DOORBELL_OFFSET(i), DOORBELL_BYTES)))
      fatal("the host has no memory left for the doorbells");
  is_watching = false;
}

static bool answer_doorbell(queue *queue) {
  REQUIRE(*queue->doorbell != SILENT, false);
  uint64_t value = atomic_exchange(queue->doorbell, SILENT);
  if (queue->is_sdma) {
    sdma_announce(&queue->sdma, value);
  } else {
    // With several producers the value can go backwards.
    queue->hardware.rung_count = queue->hardware.shared->write_dispatch_id;
    hardware_queue_admit(&queue->hardware);
    bell_ring(&queue->hardware.work_arrived);
  }
  return true;
}

bool queues_answer_doorbells(void) {
  bool any = false;
  queue *queue;
  LIST_FOREACH(queue, &queues, link) { any |= answer_doorbell(queue); }
  return any;
}

// Ringing a doorbell is a plain store, which wakes nobody.
static void *watch_doorbells(void *unused) {
  prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
  LOCK_MODEL_FOR_SCOPE();
  while (!LIST_EMPTY(&queues)) {
    uint64_t now = now_ns();
    if (queues_answer_doorbells())
      last_activity_ns = now;
    uint64_t pause = SHORTEST_PAUSE_NS + (now - last_activity_ns) / 8;
    bell_await(&activity, now + smaller(pause, LONGEST_PAUSE_NS));
  }
  is_watching = false;
  return unused;
}

static void expect_doorbells(void) {
  uint64_t now = now_ns();
  if (now - last_activity_ns > 8 * SHORTEST_PAUSE_NS)
    bell_ring(&activity);
  last_activity_ns = now;
}

void queues_notice_progress(void) {
  expect_doorbells();
  queue *queue;
  LIST_FOREACH(queue, &queues, link) {
    if (queue->is_sdma)
      sdma_poll_again(&queue->sdma);
    else if (queue->hardware.started_count)
      bell_ring(&queue->hardware.work_arrived);
  }
}

static void *reachable(const gpu *gpu, uint64_t address, uint64_t size) {
  gfx_mapping mapping;
  bool is_mapped = gpu_find_mapping(gpu, address, &mapping) && size <= mapping.end - address;
  return is_mapped ? mapping.bytes + (address - mapping.begin) : NULL;
}

void *gpu_bytes(gpu *gpu, uint64_t address, uint64_t size) {
  void *bytes = reachable(gpu, address, size);
  if (!bytes)
    raise_memory_fault(gpu, address);
  return bytes;
}

int queue_create(struct kfd_ioctl_create_queue_args *arguments) {
  FIND_GPU(gpu, arguments->gpu_id);
  REQUIRE_RULE(arguments->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE, EINVAL,
               "queues of PM4 packets are not modelled");
  void *ring = reachable(gpu, arguments->ring_base_address, arguments->ring_size);
  uint64_t *read_pointer = reachable(gpu, arguments->read_pointer_address, sizeof *read_pointer);
  REQUIRE(ring && read_pointer, EFAULT);
  uint32_t id = 0;
  while (id < LENGTH_OF(numbered) && numbered[id])
    id++;
  REQUIRE(id < LENGTH_OF(numbered), ENOMEM);

  queue *created = numbered[id] = new_record(sizeof *created);
  created->gpu = gpu;
  created->id = arguments->queue_id = id;
  created->doorbell = &doorbells[gpu->index][id];
  *created->doorbell = SILENT;
  arguments->doorbell_offset = DOORBELL_OFFSET(gpu->index) + id * sizeof(uint64_t);
  created->is_sdma = arguments->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL;
  if (created->is_sdma) {
    sdma_start(&created->sdma, gpu, ring, arguments->ring_size, read_pointer,
               chance_for("sdma", id));
  } else {
    uint64_t slot_count = arguments->ring_size / sizeof(aql_packet);
    created->save_area = arguments->ctx_save_restore_address;
    created->hardware =
        (hardware_queue){.shared = OWNER_OF(read_pointer, amd_queue_t, read_dispatch_id),
                         .slots = ring,
                         .slot_count = slot_count,
                         .chance = chance_for("queue", id),
                         .is_internal = slot_count == INTERNAL_QUEUE_PACKETS,
                         .is_halted = gpu->has_faulted};
    hardware_queue_start(&created->hardware);
  }
  LIST_INSERT_HEAD(&queues, created, link);
  counters.live_queues++;
  if (!is_watching)
    pthread_detach(thread_start("kfd-sim bells", watch_doorbells, NULL));
  is_watching = true;
  expect_doorbells();
  return 0;
}

#define FIND_QUEUE(name, id)                                                                       \
  REQUIRE((id) < LENGTH_OF(numbered) && numbered[id], EINVAL);                                     \
  queue *name = numbered[id]

int queue_update(struct kfd_ioctl_update_queue_args *arguments) {
  FIND_QUEUE(updated, arguments->queue_id);
  updated->is_suspended = arguments->queue_percentage == 0;
  bell_ring(&updated->hardware.work_arrived);
  return 0;
}

int queue_destroy(struct kfd_ioctl_destroy_queue_args *arguments) {
  FIND_QUEUE(destroyed, arguments->queue_id);
  numbered[destroyed->id] = NULL;
  LIST_REMOVE(destroyed, link);
  if (destroyed->is_sdma)
    sdma_stop(&destroyed->sdma);
  else
    hardware_queue_stop(&destroyed->hardware);
  counters.live_queues--;
  free(destroyed);
  return 0;
}

void raise_memory_fault(gpu *gpu, uint64_t address) {
  if (gpu->has_faulted)
    return;
  gpu->has_faulted = true;
  queue *queue;
  LIST_FOREACH(queue, &queues, link) {
    if (queue->gpu == gpu && !queue->is_sdma)
      hardware_queue_halt(&queue->hardware);
  }
  events_raise_memory_fault(gpu, address, reachable(gpu, address, 1));
}

void hsa_sim_hold_queues(bool are_held) {
  LOCK_MODEL_FOR_SCOPE();
  queues_are_held = are_held;
  if (!machine_is_open())
    return;
  queues_answer_doorbells();
  queue *queue;
  LIST_FOREACH(queue, &queues, link) { bell_ring(&queue->hardware.work_arrived); }
}
