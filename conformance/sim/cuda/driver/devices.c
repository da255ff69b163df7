#include "devices.h"

#include "lifecycle.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/mman.h>

enum { UUID_TEXT_BYTES = sizeof "GPU-01234567-0123-0123-0123-0123456789ab" };

static unsigned listed_sms[MOST_GPUS];
static device devices[MOST_GPUS];
static int device_count;

const char *devices_parse_gpu(char *entry, unsigned position) {
  int length = 0;
  sscanf(entry, "sm_%3u%n", &listed_sms[position], &length);
  bool valid = length && !entry[length] && listed_sms[position] >= 50;
  return valid ? NULL : "none, no-driver, or processors from sm_50 up, such as sm_90,sm_80";
}

static CUuuid uuid_at(unsigned position) {
  CUuuid uuid;
  for (unsigned i = 0; i < sizeof uuid.bytes; i++)
    uuid.bytes[i] = (char)(0xc0 + position + 0x11 * i);
  return uuid;
}

static bool uuid_starts_with(unsigned position, const char *prefix) {
  char text[UUID_TEXT_BYTES], *end = stpcpy(text, "GPU");
  CUuuid uuid = uuid_at(position);
  for (unsigned i = 0; i < sizeof uuid.bytes; i++) {
    bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    end += sprintf(end, starts_group ? "-%02x" : "%02x", (unsigned char)uuid.bytes[i]);
  }
  return strlen(prefix) > strlen("GPU-") && strncmp(text, prefix, strlen(prefix)) == 0;
}

// Past the last position if the entry names no GPU, or several.
static unsigned long position_named(const char *entry) {
  if (isdigit((unsigned char)*entry))
    return strtoul(entry, NULL, 10);
  unsigned matches = 0, found = 0;
  for (unsigned position = 0; position < settings.gpu_count; position++)
    if (uuid_starts_with(position, entry)) {
      matches++;
      found = position;
    }
  return matches == 1 ? found : MOST_GPUS;
}

static void add_device(unsigned position) {
  devices[device_count] = (device){device_count, position, listed_sms[position], -1, 0};
  device_count++;
}

// The list ends at its first bad entry.
static CUresult add_visible_devices(char *list) {
  uint32_t seen = 0;
  for (char *entry; (entry = next_list_entry(&list));) {
    unsigned long position = position_named(entry);
    if (position >= settings.gpu_count)
      break;
    REQUIRE(!(seen & 1u << position), CUDA_ERROR_INVALID_DEVICE);
    seen |= 1u << position;
    add_device(position);
  }
  return CUDA_SUCCESS;
}

CUresult devices_start(void) {
  device_count = 0;
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (visible) {
    TRY(add_visible_devices(strdupa(visible)));
  } else {
    for (unsigned position = 0; position < settings.gpu_count; position++)
      add_device(position);
  }
  REQUIRE(device_count > 0, CUDA_ERROR_NO_DEVICE);
  for (int i = 0; i < device_count && settings.execute; i++)
    devices[i].protection_key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  return CUDA_SUCCESS;
}

device *device_at(CUdevice ordinal) {
  return ordinal >= 0 && ordinal < device_count ? &devices[ordinal] : NULL;
}

bool devices_are_peers(const device *a, const device *b) { return a != b && settings.peer_access; }

void devices_open_memory(uint32_t mask) {
  for (int i = 0; i < device_count; i++)
    if (devices[i].protection_key >= 0)
      pkey_set(devices[i].protection_key, mask >> i & 1 ? 0 : PKEY_DISABLE_ACCESS);
}

#define ENTER_DEVICE(ordinal, output)                                                              \
  ENTER_DRIVER();                                                                                  \
  REQUIRE_VALUE(output);                                                                           \
  const device *gpu = device_at(ordinal);                                                          \
  REQUIRE(gpu, CUDA_ERROR_INVALID_DEVICE)

CUresult cuDeviceGetCount(int *count) {
  ENTER_DRIVER();
  REQUIRE_VALUE(count);
  ANSWER(count, device_count);
}

CUresult cuDeviceGet(CUdevice *result, int ordinal) {
  ENTER_DEVICE(ordinal, result);
  ANSWER(result, gpu->ordinal);
}

CUresult cuDeviceGetName(char *name, int room, CUdevice ordinal) {
  ENTER_DEVICE(ordinal, name && room > 0);
  snprintf(name, room, "Simulated NVIDIA GPU (sm_%u)", gpu->sm);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice ordinal) {
  ENTER_DEVICE(ordinal, uuid);
  ANSWER(uuid, uuid_at(gpu->position));
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice ordinal) {
  return cuDeviceGetUuid(uuid, ordinal);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice ordinal) {
  ENTER_DEVICE(ordinal, bytes);
  ANSWER(bytes, settings.gpu_memory_bytes);
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice ordinal, CUdevice peer) {
  ENTER_DEVICE(ordinal, can);
  REQUIRE(device_at(peer), CUDA_ERROR_INVALID_DEVICE);
  ANSWER(can, devices_are_peers(gpu, device_at(peer)));
}

#define ATTRIBUTE(name, answer)                                                                    \
  case CU_DEVICE_ATTRIBUTE_##name:                                                                 \
    ANSWER(value, answer)

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice ordinal) {
  ENTER_DEVICE(ordinal, value);
  switch (attribute) {
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR, gpu->sm / 10);
    ATTRIBUTE(COMPUTE_CAPABILITY_MINOR, gpu->sm % 10);
    ATTRIBUTE(PCI_DOMAIN_ID, 0);
    ATTRIBUTE(PCI_BUS_ID, 0x18 + gpu->position);
    ATTRIBUTE(PCI_DEVICE_ID, 0);
    ATTRIBUTE(WARP_SIZE, WARP_THREADS);
    ATTRIBUTE(MAX_THREADS_PER_BLOCK, MOST_BLOCK_THREADS);
    ATTRIBUTE(MAX_BLOCK_DIM_X, MOST_BLOCK_THREADS);
    ATTRIBUTE(MAX_BLOCK_DIM_Y, MOST_BLOCK_THREADS);
    ATTRIBUTE(MAX_BLOCK_DIM_Z, MOST_BLOCK_DEPTH);
    ATTRIBUTE(MAX_GRID_DIM_X, INT32_MAX);
    ATTRIBUTE(MAX_GRID_DIM_Y, MOST_GRID_HEIGHT);
    ATTRIBUTE(MAX_GRID_DIM_Z, MOST_GRID_HEIGHT);
    ATTRIBUTE(MULTIPROCESSOR_COUNT, MULTIPROCESSORS);
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR, MULTIPROCESSOR_THREADS);
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR, MULTIPROCESSOR_BLOCKS);
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK, MULTIPROCESSOR_REGISTERS);
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR, MULTIPROCESSOR_REGISTERS);
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, DEFAULT_SHARED_BYTES);
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MOST_SHARED_BYTES);
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, MULTIPROCESSOR_SHARED_BYTES);
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK, RESERVED_SHARED_BYTES);
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY, 64 * KIB);
    ATTRIBUTE(L2_CACHE_SIZE, 50 * MIB);
    ATTRIBUTE(MAX_PITCH, INT32_MAX);
    ATTRIBUTE(TEXTURE_ALIGNMENT, 512);
    ATTRIBUTE(CLOCK_RATE, 1980000);
    ATTRIBUTE(MEMORY_CLOCK_RATE, 2619000);
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH, 5120);
    ATTRIBUTE(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2);
    ATTRIBUTE(ASYNC_ENGINE_COUNT, 3);
    ATTRIBUTE(COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT);
    ATTRIBUTE(GPU_OVERLAP, true);
    ATTRIBUTE(CONCURRENT_KERNELS, true);
    ATTRIBUTE(ECC_ENABLED, true);
    ATTRIBUTE(UNIFIED_ADDRESSING, true);
    ATTRIBUTE(CAN_MAP_HOST_MEMORY, true);
    ATTRIBUTE(HOST_REGISTER_SUPPORTED, true);
    ATTRIBUTE(READ_ONLY_HOST_REGISTER_SUPPORTED, true);
    ATTRIBUTE(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, true);
    ATTRIBUTE(MANAGED_MEMORY, true);
    ATTRIBUTE(CONCURRENT_MANAGED_ACCESS, true);
    ATTRIBUTE(COMPUTE_PREEMPTION_SUPPORTED, true);
    ATTRIBUTE(COOPERATIVE_LAUNCH, true);
    ATTRIBUTE(MEMORY_POOLS_SUPPORTED, true);
    ATTRIBUTE(KERNEL_EXEC_TIMEOUT, false);
    ATTRIBUTE(INTEGRATED, false);
    ATTRIBUTE(MULTI_GPU_BOARD, false);
    ATTRIBUTE(HOST_NATIVE_ATOMIC_SUPPORTED, false);
    ATTRIBUTE(PAGEABLE_MEMORY_ACCESS, reaches_pageable_memory);
    ATTRIBUTE(PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, false);
    ATTRIBUTE(DIRECT_MANAGED_MEM_ACCESS_FROM_HOST, false);
    ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, false);
  default:
    return NOT_MODELLED("attribute", attribute);
  }
}
