#include "packet_processor.h"

#include "clocks.h"
#include "kernel_run.h"

static bool can_start_packet(const queue *queue) {
  const packet *next = TAILQ_FIRST(&queue->admitted);
  if (!next || queue->started_count == 0)
    return next;
  // Nothing starts behind an unfinished barrier packet, so there can only be one at the end.
  return queue->started_count < MOST_STARTED_PACKETS && !packet_has_barrier_bit(next) &&
         packet_is_dispatch(TAILQ_LAST(&queue->started, packet_list));
}

static void start_packets(queue *queue, uint64_t now) {
  while (can_start_packet(queue)) {
    packet *started = queue_start_packet(queue);
    started->start_ticks = now / NS_PER_GPU_TICK;
    started->due_ns = now + chance_delay(&queue->chance);
    if (started->error != HSA_STATUS_SUCCESS)
      queue_fail(queue, started->error);
  }
}

static void finish(queue *queue, packet *packet) {
  uint64_t now = now_ns();
  packet->state = PACKET_FINISHED;
  packet->end_ticks = now / NS_PER_GPU_TICK;
  packet->due_ns = now + chance_delay(&queue->chance);
}

// Picks any one of the packets that can take a step now. Failing that, says when to look again.
static packet *choose_packet(queue *queue, uint64_t now, uint64_t *wake_ns) {
  packet *chosen = NULL, *packet;
  unsigned candidates = 0;
  TAILQ_FOREACH(packet, &queue->started, link) {
    if (packet->state == PACKET_WAITING && packet->due_ns <= now) {
      if (packet_is_dispatch(packet)) {
        if (!scratch_is_ready(queue, packet))
          continue;
      } else if (packet_passes_barrier(packet)) {
        finish(queue, packet);
      } else {
        *wake_ns = smaller(*wake_ns, next_poll(packet->due_ns, now));
        continue;
      }
    }
    if (packet->state == PACKET_RUNNING)
      continue;
    if (packet->due_ns > now)
      *wake_ns = smaller(*wake_ns, packet->due_ns);
    else if (chance_one_in(&queue->chance, ++candidates))
      chosen = packet;
  }
  return chosen;
}

// Returns whether this thread still leads.
static bool run_dispatch(queue *queue, packet *packet) {
  packet->state = PACKET_RUNNING;
  queue->running_jobs++;
  queue->gpu->running_jobs++;
  bool leads = !settings.execute || kernel_run(queue, packet);
  queue->running_jobs--;
  queue->gpu->running_jobs--;
  if (queue->is_halted) {
    queue_remove_started(queue, packet);
    packet_abandon(packet);
    bell_ring(&queue->job_ended);
  } else {
    finish(queue, packet);
    bell_ring(&queue->work_arrived);
  }
  errands_reconsider();
  return leads;
}

static void lead(queue *queue) {
  while (!queue->is_halted) {
    uint32_t ticket = bell_ticket(&queue->work_arrived);
    uint64_t now = now_ns(), wake_ns = NEVER;
    packet *chosen = NULL;
    if (!queues_are_held) {
      queue_admit_packets(queue);
      start_packets(queue, now);
      chosen = choose_packet(queue, now, &wake_ns);
    }
    if (!chosen) {
      if (wake_ns == NEVER || wake_ns > now_ns())
        bell_sleep_outside_lock(&queue->work_arrived, ticket, wake_ns);
    } else if (chosen->state == PACKET_FINISHED) {
      queue_remove_started(queue, chosen);
      packet_complete(chosen, queue->is_profiled);
    } else if (!run_dispatch(queue, chosen)) {
      return;
    }
  }
}

static void *serve(void *context) {
  queue *queue = context;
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

void packet_processor_start(queue *queue) {
  queue->resting_threads++;
  queue->threads[queue->thread_count++] = thread_start("hsa-sim queue", serve, queue);
}

bool packet_processor_hand_over(queue *queue) {
  if (queue->is_halted || (queue->started_count == queue->running_jobs && !can_start_packet(queue)))
    return false;
  queue->has_leader = false;
  if (queue->resting_threads == 0)
    packet_processor_start(queue);
  bell_ring(&queue->leader_wanted);
  return true;
}
