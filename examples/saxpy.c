// y = a * x + y, with one thread for each element.
#include <kernel.h>

OL_KERNEL(saxpy, (float, a), (const float *, x), (float *, y)) {
  uint32_t i = ol_global_id(0);
  y[i] += a * x[i];
}
