// The program's own work on an interop object's stream. A hook stands in for the regions.
#include "../device.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static omp_interop_t object;
static void *stream;
static int *word;  // On the device.
static char order; // What the depend clauses name.
static atomic_bool is_open;
static int seen_by_region;

static void wait_until_open(void *unused) {
  (void)unused;
  while (!is_open)
    usleep(1000);
}

static void delay(void *unused) {
  (void)unused;
  usleep(50000);
}

static void store_on_stream(void (*first)(void *), unsigned value) {
  DRIVER(cuLaunchHostFunc, stream, first, NULL);
  DRIVER(cuMemsetD32Async, word, value, 1, stream);
}

static cuda_sim_verdict_t look_and_add_one(const cuda_sim_launch_t *launch, void *unused) {
  (void)launch;
  seen_by_region = *word;
  delay(unused);
  *word = seen_by_region + 1;
  return CUDA_SIM_DONE;
}

static void dependent_region(void) {
#pragma omp target nowait depend(inout : order) map(to : order)
  order++;
}

static void set_up(void) {
  hook_cuda_launches(look_and_add_one);
  word = omp_target_alloc(sizeof *word, 0);
#pragma omp interop init(targetsync : object)
  int error = -1;
  stream = omp_get_interop_ptr(object, omp_ipr_targetsync, &error);
  CHECK(stream && error == omp_irc_success);
}

CASE(nvidia_interop, gives_the_device_its_context_and_a_stream, TWO_DEVICES) {
#pragma omp interop init(target, targetsync : object) device(1)
  int error = -1;
  EQUAL(omp_get_interop_int(object, omp_ipr_fr_id, &error), 1);
  CHECK(!strcmp(omp_get_interop_str(object, omp_ipr_fr_name, &error), "cuda"));
  EQUAL(omp_get_interop_ptr(object, omp_ipr_device, &error), 1);
  void *primary;
  DRIVER(cuDevicePrimaryCtxRetain, &primary, 1);
  CHECK(omp_get_interop_ptr(object, omp_ipr_device_context, &error) == primary);
  CHECK(omp_get_interop_ptr(object, omp_ipr_targetsync, &error) && error == omp_irc_success);
}

CASE(nvidia_interop, use_orders_the_stream_with_regions_both_ways) {
  set_up();
  store_on_stream(delay, 10);
#pragma omp interop use(object) depend(inout : order)
  dependent_region();
#pragma omp interop use(object) depend(inout : order)
  EQUAL(seen_by_region, 10);
  EQUAL(read_device(word), 11);
}

CASE(nvidia_interop, use_with_nowait_holds_back_only_dependent_regions) {
  set_up();
  store_on_stream(wait_until_open, 20);
#pragma omp interop use(object) depend(inout : order) nowait
  dependent_region();
  delay(NULL);
  is_open = true;
#pragma omp taskwait
  EQUAL(seen_by_region, 20);
}

CASE(nvidia_interop, later_stream_work_follows_the_dependences_of_a_nowait_use) {
  set_up();
  dependent_region();
#pragma omp interop use(object) depend(inout : order) nowait
  DRIVER(cuMemsetD32Async, word, 30u, 1, stream);
#pragma omp interop destroy(object)
#pragma omp taskwait
  EQUAL(read_device(word), 30);
}

CASE(nvidia_interop, destroy_waits_for_the_stream_or_has_its_task_wait) {
  set_up();
  store_on_stream(delay, 40);
#pragma omp interop destroy(object)
  EQUAL(*word, 40);
  set_up();
  store_on_stream(wait_until_open, 50);
#pragma omp interop destroy(object) nowait
  is_open = true;
#pragma omp taskwait
  EQUAL(*word, 50);
}
