// Part of kernel.h: barriers on the host, for Linux on x86-64.
//
// A group starts as a plain loop over its threads. The first thread to reach a barrier, the lead,
// stays where it is, and at each of its barriers runs every later thread up to that thread's next.
// Those threads are fibers that take turns on one stack: one that stops has its frames copied out,
// which is seldom more than 200 bytes. A stack and guard for each would need 2,046 mappings on
// every core, and Linux gives a process 65,530.
#pragma once

#include "parameters.h"
#include "place.h"

enum {
  OL_MOST_THREADS_ = 1024,
  OL_STACK_BYTES_ = 1 << 20,
  // On each side. Valgrind takes a move of the stack pointer by over 2 MB for a change of stack.
  OL_GUARD_BYTES_ = 4 << 20,
  OL_MAPPING_BYTES_ = OL_STACK_BYTES_ + 2 * OL_GUARD_BYTES_,
  // More than a switch adds to the frames of its caller.
  OL_SWITCH_BYTES_ = 96,
  OL_SHELVES_ = 256
};

typedef struct ol_fiber_t_ {
  uint16_t id[3];
  uint16_t has_started;
  // The next thread that has not returned, or 0 for the lead.
  uint16_t next;
} ol_fiber_t_;

typedef struct ol_fibers_t_ {
  char *top;
  void *lead_stack;
  // Holds `stride` bytes for each thread: the length of its frames, then those.
  char *saved;
  size_t capacity, stride;
  uint32_t count, current, previous;
  ol_fiber_t_ threads[OL_MOST_THREADS_];
} ol_fibers_t_;

// Under private names, since the C library's headers could clash with a kernel's own names.
OL_C_NAME_ void *ol_mmap_(void *, size_t, int, int, int, long) __asm__("mmap");
OL_C_NAME_ int ol_mprotect_(void *, size_t, int) __asm__("mprotect");
OL_C_NAME_ int ol_munmap_(void *, size_t) __asm__("munmap");
OL_C_NAME_ __attribute__((weak)) void ol_unpoison_(const volatile void *,
                                                   size_t) __asm__("__asan_unpoison_memory_region");
enum { OL_NO_ACCESS_ = 0, OL_READ_WRITE_ = 3, OL_PRIVATE_ANONYMOUS_ = 0x22 };

// Moves the caller's frames to `save`, and continues the thread whose frames are in `load`. Null
// stands for the lead. Frames move by pop and push, so Valgrind and signal handlers see a true
// stack.
OL_C_NAME_ __attribute__((visibility("hidden"))) void ol_switch_(void *save, const void *load,
                                                                 char *top, void **lead_stack);
// clang-format off
__asm__(".ifndef ol_switch_\n"
        ".pushsection .text.ol_switch_,\"axG\",@progbits,ol_switch_,comdat\n"
        ".weak ol_switch_\n"
        ".hidden ol_switch_\n"
        ".type ol_switch_,@function\n"
        ".p2align 4\n"
        "ol_switch_:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  test %rdi, %rdi; jnz 1f\n"
        "  mov %rsp, (%rcx); mov %rdx, %rsp; jmp 3f\n"
        "1:mov %rdx, %rax; sub %rsp, %rax; mov %rax, (%rdi)\n"
        "2:popq 8(%rdi); add $8, %rdi; cmp %rdx, %rsp; jne 2b\n"
        "3:test %rsi, %rsi; jnz 4f\n"
        "  mov (%rcx), %rsp; jmp 6f\n"
        "4:mov (%rsi), %rax\n"
        "5:pushq (%rsi,%rax); sub $8, %rax; jnz 5b\n"
        "6:pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  ret\n"
        ".size ol_switch_, .-ol_switch_\n"
        ".popsection\n"
        ".endif\n");
// clang-format on

// Fibers that no group is using. They belong to the image and not to a thread, so a thread that
// ends leaves nothing behind, and there are only as many as there were groups running at once.
typedef struct ol_shelf_t_ {
  __attribute__((aligned(64))) ol_fibers_t_ *fibers;
} ol_shelf_t_;
__attribute__((weak, visibility("hidden"))) ol_shelf_t_ ol_shelves_[OL_SHELVES_];
__attribute__((weak, visibility("hidden"))) __thread unsigned ol_last_shelf_;

static inline void ol_free_fibers_(ol_fibers_t_ *fibers) {
  if (!fibers)
    return;
  ol_munmap_(fibers->top - OL_STACK_BYTES_ - OL_GUARD_BYTES_, OL_MAPPING_BYTES_);
  __builtin_free(fibers->saved);
  __builtin_free(fibers);
}

static inline ol_fibers_t_ *ol_new_fibers_(void) {
  char *mapping =
      (char *)ol_mmap_(0, OL_MAPPING_BYTES_, OL_NO_ACCESS_, OL_PRIVATE_ANONYMOUS_, -1, 0);
  if ((intptr_t)mapping == -1)
    return 0;
  ol_fibers_t_ *fibers = 0;
  if (ol_mprotect_(mapping + OL_GUARD_BYTES_, OL_STACK_BYTES_, OL_READ_WRITE_) == 0)
    fibers = (ol_fibers_t_ *)__builtin_calloc(1, sizeof *fibers);
  if (fibers)
    fibers->top = mapping + OL_GUARD_BYTES_ + OL_STACK_BYTES_;
  else
    ol_munmap_(mapping, OL_MAPPING_BYTES_);
  return fibers;
}

static inline ol_fibers_t_ *ol_clear_shelf_(unsigned shelf) {
  ol_fibers_t_ **place = &ol_shelves_[shelf % OL_SHELVES_].fibers;
  if (!__atomic_load_n(place, __ATOMIC_RELAXED))
    return 0;
  return __atomic_exchange_n(place, (ol_fibers_t_ *)0, __ATOMIC_ACQUIRE);
}

static inline ol_fibers_t_ *ol_take_fibers_(void) {
  for (unsigned i = 0; i < OL_SHELVES_; i++, ol_last_shelf_++) {
    ol_fibers_t_ *fibers = ol_clear_shelf_(ol_last_shelf_);
    if (fibers)
      return fibers;
  }
  return ol_new_fibers_();
}

static inline void ol_shelve_fibers_(ol_fibers_t_ *fibers) {
  for (unsigned i = 0; i < OL_SHELVES_; i++, ol_last_shelf_++) {
    ol_fibers_t_ *none = 0;
    if (__atomic_compare_exchange_n(&ol_shelves_[ol_last_shelf_ % OL_SHELVES_].fibers, &none,
                                    fibers, 0, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
      return;
  }
  ol_free_fibers_(fibers);
}

// At exit kernels may still be running, but their fibers are on no shelf.
__attribute__((destructor)) static void ol_free_shelves_(void) {
  for (unsigned shelf = 0; shelf < OL_SHELVES_; shelf++)
    ol_free_fibers_(ol_clear_shelf_(shelf));
}

__attribute__((noinline, noreturn, unused)) static void ol_give_up_(const char *why) {
  ol_place_.run->failure = why;
  __builtin_longjmp(ol_place_.run->escape, 1);
}

// Makes room for `bytes` of frames in each thread.
static inline void ol_widen_(ol_fibers_t_ *fibers, size_t bytes) {
  size_t stride = bytes + bytes / 4;
  stride += 64 - stride % 64;
  if (stride * fibers->count > fibers->capacity) {
    char *saved = (char *)__builtin_realloc(fibers->saved, stride * fibers->count);
    if (!saved)
      ol_give_up_("there is too little memory for the threads that wait at a barrier");
    fibers->saved = saved;
    fibers->capacity = stride * fibers->count;
  }
  for (size_t i = fibers->count - 1; i > 0 && fibers->stride; i--)
    __builtin_memmove(fibers->saved + i * stride, fibers->saved + i * fibers->stride,
                      fibers->stride);
  fibers->stride = stride;
}

static inline void ol_fiber_main_(void);

// An address just below all of the caller's frame.
__attribute__((noinline, unused)) static char *ol_below_frames_(void) {
  return (char *)__builtin_frame_address(0);
}

// Stops this thread and continues the next.
__attribute__((noinline, unused)) static void ol_yield_(ol_run_t_ *run, int has_returned) {
  ol_fibers_t_ *fibers = run->fibers;
  uint32_t from = fibers->current, to = fibers->threads[from].next;
  if (from == to)
    return;
  if (from) {
    char *frame = ol_below_frames_();
    size_t bytes = (size_t)(fibers->top - frame);
    if (bytes + OL_SWITCH_BYTES_ > fibers->stride)
      ol_widen_(fibers, bytes + OL_SWITCH_BYTES_);
    // AddressSanitizer's marks would be wrong for the next thread's frames.
    if (ol_unpoison_)
      ol_unpoison_(frame, bytes);
  }
  if (has_returned)
    fibers->threads[fibers->previous].next = (uint16_t)to;
  else
    fibers->previous = from;
  fibers->current = to;

  ol_fiber_t_ *next = &fibers->threads[to];
  uintptr_t *load = to ? (uintptr_t *)(void *)(fibers->saved + to * fibers->stride) : 0;
  if (!next->has_started) {
    // The length, six registers, where to start, and a null return address.
    const uintptr_t start[] = {64, 0, 0, 0, 0, 0, 0, (uintptr_t)ol_fiber_main_, 0};
    __builtin_memcpy(load, start, sizeof start);
    next->has_started = 1;
  }
  ol_place_.is_interleaved = 1;
  for (int d = 0; d < 3; d++)
    ol_move_(d, next->id[d]);
  ol_switch_(from ? fibers->saved + from * fibers->stride : 0, load, fibers->top,
             &fibers->lead_stack);
}

static inline void ol_fiber_main_(void) {
  ol_run_t_ *run = ol_place_.run;
  run->run_row(run->args);
  ol_yield_(run, 1);
}

// Runs the threads that outlive the lead.
static inline void ol_finish_(ol_run_t_ *run) {
  ol_fibers_t_ *fibers = run->fibers;
  if (run->failure) {
    ol_free_fibers_(fibers);
    return;
  }
  while (fibers->threads[0].next)
    ol_yield_(run, 0);
  ol_shelve_fibers_(fibers);
}

static inline int ol_has_shadow_stack_(void) {
  uint64_t pointer = 0;
  // `rdsspq %rax`, which does nothing unless shadow stacks are on.
  __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
  return pointer != 0;
}

// Makes the calling thread the lead.
__attribute__((noinline, unused)) static void ol_start_fibers_(ol_run_t_ *run) {
  const uint32_t size[] = {ol_group_size(0), ol_group_size(1), ol_group_size(2)};
  if ((uint64_t)size[0] * size[1] * size[2] > OL_MOST_THREADS_)
    ol_give_up_("a group with barriers can have at most 1024 threads");
  if (ol_has_shadow_stack_())
    ol_give_up_("barriers do not work in a process with shadow stacks");
  ol_fibers_t_ *fibers = ol_take_fibers_();
  if (!fibers)
    ol_give_up_("there is too little memory for the stack that barriers need");
  run->fibers = fibers;
  run->finish = ol_finish_;

  uint32_t x = ol_thread_id(0), y = ol_thread_id(1), z = ol_thread_id(2), count = 0;
  ol_place_.is_interleaved = 1;
  for (; z < size[2]; z++, y = 0)
    for (; y < size[1]; y++, x = 0)
      for (; x < size[0]; x++, count++) {
        const ol_fiber_t_ thread = {
            {(uint16_t)x, (uint16_t)y, (uint16_t)z}, count == 0, (uint16_t)(count + 1)};
        fibers->threads[count] = thread;
      }
  fibers->threads[count - 1].next = 0;
  fibers->count = count;
  fibers->current = 0;
  fibers->stride = 0;
  ol_widen_(fibers, OL_SWITCH_BYTES_);
}

static inline void ol_barrier(void) {
  ol_run_t_ *run = ol_place_.run;
  if (!run->fibers)
    ol_start_fibers_(run);
  ol_yield_(run, 0);
}
