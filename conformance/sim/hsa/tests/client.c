#include "client.h"

#include <time.h>

const char message_prefix[] = "hsa-sim: ";

enum { KERNARG_SLOTS = 1024, KERNARG_WORDS = 64 };
enum {
  SYSTEM_FENCES = HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                  HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE
};

hsa_agent_t cpu, gpus[4];
unsigned gpu_count;
hsa_queue_t *queue;
hsa_executable_t probes;
volatile uint64_t *words;
_Atomic hsa_status_t queue_error;
_Atomic uint64_t faulted_page;

static uint64_t *kernargs;
static unsigned kernargs_taken;

static hsa_status_t note_agent(hsa_agent_t agent, void *unused) {
  (void)unused;
  hsa_device_type_t type;
  OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  *(type == HSA_DEVICE_TYPE_GPU ? &gpus[gpu_count++] : &cpu) = agent;
  return HSA_STATUS_SUCCESS;
}

void start_runtime(void) {
  OK(hsa_init());
  gpu_count = 0;
  OK(hsa_iterate_agents(note_agent, NULL));
}

void start(void) {
  start_runtime();
  OK(load(read_probes(), &probes));
  OK(hsa_executable_freeze(probes, NULL));
  start_queue();
}

void start_queue(void) {
  queue = new_queue();
  words = shared_memory(PAGE);
  kernargs = allocate(cpu,
                      HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT |
                          HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
                      KERNARG_SLOTS * KERNARG_WORDS * sizeof *kernargs);
  OK(hsa_amd_agents_allow_access(1, gpus, NULL, kernargs));
}

void stop(void) {
  OK(hsa_queue_destroy(queue));
  OK(hsa_executable_destroy(probes));
  OK(hsa_amd_memory_pool_free((void *)words));
  OK(hsa_amd_memory_pool_free(kernargs));
  OK(hsa_shut_down());
}

static hsa_status_t note_fault(const hsa_amd_event_t *event, void *unused) {
  (void)unused;
  CHECK(event->memory_fault.agent.handle == gpus[0].handle);
  faulted_page = event->memory_fault.virtual_address;
  return HSA_STATUS_SUCCESS;
}

void accept_memory_faults(void) { OK(hsa_amd_register_system_event_handler(note_fault, NULL)); }

hsa_sim_counters_t counters(void) {
  hsa_sim_counters_t values;
  hsa_sim_read_counters(&values);
  return values;
}

uint64_t monotonic_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

typedef struct pool_search {
  uint32_t flags;
  hsa_amd_memory_pool_t found;
} pool_search;

static hsa_status_t match_pool(hsa_amd_memory_pool_t pool, void *data) {
  pool_search *search = data;
  uint32_t flags;
  OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
  search->found = pool;
  return flags == search->flags ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

hsa_amd_memory_pool_t pool_of(hsa_agent_t agent, uint32_t flags) {
  pool_search search = {.flags = flags};
  CHECK(hsa_amd_agent_iterate_memory_pools(agent, match_pool, &search) == HSA_STATUS_INFO_BREAK);
  return search.found;
}

void *allocate(hsa_agent_t agent, uint32_t flags, size_t size) {
  void *memory;
  OK(hsa_amd_memory_pool_allocate(pool_of(agent, flags), size, 0, &memory));
  return memory;
}

void *device_memory(hsa_agent_t gpu, size_t size) {
  return allocate(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, size);
}

void *shared_memory(size_t size) {
  void *memory = allocate(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, size);
  OK(hsa_amd_agents_allow_access(gpu_count, gpus, NULL, memory));
  return memory;
}

hsa_signal_t new_signal(int64_t value) {
  hsa_signal_t signal;
  OK(hsa_signal_create(value, 0, NULL, &signal));
  return signal;
}

hsa_signal_t new_gpu_only_signal(int64_t value, volatile int64_t **pointer) {
  hsa_signal_t signal;
  OK(hsa_amd_signal_create(value, 0, NULL, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal));
  OK(hsa_amd_signal_value_pointer(signal, pointer));
  return signal;
}

bool is_done(hsa_signal_t signal) { return hsa_signal_load_scacquire(signal) == 0; }

void wait_for(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
  }
}

image *read_probes(void) {
  static image probes_image;
  char path[4096];
  snprintf(path, sizeof path, "%s/probes.O2.hsaco", beside_program("."));
  FILE *file = fopen(path, "rb");
  CHECK(file);
  probes_image.size = fread(probes_image.bytes, 1, sizeof probes_image.bytes, file);
  CHECK(feof(file));
  fclose(file);
  return &probes_image;
}

hsa_status_t load(const image *image, hsa_executable_t *executable) {
  hsa_code_object_reader_t reader;
  OK(hsa_code_object_reader_create_from_memory(image->bytes, image->size, &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                               executable));
  hsa_status_t status =
      hsa_executable_load_agent_code_object(*executable, gpus[0], reader, NULL, NULL);
  OK(hsa_code_object_reader_destroy(reader));
  return status;
}

void symbol_info(const char *name, hsa_executable_symbol_info_t attribute, void *value) {
  hsa_executable_symbol_t symbol;
  OK(hsa_executable_get_symbol_by_name(probes, name, gpus, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, attribute, value));
}

static void note_queue_error(hsa_status_t status, hsa_queue_t *source, void *data) {
  CHECK(source && data == &queue_error);
  queue_error = status;
}

hsa_queue_t *new_queue(void) {
  hsa_queue_t *created;
  OK(hsa_queue_create(gpus[0], QUEUE_SIZE, HSA_QUEUE_TYPE_MULTI, note_queue_error,
                      (void *)&queue_error, UINT32_MAX, UINT32_MAX, &created));
  return created;
}

dispatch probe(const char *name, volatile void *target, uint64_t value) {
  uint64_t *arguments = kernargs + kernargs_taken++ % KERNARG_SLOTS * KERNARG_WORDS;
  arguments[0] = (uintptr_t)target;
  arguments[1] = value;
  dispatch packet = {.header = HSA_PACKET_TYPE_KERNEL_DISPATCH | SYSTEM_FENCES,
                     .setup = 1,
                     .kernarg_address = arguments};
  packet.workgroup_size_x = packet.workgroup_size_y = packet.workgroup_size_z = 1;
  packet.grid_size_x = packet.grid_size_y = packet.grid_size_z = 1;
  char descriptor[64];
  snprintf(descriptor, sizeof descriptor, "%s.kd", name);
  symbol_info(descriptor, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object);
  symbol_info(descriptor, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
              &packet.private_segment_size);
  return packet;
}

hsa_barrier_and_packet_t barrier(hsa_signal_t dependency, hsa_signal_t completion) {
  return (hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND | SYSTEM_FENCES,
                                    .dep_signal[2] = dependency,
                                    .completion_signal = completion};
}

void write_packet(hsa_queue_t *target, uint64_t id, const void *packet) {
  uint32_t *slot = (uint32_t *)((dispatch *)target->base_address + id % target->size), header;
  memcpy(&header, packet, sizeof header);
  memcpy(slot + 1, (const char *)packet + sizeof header, sizeof(dispatch) - sizeof header);
  __atomic_store_n(slot, header, __ATOMIC_RELEASE);
  hsa_signal_store_relaxed(target->doorbell_signal, id);
}

void submit(hsa_queue_t *target, const void *packet) {
  uint64_t id = hsa_queue_add_write_index_relaxed(target, 1);
  EVENTUALLY(id < hsa_queue_load_read_index_scacquire(target) + target->size);
  write_packet(target, id, packet);
}

hsa_signal_t launch(dispatch packet) {
  packet.completion_signal = new_signal(1);
  submit(queue, &packet);
  return packet.completion_signal;
}

hsa_signal_t submit_barrier(hsa_signal_t dependency, uint16_t header_bits) {
  hsa_barrier_and_packet_t packet = barrier(dependency, new_signal(1));
  packet.header |= header_bits;
  submit(queue, &packet);
  return packet.completion_signal;
}

static hsa_signal_t copy_word(void *to, hsa_agent_t to_agent, const void *from,
                              hsa_agent_t from_agent, hsa_signal_t dependency) {
  hsa_signal_t done = new_signal(1);
  OK(hsa_amd_memory_async_copy(to, to_agent, from, from_agent, sizeof *words,
                               dependency.handle != 0, dependency.handle ? &dependency : NULL,
                               done));
  return done;
}

hsa_signal_t upload(void *to, const volatile void *from, hsa_signal_t dependency) {
  return copy_word(to, gpus[0], (const void *)from, cpu, dependency);
}

hsa_signal_t download(volatile void *to, const void *from, hsa_signal_t dependency) {
  return copy_word((void *)to, cpu, from, gpus[0], dependency);
}
