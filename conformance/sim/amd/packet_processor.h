// The threads that take a queue's packets through to completion, in any order that AQL allows.
#pragma once

#include "aql.h"
#include "chance.h"
#include "threads.h"

// How many packets of one queue can be under way at once.
enum { MOST_STARTED_JOBS = 16 };

typedef enum { JOB_WAITING, JOB_RUNNING, JOB_FINISHED } job_state;

// A packet, from when it is published until it completes.
typedef struct job {
  aql_packet aql; // as it was published
  uint64_t id;
  hsa_status_t error; // stops the queue when the packet's turn comes
  job_state state;
  uint64_t due_ns; // when it may leave that state
  uint64_t start_ns, end_ns;
  TAILQ_ENTRY(job) link;
} job;

TAILQ_HEAD(job_list, job);

typedef struct hardware_queue {
  // Its simulator sets these before starting it.
  amd_queue_t *shared;
  aql_packet *slots;
  uint64_t slot_count;
  chance chance;
  bool is_internal;       // ROCr's own, which is never held
  _Atomic bool is_halted; // for good

  _Atomic uint64_t rung_count; // the packets that the doorbell has announced
  uint64_t admitted_count;
  struct job_list admitted; // published, but still ahead of the read index
  struct job_list started;
  unsigned started_count;
  unsigned running_jobs;

  // One thread at a time leads, that is, processes packets. The others run long kernels or rest.
  pthread_t threads[MOST_STARTED_JOBS + 1];
  unsigned thread_count;
  unsigned resting_threads;
  bool has_leader;
  bell work_arrived, leader_wanted, job_ended;
} hardware_queue;

extern _Atomic bool queues_are_held;

void hardware_queue_start(hardware_queue *queue);
// Takes up the packets that have been announced and published.
void hardware_queue_admit(hardware_queue *queue);
// Abandons its packets. Kernels that are running notice a moment later.
void hardware_queue_halt(hardware_queue *queue);
// Halts it, and waits for its threads with the lock released.
void hardware_queue_stop(hardware_queue *queue);

// Called by the leader from inside a kernel. If other packets could make progress meanwhile, it
// passes the lead to another thread and returns true.
bool hardware_queue_hand_over(hardware_queue *queue);

// When to look again at a value that can change unannounced and has been awaited since `since`.
uint64_t next_poll(uint64_t since, uint64_t now);

// Each simulator defines the rest.

// A zeroed record, in which the processor fills in the packet and its id.
job *job_create(void);
// Returns the job's error.
hsa_status_t job_admit(hardware_queue *queue, job *job);
// For the job at the read index. If not, the simulator rings `work_arrived` or lowers `wake_ns`.
bool job_may_start(hardware_queue *queue, job *job, uint64_t *wake_ns);
// Samples the dependencies of a job that is no dispatch.
bool job_passes_barrier(hardware_queue *queue, job *job);
// Both free the job.
void job_complete(hardware_queue *queue, job *job);
void job_abandon(job *job);
// Halts the queue, and has its owner told.
void hardware_queue_fail(hardware_queue *queue, hsa_status_t error);
