#include "agents.h"

#include "clocks.h"
#include "lifecycle.h"

#include <stdio.h>

// Attributes that are newer than the headers.
enum {
  MEMORY_AVAILABLE = 0xA015,
  CLOCK_FREQUENCY = 0xA016,
  NEAREST_CPU = 0xA113,
  MEMORY_PROPERTIES = 0xA114
};

#define HOST_MEMORY_BYTES (64 * GIB)

typedef struct {
  char text[64];
} name_answer;
typedef struct {
  uint16_t sizes[3];
} group_answer;
typedef struct {
  uint32_t bytes[4];
} caches_answer;
typedef struct {
  uint8_t bits[128];
} extensions_answer;

agent agents[MOST_AGENTS];
unsigned agent_count;

static agent installed_gpu(unsigned position) {
  agent gpu = {.node = 1 + position,
               .is_gpu = true,
               .target = gpu_settings.targets[position],
               .isa_count = 1,
               .memory_bytes = settings.gpu_memory_bytes};
  snprintf(gpu.uuid, sizeof gpu.uuid, "GPU-%016" PRIx64, gpu_unique_id(position));
  const char *xnack = getenv("HSA_XNACK");
  // ROCr knows only these two spellings.
  if (gpu.target.processor->has_xnack && xnack && (!strcmp(xnack, "0") || !strcmp(xnack, "1")))
    gpu.target.xnack = *xnack == '1' ? FEATURE_ON : FEATURE_OFF;
  target_isa_name(gpu.target, gpu.isa_names[0], sizeof gpu.isa_names[0]);
  target generic;
  if (target_generic_form(gpu.target, &generic))
    target_isa_name(generic, gpu.isa_names[gpu.isa_count++], sizeof gpu.isa_names[0]);
  return gpu;
}

static void add_agent(agent added) {
  added.index = agent_count;
  agents[agent_count++] = added;
}

// The position of the one GPU that an entry of ROCR_VISIBLE_DEVICES names, or -1.
static int gpu_named(const char *entry) {
  int found = -1;
  for (unsigned position = 0; position < settings.gpu_count; position++) {
    char number[16];
    snprintf(number, sizeof number, "%u", position);
    agent gpu = installed_gpu(position);
    bool by_uuid = strlen(entry) > strlen("GPU-") && !strncasecmp(entry, gpu.uuid, strlen(entry));
    if (!by_uuid && strcmp(entry, number) != 0)
      continue;
    if (found >= 0)
      return -1;
    found = position;
  }
  return found;
}

static void add_listed_gpus(const char *list) {
  char *copy = strcpy(new_record(strlen(list) + 1), list);
  bool added[MOST_GPUS] = {false};
  for (char *rest = copy, *entry; (entry = next_list_entry(&rest));) {
    int position = gpu_named(entry);
    if (position < 0 || added[position])
      break;
    added[position] = true;
    add_agent(installed_gpu(position));
  }
  free(copy);
}

void agents_start(void) {
  agent_count = 0;
  add_agent((agent){.uuid = "CPU-XX", .memory_bytes = HOST_MEMORY_BYTES});
  const char *visible = getenv("ROCR_VISIBLE_DEVICES");
  if (visible)
    add_listed_gpus(visible);
  else
    for (unsigned position = 0; position < settings.gpu_count; position++)
      add_agent(installed_gpu(position));
}

agent *agent_from(hsa_agent_t handle) {
  uint64_t offset = handle.handle - (uintptr_t)agents;
  bool valid = offset < agent_count * sizeof(agent) && offset % sizeof(agent) == 0;
  return valid ? (agent *)handle.handle : NULL;
}

bool agent_reserve_memory(agent *agent, uint64_t bytes) {
  if (bytes > agent->memory_bytes - agent->used_bytes)
    return false;
  agent->used_bytes += bytes;
  return true;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void *), void *data) {
  REQUIRE_RUNTIME();
  REQUIRE_ARGUMENT(callback);
  for (unsigned i = 0; i < agent_count; i++)
    TRY(callback(agent_handle(&agents[i]), data));
  return HSA_STATUS_SUCCESS;
}

static name_answer joined_name(const char *prefix, const agent *agent) {
  name_answer name = {"Simulated CPU"};
  if (agent->is_gpu) {
    memset(&name, 0, sizeof name);
    snprintf(name.text, sizeof name.text, "%s%s", prefix, agent->target.processor->name);
  }
  return name;
}

// The 32-bit attributes that are 0 on the CPU.
static bool gpu_number(const agent *gpu, unsigned attribute, uint32_t *number) {
  const processor *processor = gpu->is_gpu ? gpu->target.processor : &(struct processor){0};
  const struct {
    unsigned attribute;
    uint32_t number;
  } numbers[] = {
      {HSA_AGENT_INFO_WAVEFRONT_SIZE, processor->wavefront_size},
      {HSA_AGENT_INFO_WORKGROUP_MAX_SIZE, MOST_GROUP_ITEMS},
      {HSA_AGENT_INFO_GRID_MAX_SIZE, UINT32_MAX},
      {HSA_AGENT_INFO_FBARRIER_MAX_SIZE, 32},
      {HSA_AGENT_INFO_QUEUES_MAX, MOST_QUEUES},
      {HSA_AGENT_INFO_QUEUE_MIN_SIZE, SMALLEST_QUEUE},
      {HSA_AGENT_INFO_QUEUE_MAX_SIZE, LARGEST_QUEUE},
      {HSA_AGENT_INFO_FEATURE, HSA_AGENT_FEATURE_KERNEL_DISPATCH},
      {HSA_AMD_AGENT_INFO_CHIP_ID, 0x7400 + processor->elf_machine},
      {HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS, 4},
      {HSA_AMD_AGENT_INFO_BDFID, gpu->node << 8},
      {HSA_AMD_AGENT_INFO_DOMAIN, 0},
      {HSA_AMD_AGENT_INFO_MEMORY_WIDTH, 4096},
      {HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY, 1600},
      {HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU, 32},
      {HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU, processor->wavefront_size / 16},
      {HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES, 8},
      {HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE, 1},
      {HSA_AMD_AGENT_INFO_ASIC_REVISION, 1},
      {HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT, processor->compute_units},
  };
  for (size_t i = 0; i < LENGTH_OF(numbers); i++)
    if (numbers[i].attribute == attribute) {
      *number = gpu->is_gpu ? numbers[i].number : 0;
      return true;
    }
  return false;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t handle, hsa_agent_info_t attribute, void *value) {
  ENTER_RUNTIME();
  const agent *agent = agent_from(handle);
  REQUIRE(agent, HSA_STATUS_ERROR_INVALID_AGENT);
  REQUIRE_ARGUMENT(value);
  uint32_t number;
  if (gpu_number(agent, attribute, &number))
    ANSWER(uint32_t, number);

  bool is_gpu = agent->is_gpu;
  switch ((unsigned)attribute) {
  case HSA_AGENT_INFO_NAME:
    return *(name_answer *)value = joined_name("", agent), HSA_STATUS_SUCCESS;
  case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
    return *(name_answer *)value = joined_name("Simulated ", agent), HSA_STATUS_SUCCESS;
  case HSA_AGENT_INFO_VENDOR_NAME:
    if (is_gpu)
      ANSWER(name_answer, "AMD");
    ANSWER(name_answer, "CPU");
  case HSA_AMD_AGENT_INFO_UUID:
    return strcpy(value, agent->uuid), HSA_STATUS_SUCCESS;
  case HSA_AGENT_INFO_DEVICE:
    ANSWER(hsa_device_type_t, is_gpu ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
  case HSA_AGENT_INFO_MACHINE_MODEL:
    ANSWER(hsa_machine_model_t, HSA_MACHINE_MODEL_LARGE);
  case HSA_AGENT_INFO_PROFILE:
    ANSWER(hsa_profile_t, is_gpu ? HSA_PROFILE_BASE : HSA_PROFILE_FULL);
  case HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE:
  case HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES:
    ANSWER(uint32_t, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR);
  case HSA_AGENT_INFO_FAST_F16_OPERATION:
    ANSWER(bool, is_gpu);
  case HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES:
  case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS:
    ANSWER(bool, false);
  case HSA_AGENT_INFO_WORKGROUP_MAX_DIM: {
    uint16_t most = is_gpu ? MOST_GROUP_ITEMS : 0;
    ANSWER(group_answer, {most, most, most});
  }
  case HSA_AGENT_INFO_GRID_MAX_DIM:
    ANSWER(hsa_dim3_t, is_gpu * INT32_MAX, is_gpu * UINT16_MAX, is_gpu * UINT16_MAX);
  case HSA_AGENT_INFO_QUEUE_TYPE:
    ANSWER(hsa_queue_type32_t, HSA_QUEUE_TYPE_MULTI);
  case HSA_AGENT_INFO_NODE:
  case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID:
    ANSWER(uint32_t, agent->node);
  case HSA_AGENT_INFO_CACHE_SIZE:
    ANSWER(caches_answer, {16 * KIB, 8 * MIB});
  case HSA_AMD_AGENT_INFO_CACHELINE_SIZE:
    ANSWER(uint32_t, 64);
  case HSA_AGENT_INFO_ISA:
    ANSWER(hsa_isa_t, is_gpu ? (uintptr_t)agent->isa_names[0] : 0);
  case HSA_AGENT_INFO_EXTENSIONS:
    ANSWER(extensions_answer, {0});
  case HSA_AGENT_INFO_VERSION_MAJOR:
  case HSA_AGENT_INFO_VERSION_MINOR:
    ANSWER(uint16_t, 1);
  case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
    ANSWER(uint32_t, is_gpu ? agent->target.processor->compute_units : 8);
  case HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY:
    ANSWER(uint32_t, is_gpu ? 1700 : 3000);
  case MEMORY_AVAILABLE:
    ANSWER(uint64_t, agent->memory_bytes - agent->used_bytes);
  case CLOCK_FREQUENCY:
    ANSWER(uint64_t, is_gpu ? GPU_CLOCK_HERTZ : system_clock_hertz());
  case NEAREST_CPU:
    ANSWER(uint64_t, is_gpu ? agent_handle(&agents[0]).handle : 0);
  case MEMORY_PROPERTIES: // bit 1 marks an APU
    ANSWER(uint64_t, is_gpu &&gpu_settings.is_apu ? 2 : 0);
  default:
    return unknown_attribute(__func__, attribute);
  }
}

// An ISA's handle is the address of its name.
hsa_status_t hsa_agent_iterate_isas(hsa_agent_t handle, hsa_status_t (*callback)(hsa_isa_t, void *),
                                    void *data) {
  REQUIRE_RUNTIME();
  const agent *agent = agent_from(handle);
  REQUIRE(agent, HSA_STATUS_ERROR_INVALID_AGENT);
  REQUIRE_ARGUMENT(callback);
  for (unsigned i = 0; i < agent->isa_count; i++)
    TRY(callback((hsa_isa_t){(uintptr_t)agent->isa_names[i]}, data));
  return HSA_STATUS_SUCCESS;
}

static const char *isa_name(hsa_isa_t isa) {
  for (const agent *agent = agents; agent < agents + agent_count; agent++)
    for (unsigned i = 0; i < agent->isa_count; i++)
      if (isa.handle == (uintptr_t)agent->isa_names[i])
        return agent->isa_names[i];
  return NULL;
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute, void *value) {
  REQUIRE_RUNTIME();
  const char *name = isa_name(isa);
  REQUIRE(name, HSA_STATUS_ERROR_INVALID_ISA);
  REQUIRE_ARGUMENT(value);
  switch (attribute) {
  case HSA_ISA_INFO_NAME_LENGTH:
    ANSWER(uint32_t, strlen(name) + 1);
  case HSA_ISA_INFO_NAME:
    return strcpy(value, name), HSA_STATUS_SUCCESS;
  case HSA_ISA_INFO_FAST_F16_OPERATION:
    ANSWER(bool, true);
  case HSA_ISA_INFO_WORKGROUP_MAX_DIM:
    ANSWER(group_answer, {MOST_GROUP_ITEMS, MOST_GROUP_ITEMS, MOST_GROUP_ITEMS});
  case HSA_ISA_INFO_WORKGROUP_MAX_SIZE:
    ANSWER(uint32_t, MOST_GROUP_ITEMS);
  default:
    return unknown_attribute(__func__, attribute);
  }
}
