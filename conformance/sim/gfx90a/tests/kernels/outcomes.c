// Kernels that fail, wait, or show what the seed decides.
#include "outcomes.h"

#define GLOBAL_WORD(address) (*(volatile __gpu_global u64 *)(address))

KERNEL(trap_if) {
  if (in[0])
    __builtin_trap();
  out[0] = 1;
}

KERNEL(store_at) { GLOBAL_WORD(in[0]) = (u64)out; }

KERNEL(load_at) { out[0] = GLOBAL_WORD(in[0]); }

KERNEL(call_at) { out[0] = ((u64 (*)(void))in[0])(); }

KERNEL(read_group_word) { out[0] = dynamic_group_memory[in[0]]; }

CALLED u64 descend(u64 depth) {
  volatile u64 kept = depth;
  return depth ? descend(depth - 1) * 3 + kept : 0;
}

KERNEL(recurse) { out[0] = descend(in[0]); }

KERNEL(use_cube_map) { out[0] = __builtin_amdgcn_cubeid(in[0], in[1], 1); }

KERNEL(run_illegal_word) {
  __asm__ volatile(".long 0xffffffff");
  out[0] = in[0];
}

KERNEL(wait_for_flag) {
  while (!(out[0] = __atomic_load_n(in, __ATOMIC_ACQUIRE)))
    __builtin_amdgcn_s_sleep(1);
}

KERNEL(wait_for_clock) {
  while (__builtin_amdgcn_s_memrealtime() < in[0]) {
  }
  out[0] = __builtin_amdgcn_s_memtime();
}

KERNEL(meet) {
  if (local_id(0) % WAVE == 0)
    __atomic_fetch_add(out, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n(out, __ATOMIC_ACQUIRE) < in[0]) {
  }
}

KERNEL(read_fresh_scratch) {
  volatile u32 words[40];
  words[in[0] + 1] = 1;
  out[0] = words[in[0]];
}

#define READ_FRESH(constraint, instruction, register)                                              \
  u32 word;                                                                                        \
  __asm__ volatile(instruction " %0, " register : constraint(word) : : register);                  \
  out[in[0]] = word

KERNEL(read_fresh_vgpr) { READ_FRESH("=v", "v_mov_b32", "v60"); }

KERNEL(read_fresh_sgpr) { READ_FRESH("=s", "s_mov_b32", "s90"); }

KERNEL(take_ticket) { out[1 + global_id() + in[0]] = __atomic_fetch_add(out, 1, __ATOMIC_RELAXED); }

// An address that may vary keeps clang from merging a wave's additions into one.
KERNEL(count_items) { __atomic_fetch_add(out + in[0] * local_id(0), 1, __ATOMIC_RELAXED); }

u64 dispatch_id(void) __asm__("llvm.amdgcn.dispatch.id");

KERNEL(read_dispatch_id) { out[in[0]] = dispatch_id(); }

EXPORTED __gpu_kernel void take_struct(u64 *out, i8 first, mixed_record record, u16 last) {
  out[0] = digest(first, &record, last);
}
