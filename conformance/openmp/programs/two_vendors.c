// Built for sm_90 and gfx90a at once. NVIDIA's image comes first.
#include "../device.h"

#include <string.h>

static cuda_sim_verdict_t add_a_hundred(const cuda_sim_launch_t *launch, void *unused) {
  (void)unused;
  int *value;
  EQUAL(launch->param_count, 2);
  memcpy(&value, (const char *)launch->arguments + launch->params[1].offset, sizeof value);
  *value += 100;
  return CUDA_SIM_DONE;
}

// Adds 1 on an AMD GPU, and 100 on an NVIDIA one.
static int add_on(int device, int value) {
  hook_cuda_launches(add_a_hundred);
#pragma omp target map(tofrom : value) device(device)
  value += 1;
  return value;
}

CASE(two_vendors, are_numbered_in_the_order_of_their_images, TWO_DEVICES) {
  EQUAL(omp_get_num_devices(), 3);
  EQUAL(add_on(0, 5), 105);
  EQUAL(add_on(1, 5), 105);
  EQUAL(add_on(2, 5), 6);
}

CASE(two_vendors, nvidia_works_without_amd, "HSA_SIM_GPUS=none") {
  expect_no_message(".");
  EQUAL(omp_get_num_devices(), 1);
  EQUAL(add_on(0, 5), 105);
}

CASE(two_vendors, amd_works_without_nvidia, NO_GPU) {
  expect_no_message(".");
  EQUAL(omp_get_num_devices(), 1);
  EQUAL(add_on(0, 5), 6);
}

CASE(two_vendors, memcpy_crosses_between_them) {
  int a[64], b[64] = {0};
  count_from(3, a, 64);
  int *on[] = {omp_target_alloc(sizeof a, 0), omp_target_alloc(2 * sizeof a, 1)};
  EQUAL(omp_target_memcpy(on[1], a, sizeof a, 0, 0, 1, HOST), 0);
  EQUAL(omp_target_memcpy(on[0], on[1], sizeof a, 0, 0, 0, 1), 0);
  EQUAL(omp_target_memcpy(on[1], on[0], sizeof a, sizeof a, 0, 1, 0), 0);
  EQUAL(omp_target_memcpy(b, on[1], sizeof a, 0, sizeof a, HOST, 1), 0);
  CHECK(counts_from(3, b, 64));
}
