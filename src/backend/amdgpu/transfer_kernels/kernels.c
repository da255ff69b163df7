// The library's own kernels. `cargo xtask embed` compiles them into kernels.bundle.
#include <stddef.h>
#include <stdint.h>

#define KERNEL __attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(1, GROUP_SIZE))) void
#define GLOBAL __attribute__((address_space(1)))

enum { GROUP_SIZE = 64, VECTOR = 16 };

typedef uint32_t vector __attribute__((ext_vector_type(4), may_alias));
typedef vector unaligned_vector __attribute__((aligned(1)));

// A range, as whole aligned vectors and the bytes on either side of them.
typedef struct parts {
  size_t head, vectors, tail_start;
} parts;

static parts split(const GLOBAL uint8_t *start, size_t size) {
  size_t to_boundary = -(uintptr_t)start % VECTOR, head = size < to_boundary ? size : to_boundary;
  size_t vectors = (size - head) / VECTOR;
  return (parts){head, vectors, head + vectors * VECTOR};
}

static size_t thread_id(void) {
  return __builtin_amdgcn_workgroup_id_x() * GROUP_SIZE + __builtin_amdgcn_workitem_id_x();
}

KERNEL copy(GLOBAL uint8_t *restrict to, const GLOBAL uint8_t *restrict from, size_t size,
            size_t threads) {
  parts range = split(to, size);
  size_t id = thread_id();
  if (id < range.head)
    to[id] = from[id];
  if (range.tail_start + id < size)
    to[range.tail_start + id] = from[range.tail_start + id];
  GLOBAL vector *target = (GLOBAL vector *)(to + range.head);
  const GLOBAL unaligned_vector *source = (const GLOBAL unaligned_vector *)(from + range.head);
  for (size_t i = id; i < range.vectors; i += threads)
    target[i] = source[i];
}

static void fill_byte(GLOBAL uint8_t *byte, uint32_t word) {
  *byte = word >> (uintptr_t)byte % sizeof word * 8;
}

// Each aligned word is to read `word`.
KERNEL fill(GLOBAL uint8_t *to, size_t word, size_t size, size_t threads) {
  parts range = split(to, size);
  size_t id = thread_id();
  if (id < range.head)
    fill_byte(to + id, word);
  if (range.tail_start + id < size)
    fill_byte(to + range.tail_start + id, word);
  GLOBAL vector *target = (GLOBAL vector *)(to + range.head);
  for (size_t i = id; i < range.vectors; i += threads)
    target[i] = (uint32_t)word;
}
