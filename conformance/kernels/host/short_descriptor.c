// A kernel as kernel.h described it before there was `try_group`.
#include <kernel.h>

static void run_group(const void *args, const ol_host_group_t *group) {
  ol_atomic_add(*(uint32_t *const *)args, group->group_id[0] * group->group_size[0]);
}

static const ol_host_param_t params[] = {{0, sizeof(uint32_t *)}};

const struct {
  uint32_t version;
  uint32_t num_params;
  const ol_host_param_t *params;
  void (*run_group)(const void *args, const ol_host_group_t *group);
} ol_kernel_add_first_ids = {1, 1, params, run_group};
