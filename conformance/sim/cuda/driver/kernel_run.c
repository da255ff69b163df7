#include "kernel_run.h"

#include "chance.h"
#include "guard.h"

#include <sys/mman.h>

enum { HOST_ARGUMENT_ALIGNMENT = 64, SHARED_ALIGNMENT = 16, SHARED_JUNK = 0xa5 };

static cuda_sim_launch_hook_t *installed_hook;
static void *installed_data;

void cuda_sim_set_launch_hook(cuda_sim_launch_hook_t *hook, void *data) {
  LOCK_MODEL_FOR_SCOPE();
  installed_hook = hook;
  installed_data = data;
}

void *cuda_sim_find_global(const cuda_sim_launch_t *given, const char *name, size_t *size) {
  const allocation *variable =
      module_variable(OWNER_OF(given, launch, given)->function->module, name);
  REQUIRE(variable, NULL);
  if (size)
    *size = variable->end - variable->begin;
  return (void *)variable->begin;
}

typedef struct hook_call {
  const launch *launch;
  cuda_sim_launch_hook_t *hook;
  void *data;
  cuda_sim_verdict_t verdict;
} hook_call;

static void call_hook(void *argument) {
  hook_call *call = argument;
  call->verdict = call->hook(&call->launch->given, call->data);
}

// The blocks that one thread runs, one after another.
typedef struct block_run {
  const launch *launch;
  const void *arguments;
  uint64_t first, count;
  bool backwards;
  char *shared;
  pthread_t thread;
} block_run;

static void run_block(const block_run *run, const host_group *group) {
  const host_kernel *host = &run->launch->function->host;
  if (!host->try_group)
    return host->run_group(run->arguments, group);
  const char *failure = host->try_group(run->arguments, group);
  if (failure) {
    say("the kernel %s cannot go on: %s", run->launch->given.name, failure);
    __builtin_trap();
  }
}

static void run_blocks(void *argument) {
  const block_run *run = argument;
  const cuda_sim_launch_t *given = &run->launch->given;
  host_group group = {.dynamic_memory = run->shared};
  memcpy(group.num_groups, given->grid, sizeof given->grid);
  memcpy(group.group_size, given->block, sizeof given->block);
  for (uint64_t i = 0; i < run->count && !run->launch->work.context->error; i++) {
    uint64_t index = run->first + (run->backwards ? run->count - 1 - i : i);
    for (int d = 0; d < 3; index /= given->grid[d++])
      group.group_id[d] = index % given->grid[d];
    memset(run->shared, SHARED_JUNK, given->dynamic_shared_bytes);
    run_block(run, &group);
  }
}

// The shared memory ends at a page that faults.
static void *run_guarded(void *argument) {
  block_run *run = argument;
  uint64_t size = round_up(run->launch->given.dynamic_shared_bytes, SHARED_ALIGNMENT);
  uint64_t usable = round_up(size, PAGE_BYTES);
  char *pages = mmap(NULL, usable + PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages, usable, PROT_READ | PROT_WRITE) != 0)
    fatal("the host has no memory left for a block's shared memory");
  run->shared = pages + usable - size;
  guard_run(run->launch->work.context, run_blocks, run);
  munmap(pages, usable + PAGE_BYTES);
  return NULL;
}

// The blocks may wait for each other. Their threads inherit this one's access to device memory.
static void run_together(block_run all) {
  block_run *runs = new_record(all.count * sizeof *runs);
  for (uint64_t i = 0; i < all.count; i++) {
    runs[i] = (block_run){.launch = all.launch, .arguments = all.arguments, .first = i, .count = 1};
    runs[i].thread = thread_start("cuda-sim-block", run_guarded, &runs[i]);
  }
  for (uint64_t i = 0; i < all.count; i++)
    pthread_join(runs[i].thread, NULL);
  free(runs);
}

// Lays the arguments out as the host build wants them. Null if it has other parameters.
static void *repack_arguments(const cuda_sim_launch_t *given, const host_kernel *host) {
  REQUIRE(host->param_count == given->param_count, NULL);
  uint64_t size = 0;
  for (uint32_t i = 0; i < host->param_count; i++) {
    REQUIRE(host->params[i].size == given->params[i].size, NULL);
    size = host->params[i].offset + host->params[i].size;
  }
  char *packed =
      aligned_alloc(HOST_ARGUMENT_ALIGNMENT, round_up(size + 1, HOST_ARGUMENT_ALIGNMENT));
  if (!packed)
    fatal("the host has no memory left for a kernel's arguments");
  for (uint32_t i = 0; i < host->param_count; i++)
    memcpy(packed + host->params[i].offset,
           (const char *)given->arguments + given->params[i].offset, host->params[i].size);
  return packed;
}

static CUresult run_host_build(const launch *launch) {
  const cuda_sim_launch_t *given = &launch->given;
  REQUIRE_RULE(launch->function->host.run_group, CUDA_ERROR_LAUNCH_FAILED,
               "the kernel %s has no hook, and no host build in CUDA_SIM_KERNELS", given->name);
  void *arguments = repack_arguments(given, &launch->function->host);
  REQUIRE_RULE(arguments, CUDA_ERROR_LAUNCH_FAILED,
               "the host build of the kernel %s has other parameters than the image", given->name);
  static _Atomic uint64_t runs;
  chance dice = chance_for("block order", runs++);
  block_run all = {.launch = launch,
                   .arguments = arguments,
                   .count = (uint64_t)given->grid[0] * given->grid[1] * given->grid[2],
                   .backwards = chance_one_in(&dice, 2)};
  if (given->cooperative)
    run_together(all);
  else
    run_guarded(&all);
  free(arguments);
  return launch->work.context->error;
}

static procedure **list_bound(const launch *launch, const char *name) {
  procedure ***bound = cuda_sim_find_global(&launch->given, name, NULL);
  return bound ? *bound : NULL;
}

// What the kernels that clang adds to an image do, with the lists that the client has filled in.
static void run_constructors(void *launch) {
  procedure **end = list_bound(launch, "__init_array_end");
  for (procedure **next = list_bound(launch, "__init_array_start"); next < end; next++)
    (*next)();
}

static void run_destructors(void *launch) {
  procedure **start = list_bound(launch, "__fini_array_start");
  for (procedure **next = list_bound(launch, "__fini_array_end"); next > start;)
    (*--next)();
}

CUresult kernel_run(work *work) {
  launch *launch = (struct launch *)work;
  lock_model();
  hook_call call = {launch, installed_hook, installed_data, CUDA_SIM_RUN};
  unlock_model();
  if (call.hook)
    TRY(guard_run(work->context, call_hook, &call));
  if (call.verdict != CUDA_SIM_RUN)
    return call.verdict == CUDA_SIM_DONE ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
  if (strcmp(launch->given.name, "nvptx$device$init") == 0)
    return guard_run(work->context, run_constructors, launch);
  if (strcmp(launch->given.name, "nvptx$device$fini") == 0)
    return guard_run(work->context, run_destructors, launch);
  return run_host_build(launch);
}
