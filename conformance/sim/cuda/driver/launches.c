// Checking a launch against its kernel, and putting it in a stream.
#include "functions.h"
#include "kernel_run.h"
#include "printing.h"
#include "streams.h"

static CUresult check_shape(const function *function, const cuda_sim_launch_t *given) {
  static const uint32_t largest_grid[] = {INT32_MAX, MOST_GRID_HEIGHT, MOST_GRID_HEIGHT};
  static const uint32_t largest_block[] = {MOST_BLOCK_THREADS, MOST_BLOCK_THREADS,
                                           MOST_BLOCK_DEPTH};
  const image_kernel *kernel = function->kernel;
  uint64_t threads = 1, blocks = 1;
  for (int d = 0; d < 3; d++) {
    REQUIRE_VALUE(given->grid[d] > 0 && given->grid[d] <= largest_grid[d]);
    REQUIRE_VALUE(given->block[d] > 0 && given->block[d] <= largest_block[d]);
    REQUIRE_VALUE(!kernel->required_block[d] || given->block[d] == kernel->required_block[d]);
    threads *= given->block[d];
    blocks *= given->grid[d];
  }
  REQUIRE_VALUE(threads <= (kernel->most_threads ? kernel->most_threads : MOST_BLOCK_THREADS));
  REQUIRE(threads <= function_register_limit(function), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  REQUIRE_VALUE(given->dynamic_shared_bytes <= function->most_dynamic_shared_bytes);
  REQUIRE(!given->cooperative ||
              blocks <= MULTIPROCESSORS * function_resident_blocks(function, threads,
                                                                   given->dynamic_shared_bytes),
          CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  return CUDA_SUCCESS;
}

static CUresult find_buffer(const image_kernel *kernel, void **extra, const void **buffer) {
  size_t size = 0;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    REQUIRE_VALUE(*extra == CU_LAUNCH_PARAM_BUFFER_POINTER ||
                  (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1]));
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
      *buffer = extra[1];
    else
      size = *(size_t *)extra[1];
  }
  // Even the padding at the end of a struct of the parameters is too much.
  REQUIRE_RULE(size == kernel->argument_bytes,
               size > kernel->argument_bytes ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                                             : CUDA_ERROR_INVALID_VALUE,
               "the kernel %s takes %u bytes of arguments, but was given %zu", kernel->name,
               kernel->argument_bytes, size);
  REQUIRE_VALUE(*buffer || size == 0);
  return CUDA_SUCCESS;
}

static void release_launch(work *work) {
  ((launch *)work)->function->module->unfinished_launches--;
}

static launch *new_launch(const function *function, const cuda_sim_launch_t *given, void **pointers,
                          const void *buffer) {
  const image_kernel *kernel = function->kernel;
  launch *created = new_record(sizeof *created + kernel->argument_bytes);
  created->work = (work){.kind = WORK_KERNEL, .run = kernel_run, .release = release_launch};
  created->function = function;
  created->given = *given;
  created->given.name = kernel->name;
  created->given.device = function->module->context->device->ordinal;
  created->given.param_count = kernel->param_count;
  created->given.params = kernel->params;
  created->given.argument_bytes = kernel->argument_bytes;
  created->given.arguments = created->arguments;
  if (buffer)
    memcpy(created->arguments, buffer, kernel->argument_bytes);
  for (uint32_t i = 0; !buffer && i < kernel->param_count; i++)
    memcpy(created->arguments + kernel->params[i].offset, pointers[i], kernel->params[i].size);
  function->module->unfinished_launches++;
  return created;
}

static CUresult launch_kernel(CUfunction function, const cuda_sim_launch_t *given, CUstream handle,
                              void **pointers, void **extra) {
  ENTER_DRIVER();
  context *current = NULL;
  CUfunction of_kernel = function_of_kernel(function);
  if (of_kernel)
    function = of_kernel;
  else
    TRY(context_current(__func__, &current));
  TRY(function_load(function));
  FIND_STREAM(target, handle);
  // A CUkernel takes its context from the stream.
  if (of_kernel)
    current = target->context;
  REQUIRE_RULE(function->module->context == current && target->context == current,
               CUDA_ERROR_INVALID_HANDLE,
               "the function and the stream of a launch must belong to the current context");
  TRY(check_shape(function, given));
  REQUIRE_VALUE(!pointers || !extra);
  const void *buffer = NULL;
  if (extra)
    TRY(find_buffer(function->kernel, extra, &buffer));
  for (uint32_t i = 0; !extra && i < function->kernel->param_count; i++)
    REQUIRE_RULE(pointers && pointers[i], CUDA_ERROR_INVALID_VALUE,
                 "the kernel %s was not given its argument %u", function->kernel->name, i);
  MAY_FAIL();
  counters.launches++;
  printing_flush(current);
  if (!stream_prepare(target))
    return CUDA_SUCCESS;
  return stream_add(target, &new_launch(function, given, pointers, buffer)->work);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **pointers, void **extra) {
  cuda_sim_launch_t given = {.grid = {grid_x, grid_y, grid_z},
                             .block = {block_x, block_y, block_z},
                             .dynamic_shared_bytes = shared_bytes};
  return launch_kernel(function, &given, stream, pointers, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **pointers) {
  cuda_sim_launch_t given = {.grid = {grid_x, grid_y, grid_z},
                             .block = {block_x, block_y, block_z},
                             .dynamic_shared_bytes = shared_bytes,
                             .cooperative = true};
  return launch_kernel(function, &given, stream, pointers, NULL);
}
