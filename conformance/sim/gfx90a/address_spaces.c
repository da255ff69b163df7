#include "address_spaces.h"

#include "bits.h"
#include "random.h"

#include <inttypes.h>

enum { SCRATCH_ROW = 4 * LANES };

static const gfx_mapping *mapping_of(wave *w, uint64_t address, bool writing) {
  launch *l = w->launch;
  const gfx_mapping *known = l->mappings;
  for (; known < l->mappings + LESSER(l->mappings_found, REMEMBERED_MAPPINGS); known++)
    if (address >= known->begin && address < known->end)
      return known;
  gfx_mapping *found = &l->mappings[l->mappings_found++ % REMEMBERED_MAPPINGS];
  if (!l->machine->find_mapping(l->machine->context, address, found)) {
    if (l->watcher && w->current_pc)
      l->watcher->faulted(w->current_pc, address, writing);
    gfx_fail(w, GFX_MEMORY_FAULT, address, "%s unmapped address 0x%" PRIx64,
             writing ? "write to" : "read of", address);
  }
  return found;
}

bool gfx_span(wave *w, const uint64_t addresses[LANES], unsigned size, bool writing,
              uintptr_t *displacement) {
  uint64_t lanes = active_lanes(w), lowest = UINT64_MAX, highest = 0, bits = 0;
  FOR_EACH_LANE(lane, lanes) {
    lowest = LESSER(lowest, addresses[lane]), highest = GREATER(highest, addresses[lane]);
    bits |= addresses[lane];
  }
  if (!lanes || bits & (LESSER(size, 8) - 1))
    return false;
  const gfx_mapping *mapping = mapping_of(w, addresses[__builtin_ctzll(lanes)], writing);
  *displacement = (uintptr_t)mapping->bytes - mapping->begin;
  return (mapping->writable || !writing) && lowest >= mapping->begin && highest < mapping->end &&
         size <= mapping->end - highest;
}

static unsigned char *global_bytes(wave *w, uint64_t address, unsigned size, bool writing) {
  const gfx_mapping *mapping = mapping_of(w, address, writing);
  if (writing && !mapping->writable)
    gfx_fail(w, GFX_MEMORY_FAULT, address, "write to read-only address 0x%" PRIx64, address);
  if (size > mapping->end - address)
    gfx_fail(w, GFX_MEMORY_FAULT, mapping->end,
             "access runs past the mapping that ends at 0x%" PRIx64, mapping->end);
  return mapping->bytes + (address - mapping->begin);
}

// The hardware would read zeros and drop writes here, which hides the mistake.
static unsigned char *lds_bytes(wave *w, uint64_t offset, unsigned size) {
  if (offset + size > w->launch->lds_size)
    gfx_fail(w, GFX_MEMORY_FAULT, (uint64_t)SHARED_APERTURE << 32 | offset,
             "offset %" PRIu64 " is outside the %u bytes of group memory", offset,
             w->launch->lds_size);
  return w->lds + offset;
}

static unsigned char *scratch_bytes(wave *w, location at, unsigned size) {
  uint64_t limit = w->launch->wave_scratch_size;
  uint64_t offset = at.lane_origin + at.address / 4 * SCRATCH_ROW + at.address % 4;
  if (offset >= limit || offset + size > limit)
    gfx_fail(w, GFX_MEMORY_FAULT, (uint64_t)PRIVATE_APERTURE << 32 | (uint32_t)(offset / LANES),
             "access outside the %" PRIu64 " bytes of private memory", limit / LANES);
  if (offset + size > w->scratch_allocated) {
    uint64_t grown = LESSER(limit, 2 * (offset / SCRATCH_ROW + 1) * SCRATCH_ROW);
    w->scratch = gfx_resize(w, w->scratch, grown);
    fill_with_junk(&w->launch->random_state, w->scratch + w->scratch_allocated,
                   grown - w->scratch_allocated);
    w->scratch_allocated = grown;
  }
  return w->scratch + offset;
}

static unsigned char *bytes_at(wave *w, location at, unsigned size, bool writing) {
  if (at.space == IN_GLOBAL)
    return global_bytes(w, at.address, size, writing);
  return at.space == IN_LDS ? lds_bytes(w, at.address, size) : scratch_bytes(w, at, size);
}

// Accesses go in naturally aligned pieces, each of which other threads see whole.
static unsigned piece_size(location at, unsigned remaining) {
  unsigned size = at.space == IN_SCRATCH ? 4 : 8;
  while (size > remaining || at.address & (size - 1))
    size /= 2;
  return size;
}

#define FOR_PIECE_SIZE(size, ACTION)                                                               \
  switch (size) {                                                                                  \
  case 1:                                                                                          \
    ACTION(uint8_t);                                                                               \
    break;                                                                                         \
  case 2:                                                                                          \
    ACTION(uint16_t);                                                                              \
    break;                                                                                         \
  case 4:                                                                                          \
    ACTION(uint32_t);                                                                              \
    break;                                                                                         \
  default:                                                                                         \
    ACTION(uint64_t);                                                                              \
  }

void gfx_load(wave *w, location from, void *bytes, unsigned size) {
  for (unsigned done = 0, piece; done < size; done += piece, from.address += piece) {
    piece = piece_size(from, size - done);
    void *memory = bytes_at(w, from, piece, false);
#define LOAD(type)                                                                                 \
  memcpy((char *)bytes + done, &(type){__atomic_load_n((type *)memory, __ATOMIC_ACQUIRE)},         \
         sizeof(type))
    FOR_PIECE_SIZE(piece, LOAD)
  }
}

void gfx_store(wave *w, location to, const void *bytes, unsigned size) {
  for (unsigned done = 0, piece; done < size; done += piece, to.address += piece) {
    piece = piece_size(to, size - done);
    void *memory = bytes_at(w, to, piece, true);
    uint64_t bits = 0;
#define STORE(type)                                                                                \
  memcpy(&bits, (const char *)bytes + done, sizeof(type)),                                         \
      __atomic_store_n((type *)memory, (type)bits, __ATOMIC_RELEASE)
    FOR_PIECE_SIZE(piece, STORE)
  }
}

static bool replace(void *memory, unsigned size, uint64_t expected, uint64_t desired) {
  if (size == 8)
    return __sync_bool_compare_and_swap((uint64_t *)memory, expected, desired);
  return __sync_bool_compare_and_swap((uint32_t *)memory, (uint32_t)expected, (uint32_t)desired);
}

uint64_t gfx_update(wave *w, location at, const operation *atomic, value b, value c) {
  value_type type = atomic->types[0];
  unsigned size = type_bits(type) / 8;
  if (at.space == IN_SCRATCH)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s on private memory", atomic->name);
  if (at.address % size)
    gfx_fail(w, GFX_MEMORY_FAULT, at.address, "misaligned atomic at 0x%" PRIx64, at.address);
  void *memory = bytes_at(w, at, size, true);
  for (;;) {
    uint64_t old = 0;
    gfx_load(w, at, &old, size);
    value updated = atomic->compute(value_from_bits(old, type), b, c, NULL);
    if (replace(memory, size, old, value_to_bits(updated, type)))
      return old;
  }
}
