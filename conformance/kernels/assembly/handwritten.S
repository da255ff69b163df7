// Kernels as people write them in assembly, whose metadata is partial or absent. Each copies the
// first 32 bytes behind its first argument, a pointer, to where that points.
  .amdgcn_target "amdgcn-amd-amdhsa--gfx90a"

.macro kernel name, argument_bytes=0, group_bytes=0, first=8
  .text
  .globl \name
  .p2align 8
  .type \name,@function
\name:
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_mov_b32 v0, 0
  .irp offset, 0, 4, 8, 12, 16, 20, 24, 28
    s_load_dword s4, s[0:1], \first + \offset
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, s4
    global_store_dword v0, v1, s[2:3] offset:\offset
  .endr
  s_endpgm
  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size \argument_bytes
    .amdhsa_group_segment_fixed_size \group_bytes
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 8
    .amdhsa_accum_offset 4
  .end_amdhsa_kernel
.endm

  kernel undescribed
  kernel undescribed_with_hidden_block, 264
  kernel long_block, 0, 0, 1000
  kernel short_list, 40
  kernel scattered, 40
  kernel overlapping, 40
  kernel understated, 40, 4096
  kernel too_large

#define REQUIRED(kernel, bytes)                                                                    \
  .name: kernel, .symbol: kernel.kd, .kernarg_segment_size: bytes, .kernarg_segment_align: 4,      \
  .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .max_flat_workgroup_size: 256,     \
  .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 4
#define ARGUMENT(at, bytes, kind) {.offset: at, .size: bytes, .value_kind: kind}
#define POINTER ARGUMENT(0, 8, global_buffer)

  .amdgpu_metadata
amdhsa.version: [1, 0]
amdhsa.kernels:
  - {REQUIRED(short_list, 40), .args: [POINTER]}
  - {REQUIRED(scattered, 40), .args: [POINTER, ARGUMENT(8, 4, hidden_block_count_y),
      ARGUMENT(12, 4, by_value), ARGUMENT(16, 4, hidden_dynamic_lds_size),
      ARGUMENT(20, 2, hidden_group_size_x), ARGUMENT(24, 8, hidden_global_offset_x),
      ARGUMENT(32, 4, hidden_block_count_x)]}
  - {REQUIRED(overlapping, 40), .args: [POINTER, ARGUMENT(8, 4, by_value),
      ARGUMENT(8, 4, hidden_block_count_x), ARGUMENT(12, 4, hidden_block_count_y)]}
  - {REQUIRED(understated, 40), .args: [POINTER]}
  - {REQUIRED(too_large, 1000000), .args: [POINTER]}
  .end_amdgpu_metadata
