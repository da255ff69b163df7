// Prints through NVIDIA's driver. AMD's has nothing of the kind.
#include <kernel.h>

#if defined(__NVPTX__)
int vprintf(const char *format, void *arguments);
#define PRINT(format, value) vprintf(format, &value)
#elif defined(__AMDGPU__)
#define PRINT(format, value) (void)value
#else
#include <stdio.h>
#define PRINT printf
#endif

OL_KERNEL(print_number, (uint32_t, number), (uint32_t, then_trap)) {
  uint32_t printed = number;
  PRINT("the kernel has %u\n", printed);
  if (then_trap)
    __builtin_trap();
}
