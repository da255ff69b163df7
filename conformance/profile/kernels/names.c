// Kernels that matter only for their names.
#include "../hostile_name.h"
#include <kernel.h>

OL_KERNEL(_Z5scaleIfEvv) {}

#ifdef __AMDGPU__
__gpu_kernel void hostile(void) __asm__(HOSTILE_NAME);
__gpu_kernel void hostile(void) {}
#endif
