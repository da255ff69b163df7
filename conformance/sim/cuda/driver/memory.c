// Allocating, registering and freeing memory, and asking about pointers.
#include "allocations.h"
#include "capture.h"
#include "streams.h"

#include <sys/mman.h>

static CUresult allocate(context *owner, allocation_kind kind, size_t size, void *result) {
  REQUIRE_VALUE(result && size > 0);
  TRY(capture_permits_call());
  MAY_FAIL();
  const allocation *created = allocation_create(owner, kind, size, NULL);
  REQUIRE(created, CUDA_ERROR_OUT_OF_MEMORY);
  memcpy(result, &created->begin, sizeof created->begin);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *result, size_t size) {
  ENTER_CONTEXT();
  return allocate(current, DEVICE_MEMORY, size, result);
}

CUresult cuMemAllocAsync(CUdeviceptr *result, size_t size, CUstream handle) {
  ENTER_DRIVER();
  FIND_STREAM(target, handle);
  return allocate(target->context, DEVICE_MEMORY, size, result);
}

CUresult cuMemAllocManaged(CUdeviceptr *result, size_t size, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  return allocate(current, MANAGED_MEMORY, size, result);
}

CUresult cuMemHostAlloc(void **result, size_t size, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE_FLAGS(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  return allocate(current, PINNED_MEMORY, size, result);
}

CUresult cuMemAllocHost(void **result, size_t size) { return cuMemHostAlloc(result, size, 0); }

static CUresult find_freeable(const char *function, uint64_t address, bool pinned,
                              allocation **found) {
  allocation *range = allocation_at(address);
  bool is_freeable = range && range->begin == address &&
                     (pinned ? range->kind == PINNED_MEMORY
                             : range->kind == DEVICE_MEMORY || range->kind == MANAGED_MEMORY);
  REQUIRE_RULE(is_freeable, CUDA_ERROR_INVALID_VALUE,
               "%s: %#" PRIx64 " is not the start of a live allocation of that kind", function,
               address);
  ANSWER(found, range);
}

static CUresult free_after_waiting(const char *function, uint64_t address, bool pinned) {
  if (address == 0)
    return CUDA_SUCCESS;
  allocation *freed;
  TRY(capture_permits_call());
  TRY(find_freeable(function, address, pinned, &freed));
  TRY(work_await_context(freed->context));
  TRY(find_freeable(function, address, pinned, &freed));
  if (freed->transfers > 0)
    broken_rule("%s was given memory that an unfinished copy or fill uses", function);
  allocation_remove(freed);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  ENTER_CONTEXT();
  return free_after_waiting(__func__, address, false);
}

CUresult cuMemFreeHost(void *pointer) {
  ENTER_CONTEXT();
  return free_after_waiting(__func__, (uintptr_t)pointer, true);
}

typedef struct ordered_free {
  work work;
  allocation *freed;
} ordered_free;

static void finish_ordered_free(work *work) {
  allocation_end_transfer(((ordered_free *)work)->freed);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  ENTER_DRIVER();
  FIND_STREAM(target, handle);
  allocation *freed;
  TRY(find_freeable(__func__, address, false, &freed));
  ordered_free *added = new_record(sizeof *added);
  *added = (ordered_free){{.release = finish_ordered_free}, freed};
  allocation_begin_transfer(freed);
  allocation_remove(freed);
  stream_prepare(target);
  return stream_add(target, &added->work);
}

CUresult cuMemHostRegister(void *pointer, size_t size, unsigned flags) {
  ENTER_CONTEXT();
  REQUIRE_FLAGS(flags, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                           CU_MEMHOSTREGISTER_READ_ONLY);
  uint64_t begin = (uintptr_t)pointer, offset = begin % PAGE_BYTES;
  REQUIRE_VALUE(pointer && size > 0 && size < UINT64_MAX - begin);
  const allocation *known = allocation_overlapping(begin, size);
  REQUIRE_VALUE(!known || known->kind == REGISTERED_MEMORY);
  REQUIRE(!known, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  MAY_FAIL();
  // As pinning does, this fails on pages that are unmapped or cannot be written.
  int access = flags & CU_MEMHOSTREGISTER_READ_ONLY ? MADV_POPULATE_READ : MADV_POPULATE_WRITE;
  REQUIRE_VALUE(madvise((void *)(begin - offset), offset + size, access) == 0);
  allocation_adopt(current, REGISTERED_MEMORY, begin, size)->register_flags = flags;
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer) {
  ENTER_CONTEXT();
  allocation *range = allocation_at((uintptr_t)pointer);
  REQUIRE(range && range->kind == REGISTERED_MEMORY, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  REQUIRE_VALUE(range->begin == (uintptr_t)pointer);
  if (range->transfers > 0)
    broken_rule("%s was given memory that an unfinished copy or fill uses", __func__);
  allocation_remove(range);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *result, void *pointer, unsigned flags) {
  ENTER_CONTEXT();
  const allocation *range = allocation_at((uintptr_t)pointer);
  REQUIRE_VALUE(result && flags == 0 && range);
  REQUIRE_VALUE(range->kind == PINNED_MEMORY ||
                range->register_flags & CU_MEMHOSTREGISTER_DEVICEMAP);
  ANSWER(result, (uintptr_t)pointer);
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(free_bytes && total_bytes);
  *total_bytes = settings.gpu_memory_bytes;
  ANSWER(free_bytes, settings.gpu_memory_bytes - current->device->used_bytes);
}

// An unknown pointer has a zero for every attribute but its device.
#define POINTER_ATTRIBUTE(name, type, ...)                                                         \
  case CU_POINTER_ATTRIBUTE_##name:                                                                \
    ANSWER((type *)value, range ? (type)(__VA_ARGS__) : 0)

static CUresult get_pointer_attribute(CUpointer_attribute attribute, void *value,
                                      uint64_t address) {
  const allocation *range = allocation_at(address);
  bool on_host = range && allocation_is_on_host(range);
  switch (attribute) {
    POINTER_ATTRIBUTE(CONTEXT, CUcontext, range->context);
    POINTER_ATTRIBUTE(MEMORY_TYPE, unsigned, on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    POINTER_ATTRIBUTE(DEVICE_POINTER, CUdeviceptr, address);
    POINTER_ATTRIBUTE(HOST_POINTER, void *, on_host || range->kind == MANAGED_MEMORY ? address : 0);
    POINTER_ATTRIBUTE(BUFFER_ID, unsigned long long, range->id);
    POINTER_ATTRIBUTE(IS_MANAGED, unsigned, range->kind == MANAGED_MEMORY);
    POINTER_ATTRIBUTE(RANGE_START_ADDR, CUdeviceptr, range->begin);
    POINTER_ATTRIBUTE(RANGE_SIZE, size_t, range->end - range->begin);
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    ANSWER((int *)value, range ? range->context->device->ordinal : CU_DEVICE_INVALID);
  default:
    return NOT_MODELLED("attribute", attribute);
  }
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
  ENTER_DRIVER();
  REQUIRE_VALUE(count > 0 && attributes && values);
  for (unsigned i = 0; i < count; i++) {
    REQUIRE_VALUE(values[i]);
    TRY(get_pointer_attribute(attributes[i], values[i], address));
  }
  return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice destination,
                            CUstream handle) {
  ENTER_CONTEXT();
  FIND_STREAM(target, handle);
  const allocation *range = allocation_at(address);
  REQUIRE_VALUE(range && range->kind == MANAGED_MEMORY && size > 0 && size <= range->end - address);
  REQUIRE(destination == CU_DEVICE_CPU || device_at(destination), CUDA_ERROR_INVALID_DEVICE);
  MAY_FAIL();
  counters.prefetches++;
  return stream_prepare(target) ? stream_add(target, new_record(sizeof(work))) : CUDA_SUCCESS;
}
