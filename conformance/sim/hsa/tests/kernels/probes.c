// Small kernels through which the tests watch the runtime. All take the same two arguments.
#include <gpuintrin.h>
#include <stdint.h>

#define PROBE(name) __gpu_kernel void name(volatile uint64_t *words, uint64_t value)

__attribute__((visibility("protected"))) uint64_t exported = 42;
// Needs a relocation.
__attribute__((visibility("protected"))) uint64_t *pointer_to_exported = &exported;

PROBE(store) { *words = value; }

PROBE(add_exported) { *words = *pointer_to_exported + value; }

// words[0] counts the entries that follow it.
PROBE(append) { words[1 + __atomic_fetch_add(words, 1, __ATOMIC_SEQ_CST)] = value; }

// Says in words[1] that it is running.
PROBE(await) {
  words[1] = 1;
  while (__atomic_load_n(words, __ATOMIC_ACQUIRE) != value) {
  }
}

PROBE(read_clock) { words[value] = __builtin_amdgcn_s_memrealtime(); }

PROBE(use_scratch) {
  volatile uint64_t squares[32];
  for (uint64_t i = 0; i < 32; i++)
    squares[i] = i * i;
  *words = squares[value];
}

PROBE(trap) {
  if (*words != value)
    __builtin_trap();
}
