#include "transfers.h"

#include "lifecycle.h"

#define HUGE_FILL_BYTES (64 * MIB)

static const char *obstacle(const agent *copier, const allocation *memory, uint64_t address,
                            uint64_t size) {
  if (!memory) {
    if (!host_has_pages(address, size))
      return "is not mapped";
    bool needs_pinning = copier && copier->is_gpu && copier->target.xnack != FEATURE_ON;
    return needs_pinning && !lock_reaches(copier, address, size) ? "is pageable memory" : NULL;
  }
  if (!allocation_covers(memory, address, size))
    return "runs past the end of its allocation";
  if (copier && (copier->is_gpu ? !(memory->visitors & agent_bit(copier))
                                : memory->range.begin != (uintptr_t)memory->bytes))
    return "is not accessible to the agent that copies";
  return NULL;
}

buffer buffer_open(const agent *copier, const void *pointer, uint64_t size) {
  uint64_t address = (uintptr_t)pointer;
  allocation *memory = allocation_at(address);
  const char *problem = obstacle(copier, memory, address, size);
  if (problem) {
    broken_rule("a range of %" PRIu64 " bytes at %p, to be copied or filled, %s", size, pointer,
                problem);
    return (buffer){.address = address};
  }
  return (buffer){address, memory ? allocation_bytes(memory, address) : (unsigned char *)address,
                  allocation_use(memory)};
}

void buffer_close(buffer *buffer) {
  allocation_end_use(buffer->memory);
  buffer->memory = NULL;
}

void move_bytes_outside_lock(const buffer *to, const buffer *from, uint64_t size) {
  unlock_model();
  uintptr_t target = (uintptr_t)to->bytes, source = (uintptr_t)from->bytes;
  if (target < source + size && source < target + size)
    broken_rule("the two ranges of a copy overlap");
  move_bytes(to->bytes, from->bytes, size);
  lock_model();
}

hsa_status_t hsa_memory_copy(void *destination, const void *source, size_t size) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(destination && source);
  if (size == 0)
    return HSA_STATUS_SUCCESS;
  MAY_FAIL();
  buffer to = buffer_open(NULL, destination, size), from = buffer_open(NULL, source, size);
  bool is_reachable = to.bytes && from.bytes;
  if (is_reachable)
    move_bytes_outside_lock(&to, &from, size);
  buffer_close(&to);
  buffer_close(&from);
  return is_reachable ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

static void fill_words(unsigned char *bytes, uint32_t word, uint64_t size) {
  uint32_t pattern[1024];
  for (size_t i = 0; i < smaller(LENGTH_OF(pattern), size / sizeof word); i++)
    pattern[i] = word;
  for (uint64_t offset = 0; offset < size; offset += sizeof pattern) {
    uint64_t chunk = smaller(sizeof pattern, size - offset);
    if (size < HUGE_FILL_BYTES || word != 0 || memcmp(bytes + offset, pattern, chunk) != 0)
      memcpy(bytes + offset, pattern, chunk);
  }
}

hsa_status_t hsa_amd_memory_fill(void *pointer, uint32_t word, size_t count) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(pointer && (uintptr_t)pointer % sizeof word == 0);
  if (count == 0)
    return HSA_STATUS_SUCCESS;
  uint64_t size = count * sizeof word;
  REQUIRE(count <= UINT64_MAX / sizeof word &&
              allocation_covers(allocation_at((uintptr_t)pointer), (uintptr_t)pointer, size),
          HSA_STATUS_ERROR_INVALID_ALLOCATION);
  MAY_FAIL();
  buffer filled = buffer_open(NULL, pointer, size);
  // With no GPU to do the work, ROCr falls back on memset.
  if (filled.memory->visitors == 0)
    word = (word & 0xff) * 0x01010101;
  unlock_model();
  fill_words(filled.bytes, word, size);
  lock_model();
  buffer_close(&filled);
  return HSA_STATUS_SUCCESS;
}
