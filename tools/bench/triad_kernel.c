// STREAM's triad, with one thread for each element.
#include <kernel.h>

OL_KERNEL(triad, (double *, a), (const double *, b), (const double *, c), (double, scalar)) {
  uint32_t i = ol_global_id(0);
  a[i] = b[i] + scalar * c[i];
}
