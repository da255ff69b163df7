// Prints one of everything. Built against LLVM's OffloadPrint.hpp and against ours.
#include <OffloadPrint.hpp>

#ifdef OL_PRINT_WITHOUT_LLVM
#include <iostream>
#define OUT std::cout
#else
#define OUT llvm::outs()
#endif

static_assert(is_handle_v<ol_queue_handle_t> && !is_handle<int *>::value);

int main() {
  ol_error_struct_t Failure = {OL_ERRC_NOT_FOUND, "details"};
  ol_result_t Failed = &Failure, Worked = OL_SUCCESS;
  OUT << Failed << ' ' << Worked << ' ' << OL_ALLOC_TYPE_MANAGED << ' ' << OL_MEM_INFO_LAST << '\n';
  OUT << OL_DEVICE_FP_CAPABILITY_FLAG_FMA << ol_code_location_t{"main", nullptr, 1, 2} << '\n';

  ol_queue_handle_t Queue = nullptr;
  auto Device = reinterpret_cast<ol_device_handle_t>(0x10);
  auto Kernel = reinterpret_cast<ol_symbol_handle_t>(0x20);
  const void *Data = &Failure;
  size_t Size = 16;
  const ol_kernel_launch_size_args_t Shape = {1, {2, 3, 4}, {5, 6, 7}, 8}, *ShapePointer = &Shape;
  ol_launch_kernel_params_t Launch = {&Queue, &Device, &Kernel, &Data, &Size, &ShapePointer};
  OUT << &Launch << '\n';

  ol_host_function_cb_t Callback = nullptr;
  void *Buffer = &Data;
  ol_launch_host_function_params_t Call = {&Queue, &Callback, &Buffer};
  ol_queue_handle_t *QueuePointer = &Queue;
  ol_create_queue_params_t Create = {&Device, &QueuePointer};
  ol_mem_info_t Property = OL_MEM_INFO_BASE;
  ol_get_mem_info_params_t Query = {&Data, &Property, &Size, &Buffer};
  OUT << &Call << '\n' << &Create << '\n' << &Query << '\n';

  bool Yes = true;
  float Time = 20.5f;
  printTagged(OUT, &Yes, OL_QUEUE_INFO_EMPTY, 1);
  printTagged(OUT, &Queue, OL_EVENT_INFO_QUEUE, 8);
  printTagged(OUT, "name", OL_DEVICE_INFO_NAME, 5);
  printTagged(OUT, &Shape.NumGroups, OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION, 12);
  printTagged(OUT, nullptr, OL_DEVICE_INFO_TYPE, 4);
  printTagged(OUT, &Yes, OL_DEVICE_INFO_LAST, 1);
  printPtr(OUT, &Time);
}
