// Built for gfx906, gfx90a and the host device at once.
#include "../device.h"

static void check_devices(int gpus) {
  EQUAL(omp_get_num_devices(), gpus + 4);
  int gpus_seen = 0;
  for (int device = 0; device < gpus + 4; device++) {
#pragma omp target map(tofrom : gpus_seen) device(device)
    {
#ifdef __gfx90a__
      gpus_seen += 1;
#else
      gpus_seen += 100 * omp_is_initial_device();
#endif
    }
  }
  EQUAL(gpus_seen, gpus);
}

CASE(several_images, each_device_runs_its_own) { check_devices(1); }

CASE(several_images, the_host_devices_remain_without_a_gpu, "HSA_SIM_GPUS=none") {
  check_devices(0);
}
