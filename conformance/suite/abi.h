// One spelling for the calls that differ between ABI 22 and ABI 23.
#pragma once

#include "harness.h"

#if OL_ABI == 22
static inline ol_result_t init(void) { return olInit(); }
static inline ol_result_t create_event(ol_queue_handle_t on, ol_event_handle_t *event) {
  return olCreateEvent(on, event);
}
static inline ol_result_t lock(ol_device_handle_t on, void *start, size_t size, void **pinned) {
  return olMemRegister(on, start, size, 0, pinned);
}
static inline ol_result_t unlock(ol_device_handle_t on, void *inside) {
  return olMemUnregister(on, inside);
}
#elif OL_ABI == 23
static inline ol_result_t init(void) { return olInit(NULL); }
static inline ol_result_t create_event(ol_queue_handle_t on, ol_event_handle_t *event) {
  return olCreateEvent(on, OL_EVENT_FLAGS_NONE, event);
}
static inline ol_result_t lock(ol_device_handle_t on, void *start, size_t size, void **pinned) {
  return olMemRegister(on, start, size, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, pinned);
}
static inline ol_result_t unlock(ol_device_handle_t on, void *inside) {
  return olMemUnregister(on, inside, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY);
}
#else
#error "compile with -DOL_ABI=22 or -DOL_ABI=23"
#endif

// A list of these ends with one whose value is null.
typedef struct argument {
  void *value;
  size_t size;
  size_t alignment;
} argument;

// Makes such a list from one to five values. Each must have the type of its parameter.
#define ARGUMENTS(...)                                                                             \
  ((argument[]){PICK_SIXTH(__VA_ARGS__, ARGUMENTS_5, ARGUMENTS_4, ARGUMENTS_3, ARGUMENTS_2,        \
                           ARGUMENTS_1, )(__VA_ARGS__),                                            \
                {0}})
#define NO_ARGUMENTS ((argument[]){{0}})
#define PICK_SIXTH(a, b, c, d, e, picked, ...) picked
#define ARGUMENTS_1(a) {(__typeof__(a)[]){a}, sizeof(a), _Alignof(__typeof__(a))}
#define ARGUMENTS_2(a, ...) ARGUMENTS_1(a), ARGUMENTS_1(__VA_ARGS__)
#define ARGUMENTS_3(a, ...) ARGUMENTS_1(a), ARGUMENTS_2(__VA_ARGS__)
#define ARGUMENTS_4(a, ...) ARGUMENTS_1(a), ARGUMENTS_3(__VA_ARGS__)
#define ARGUMENTS_5(a, ...) ARGUMENTS_1(a), ARGUMENTS_4(__VA_ARGS__)

#define GRID(groups, threads)                                                                      \
  (&(ol_kernel_launch_size_args_t){1, {groups, 1, 1}, {threads, 1, 1}, 0})
#define ONE_THREAD GRID(1, 1)

// Overwrites the argument values afterwards, as a caller may.
ol_result_t launch_on(ol_queue_handle_t on, ol_device_handle_t target, ol_symbol_handle_t code,
                      const ol_kernel_launch_size_args_t *shape, const argument *arguments);
