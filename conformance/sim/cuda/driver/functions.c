#include "functions.h"

// Registers go to warps in steps, from the file of one of a multiprocessor's partitions.
enum { PARTITIONS = 4, WARP_REGISTER_STEP = 256, SHARED_STEP_BYTES = 128 };

static uint32_t resident_warps(const function *of) {
  uint64_t registers = round_up((uint64_t)of->kernel->registers * WARP_THREADS, WARP_REGISTER_STEP);
  uint32_t most = MULTIPROCESSOR_THREADS / WARP_THREADS;
  REQUIRE(registers > 0, most);
  return smaller(most, MULTIPROCESSOR_REGISTERS / PARTITIONS / registers * PARTITIONS);
}

uint32_t function_register_limit(const function *of) {
  return smaller(MOST_BLOCK_THREADS, resident_warps(of) * WARP_THREADS);
}

static uint32_t most_threads(const function *of) {
  uint32_t declared = of->kernel->most_threads;
  return smaller(function_register_limit(of), declared ? declared : MOST_BLOCK_THREADS);
}

uint32_t function_resident_blocks(const function *of, uint32_t threads, uint64_t dynamic_bytes) {
  REQUIRE(threads <= most_threads(of) && dynamic_bytes <= of->most_dynamic_shared_bytes, 0);
  uint64_t shared = of->kernel->shared_bytes + dynamic_bytes + RESERVED_SHARED_BYTES;
  uint64_t by_shared = MULTIPROCESSOR_SHARED_BYTES / round_up(shared, SHARED_STEP_BYTES);
  uint64_t by_warps = resident_warps(of) / (round_up(threads, WARP_THREADS) / WARP_THREADS);
  return smaller(MULTIPROCESSOR_BLOCKS, smaller(by_shared, by_warps));
}

CUresult cuFuncLoad(CUfunction function) {
  ENTER_CONTEXT();
  REQUIRE_VERSION(12040);
  return function_load(function);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
  ENTER_DRIVER();
  REQUIRE_VERSION(12040);
  TRY(function_check(function));
  REQUIRE_VALUE(offset && index < function->kernel->param_count);
  if (size)
    *size = function->kernel->params[index].size;
  ANSWER(offset, function->kernel->params[index].offset);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(value);
  TRY(function_load(function));
  switch (attribute) {
  case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    ANSWER(value, most_threads(function));
  case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
    ANSWER(value, function->kernel->shared_bytes);
  case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
    ANSWER(value, function->kernel->local_bytes);
  case CU_FUNC_ATTRIBUTE_NUM_REGS:
    ANSWER(value, function->kernel->registers);
  case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
    ANSWER(value, function->most_dynamic_shared_bytes);
  default:
    return NOT_MODELLED("attribute", attribute);
  }
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  ENTER_CONTEXT();
  TRY(function_load(function));
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          NOT_MODELLED("attribute", attribute));
  REQUIRE_VALUE(value >= 0 && value + function->kernel->shared_bytes <= MOST_SHARED_BYTES);
  function->most_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t dynamic_bytes) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(blocks && threads > 0);
  TRY(function_load(function));
  ANSWER(blocks, function_resident_blocks(function, threads, dynamic_bytes));
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction function,
                                          CUoccupancyB2DSize bytes_for_block, size_t dynamic_bytes,
                                          int limit) {
  ENTER_CONTEXT();
  REQUIRE_VALUE(grid && block && limit >= 0);
  REQUIRE_RULE(!bytes_for_block, CUDA_ERROR_NOT_SUPPORTED,
               "shared memory that depends on the block size is not modelled");
  TRY(function_load(function));
  uint32_t largest = smaller(most_threads(function), limit ? limit : MOST_BLOCK_THREADS);
  uint32_t best_threads = 0, best_blocks = 0;
  for (uint32_t step = round_up(largest, WARP_THREADS); step > 0; step -= WARP_THREADS) {
    uint32_t threads = smaller(step, largest);
    uint32_t blocks = function_resident_blocks(function, threads, dynamic_bytes);
    if (threads * blocks > best_threads * best_blocks) {
      best_threads = threads;
      best_blocks = blocks;
    }
  }
  *grid = best_blocks * MULTIPROCESSORS;
  ANSWER(block, best_threads);
}
