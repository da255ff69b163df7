// A minimal HSA client that keeps every rule, so that each case can break just one.
#pragma once

#include "../../common/tests/harness.h"

#include "../../amd/hsa_sim.h"
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdatomic.h>

#define OK(call) CHECK((call) == HSA_STATUS_SUCCESS)

enum { QUEUE_SIZE = 64, PAGE = 4096, MIB = 1 << 20, BARRIER_BIT = 1 << HSA_PACKET_HEADER_BARRIER };

#define NO_SIGNAL ((hsa_signal_t){0})

typedef hsa_kernel_dispatch_packet_t dispatch;

// Set by start_runtime.
extern hsa_agent_t cpu, gpus[4];
extern unsigned gpu_count;

// Set by start, all on the first GPU.
extern hsa_queue_t *queue;
extern hsa_executable_t probes;
extern volatile uint64_t *words; // a page of zeroed host memory that the GPU may access

// What the queues' error callback and the system event handler were given.
extern _Atomic hsa_status_t queue_error;
extern _Atomic uint64_t faulted_page;

void start_runtime(void);
void start(void); // the runtime, the probes, then start_queue
void start_queue(void);
void stop(void);
void accept_memory_faults(void);

hsa_sim_counters_t counters(void);
uint64_t monotonic_ns(void);

hsa_amd_memory_pool_t pool_of(hsa_agent_t agent, uint32_t flags);
void *allocate(hsa_agent_t agent, uint32_t flags, size_t size);
void *device_memory(hsa_agent_t gpu, size_t size);
void *shared_memory(size_t size);

hsa_signal_t new_signal(int64_t value);
hsa_signal_t new_gpu_only_signal(int64_t value, volatile int64_t **pointer);
bool is_done(hsa_signal_t signal);
void wait_for(hsa_signal_t signal);

typedef struct image {
  unsigned char bytes[32768];
  size_t size;
} image;

// A fresh copy of the probes' code object, valid until the next call.
image *read_probes(void);
hsa_status_t load(const image *image, hsa_executable_t *executable);
void symbol_info(const char *name, hsa_executable_symbol_info_t attribute, void *value);

hsa_queue_t *new_queue(void);

// One work-item, without the barrier bit or a completion signal.
dispatch probe(const char *name, volatile void *words, uint64_t value);
hsa_barrier_and_packet_t barrier(hsa_signal_t dependency, hsa_signal_t completion);

void write_packet(hsa_queue_t *queue, uint64_t id, const void *packet);
void submit(hsa_queue_t *queue, const void *packet);

// These go to `queue`, and return a new completion signal.
hsa_signal_t launch(dispatch packet);
hsa_signal_t submit_barrier(hsa_signal_t dependency, uint16_t header_bits);

// Copies a word between the host and the first GPU, after `dependency` if there is one.
hsa_signal_t upload(void *to, const volatile void *from, hsa_signal_t dependency);
hsa_signal_t download(volatile void *to, const void *from, hsa_signal_t dependency);
