// The fetch and execute loop of one wave.
#include "twin.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void gfx_fail(const wave *w, gfx_status status, uint64_t address, const char *format, ...) {
  gfx_outcome *outcome = &w->launch->outcome;
  outcome->status = status;
  outcome->fault_address = address;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(outcome->message, sizeof outcome->message, format, arguments);
  va_end(arguments);
  size_t used = strlen(outcome->message);
  if (w->current_pc)
    snprintf(outcome->message + used, sizeof outcome->message - used, " (pc 0x%" PRIx64 ")",
             w->current_pc);
  longjmp(w->launch->abandon, 1);
}

void *gfx_resize(const wave *w, void *block, size_t size) {
  void *resized = realloc(block, size);
  if (!resized)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "a dispatch that needs %zu more bytes than the host has",
             size);
  return resized;
}

uint64_t gfx_read_special(wave *w, unsigned index) {
  switch (index) {
  case SHARED_BASE:
  case SHARED_LIMIT:
    return (uint64_t)SHARED_APERTURE << 32 | (index == SHARED_LIMIT ? UINT32_MAX : 0);
  case PRIVATE_BASE:
  case PRIVATE_LIMIT:
    return (uint64_t)PRIVATE_APERTURE << 32 | (index == PRIVATE_LIMIT ? UINT32_MAX : 0);
  case VCC_IS_ZERO:
    return sgpr_pair(w, VCC) == 0;
  case EXEC_IS_ZERO:
    return active_lanes(w) == 0;
  case SCC:
    return w->scc;
  default:
    gfx_fail(w, GFX_NOT_MODELLED, 0, "scalar source %u", index);
  }
}

void gfx_set_mode(wave *w, uint32_t mode) {
  if (mode & MODE_ROUNDING)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "a rounding mode other than to nearest");
  if ((mode & MODE_WIDE_DENORMALS) != MODE_WIDE_DENORMALS)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "flushing of half and double denormals");
  w->mode = mode;
}

static bool registers_exist(const launch *l, const operand *where) {
  unsigned end = where->index + where->dwords;
  switch (where->kind) {
  case SGPR:
    return end <= SGPR_COUNT;
  case VGPR:
    return end <= l->vgpr_count;
  case AGPR:
    return l->first_agpr + end <= l->vgpr_count;
  default:
    return true;
  }
}

static void check_runnable(const wave *w, const instruction *in, uint32_t first_word) {
  if (!in->name)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "illegal instruction 0x%08x", first_word);
  if (!in->operation)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s", in->name);
  if (in->unmodelled_feature)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s with %s", in->name, in->unmodelled_feature);
  bool exist = registers_exist(w->launch, &in->dst) && registers_exist(w->launch, &in->carry_out);
  for (const operand *from = in->src; from < in->src + SOURCE_COUNT; from++)
    exist &= registers_exist(w->launch, from) || (from->kind == SGPR && from->index >= SGPR_COUNT);
  if (!exist)
    gfx_fail(w, GFX_NOT_MODELLED, 0, "%s on a register that the kernel was not given", in->name);
}

static const instruction *fetch(wave *w) {
  launch *l = w->launch;
  unsigned slot = w->pc / 4 % REMEMBERED_INSTRUCTIONS;
  // Complemented, so that an empty slot does not match a jump to null.
  uint64_t tag = ~w->pc;
  if (l->decoded_at[slot] != tag || !tag) {
    uint32_t words[2] = {0};
    gfx_read_global(w, w->pc, &words[0], 4);
    if (gfx_instruction_length(words[0]) == 8)
      gfx_read_global(w, w->pc + 4, &words[1], 4);
    gfx_decode(words[0] | (uint64_t)words[1] << 32, &l->decoded[slot]);
    check_runnable(w, &l->decoded[slot], words[0]);
    l->decoded_at[slot] = tag;
  }
  return &l->decoded[slot];
}

static inline void execute(wave *w, const instruction *in) {
  if (w->launch->watcher)
    gfx_execute_watched(w, in);
  else
    in->operation->execute(w, in);
}

// After s_set_gpr_idx_on, M0 holds a register offset and the operands that take it. Past the last
// register, the hardware reads v0 and drops writes.
static void execute_indexed(wave *w, const instruction *in) {
  instruction moved = *in;
  operand *operands[] = {&moved.src[0], &moved.src[1], &moved.src[2], &moved.dst};
  for (unsigned i = 0; i < 4; i++) {
    if (operands[i]->kind != VGPR || !bit_field(w->sgpr[M0], 12 + i, 1))
      continue;
    operands[i]->index += bit_field(w->sgpr[M0], 0, 8);
    if (registers_exist(w->launch, operands[i]))
      continue;
    if (operands[i] == &moved.dst)
      return;
    operands[i]->index = 0;
  }
  execute(w, &moved);
}

void gfx_run_wave(wave *w, unsigned budget) {
  while (w->state == RUNNING && budget--) {
    w->current_pc = w->pc;
    const instruction *in = fetch(w);
    w->pc += in->length;
    if (w->indexes_vgprs && in->encoding >= VOP2 && in->encoding <= VOP3P)
      execute_indexed(w, in);
    else
      execute(w, in);
  }
  if (w->state == YIELDING)
    w->state = RUNNING;
}
