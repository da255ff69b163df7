// A program that only moves data, so that its image has no kernel.
#include "../device.h"

CASE(no_kernels, data_reaches_the_device) {
  int x = 5;
  CHECK(omp_get_num_devices() > 0);
#pragma omp target data map(tofrom : x)
  {
    EQUAL(peek(&x), 5);
    poke(&x, 6);
  }
  EQUAL(x, 6);
}
