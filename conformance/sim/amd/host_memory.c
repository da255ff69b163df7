#include "host_memory.h"

#include <sys/mman.h>

#define HUGE_COPY_BYTES (64 * MIB)
#define SPARSE_CHUNK_BYTES (64 * KIB)

bool host_has_pages(uint64_t address, uint64_t size) {
  if (size > UINT64_MAX - address)
    return false;
  unsigned char residency[4096];
  const uint64_t step = sizeof residency * PAGE_BYTES, end = address + size;
  for (uint64_t page = address - address % PAGE_BYTES; page < end; page += step)
    if (mincore((void *)page, smaller(step, end - page), residency) != 0)
      return false;
  return true;
}

void move_bytes(unsigned char *to, const unsigned char *from, uint64_t size) {
  if (size < HUGE_COPY_BYTES) {
    memmove(to, from, size);
    return;
  }
  for (uint64_t offset = 0; offset < size; offset += SPARSE_CHUNK_BYTES) {
    uint64_t chunk = smaller(SPARSE_CHUNK_BYTES, size - offset);
    if (memcmp(to + offset, from + offset, chunk) != 0)
      memmove(to + offset, from + offset, chunk);
  }
}
