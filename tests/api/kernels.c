#include <kernel.h>

OL_GLOBAL uint32_t total = 40;

OL_KERNEL(add_to_total, (uint32_t, amount)) { total += amount; }

OL_KERNEL(add, (const uint32_t *, from), (uint32_t *, to)) {
  to[ol_global_id(0)] += from[ol_global_id(0)];
}

typedef struct {
  uint32_t *target;
  uint32_t values[2];
} request;

OL_KERNEL(serve, (request, wish)) { *wish.target = wish.values[0] * wish.values[1]; }

OL_KERNEL(sixteen, (int8_t, a), (double, b), (uint16_t, c), (float, d), (int64_t, e), (uint8_t, f),
          (int, g), (int, h), (int, i), (int, j), (int, k), (int, l), (int, m), (int, n), (int, o),
          (int32_t *, out)) {
  int32_t all[] = {a, (int32_t)b, c, (int32_t)d, (int32_t)e, f, g, h, i, j, k, l, m, n, o};
  for (int index = 0; index < 15; index++)
    out[index] = all[index];
}

OL_KERNEL(shape, (uint32_t *, out)) {
  volatile uint32_t *own = (uint32_t *)ol_dynamic_memory();
  if (ol_global_id(0) + ol_global_id(1) + ol_global_id(2) == 0)
    for (int d = 0; d < 3; d++) {
      own[d] = 10 * ol_num_groups(d) + ol_group_size(d);
      out[d] = own[d];
    }
}

OL_KERNEL(trap, (uint32_t *, out)) {
  *out = 1;
  __builtin_trap();
}
