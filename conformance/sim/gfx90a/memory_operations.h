// The parts of memory instructions that a twin needs too.
#pragma once

#include "address_spaces.h"

uint64_t gfx_scalar_address(wave *w, const instruction *in);
// Where a lane's one or two accesses go; returns how many there are.
unsigned gfx_locate_all(wave *w, const instruction *in, unsigned lane, location places[2]);
// What a load makes of its first dword, in a register that held `old`.
uint32_t gfx_widen_loaded(const instruction *in, uint32_t loaded, uint32_t old);
void gfx_atomic_operands(const instruction *in, operand *first, operand *second);

// If the instruction names global memory with one address for each lane, gives those and true.
bool gfx_global_addresses(wave *w, const instruction *in, uint64_t addresses[LANES]);
// Does the usual load or store at those, of whole dwords within one mapping, with no search for
// each lane. Returns false for any other.
bool gfx_move_dwords(wave *w, const instruction *in, const uint64_t addresses[LANES]);
