// The kernels of pipeline.c.
#include <kernel.h>

OL_KERNEL(square, (const float *, x), (float *, y)) {
  uint32_t i = ol_global_id(0);
  y[i] += x[i] * x[i];
}

OL_KERNEL(smooth, (const float *, x), (float *, y)) {
  uint32_t i = ol_global_id(0);
  for (uint32_t step = 0; step < 8; step++)
    y[i] += x[i ^ step] / 8;
}
