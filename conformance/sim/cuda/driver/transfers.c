// Copies and fills, and which of them block their caller.
#include "allocations.h"
#include "printing.h"
#include "streams.h"

// A pageable source up to this size is staged at once. A larger one waits for the stream first.
#define EAGER_STAGING_BYTES (64 * KIB)

typedef enum { ANY_SIDE, HOST_SIDE, DEVICE_SIDE } side;

// One end of a transfer.
typedef struct span {
  uint64_t address;
  side side;
  allocation *range; // null for pageable memory
} span;

typedef struct transfer {
  work work;
  span to, from;
  uint64_t row_bytes, rows, pitch;
  uint32_t pattern, pattern_bytes;
  char staged[];
} transfer;

// Declares `target`, the stream.
#define ENTER_TRANSFER(function, handle)                                                           \
  TRY(driver_state(function));                                                                     \
  LOCK_MODEL_FOR_SCOPE();                                                                          \
  context *current;                                                                                \
  TRY(context_current(function, &current));                                                        \
  stream *target;                                                                                  \
  TRY(stream_find(function, handle, &target))

static CUresult locate(span *end, uint64_t size, bool is_written) {
  end->range = allocation_at(end->address);
  if (!end->range) {
    REQUIRE_VALUE(end->address && end->side != DEVICE_SIDE && !is_in_device_space(end->address));
    return CUDA_SUCCESS;
  }
  REQUIRE_VALUE(size <= end->range->end - end->address);
  REQUIRE_VALUE(!is_written || !(end->range->register_flags & CU_MEMHOSTREGISTER_READ_ONLY));
  REQUIRE_VALUE(end->side != HOST_SIDE || allocation_is_on_host(end->range) ||
                end->range->kind == MANAGED_MEMORY);
  return CUDA_SUCCESS;
}

static bool is_on_host(const span *end) { return !end->range || allocation_is_on_host(end->range); }

static CUresult run_copy(work *work) {
  const transfer *copy = (transfer *)work;
  memmove((void *)copy->to.address, (void *)copy->from.address, copy->row_bytes);
  return CUDA_SUCCESS;
}

static CUresult run_fill(work *work) {
  const transfer *fill = (transfer *)work;
  for (uint64_t row = 0; row < fill->rows; row++) {
    char *bytes = (char *)fill->to.address + row * fill->pitch;
    memcpy(bytes, &fill->pattern, fill->pattern_bytes);
    for (uint64_t done = fill->pattern_bytes; done < fill->row_bytes; done *= 2)
      memcpy(bytes + done, bytes, smaller(done, fill->row_bytes - done));
  }
  return CUDA_SUCCESS;
}

static void release_transfer(work *work) {
  allocation_end_transfer(((transfer *)work)->to.range);
  allocation_end_transfer(((transfer *)work)->from.range);
}

static transfer *new_transfer(transfer fields, CUresult (*run)(work *), uint64_t staged_bytes) {
  transfer *created = new_record(sizeof *created + staged_bytes);
  *created = fields;
  created->work = (work){.kind = WORK_TRANSFER, .run = run, .release = release_transfer};
  allocation_begin_transfer(fields.to.range);
  allocation_begin_transfer(fields.from.range);
  return created;
}

static CUresult add_and_await(stream *target, work *added) {
  context *owner = target->context;
  timeline_add(target->line, added);
  CUresult outcome = work_await(added);
  printing_flush(owner);
  return outcome;
}

static CUresult run_staging(work *work) {
  transfer *staging = (transfer *)work;
  memcpy(staging->staged, (void *)staging->from.address, staging->row_bytes);
  return CUDA_SUCCESS;
}

// Returns once the source has been read, which is before the destination is written.
static CUresult upload_pageable(stream *target, transfer fields, bool must_wait) {
  uint64_t staged_bytes = settings.execute ? fields.row_bytes : 0;
  if (!must_wait) {
    transfer *upload = new_transfer(fields, run_copy, staged_bytes);
    upload->from.address =
        (uintptr_t)memcpy(upload->staged, (void *)fields.from.address, staged_bytes);
    return stream_add(target, &upload->work);
  }
  transfer *staging = new_transfer(fields, run_staging, staged_bytes);
  transfer *upload = new_transfer(fields, run_copy, 0);
  upload->from.address = (uintptr_t)staging->staged;
  upload->work.awaited = work_retain(&staging->work); // which also keeps the staged bytes
  timeline_add(target->line, &staging->work);
  timeline_add(target->line, &upload->work);
  return work_await(&staging->work);
}

static CUresult copy(const char *function, span to, span from, size_t size, CUstream handle,
                     bool is_async) {
  ENTER_TRANSFER(function, handle);
  if (size == 0)
    return CUDA_SUCCESS;
  TRY(locate(&to, size, true));
  TRY(locate(&from, size, false));
  if (to.address < from.address + size && from.address < to.address + size)
    broken_rule("%s was given ranges that overlap", function);
  MAY_FAIL();
  counters.copies++;
  if (!stream_prepare(target))
    return CUDA_SUCCESS;
  transfer fields = {.to = to, .from = from, .row_bytes = size};
  if (!from.range && !is_on_host(&to))
    return upload_pageable(target, fields, !is_async || size > EAGER_STAGING_BYTES);
  work *added = &new_transfer(fields, run_copy, 0)->work;
  bool blocks = !is_async || !to.range || (is_on_host(&to) && is_on_host(&from));
  return blocks ? add_and_await(target, added) : stream_add(target, added);
}

static span anywhere(CUdeviceptr address) { return (span){address, ANY_SIDE, NULL}; }
static span on_device(CUdeviceptr address) { return (span){address, DEVICE_SIDE, NULL}; }
static span on_host(const void *pointer) { return (span){(uintptr_t)pointer, HOST_SIDE, NULL}; }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy(__func__, anywhere(to), anywhere(from), size, stream, true);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
  return copy(__func__, on_device(to), on_host(from), size, stream, true);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy(__func__, on_host(to), on_device(from), size, stream, true);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy(__func__, on_device(to), on_device(from), size, stream, true);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  return copy(__func__, on_device(to), on_host(from), size, NULL, false);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
  return copy(__func__, on_host(to), on_device(from), size, NULL, false);
}

static CUresult check_peer(CUdeviceptr address, CUcontext owner) {
  ENTER_DRIVER();
  TRY(context_from_handle(owner));
  TRY(context_state(owner));
  const allocation *range = allocation_at(address);
  REQUIRE_RULE(!range || range->kind != DEVICE_MEMORY || range->context == owner,
               CUDA_ERROR_INVALID_VALUE, "a peer copy names the wrong context for its memory");
  return CUDA_SUCCESS;
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_owner, CUdeviceptr from,
                           CUcontext from_owner, size_t size, CUstream stream) {
  TRY(check_peer(to, to_owner));
  TRY(check_peer(from, from_owner));
  return copy(__func__, on_device(to), on_device(from), size, stream, true);
}

static CUresult fill(const char *function, CUdeviceptr address, size_t pitch, uint32_t pattern,
                     uint32_t pattern_bytes, size_t width, size_t rows, CUstream handle) {
  ENTER_TRANSFER(function, handle);
  if (width == 0 || rows == 0)
    return CUDA_SUCCESS;
  unsigned __int128 row_bytes = (unsigned __int128)width * pattern_bytes;
  unsigned __int128 extent = (unsigned __int128)pitch * (rows - 1) + row_bytes;
  REQUIRE_VALUE(address % pattern_bytes == 0 && row_bytes <= UINT64_MAX && extent <= UINT64_MAX);
  REQUIRE_VALUE(rows == 1 || (pitch % pattern_bytes == 0 && pitch >= row_bytes));
  transfer fields = {.to = on_device(address),
                     .row_bytes = row_bytes,
                     .rows = rows,
                     .pitch = pitch,
                     .pattern = pattern,
                     .pattern_bytes = pattern_bytes};
  TRY(locate(&fields.to, extent, true));
  // A fill is a kernel of the driver's, so it reaches only what the stream's kernels do.
  const allocation *range = fields.to.range;
  REQUIRE_VALUE(range->kind != DEVICE_MEMORY ||
                target->context->reachable_devices >> range->context->device->ordinal & 1);
  MAY_FAIL();
  counters.fills++;
  if (!stream_prepare(target))
    return CUDA_SUCCESS;
  return stream_add(target, &new_transfer(fields, run_fill, 0)->work);
}

#define DEFINE_FILLS(bits, type)                                                                   \
  CUresult cuMemsetD##bits##Async(CUdeviceptr to, type value, size_t count, CUstream stream) {     \
    return fill(__func__, to, 0, value, sizeof value, count, 1, stream);                           \
  }                                                                                                \
  CUresult cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, type value, size_t width,        \
                                    size_t rows, CUstream stream) {                                \
    return fill(__func__, to, pitch, value, sizeof value, width, rows, stream);                    \
  }

DEFINE_FILLS(8, unsigned char)
DEFINE_FILLS(16, unsigned short)
DEFINE_FILLS(32, unsigned)
