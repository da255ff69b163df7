// Work-items working together: ids, barriers, atomics and exchanges between lanes.
#include "portable.h"

KERNEL(ids_in_three_dimensions, .grid = {10, 12, 9}, .group = {5, 6, 3}) {
  u32 index = 0;
  for (int axis = 0; axis < 3; axis++)
    index = (index * group_count(axis) + group_id(axis)) * group_size(axis) + local_id(axis);
  out += index * RESULTS;
  for (int axis = 0; axis < 3; axis++)
    PUT(local_id(axis)), PUT(group_id(axis)), PUT(in[index]);
}

GROUP_VARIABLE(u64 partial_sums[1024]);

KERNEL(tree_reduction, .grid = {2048}, .group = {1024}) {
  u32 me = local_id(0);
  partial_sums[me] = in[global_id()];
  for (u32 half = group_size(0) / 2; half; half /= 2) {
    barrier();
    if (me < half)
      partial_sums[me] += partial_sums[me + half];
  }
  if (me == 0)
    out[group_id(0)] = partial_sums[0];
}

KERNEL(static_and_dynamic_group_memory, .grid = {600}, .group = {200},
       .dynamic_group_bytes = 2000) {
  u32 me = local_id(0), other = 199 - me;
  u64 word = in[global_id()];
  dynamic_group_memory[me] = word, dynamic_group_memory[me + 256] = word >> 32;
  partial_sums[me] = ~word, partial_sums[me + 512] = word * 3;
  barrier();
  out += global_id() * RESULTS;
  PUT(dynamic_group_memory[other] - dynamic_group_memory[other + 256]);
  PUT(partial_sums[other] ^ partial_sums[other + 512]);
}

#define RELAXED __ATOMIC_RELAXED
#define UPDATE_BY_EXCHANGE(type, cell, expression)                                                 \
  for (type old = __atomic_load_n(cell, RELAXED);                                                  \
       !__atomic_compare_exchange_n(cell, &old, expression, 0, __ATOMIC_SEQ_CST, RELAXED);)

#ifdef __AMDGPU__
#define FETCH_MIN(cell, operand) __atomic_fetch_min(cell, operand, RELAXED)
#define FETCH_MAX(cell, operand) __atomic_fetch_max(cell, operand, RELAXED)
#define FETCH_ADD_REAL(cell, operand) __atomic_fetch_add(cell, operand, RELAXED)
#else
#define FETCH_MIN(cell, operand) (*(cell) = (operand) < *(cell) ? (operand) : *(cell))
#define FETCH_MAX(cell, operand) (*(cell) = (operand) > *(cell) ? (operand) : *(cell))
#define FETCH_ADD_REAL(cell, operand) (*(cell) += (operand))
#endif

typedef struct counters {
  u64 of64[9];
  u32 of32[9];
  u16 of16[9];
  u8 of8[9];
  float single;
  double wide;
} counters;

// Each update gives the same end result in any order.
#define UPDATE_INTEGERS(space, cells, n)                                                           \
  __atomic_fetch_add(&cells[0], x, RELAXED), __atomic_fetch_sub(&cells[1], x, __ATOMIC_SEQ_CST);   \
  __atomic_fetch_or(&cells[2], x &x >> 7 & x >> 13 & 0x55555555, RELAXED),                         \
      __atomic_fetch_xor(&cells[3], x, RELAXED);                                                   \
  FETCH_MAX(&cells[4], (u##n)(x * 77)), FETCH_MIN((space i##n *)&cells[5], (i##n)(x * 77)),        \
      FETCH_MAX((space i##n *)&cells[6], (i##n)(x * 77));                                          \
  UPDATE_BY_EXCHANGE(u##n, &cells[7], old * 5 + 1) {}

#define UPDATE_COUNTERS(space, all)                                                                \
  UPDATE_INTEGERS(space, (all)->of64, 64)                                                          \
  UPDATE_INTEGERS(space, (all)->of32, 32)                                                          \
  UPDATE_INTEGERS(space, (all)->of16, 16)                                                          \
  UPDATE_INTEGERS(space, (all)->of8, 8)                                                            \
  FETCH_ADD_REAL(&(all)->single, (float)(u8)x), FETCH_ADD_REAL(&(all)->wide, (double)(i32)x)

CALLED void update_anywhere(counters *all, u64 x) { UPDATE_COUNTERS(, all); }

KERNEL(global_atomics, .grid = {160}, .group = {80}) {
  u64 x = in[global_id()];
  UPDATE_COUNTERS(, (counters *)out);
  update_anywhere((counters *)out + 1 + x % 3, x);
}

GROUP_VARIABLE(union {
  counters sets[2];
  u64 words[2 * sizeof(counters) / 8];
} group_counters);

KERNEL(group_atomics, .grid = {160}, .group = {80}) {
  u64 x = in[global_id()];
  u32 word = local_id(0) % (sizeof group_counters / 8);
  group_counters.words[word] = 0;
  barrier();
  UPDATE_COUNTERS(IN_GROUP, &group_counters.sets[0]);
  update_anywhere((counters *)&group_counters.sets[1], x);
  barrier();
  out[global_id()] = group_counters.words[word];
}

#define RETURNING_ATOMICS(cell)                                                                    \
  *(cell) = x;                                                                                     \
  PUT(__atomic_fetch_add(cell, y, RELAXED)), PUT(__atomic_fetch_and(cell, z, RELAXED));            \
  PUT(__atomic_exchange_n(cell, y, RELAXED)), PUT(__atomic_fetch_nand(cell, x, RELAXED));          \
  FETCH_MIN(cell, (__typeof__(*(cell) + 0))z);                                                     \
  PUT(__sync_val_compare_and_swap(cell, z, x)), PUT(*(cell))

GROUP_VARIABLE(u32 narrow_cells[100]);

FUNCTION(returned_values) {
  u64 *cells = out + 100;
  RETURNING_ATOMICS(cells);
  RETURNING_ATOMICS((u32 *)cells + 2);
  RETURNING_ATOMICS(&partial_sums[local_id(0)]);
  RETURNING_ATOMICS(&narrow_cells[local_id(0)]);
}

// A lane's neighbours' inputs are in memory, so the reference need not exchange anything.
#define OVER_LANES(count, term)                                                                    \
  ({                                                                                               \
    u64 sum = 0;                                                                                   \
    for (u32 other = 0; other < (count); other++)                                                  \
      sum += (term);                                                                               \
    sum;                                                                                           \
  })

#define DPP(control, rows, banks, zero, has_source, source)                                        \
  PUT_BUILTIN((u32)__builtin_amdgcn_update_dpp(7, mine, control, rows, banks, zero),               \
              !(rows >> lane / 16 & banks >> lane / 4 % 4 & 1) ? 7                                 \
              : (has_source)                                   ? (u32)wave[source]                 \
              : zero                                           ? 0                                 \
                                                               : 7)

KERNEL(lane_exchanges, .grid = {512}, .group = {128}) {
  u32 lane = global_id() % WAVE;
  const u64 *wave = in + global_id() - lane;
  u32 mine = wave[lane];
  out += global_id() * RESULTS;
  PUT_BUILTIN(__gpu_lane_id(), lane);
  PUT_BUILTIN(__gpu_read_first_lane_u64(-1, wave[lane]), wave[0]);
  PUT_BUILTIN((u32)__builtin_amdgcn_readlane(mine, 37), (u32)wave[37]);
  PUT_BUILTIN(__gpu_shuffle_idx_u64(-1, mine % WAVE, wave[lane], WAVE), wave[mine % WAVE]);
  PUT_BUILTIN((u32)__builtin_amdgcn_ds_permute((lane + 5) * 4, mine), (u32)wave[(lane - 5) % WAVE]);
  PUT_BUILTIN((u32)__builtin_amdgcn_ds_swizzle(mine, 0x0c3d), (u32)wave[((lane & ~2) | 1) ^ 3]);
  PUT_BUILTIN((u32)__builtin_amdgcn_ds_swizzle(mine, 0x801b), (u32)wave[lane ^ 3]);
  PUT_BUILTIN(__gpu_ballot(-1, mine & 1), OVER_LANES(WAVE, (wave[other] & 1) << other));
  PUT_BUILTIN(__gpu_lane_sum_u32(-1, mine), (u32)OVER_LANES(WAVE, wave[other]));
  PUT_BUILTIN(__gpu_lane_scan_u32(-1, mine), (u32)OVER_LANES(lane + 1, wave[other]));
  PUT_BUILTIN(__gpu_match_any_u32(-1, mine % 4),
              OVER_LANES(WAVE, (u64)(wave[other] % 4 == mine % 4) << other));
  DPP(0xb1, 15, 15, 0, 1, lane ^ 1);
  DPP(0x103, 15, 15, 1, lane % 16 < 13, lane + 3);
  DPP(0x112, 13, 14, 0, lane % 16 >= 2, lane - 2);
  DPP(0x125, 15, 15, 0, 1, (lane & 48) | (lane - 5) % 16);
  DPP(0x130, 15, 15, 0, lane < 63, lane + 1);
  DPP(0x134, 15, 15, 0, 1, (lane + 1) % WAVE);
  DPP(0x138, 15, 15, 1, lane > 0, lane - 1);
  DPP(0x13c, 15, 15, 0, 1, (lane - 1) % WAVE);
  DPP(0x140, 15, 15, 0, 1, (lane & 48) | (15 - lane % 16));
  DPP(0x141, 15, 15, 0, 1, (lane & 56) | (7 - lane % 8));
  DPP(0x142, 10, 15, 0, 1, (lane & 48) - 1);
  DPP(0x143, 12, 15, 0, 1, 31);
  DPP(0x156, 15, 15, 0, 1, (lane & 48) + 6);
  if (mine & 2) {
    PUT_BUILTIN(__gpu_lane_mask(), OVER_LANES(WAVE, (wave[other] >> 1 & 1) << other));
    PUT_BUILTIN(__gpu_read_first_lane_u32(-1, lane),
                __builtin_ctzll(OVER_LANES(WAVE, (wave[other] >> 1 & 1) << other)));
  }
}
