// Kernels whose threads work together.
#include <kernel.h>

enum { THREADS = 128 };

OL_GROUP_MEMORY uint32_t partial[THREADS];

OL_KERNEL(reduce, (const uint32_t *, values), (uint32_t *, total)) {
  uint32_t self = ol_thread_id(0);
  partial[self] = values[ol_global_id(0)];
  for (uint32_t half = THREADS / 2; half > 0; half /= 2) {
    ol_barrier();
    if (self < half)
      partial[self] += partial[self + half];
  }
  if (self == 0)
    ol_atomic_add(total, partial[0]);
}

// Wrong if static and dynamic group memory overlap.
OL_KERNEL(mirror, (uint32_t *, out)) {
  uint32_t *dynamic = ol_dynamic_memory();
  uint32_t self = ol_thread_id(0), opposite = THREADS - 1 - self;
  partial[self] = self;
  dynamic[self] = 1000 * self;
  ol_barrier();
  out[self] = partial[opposite] + dynamic[opposite];
}

#ifdef __NVPTX__
// clang has no attribute that limits a C kernel's group on NVIDIA.
__asm__(".visible .entry small_groups_only(.param .u64 out) .maxntid 64, 1, 1\n"
        "{\n"
        "  .reg .b32 %self, %size;\n"
        "  .reg .b64 %own;\n"
        "  ld.param.u64 %own, [out];\n"
        "  mov.u32 %self, %tid.x;\n"
        "  mov.u32 %size, %ntid.x;\n"
        "  mad.wide.u32 %own, %self, 4, %own;\n"
        "  st.u32 [%own], %size;\n"
        "  ret;\n"
        "}");
#else
#ifdef __AMDGPU__
__attribute__((amdgpu_flat_work_group_size(1, 64)))
#endif
OL_KERNEL(small_groups_only, (uint32_t *, out)) {
  out[ol_thread_id(0)] = ol_group_size(0);
}
#endif
