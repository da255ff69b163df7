// LLVM 22's unmodified library as the client, so that the simulator answers to more than our own.
#include "client.h"

#include <OffloadAPI.h>

#define OL_OK(call) CHECK((call) == OL_SUCCESS)

static bool find_simulated_gpu(ol_device_handle_t device, void *found) {
  char name[256];
  OL_OK(olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, sizeof name, name));
  if (strcmp(name, "Simulated NVIDIA GPU (sm_90)") == 0)
    *(ol_device_handle_t *)found = device;
  return true;
}

CASE(llvm_lists_the_gpu_and_runs_a_kernel_and_constructors, .settings = {"ROCR_VISIBLE_DEVICES="}) {
  offer_host_builds();
  ol_device_handle_t gpu = NULL;
  OL_OK(olInit());
  OL_OK(olIterateDevices(find_simulated_gpu, &gpu));
  CHECK(gpu);
  size_t size;
  const char *image = read_image("cubin", &size);
  ol_program_handle_t program;
  ol_symbol_handle_t kernel, digits;
  ol_queue_handle_t queue;
  uint32_t *out;
  OL_OK(olCreateProgram(gpu, image, size, &program));
  OL_OK(olGetSymbol(program, "number", OL_SYMBOL_KIND_KERNEL, &kernel));
  OL_OK(olCreateQueue(gpu, &queue));
  OL_OK(olMemAlloc(gpu, OL_ALLOC_TYPE_MANAGED, BYTES, (void **)&out));
  ol_kernel_launch_size_args_t shape = {1, {4, 1, 1}, {WORDS / 4, 1, 1}, 0};
  OL_OK(olLaunchKernel(queue, gpu, kernel, &out, sizeof out, &shape));
  OL_OK(olSyncQueue(queue));
  for (uint32_t i = 0; i < WORDS; i++)
    CHECK(out[i] == i);

  CUdeviceptr address;
  OL_OK(olGetSymbol(program, "digits", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &digits));
  OL_OK(olGetSymbolInfo(digits, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, sizeof address, &address));
  CHECK(download_word(address) == 12);
  CHECK(counters().broken_rules == 0);
}
