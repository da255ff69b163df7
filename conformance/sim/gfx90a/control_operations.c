// Branches, calls, waits, traps, clocks and the wave's own settings.
#include "wave.h"

enum { DEBUG_TRAP = 3, HARDWARE_REGISTER_MODE = 1 };

// Every access has completed by the next instruction, so waits and hints have nothing to do.
static void proceed(wave *w, const instruction *in) { (void)w, (void)in; }

static void branch(wave *w, const instruction *in) { w->pc += 4 * (int64_t)in->offset; }

#define DEFINE_HANDLER(name, statement)                                                            \
  static void name(wave *w, const instruction *in) {                                               \
    (void)in;                                                                                      \
    statement;                                                                                     \
  }
#define DEFINE_BRANCH(name, taken) DEFINE_HANDLER(name, if (taken) branch(w, in))

DEFINE_BRANCH(branch_on_no_scc, !w->scc)
DEFINE_BRANCH(branch_on_scc, w->scc)
DEFINE_BRANCH(branch_on_no_vcc, !sgpr_pair(w, VCC))
DEFINE_BRANCH(branch_on_vcc, sgpr_pair(w, VCC))
DEFINE_BRANCH(branch_on_no_exec, !active_lanes(w))
DEFINE_BRANCH(branch_on_exec, active_lanes(w))
DEFINE_HANDLER(end_program, w->state = ENDED)
DEFINE_HANDLER(wait_at_barrier, w->state = AT_BARRIER)
DEFINE_HANDLER(yield, w->state = YIELDING)
DEFINE_HANDLER(stop_indexing, w->indexes_vgprs = false)

static void get_pc(wave *w, const instruction *in) { gfx_write_scalar(w, &in->dst, w->pc); }

static void jump(wave *w, const instruction *in) {
  uint64_t target = gfx_read_scalar(w, &in->src[0]);
  get_pc(w, in);
  w->pc = target;
}

static void call(wave *w, const instruction *in) {
  get_pc(w, in);
  branch(w, in);
}

static void trap(wave *w, const instruction *in) {
  // With no debugger attached, the trap handler returns from a debug trap.
  if ((in->offset & 0xff) != DEBUG_TRAP)
    gfx_fail(w, GFX_TRAPPED, 0, "s_trap %d", in->offset & 0xff);
}

static void read_clock(wave *w, const instruction *in) {
  const gfx_machine *machine = w->launch->machine;
  gfx_write_scalar(w, &in->dst, machine->read_clock(machine->context));
}

static void start_indexing(wave *w, const instruction *in) {
  uint32_t index = gfx_read_scalar(w, &in->src[0]) & 0xff;
  w->sgpr[M0] = (w->sgpr[M0] & ~0xf0ffu) | in->offset << 12 | index;
  w->indexes_vgprs = true;
}

static operand moved_by_m0(const wave *w, const instruction *in, operand where) {
  if (where.kind != SGPR || (uint64_t)where.index + where.dwords + w->sgpr[M0] > SGPR_COUNT)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s past the last scalar register", in->name);
  where.index += w->sgpr[M0];
  return where;
}

static void move_from_indexed(wave *w, const instruction *in) {
  operand from = moved_by_m0(w, in, in->src[0]);
  gfx_write_scalar(w, &in->dst, gfx_read_scalar(w, &from));
}

static void move_to_indexed(wave *w, const instruction *in) {
  operand to = moved_by_m0(w, in, in->dst);
  gfx_write_scalar(w, &to, gfx_read_scalar(w, &in->src[0]));
}

// The immediate names a hardware register and a run of its bits.
static uint32_t selected_mode_bits(const wave *w, const instruction *in, unsigned *first) {
  if (bit_field(in->offset, 0, 6) != HARDWARE_REGISTER_MODE)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s of hardware register %d", in->name, in->offset & 63);
  *first = bit_field(in->offset, 6, 5);
  return low_mask(bit_field(in->offset, 11, 5) + 1) << *first;
}

static void get_hardware_register(wave *w, const instruction *in) {
  unsigned first;
  uint32_t selected = selected_mode_bits(w, in, &first);
  gfx_write_scalar(w, &in->dst, (w->mode & selected) >> first);
}

static void set_hardware_register(wave *w, const instruction *in) {
  unsigned first;
  uint32_t selected = selected_mode_bits(w, in, &first);
  gfx_set_mode(w, (w->mode & ~selected) | (gfx_read_scalar(w, &in->src[0]) << first & selected));
}

#define ROW(name, execute, ...) {name, execute, {__VA_ARGS__}, 0, NULL}

const operation gfx_control_operations[] = {
    ROW("s_nop", proceed, NONE),
    ROW("v_nop", proceed, NONE),
    ROW("s_waitcnt", proceed, NONE),
    ROW("s_setprio", proceed, NONE),
    ROW("s_wakeup", proceed, NONE),
    ROW("s_icache_inv", proceed, NONE),
    ROW("s_endpgm", end_program, NONE),
    ROW("s_barrier", wait_at_barrier, NONE),
    ROW("s_sleep", yield, NONE),
    ROW("s_trap", trap, NONE),
    ROW("s_branch", branch, NONE),
    ROW("s_cbranch_scc0", branch_on_no_scc, NONE),
    ROW("s_cbranch_scc1", branch_on_scc, NONE),
    ROW("s_cbranch_vccz", branch_on_no_vcc, NONE),
    ROW("s_cbranch_vccnz", branch_on_vcc, NONE),
    ROW("s_cbranch_execz", branch_on_no_exec, NONE),
    ROW("s_cbranch_execnz", branch_on_exec, NONE),
    ROW("s_getpc_b64", get_pc, U64),
    ROW("s_setpc_b64", jump, NONE, U64),
    ROW("s_swappc_b64", jump, U64, U64),
    ROW("s_call_b64", call, U64),
    ROW("s_memtime", read_clock, U64),
    ROW("s_memrealtime", read_clock, U64),
    ROW("s_set_gpr_idx_on", start_indexing, NONE, U32),
    ROW("s_set_gpr_idx_off", stop_indexing, NONE),
    ROW("s_movrels_b32", move_from_indexed, U32, U32),
    ROW("s_movrels_b64", move_from_indexed, U64, U64),
    ROW("s_movreld_b32", move_to_indexed, U32, U32),
    ROW("s_movreld_b64", move_to_indexed, U64, U64),
    ROW("s_getreg_b32", get_hardware_register, U32),
    ROW("s_setreg_b32", set_hardware_register, NONE, U32),
    ROW("s_setreg_imm32_b32", set_hardware_register, NONE, U32),
    {0},
};
