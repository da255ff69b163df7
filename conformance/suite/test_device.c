// Platforms, devices and their properties.
#include "fixture.h"
#include <unistd.h>

#define WORD(property) INFO(Device, uint32_t, device, OL_DEVICE_INFO_##property)
#define WIDE(property) INFO(Device, uint64_t, device, OL_DEVICE_INFO_##property)
#define FLAG(property) INFO(Device, bool, device, OL_DEVICE_INFO_##property)

typedef struct listing {
  size_t stop_after;
  size_t count;
  ol_device_handle_t devices[256];
} listing;

static bool add_to_listing(ol_device_handle_t found, void *data) {
  listing *list = data;
  list->devices[list->count++] = found;
  return list->count < list->stop_after;
}

static listing list_devices(size_t stop_after) {
  listing list = {.stop_after = stop_after};
  OK(olIterateDevices(add_to_listing, &list));
  return list;
}

static const char *platform_text(ol_platform_info_t property) {
  static char text[256];
  OK(olGetPlatformInfo(platform_of(device), property, sizeof text, text));
  return text;
}

TEST(device, list_is_stable_with_the_host_last) {
  listing first = list_devices(256), second = list_devices(256);
  EQUAL(first.count, second.count);
  SAME_BYTES(first.devices, second.devices, sizeof first.devices);
  for (size_t i = 0; i < first.count; i++)
    EQUAL(backend_of(first.devices[i]) == OL_PLATFORM_BACKEND_HOST, i >= subject->gpus);
}

TEST(device, listing_stops_when_asked) { EQUAL(list_devices(1).count, 1); }

static void check_host_works_without_the_gpu(void) {
  options.device = "host";
  OK(init());
  find_devices();
  CHECK(!device_of(subject->backend, 0));
  uint32_t source = 7, target = 0;
  OK(olMemcpy(NULL, &target, host, &source, host, sizeof target));
  EQUAL(target, 7);
  OK(olShutDown());
}

TEST(device, host_is_listed_without_a_gpu, .bare = true, .needs = SIMULATOR,
     .simulator = {"GPUS", "none"}) {
  check_host_works_without_the_gpu();
}

TEST(device, host_is_listed_without_a_kernel_driver, .bare = true, .needs = SIMULATOR,
     .simulator = {"GPUS", "no-driver"}) {
  check_host_works_without_the_gpu();
}

TEST(device, host_is_listed_when_gpus_are_hidden, .bare = true, .needs = SIMULATOR,
     .settings = {"ROCR_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES="}) {
  check_host_works_without_the_gpu();
}

TEST(device, host_is_listed_when_the_driver_fails, .bare = true, .needs = SIMULATOR,
     .simulator = {"GPUS", "nonsense"}) {
  check_host_works_without_the_gpu();
}

TEST(device, driver_starts_on_first_use, .bare = true, .needs = SIMULATOR) {
  OK(init());
  EQUAL(read_counters().fallible_calls, 0);
  find_devices();
  COMPARE(read_counters().fallible_calls, >, 0);
  OK(olShutDown());
}

TEST(device, order_follows_the_driver, .needs = SIMULATOR | AMD,
     .settings = {"HSA_SIM_GPUS=gfx906,gfx942,gfx90a", "ROCR_VISIBLE_DEVICES=2,0"}) {
  SAME_TEXT(device_text(gpu(0), OL_DEVICE_INFO_NAME), "gfx90a");
  SAME_TEXT(device_text(gpu(1), OL_DEVICE_INFO_NAME), "gfx906");
  CHECK(!device_of(subject->backend, 2));
}

TEST(device, order_follows_cuda_visible_devices, .needs = SIMULATOR | NVIDIA,
     .settings = {"CUDA_SIM_GPUS=sm_70,sm_80,sm_90", "CUDA_VISIBLE_DEVICES=2,0"}) {
  check_fit("sm_90", "y-");
  check_fit("sm_70", "-y");
  CHECK(!device_of(subject->backend, 2));
}

TEST(device, gpus_have_different_uids, .needs = TWO_GPUS) {
  char uid[256];
  OK(olGetDeviceInfo(device, OL_DEVICE_INFO_UID, sizeof uid, uid));
  CHECK(strcmp(uid, device_text(another_gpu(), OL_DEVICE_INFO_UID)));
}

TEST(device, platform_describes_itself) {
  SAME_TEXT(platform_text(OL_PLATFORM_INFO_VENDOR_NAME), "Unknown platform vendor");
  SAME_TEXT(platform_text(OL_PLATFORM_INFO_VERSION), "v0.0.1");
  const char *name = platform_text(OL_PLATFORM_INFO_NAME);
  CHECK(*name);
  if (device != host)
    SAME_TEXT(name, on_cuda() ? "CUDA" : "AMDGPU");
}

TEST(device, gpu_identifies_itself, .needs = GPU) {
  EQUAL(INFO(Device, ol_device_type_t, device, OL_DEVICE_INFO_TYPE), OL_DEVICE_TYPE_GPU);
  bool amd = subject->backend == OL_PLATFORM_BACKEND_AMDGPU;
  EQUAL(WORD(VENDOR_ID), amd ? 4130 : 4318);
  const char *uid = device_text(device, OL_DEVICE_INFO_UID);
  CHECK(strstr(uid, amd ? "AMDGPU-" : "CUDA-") == uid);
  if (amd) {
    CHECK(!strncmp(subject->name, "gfx", 3));
    unsigned major, minor;
    EQUAL(sscanf(device_text(device, OL_DEVICE_INFO_DRIVER_VERSION), "%u.%u", &major, &minor), 2);
  } else {
    SAME_TEXT(device_text(device, OL_DEVICE_INFO_VENDOR), "NVIDIA");
    SAME_TEXT(device_text(device, OL_DEVICE_INFO_PRODUCT_NAME), subject->name);
    COMPARE(atoi(device_text(device, OL_DEVICE_INFO_DRIVER_VERSION)), >=, 12000);
  }
}

TEST(device, limits_are_consistent) {
  ol_dimensions_t group =
      INFO(Device, ol_dimensions_t, device, OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION);
  ol_dimensions_t grid =
      INFO(Device, ol_dimensions_t, device, OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION);
  COMPARE(WORD(MAX_WORK_GROUP_SIZE), >=, group.x);
  COMPARE(WORD(MAX_WORK_SIZE), >=, WORD(MAX_WORK_GROUP_SIZE));
  CHECK(group.x >= 256 && group.y >= 64 && group.z >= 64);
  CHECK(grid.x >= group.x && grid.y >= group.y && grid.z >= group.z);
  COMPARE(WORD(NUM_COMPUTE_UNITS), >, 0);
  EQUAL(WORD(ADDRESS_BITS), 64);
  COMPARE(WIDE(GLOBAL_MEM_SIZE), >, MIB);
  EQUAL(WIDE(MAX_MEM_ALLOC_SIZE), WIDE(GLOBAL_MEM_SIZE));
  COMPARE(WIDE(WORK_GROUP_LOCAL_MEM_SIZE), >=, 16 * KIB);
}

TEST(device, arithmetic_is_described) {
  ol_device_fp_capability_flags_t usual =
      OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST | OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN;
  EQUAL(WORD(SINGLE_FP_CONFIG) & usual, usual);
  EQUAL(WORD(DOUBLE_FP_CONFIG) & usual, usual);
  for (int width = OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR;
       width < OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF; width++)
    COMPARE(INFO(Device, uint32_t, device, width), >=, 1);
  EQUAL(WORD(NATIVE_VECTOR_WIDTH_HALF), 0);
#if OL_ABI >= 23
  CHECK(FLAG(SINGLE_FP_SUPPORT) && FLAG(DOUBLE_FP_SUPPORT));
  EQUAL(FLAG(HALF_FP_SUPPORT), WORD(HALF_FP_CONFIG) != 0);
#endif
}

TEST(device, host_has_real_properties) {
  EQUAL(list_devices(256).count, subject->gpus + 1);
  EQUAL(INFO(Device, ol_device_type_t, host, OL_DEVICE_INFO_TYPE), OL_DEVICE_TYPE_HOST);
  EQUAL(INFO(Device, uint32_t, host, OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE), 1024);
  EQUAL(INFO(Device, uint64_t, host, OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE), 64 * KIB);
  uint32_t units = INFO(Device, uint32_t, host, OL_DEVICE_INFO_NUM_COMPUTE_UNITS);
  CHECK(units >= 1 && units <= sysconf(_SC_NPROCESSORS_CONF));
  uint64_t memory = INFO(Device, uint64_t, host, OL_DEVICE_INFO_GLOBAL_MEM_SIZE);
  COMPARE(memory, >, 64 * MIB);
  COMPARE(memory, <=, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}
