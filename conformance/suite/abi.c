#include "abi.h"

#if OL_ABI == 22
ol_result_t launch_on(ol_queue_handle_t on, ol_device_handle_t target, ol_symbol_handle_t code,
                      const ol_kernel_launch_size_args_t *shape, const argument *arguments) {
  _Alignas(16) char packed[64 * KIB];
  size_t size = 0;
  for (const argument *next = arguments; next->value; next++) {
    while (size % next->alignment)
      packed[size++] = 0;
    CHECK(size + next->size <= sizeof packed);
    memcpy(packed + size, next->value, next->size);
    size += next->size;
  }
  ol_result_t result = olLaunchKernel(on, target, code, size ? packed : NULL, size, shape);
  explicit_bzero(packed, size);
  return result;
}
#else
ol_result_t launch_on(ol_queue_handle_t on, ol_device_handle_t target, ol_symbol_handle_t code,
                      const ol_kernel_launch_size_args_t *shape, const argument *arguments) {
  void *values[5];
  size_t sizes[5], count = 0;
  for (; arguments[count].value; count++) {
    values[count] = arguments[count].value;
    sizes[count] = arguments[count].size;
  }
  ol_result_t result = olLaunchKernel(on, target, code, shape, NULL, count, count ? values : NULL,
                                      count ? sizes : NULL);
  for (size_t i = 0; i < count; i++) {
    explicit_bzero(values[i], sizes[i]);
    values[i] = NULL;
  }
  return result;
}
#endif
