// Launches whose groups all run at once.
#include "fixture.h"

#if OL_ABI >= 23

static ol_result_t launch_together(ol_queue_handle_t on, ol_symbol_handle_t code,
                                   const ol_kernel_launch_size_args_t *shape, uint32_t *words) {
  ol_kernel_launch_prop_t properties[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, &(bool){true}}, OL_KERNEL_LAUNCH_PROP_END};
  return olLaunchKernel(on, device, code, shape, properties, 1, (void *[]){&words},
                        (size_t[]){sizeof words});
}

static uint32_t most_groups(ol_symbol_handle_t code, const ol_kernel_launch_size_args_t *shape) {
  uint32_t count = 0;
  OK(olGetKernelMaxCooperativeGroupCount(device, code, shape, &count));
  return count;
}

static ol_symbol_handle_t load_meet(void) {
  CHECK(INFO(Device, bool, device, OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT));
  return kernel_in(load("cooperative"), "meet");
}

// The simulator runs one group at a time, so this stands in for `meet`.
static cuda_sim_verdict_t meet_if_cooperative(const cuda_sim_launch_t *launched, void *unused) {
  (void)unused;
  if (strcmp(launched->name, "meet"))
    return CUDA_SIM_RUN;
  **(uint32_t *const *)launched->arguments = launched->grid[0];
  return launched->cooperative ? CUDA_SIM_DONE : CUDA_SIM_TRAP;
}

TEST(cooperative, launch_runs_the_most_groups_at_once, .needs = NVIDIA) {
  if (subject->simulated)
    set_launch_hook(meet_if_cooperative, NULL);
  ol_symbol_handle_t meet = load_meet();
  uint32_t groups = most_groups(meet, GRID(1, 256)), *arrivals = device_memory(12);
  upload(arrivals, (uint32_t[3]){0}, 12);
  OK(launch_together(NULL, meet, GRID(groups, 256), &arrivals[0]));
  OK(launch_together(queue, meet, GRID(groups, 256), &arrivals[1]));
  hold(queue);
  OK(launch_together(queue, meet, GRID(groups, 256), &arrivals[2]));
  release_hold();
  OK(olSyncQueue(queue));
  SAME_BYTES(download(arrivals, 12), ((uint32_t[]){groups, groups, groups}), 12);
}

TEST(cooperative, launch_of_one_group_more_is_refused_at_once, .needs = NVIDIA) {
  ol_symbol_handle_t meet = load_meet();
  uint32_t groups = most_groups(meet, GRID(1, 256)), *arrivals = device_memory(4);
  char limit[16], asked[16];
  sprintf(limit, "%u", groups);
  sprintf(asked, "%u", groups + 1);
  REFUSED(INVALID_ARGUMENT, launch_together(queue, meet, GRID(groups + 1, 256), arrivals), "meet",
          limit, asked);
  hold(queue);
  REFUSED(INVALID_ARGUMENT, launch_together(queue, meet, GRID(groups + 1, 256), arrivals));
  release_hold();
  check_device_works();
}

TEST(cooperative, limit_follows_group_size_and_memory, .needs = NVIDIA) {
  ol_symbol_handle_t meet = load_meet();
  uint32_t units = INFO(Device, uint32_t, device, OL_DEVICE_INFO_NUM_COMPUTE_UNITS);
  uint32_t small = most_groups(meet, GRID(1, 64)), large = most_groups(meet, GRID(1, 1024));
  CHECK(small > large && large >= units && small % units == 0 && large % units == 0);

  ol_kernel_launch_size_args_t shape = {1, {1, 1, 1}, {64, 16, 1}, 0};
  EQUAL(most_groups(meet, &shape), small);
  shape.Dimensions = 2;
  EQUAL(most_groups(meet, &shape), large);
  shape.Dimensions = 1;
  shape.DynSharedMemory = 40 * KIB;
  uint32_t with_memory = most_groups(meet, &shape);
  CHECK(with_memory >= units && with_memory < small);
}

#endif
