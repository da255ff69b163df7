#include "packet_processor.h"

#include "kernel_run.h"
#include "report.h"
#include "settings.h"

enum { SHORTEST_POLL_NS = 50000, LONGEST_POLL_NS = 2000000 };

_Atomic bool queues_are_held;

uint64_t next_poll(uint64_t since, uint64_t now) {
  return now + smaller(SHORTEST_POLL_NS + (now - since) / 4, LONGEST_POLL_NS);
}

static aql_packet *slot_of(const hardware_queue *queue, uint64_t id) {
  return &queue->slots[id % queue->slot_count];
}

static void count(const hardware_queue *queue, const job *job) {
  if (queue->is_internal) {
    counters.internal_packets++;
    return;
  }
  counters.packets++;
  if (aql_is_dispatch(&job->aql))
    counters.dispatch_packets++;
  else
    counters.barrier_packets += job->error == HSA_STATUS_SUCCESS;
}

void hardware_queue_admit(hardware_queue *queue) {
  while (!queue->is_halted && queue->admitted_count < queue->rung_count &&
         queue->admitted_count < queue->shared->read_dispatch_id + queue->slot_count) {
    aql_packet *slot = slot_of(queue, queue->admitted_count);
    if ((__atomic_load_n(&slot->header, __ATOMIC_ACQUIRE) & 0xff) == HSA_PACKET_TYPE_INVALID)
      return;
    job *admitted = job_create();
    admitted->aql = *slot;
    admitted->id = queue->admitted_count++;
    admitted->error = job_admit(queue, admitted);
    count(queue, admitted);
    TAILQ_INSERT_TAIL(&queue->admitted, admitted, link);
  }
}

static void remove_started(hardware_queue *queue, job *job) {
  TAILQ_REMOVE(&queue->started, job, link);
  queue->started_count--;
}

// A running packet is abandoned by its own thread, once the kernel has noticed.
void hardware_queue_halt(hardware_queue *queue) {
  queue->is_halted = true;
  job *job, *next;
  while ((job = TAILQ_FIRST(&queue->admitted))) {
    TAILQ_REMOVE(&queue->admitted, job, link);
    job_abandon(job);
  }
  for (job = TAILQ_FIRST(&queue->started); job; job = next) {
    next = TAILQ_NEXT(job, link);
    if (job->state != JOB_RUNNING) {
      remove_started(queue, job);
      job_abandon(job);
    }
  }
  bell_ring(&queue->work_arrived);
  bell_ring(&queue->leader_wanted);
}

static bool is_next_in_turn(const hardware_queue *queue) {
  const job *next = TAILQ_FIRST(&queue->admitted);
  if (!next || queue->started_count == 0)
    return next;
  // Nothing starts behind an unfinished barrier packet, so there can only be one at the end.
  return queue->started_count < MOST_STARTED_JOBS && !aql_has_barrier_bit(&next->aql) &&
         aql_is_dispatch(&TAILQ_LAST(&queue->started, job_list)->aql);
}

// Gives the packet's slot back to the client.
static void start(hardware_queue *queue, job *job, uint64_t now) {
  TAILQ_REMOVE(&queue->admitted, job, link);
  TAILQ_INSERT_TAIL(&queue->started, job, link);
  queue->started_count++;
  job->start_ns = now;
  job->due_ns = now + chance_delay(&queue->chance);

  aql_packet *slot = slot_of(queue, job->id);
  if (memcmp(slot, &job->aql, sizeof *slot) != 0)
    broken_rule("packet %" PRIu64 " was changed after it was published", job->id);
  __atomic_store_n(&slot->header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELAXED);
  __atomic_store_n(&queue->shared->read_dispatch_id, job->id + 1, __ATOMIC_SEQ_CST);
}

static void start_jobs(hardware_queue *queue, uint64_t now, uint64_t *wake_ns) {
  while (is_next_in_turn(queue)) {
    job *next = TAILQ_FIRST(&queue->admitted);
    if (next->error == HSA_STATUS_SUCCESS && !job_may_start(queue, next, wake_ns))
      return;
    start(queue, next, now);
    if (next->error != HSA_STATUS_SUCCESS)
      hardware_queue_fail(queue, next->error);
  }
}

static void finish(hardware_queue *queue, job *job) {
  job->state = JOB_FINISHED;
  job->end_ns = now_ns();
  job->due_ns = job->end_ns + chance_delay(&queue->chance);
}

// Picks any one of the packets that can take a step now. Failing that, says when to look again.
static job *choose_job(hardware_queue *queue, uint64_t now, uint64_t *wake_ns) {
  job *chosen = NULL, *job;
  unsigned candidates = 0;
  TAILQ_FOREACH(job, &queue->started, link) {
    if (job->state == JOB_WAITING && job->due_ns <= now && !aql_is_dispatch(&job->aql)) {
      bool passes = job_passes_barrier(queue, job);
      if (queue->is_halted)
        return NULL;
      if (!passes) {
        *wake_ns = smaller(*wake_ns, next_poll(job->due_ns, now));
        continue;
      }
      finish(queue, job);
    }
    if (job->state == JOB_RUNNING)
      continue;
    if (job->due_ns > now)
      *wake_ns = smaller(*wake_ns, job->due_ns);
    else if (chance_one_in(&queue->chance, ++candidates))
      chosen = job;
  }
  return chosen;
}

// Returns whether this thread still leads.
static bool run_dispatch(hardware_queue *queue, job *job) {
  job->state = JOB_RUNNING;
  queue->running_jobs++;
  bool leads = !settings.execute || kernel_run(queue, job);
  queue->running_jobs--;
  if (queue->is_halted) {
    remove_started(queue, job);
    job_abandon(job);
    bell_ring(&queue->job_ended);
  } else {
    finish(queue, job);
    bell_ring(&queue->work_arrived);
  }
  return leads;
}

static void lead(hardware_queue *queue) {
  while (!queue->is_halted) {
    uint32_t ticket = bell_ticket(&queue->work_arrived);
    uint64_t now = now_ns(), wake_ns = NEVER;
    job *chosen = NULL;
    if (!queues_are_held || queue->is_internal) {
      hardware_queue_admit(queue);
      start_jobs(queue, now, &wake_ns);
      chosen = choose_job(queue, now, &wake_ns);
    }
    if (!chosen) {
      if (wake_ns == NEVER || wake_ns > now_ns())
        bell_sleep_outside_lock(&queue->work_arrived, ticket, wake_ns);
    } else if (chosen->state == JOB_FINISHED) {
      remove_started(queue, chosen);
      job_complete(queue, chosen);
    } else if (!run_dispatch(queue, chosen)) {
      return;
    }
  }
}

static void *serve(void *context) {
  hardware_queue *queue = context;
  LOCK_MODEL_FOR_SCOPE();
  while (!queue->is_halted) {
    if (queue->has_leader) {
      bell_await(&queue->leader_wanted, NEVER);
      continue;
    }
    queue->has_leader = true;
    queue->resting_threads--;
    lead(queue);
    queue->resting_threads++;
  }
  return NULL;
}

static void add_thread(hardware_queue *queue) {
  queue->resting_threads++;
  queue->threads[queue->thread_count++] = thread_start("hsa-sim queue", serve, queue);
}

void hardware_queue_start(hardware_queue *queue) {
  TAILQ_INIT(&queue->admitted);
  TAILQ_INIT(&queue->started);
  add_thread(queue);
}

void hardware_queue_stop(hardware_queue *queue) {
  hardware_queue_halt(queue);
  for (unsigned i = 0; i < queue->thread_count; i++)
    thread_join_outside_lock(queue->threads[i]);
  queue->thread_count = 0;
}

bool hardware_queue_hand_over(hardware_queue *queue) {
  if (queue->is_halted || (queue->started_count == queue->running_jobs && !is_next_in_turn(queue)))
    return false;
  queue->has_leader = false;
  if (queue->resting_threads == 0)
    add_thread(queue);
  bell_ring(&queue->leader_wanted);
  return true;
}
