#include <kernel.h>

OL_KERNEL(hit_trap) { __builtin_trap(); }

OL_KERNEL(write_astray, (uint32_t *, unmapped)) { *unmapped = 1; }
