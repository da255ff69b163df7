// Choosing a device, and the variables that say whether and how loudly to offload.
#define _GNU_SOURCE
#include "../device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

CASE(devices, are_counted_with_the_host_last) {
  EQUAL(omp_get_num_devices(), ON_GPU ? 1 : 4);
  EQUAL(omp_get_initial_device(), omp_get_num_devices());
  EQUAL(omp_get_device_num(), omp_get_num_devices());
  CHECK(region_runs_on_device());
}

// Newer releases of libomp call into the library at each barrier and task wait.
CASE(devices, work_beside_the_hosts_own_parallel_regions_and_tasks) {
  int total = 0;
#pragma omp parallel num_threads(2) reduction(+ : total)
  total++;
#pragma omp target enter data map(to : total) nowait
#pragma omp taskwait
  EQUAL(peek(&total), 2);
}

CASE(devices, tell_how_much_memory_a_team_has) {
  size_t (*limit)(int, int) = dlsym(RTLD_DEFAULT, "omp_get_gprivate_limit");
  CHECK(limit);
  CHECK(ON_GPU ? limit(DEVICE, 0) >= 32768 : limit(DEVICE, 0) == 0);
  CHECK(limit(HOST, 0) == 0 && limit(DEVICE, 1) == 0);
}

CASE(devices, the_number_of_the_host_runs_regions_in_place) {
  int x = 1;
#pragma omp target data map(to : x) device(HOST)
#pragma omp target map(to : x) device(HOST)
  x += omp_is_initial_device();
  EQUAL(x, 2);
}

CASE(devices, the_default_comes_from_the_environment, TWO_DEVICES " OMP_DEFAULT_DEVICE=1") {
  int x = 1;
#pragma omp target data map(to : x)
  CHECK(omp_target_is_present(&x, 1) && !omp_target_is_present(&x, 0));
}

#if !ON_NVIDIA
CASE(devices, need_no_cuda_driver_without_an_nvidia_image) {
  CHECK(region_runs_on_device());
  CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
  if (!dlopen("libcuda.so.1", RTLD_NOW))
    not_applicable("there is no CUDA driver that could have been loaded");
}
#endif

CASE(devices, leave_no_temporary_file) {
  expect_no_files();
  CHECK(region_runs_on_device());
}

CASE(offload, by_default_uses_a_device, "OMP_TARGET_OFFLOAD=default") {
  CHECK(region_runs_on_device());
}

CASE(offload, disabled_runs_everything_on_the_host, "OMP_TARGET_OFFLOAD=disabled") {
  int x = 1;
  EQUAL(omp_get_num_devices(), 0);
#pragma omp target data map(tofrom : x)
  x = 2;
  CHECK(x == 2 && !region_runs_on_device());
}

#if ON_GPU
CASE(offload, by_default_falls_back_without_a_gpu, "OMP_TARGET_OFFLOAD=default " NO_GPU) {
  EQUAL(omp_get_num_devices(), 0);
  CHECK(!region_runs_on_device());
}

CASE(offload, mandatory_fails_without_a_gpu, NO_GPU) {
  expect_fatal_error();
  expect_message("mandatory");
  region_runs_on_device();
}

CASE(offload, counts_only_gpus_with_an_image, ANOTHER_KIND_FIRST) {
  EQUAL(omp_get_num_devices(), 1);
  CHECK(region_runs_on_device());
}
#endif

#define INFO "omptarget device 0 info: "

static void map_samples(void) {
  int samples[25] = {0};
#pragma omp target data map(tofrom : samples)
#pragma omp target map(tofrom : samples)
  samples[0]++;
  EQUAL(samples[0], 1);
}

CASE(info, is_silent_unless_asked) {
  expect_no_message(".");
  map_samples();
}

CASE(info, names_constructs_and_arguments, "LIBOMPTARGET_INFO=1") {
  expect_message(INFO ".*settings.c:\\d+");
  expect_message(INFO "tofrom\\(samples\\)\\[100\\]");
  expect_no_message("Copying");
  map_samples();
}

CASE(info, names_mappings_that_are_found, "LIBOMPTARGET_INFO=2") {
  expect_message(INFO "Mapping exists.*samples");
  map_samples();
}

CASE(info, shows_the_table, "LIBOMPTARGET_INFO=4") {
  expect_message(INFO
                 "0x\\w{16} 0x\\w{16} 100      1           0            samples at settings.c:");
  map_samples();
}

CASE(info, names_new_and_removed_mappings, "LIBOMPTARGET_INFO=8") {
  expect_message(INFO "Creating.*samples");
  expect_message(INFO "Removing.*samples");
  map_samples();
}

CASE(info, names_launches, "LIBOMPTARGET_INFO=16") {
  expect_message("device 0 info: Launching kernel __omp_offloading_\\w+_map_samples_l\\d+");
  expect_no_message("Creating");
  map_samples();
}

CASE(info, names_copies, "LIBOMPTARGET_INFO=32") {
  expect_message(
      INFO "Copying data from host to device, HstPtr=\\w+, TgtPtr=\\w+, Size=100, Name=samples");
  expect_message(
      INFO "Copying data from device to host, TgtPtr=\\w+, HstPtr=\\w+, Size=100, Name=samples");
  map_samples();
}

CASE(info, minus_one_means_everything, "LIBOMPTARGET_INFO=-1") {
  expect_message("Launching kernel");
  expect_message("Removing");
  map_samples();
}

void __tgt_set_info_flag(uint32_t flags);
void ompx_dump_mapping_tables(void);

CASE(info, can_be_switched_on_by_the_program) {
  expect_message(INFO "Creating.*samples");
  __tgt_set_info_flag(8);
  map_samples();
}

CASE(info, the_program_can_dump_the_table) {
  int dumped[3] = {0};
  expect_message("%lx.*dumped|dumped.*%lx", (uintptr_t)dumped, (uintptr_t)dumped);
  // The table goes to standard output, which is where the runner listens to the harness.
  int output = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
#pragma omp target data map(to : dumped)
  ompx_dump_mapping_tables();
  fflush(stdout);
  dup2(output, STDOUT_FILENO);
}
