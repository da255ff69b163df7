// Host kernels written without kernel.h. Both add their second argument to what the first names.
#include <stdint.h>

void add_separate(void **args) { **(uint32_t **)args[0] += *(uint32_t *)args[1]; }

void add_packed(void **args) {
  struct {
    uint32_t *target;
    uint32_t amount;
  } *packed = args[0];
  *packed->target += packed->amount;
}
