// Calls a function that nothing defines.
#include <kernel.h>

void nowhere_defined(void);

OL_KERNEL(call_it, (uint32_t, times)) {
  while (times--)
    nowhere_defined();
}
