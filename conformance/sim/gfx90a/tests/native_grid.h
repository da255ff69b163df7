// Runs a kernel's source on the CPU. Each work-item is a coroutine that yields at barriers.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>

#ifndef __clang__
#pragma GCC optimize("fp-contract=off")
#endif

typedef struct launch_shape {
  uint32_t grid[3]; // 0 stands for 1, here and in `group`
  uint16_t group[3];
  uint32_t dynamic_group_bytes;
} launch_shape;

typedef struct native_kernel {
  const char *name, *source_path;
  void (*run)(const uint64_t *, uint64_t *);
  launch_shape shape;
  struct native_kernel *next;
} native_kernel;

static native_kernel *native_kernels, **native_kernels_end = &native_kernels;

#define KERNEL(kernel, ...)                                                                        \
  static void kernel(const uint64_t *in, uint64_t *out);                                           \
  __attribute__((constructor)) static void register_##kernel(void) {                               \
    static native_kernel entry = {#kernel, __FILE__, kernel, {__VA_ARGS__}, NULL};                 \
    *native_kernels_end = &entry;                                                                  \
    native_kernels_end = &entry.next;                                                              \
  }                                                                                                \
  static void kernel(const uint64_t *in, uint64_t *out)
#define EXPORTED
#define IN_GROUP
#define GROUP_VARIABLE(declaration) static declaration

typedef struct work_item {
  ucontext_t context;
  uint32_t id[3];
  bool has_ended;
} work_item;

static struct {
  const native_kernel *kernel;
  const uint64_t *in;
  uint64_t *out;
  uint32_t group[3];
  work_item *item;
  ucontext_t scheduler;
} native;

static uint32_t dynamic_group_memory[16384];

static uint32_t at_least_one(uint32_t size) { return size ? size : 1; }
static uint32_t local_id(int axis) { return native.item->id[axis]; }
static uint32_t group_id(int axis) { return native.group[axis]; }
static uint32_t group_size(int axis) { return at_least_one(native.kernel->shape.group[axis]); }
static uint32_t group_count(int axis) {
  return at_least_one(native.kernel->shape.grid[axis]) / group_size(axis);
}
static void barrier(void) { swapcontext(&native.item->context, &native.scheduler); }

static void run_native_item(void) {
  native.kernel->run(native.in, native.out);
  native.item->has_ended = true;
}

enum { NATIVE_STACK_BYTES = 1 << 16 };

static __attribute__((noinline)) void start_native_item(work_item *item, uint32_t index,
                                                        char *stack) {
  *item = (work_item){.id = {index % group_size(0), index / group_size(0) % group_size(1),
                             index / group_size(0) / group_size(1)}};
  getcontext(&item->context);
  item->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = NATIVE_STACK_BYTES};
  item->context.uc_link = &native.scheduler;
  makecontext(&item->context, run_native_item, 0);
}

static __attribute__((noinline)) bool resume_native_item(work_item *item) {
  native.item = item;
  if (!item->has_ended)
    swapcontext(&native.scheduler, &item->context);
  return !native.item->has_ended;
}

static void run_natively(const native_kernel *kernel, const uint64_t *in, uint64_t *out) {
  native.kernel = kernel;
  native.in = in;
  native.out = out;
  uint32_t item_count = group_size(0) * group_size(1) * group_size(2);
  work_item *items = calloc(item_count, sizeof *items);
  char *stacks = malloc((size_t)item_count * NATIVE_STACK_BYTES);
  if (!items || !stacks)
    abort();
  for (uint32_t group = 0; group < group_count(0) * group_count(1) * group_count(2); group++) {
    for (uint32_t axis = 0, rest = group; axis < 3; rest /= group_count(axis++))
      native.group[axis] = rest % group_count(axis);
    for (uint32_t i = 0; i < item_count; i++)
      start_native_item(&items[i], i, stacks + (size_t)i * NATIVE_STACK_BYTES);
    for (bool any_waits = true; any_waits;) {
      any_waits = false;
      for (uint32_t i = 0; i < item_count; i++)
        any_waits |= resume_native_item(&items[i]);
    }
  }
  free(stacks);
  free(items);
}
