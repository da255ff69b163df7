// Loads, stores and atomics, in every encoding.
#include "memory_operations.h"

#include "bits.h"

#include <math.h>

uint64_t gfx_scalar_address(wave *w, const instruction *in) {
  uint64_t base = gfx_read_scalar(w, &in->src[BASE]);
  return (base + in->offset + gfx_read_scalar(w, &in->src[SCALAR_OFFSET])) & ~UINT64_C(3);
}

static void load_scalars(wave *w, const instruction *in) {
  gfx_read_global(w, gfx_scalar_address(w, in), &w->sgpr[in->dst.index], 4 * in->dst.dwords);
}

static location in_scratch(const wave *w, uint64_t base, unsigned lane, uint32_t offset) {
  return (location){IN_SCRATCH, offset, base - w->scratch_address + 4 * lane};
}

static location in_buffer(wave *w, const instruction *in, unsigned lane, uint32_t offset) {
  unsigned descriptor = in->src[BASE].index;
  bool is_swizzled = descriptor < SGPR_COUNT && w->sgpr[descriptor + 1] >> 31;
  if (!is_swizzled)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s on a buffer other than scratch", in->name);
  uint64_t base = bit_field(sgpr_pair(w, descriptor), 0, 48);
  return in_scratch(w, base + gfx_read_scalar(w, &in->src[SCALAR_OFFSET]), lane, offset);
}

static location locate(wave *w, const instruction *in, unsigned lane, int32_t offset) {
  uint64_t given = read_lane(w, &in->src[ADDRESS], lane), address = given + offset;
  if (in->encoding == MUBUF)
    return in_buffer(w, in, lane, address);
  address += gfx_read_scalar(w, &in->src[BASE]);
  // The hardware picks the aperture before it adds the offset.
  uint32_t aperture = in->encoding == FLAT ? given >> 32 : 0;
  if (in->encoding == DS || aperture == SHARED_APERTURE)
    return (location){.space = IN_LDS, .address = (uint32_t)address};
  if (in->encoding == SCRATCH || aperture == PRIVATE_APERTURE)
    return in_scratch(w, sgpr_pair(w, FLAT_SCRATCH), lane, address);
  return (location){.space = IN_GLOBAL, .address = address};
}

unsigned gfx_locate_all(wave *w, const instruction *in, unsigned lane, location places[2]) {
  uint32_t traits = in->operation->traits;
  if (!(traits & TWO_ADDRESSES)) {
    places[0] = locate(w, in, lane, in->offset);
    return 1;
  }
  unsigned stride = type_bits(in->operation->types[0]) / 8 * (traits & STRIDE_64 ? 64 : 1);
  places[0] = locate(w, in, lane, in->offset * stride);
  places[1] = locate(w, in, lane, in->second_offset * stride);
  return 2;
}

bool gfx_global_addresses(wave *w, const instruction *in, uint64_t addresses[LANES]) {
  if (in->encoding != GLOBAL && in->encoding != FLAT)
    return false;
  const operand *given = &in->src[ADDRESS];
  const uint32_t *low = vector_register(w, given, 0), *high = low + LANES;
  uint64_t base = gfx_read_scalar(w, &in->src[BASE]) + in->offset;
  bool is_wide = given->dwords > 1, is_local = false;
  FOR_EACH_LANE(lane, active_lanes(w)) {
    uint32_t upper = is_wide ? high[lane] : 0;
    is_local |= upper == SHARED_APERTURE || upper == PRIVATE_APERTURE;
    addresses[lane] = base + (low[lane] | (uint64_t)upper << 32);
  }
  return !is_local;
}

bool gfx_move_dwords(wave *w, const instruction *in, const uint64_t addresses[LANES]) {
  unsigned size = type_bits(in->operation->types[0]) / 8;
  bool writing = !(in->operation->traits & LOADS);
  uintptr_t displacement;
  if ((size != 4 && size % 8) || !gfx_span(w, addresses, size, writing, &displacement))
    return false;
  uint32_t (*registers)[LANES] = (void *)vector_register(w, writing ? &in->src[DATA] : &in->dst, 0);
  FOR_EACH_LANE(lane, active_lanes(w)) {
    void *memory = (void *)(addresses[lane] + displacement);
    if (size == 4 && writing)
      __atomic_store_n((uint32_t *)memory, registers[0][lane], __ATOMIC_RELEASE);
    else if (size == 4)
      registers[0][lane] = __atomic_load_n((uint32_t *)memory, __ATOMIC_ACQUIRE);
    for (unsigned i = 0; i < size / 8; i++) {
      uint32_t *low = &registers[2 * i][lane], *high = &registers[2 * i + 1][lane];
      if (writing) {
        __atomic_store_n((uint64_t *)memory + i, *low | (uint64_t)*high << 32, __ATOMIC_RELEASE);
      } else {
        uint64_t bits = __atomic_load_n((uint64_t *)memory + i, __ATOMIC_ACQUIRE);
        *low = bits, *high = bits >> 32;
      }
    }
  }
  return true;
}

static bool move_quickly(wave *w, const instruction *in) {
  uint64_t addresses[LANES];
  return gfx_global_addresses(w, in, addresses) && gfx_move_dwords(w, in, addresses);
}

uint32_t gfx_widen_loaded(const instruction *in, uint32_t loaded, uint32_t old) {
  value_type type = in->operation->types[0];
  uint32_t traits = in->operation->traits;
  if (type_bits(type) < 32)
    loaded = value_from_bits(loaded, type).u;
  if (traits & LOW_HALF)
    return (old & 0xffff0000) | (loaded & 0xffff);
  return traits & HIGH_HALF ? loaded << 16 | (old & 0xffff) : loaded;
}

static void load(wave *w, const instruction *in) {
  if (move_quickly(w, in))
    return;
  unsigned size = type_bits(in->operation->types[0]) / 8;
  FOR_EACH_LANE(lane, active_lanes(w)) {
    location places[2];
    uint32_t words[4] = {0};
    for (unsigned i = 0, count = gfx_locate_all(w, in, lane, places); i < count; i++)
      gfx_load(w, places[i], &words[i * size / 4], size);
    words[0] = gfx_widen_loaded(in, words[0], vector_register(w, &in->dst, 0)[lane]);
    for (unsigned dword = 0; dword < in->dst.dwords; dword++)
      vector_register(w, &in->dst, dword)[lane] = words[dword];
  }
}

static void store(wave *w, const instruction *in) {
  if (move_quickly(w, in))
    return;
  unsigned shift = in->operation->traits & HIGH_HALF ? 16 : 0;
  FOR_EACH_LANE(lane, active_lanes(w)) {
    location places[2];
    for (unsigned i = 0, count = gfx_locate_all(w, in, lane, places); i < count; i++) {
      const operand *data = &in->src[DATA + i];
      uint32_t words[4];
      for (unsigned dword = 0; dword < data->dwords; dword++)
        words[dword] = vector_register(w, data, dword)[lane] >> shift;
      gfx_store(w, places[i], words, type_bits(data->type) / 8);
    }
  }
}

void gfx_atomic_operands(const instruction *in, operand *first, operand *second) {
  unsigned dwords = type_dwords(in->operation->types[0]);
  *first = in->src[DATA], *second = in->src[SECOND_DATA];
  // Outside DS, both values come in one run of registers.
  if (first->dwords > dwords) {
    first->dwords = dwords;
    *second = *first;
    second->index += dwords;
  }
}

static void atomic(wave *w, const instruction *in) {
  value_type type = in->operation->types[0];
  operand first, second;
  gfx_atomic_operands(in, &first, &second);
  FOR_EACH_LANE(lane, active_lanes(w)) {
    uint64_t old = gfx_update(w, locate(w, in, lane, in->offset), in->operation,
                              value_from_bits(read_lane(w, &first, lane), type),
                              value_from_bits(read_lane(w, &second, lane), type));
    if (in->dst.kind != ABSENT)
      write_lane(w, &in->dst, lane, old);
  }
}

// There are no caches to write back or drop; what is left of these is their ordering.
static void fence(wave *w, const instruction *in) {
  (void)w, (void)in;
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

// Each atomic has a name for LDS and one for the other address spaces.
#define BOTH(OP, lds_name, name, type, expression)                                                 \
  OP(ds_##lds_name, (type), STORES, expression)                                                    \
  OP(atomic_##name, (type), STORES, expression)

#define INTEGER_ATOMICS(OP, bits, suffix)                                                          \
  BOTH(OP, wrxchg_b##bits, swap##suffix, U##bits, b.u)                                             \
  BOTH(OP, add_u##bits, add##suffix, U##bits, a.u + b.u)                                           \
  BOTH(OP, sub_u##bits, sub##suffix, U##bits, a.u - b.u)                                           \
  BOTH(OP, min_i##bits, smin##suffix, I##bits, LESSER(a.i, b.i))                                   \
  BOTH(OP, min_u##bits, umin##suffix, U##bits, LESSER(a.u, b.u))                                   \
  BOTH(OP, max_i##bits, smax##suffix, I##bits, GREATER(a.i, b.i))                                  \
  BOTH(OP, max_u##bits, umax##suffix, U##bits, GREATER(a.u, b.u))                                  \
  BOTH(OP, and_b##bits, and##suffix, U##bits, (a.u & b.u))                                         \
  BOTH(OP, or_b##bits, or##suffix, U##bits, a.u | b.u)                                             \
  BOTH(OP, xor_b##bits, xor##suffix, U##bits, a.u ^ b.u)                                           \
  BOTH(OP, inc_u##bits, inc##suffix, U##bits, a.u >= b.u ? 0 : a.u + 1)                            \
  BOTH(OP, dec_u##bits, dec##suffix, U##bits, a.u == 0 || a.u > b.u ? b.u : a.u - 1)               \
  OP(ds_rsub_u##bits, (U##bits), STORES, b.u - a.u)                                                \
  OP(ds_mskor_b##bits, (U##bits), STORES | TWO_VALUES, (a.u & ~b.u) | c.u)                         \
  OP(ds_cmpst_b##bits, (U##bits), STORES | TWO_VALUES, a.u == b.u ? c.u : a.u)                     \
  OP(atomic_cmpswap##suffix, (U##bits), STORES | TWO_VALUES, a.u == c.u ? b.u : a.u)

#define ATOMICS(OP)                                                                                \
  INTEGER_ATOMICS(OP, 32, )                                                                        \
  INTEGER_ATOMICS(OP, 64, _x2)                                                                     \
  BOTH(OP, add_f32, add_f32, F32, a.f + b.f)                                                       \
  BOTH(OP, add_f64, add_f64, F64, a.f + b.f)                                                       \
  BOTH(OP, min_f64, min_f64, F64, fmin(a.f, b.f))                                                  \
  BOTH(OP, max_f64, max_f64, F64, fmax(a.f, b.f))                                                  \
  OP(ds_min_f32, (F32), STORES, fmin(a.f, b.f))                                                    \
  OP(ds_max_f32, (F32), STORES, fmax(a.f, b.f))

ATOMICS(DEFINE_COMPUTE)

#define ATOMIC_ROW(name, types, traits, expression)                                                \
  COMPUTED_BY(atomic, name, types, IN_MEMORY | (traits))
#define LOAD(name, type, traits) {name, load, {type}, IN_MEMORY | LOADS | (traits), NULL}
#define STORE(name, type, traits) {name, store, {type}, IN_MEMORY | STORES | (traits), NULL}
#define SCALAR_LOAD(name, type) {name, load_scalars, {type}, IN_MEMORY | LOADS, NULL}
#define FENCE(name) {name, fence, {NONE}, 0, NULL}

// Rows without a prefix serve the flat, global, scratch and buffer encodings.
const operation gfx_memory_operations[] = {
    SCALAR_LOAD("s_load_dword", U32),
    SCALAR_LOAD("s_load_dwordx2", U64),
    SCALAR_LOAD("s_load_dwordx4", B128),
    SCALAR_LOAD("s_load_dwordx8", B256),
    SCALAR_LOAD("s_load_dwordx16", B512),
    FENCE("s_dcache_inv"),
    FENCE("s_dcache_wb"),
    FENCE("s_dcache_inv_vol"),
    FENCE("s_dcache_wb_vol"),
    FENCE("wbl2"),
    FENCE("invl2"),
    FENCE("wbinvl1"),
    FENCE("wbinvl1_vol"),
    LOAD("load_ubyte", U8, 0),
    LOAD("load_sbyte", I8, 0),
    LOAD("load_ushort", U16, 0),
    LOAD("load_sshort", I16, 0),
    LOAD("load_dword", U32, 0),
    LOAD("load_dwordx2", U64, 0),
    LOAD("load_dwordx3", B96, 0),
    LOAD("load_dwordx4", B128, 0),
    LOAD("load_ubyte_d16", U8, LOW_HALF),
    LOAD("load_ubyte_d16_hi", U8, HIGH_HALF),
    LOAD("load_sbyte_d16", I8, LOW_HALF),
    LOAD("load_sbyte_d16_hi", I8, HIGH_HALF),
    LOAD("load_short_d16", U16, LOW_HALF),
    LOAD("load_short_d16_hi", U16, HIGH_HALF),
    STORE("store_byte", U8, 0),
    STORE("store_byte_d16_hi", U8, HIGH_HALF),
    STORE("store_short", U16, 0),
    STORE("store_short_d16_hi", U16, HIGH_HALF),
    STORE("store_dword", U32, 0),
    STORE("store_dwordx2", U64, 0),
    STORE("store_dwordx3", B96, 0),
    STORE("store_dwordx4", B128, 0),
    LOAD("ds_read_u8", U8, 0),
    LOAD("ds_read_i8", I8, 0),
    LOAD("ds_read_u16", U16, 0),
    LOAD("ds_read_i16", I16, 0),
    LOAD("ds_read_b32", U32, 0),
    LOAD("ds_read_b64", U64, 0),
    LOAD("ds_read_b96", B96, 0),
    LOAD("ds_read_b128", B128, 0),
    LOAD("ds_read_u8_d16", U8, LOW_HALF),
    LOAD("ds_read_u8_d16_hi", U8, HIGH_HALF),
    LOAD("ds_read_i8_d16", I8, LOW_HALF),
    LOAD("ds_read_i8_d16_hi", I8, HIGH_HALF),
    LOAD("ds_read_u16_d16", U16, LOW_HALF),
    LOAD("ds_read_u16_d16_hi", U16, HIGH_HALF),
    LOAD("ds_read2_b32", U32, TWO_ADDRESSES),
    LOAD("ds_read2_b64", U64, TWO_ADDRESSES),
    LOAD("ds_read2st64_b32", U32, TWO_ADDRESSES | STRIDE_64),
    LOAD("ds_read2st64_b64", U64, TWO_ADDRESSES | STRIDE_64),
    STORE("ds_write_b8", U8, 0),
    STORE("ds_write_b8_d16_hi", U8, HIGH_HALF),
    STORE("ds_write_b16", U16, 0),
    STORE("ds_write_b16_d16_hi", U16, HIGH_HALF),
    STORE("ds_write_b32", U32, 0),
    STORE("ds_write_b64", U64, 0),
    STORE("ds_write_b96", B96, 0),
    STORE("ds_write_b128", B128, 0),
    STORE("ds_write2_b32", U32, TWO_ADDRESSES),
    STORE("ds_write2_b64", U64, TWO_ADDRESSES),
    STORE("ds_write2st64_b32", U32, TWO_ADDRESSES | STRIDE_64),
    STORE("ds_write2st64_b64", U64, TWO_ADDRESSES | STRIDE_64),
    ATOMICS(ATOMIC_ROW){0},
};
