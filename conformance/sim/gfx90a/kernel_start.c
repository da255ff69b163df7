#include "kernel_start.h"

#include "bits.h"
#include "random.h"

enum code_property {
  WANTS_SCRATCH_BUFFER = 1 << 0,
  WANTS_PACKET = 1 << 1,
  WANTS_QUEUE = 1 << 2,
  WANTS_KERNARGS = 1 << 3,
  WANTS_DISPATCH_ID = 1 << 4,
  WANTS_FLAT_SCRATCH = 1 << 5,
  WANTS_PRIVATE_SIZE = 1 << 6,
};

enum resources2_flag {
  WANTS_WAVE_OFFSET = 1 << 0,
  WANTS_GROUP_ID_X = 1 << 7, // then y and z
  WANTS_GROUP_INFO = 1 << 10,
};

// Where scratch claims to be. Only scratch instructions reach it, so it clashes with no mapping.
#define SCRATCH_ADDRESS UINT64_C(0x5c0000000000)
#define BUFFER_IS_SWIZZLED (UINT64_C(1) << 63)
// No limit; dword elements, 64 to a row, indexed by lane.
#define SCRATCH_BUFFER_LAYOUT UINT64_C(0x00ea4facffffffff)

static uint64_t round_up(uint64_t size, unsigned unit) { return (size + unit - 1) / unit * unit; }

void gfx_size_launch(launch *l, const kernel_descriptor *kernel) {
  l->vgpr_count = 8 * (bit_field(kernel->resources1, 0, 6) + 1);
  l->first_agpr = 4 * (bit_field(kernel->resources3, 0, 6) + 1);
  l->lds_size = round_up(l->dispatch->group_segment_size, 4);
  l->wave_scratch_size = round_up(l->dispatch->private_segment_size, 16) * LANES;
}

// Preloaded kernargs are left out: such a kernel starts with code that loads them itself.
static void set_user_sgprs(wave *w, const kernel_descriptor *kernel) {
  const gfx_dispatch *dispatch = w->launch->dispatch;
  const struct {
    unsigned property;
    uint64_t bits;
  } pairs[] = {
      {WANTS_SCRATCH_BUFFER, SCRATCH_ADDRESS | BUFFER_IS_SWIZZLED},
      {WANTS_SCRATCH_BUFFER, SCRATCH_BUFFER_LAYOUT},
      {WANTS_PACKET, dispatch->packet_address},
      {WANTS_QUEUE, dispatch->queue_address},
      {WANTS_KERNARGS, dispatch->kernarg_address},
      {WANTS_DISPATCH_ID, dispatch->dispatch_id},
      {WANTS_FLAT_SCRATCH, SCRATCH_ADDRESS},
  };
  unsigned next = 0;
  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
    if (kernel->code_properties & pairs[i].property) {
      set_sgpr_pair(w, next, pairs[i].bits);
      next += 2;
    }
  if (kernel->code_properties & WANTS_PRIVATE_SIZE)
    w->sgpr[next] = round_up(dispatch->private_segment_size, 4);
}

static void set_system_sgprs(wave *w, const kernel_descriptor *kernel, const group_shape *group,
                             unsigned index) {
  unsigned next = bit_field(kernel->resources2, 1, 5);
  for (int axis = 0; axis < 3; axis++)
    if (kernel->resources2 & WANTS_GROUP_ID_X << axis)
      w->sgpr[next++] = group->id[axis];
  if (kernel->resources2 & WANTS_GROUP_INFO)
    w->sgpr[next++] = (uint32_t)(index == 0) << 31 | group->waves;
  uint32_t wave_offset = index * w->launch->wave_scratch_size;
  w->scratch_address = SCRATCH_ADDRESS + wave_offset;
  if (kernel->resources2 & WANTS_WAVE_OFFSET)
    w->sgpr[next] = wave_offset;
}

static void set_work_item_ids(wave *w, const kernel_descriptor *kernel, const group_shape *group,
                              unsigned index) {
  unsigned last_axis = LESSER(bit_field(kernel->resources2, 11, 2), 2);
  FOR_EACH_LANE(lane, active_lanes(w)) {
    uint32_t rest = index * LANES + lane, packed = 0;
    for (unsigned axis = 0; axis <= last_axis; rest /= group->size[axis++])
      packed |= rest % group->size[axis] << 10 * axis;
    w->vgpr[0][lane] = packed;
  }
}

void gfx_start_wave(wave *w, const kernel_descriptor *kernel, const group_shape *group,
                    unsigned index) {
  launch *l = w->launch;
  fill_with_junk(&l->random_state, w->sgpr, sizeof w->sgpr);
  fill_with_junk(&l->random_state, w->vgpr, l->vgpr_count * sizeof *w->vgpr);
  w->scc = w->sgpr[0] & 1;
  w->pc = l->dispatch->kernel_object + kernel->entry_offset;
  gfx_set_mode(w, bit_field(kernel->resources1, 12, 8) | bit_field(kernel->resources1, 21, 1) << 8 |
                      bit_field(kernel->resources1, 23, 1) << 9);
  set_sgpr_pair(w, EXEC, low_mask(group->work_items - index * LANES));
  set_user_sgprs(w, kernel);
  set_system_sgprs(w, kernel, group, index);
  set_work_item_ids(w, kernel, group, index);
}
