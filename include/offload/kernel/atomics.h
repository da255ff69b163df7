// Part of kernel.h: atomic operations and the fence.
#pragma once

#if defined(__AMDGPU__) || defined(__NVPTX__)
#define OL_ATOMIC_(operation, ...) __scoped_atomic_##operation(__VA_ARGS__, __MEMORY_SCOPE_DEVICE)
#else
#define OL_ATOMIC_(operation, ...) __atomic_##operation(__VA_ARGS__)
#endif

// Left to itself, clang picks AMD instructions that do nothing to pinned and managed memory.
#if defined(__AMDGPU__) && __has_attribute(atomic)
#define OL_ON_ANY_MEMORY_ __attribute__((atomic(fine_grained_memory, remote_memory)))
#else
#define OL_ON_ANY_MEMORY_
#endif

// C++ overloads one name, and C picks among several.
#ifdef __cplusplus
#define OL_TYPED_(name, tag) name
#else
#define OL_TYPED_(name, tag) name##_##tag##_
#endif

#define OL_DIRECT_(name, operation, type, tag)                                                     \
  static inline type OL_TYPED_(name, tag)(type * target, type value) {                             \
    OL_ON_ANY_MEMORY_ { return OL_ATOMIC_(operation, target, value, __ATOMIC_RELAXED); }           \
  }

// gcc has builtins only for what processors do in one instruction.
#ifdef __clang__
#define OL_COMPUTED_(name, operation, result, type, tag) OL_DIRECT_(name, operation, type, tag)
#else
#define OL_COMPUTED_(name, operation, result, type, tag)                                           \
  static inline type OL_TYPED_(name, tag)(type * target, type value) {                             \
    type old, next;                                                                                \
    __atomic_load(target, &old, __ATOMIC_RELAXED);                                                 \
    do                                                                                             \
      next = result;                                                                               \
    while (                                                                                        \
        !__atomic_compare_exchange(target, &old, &next, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED));   \
    return old;                                                                                    \
  }
#endif

#define OL_INTEGER_ATOMICS_(type, tag)                                                             \
  OL_DIRECT_(ol_atomic_add, fetch_add, type, tag)                                                  \
  OL_DIRECT_(ol_atomic_and, fetch_and, type, tag)                                                  \
  OL_DIRECT_(ol_atomic_or, fetch_or, type, tag)                                                    \
  OL_DIRECT_(ol_atomic_exchange, exchange_n, type, tag)                                            \
  OL_COMPUTED_(ol_atomic_min, fetch_min, value < old ? value : old, type, tag)                     \
  OL_COMPUTED_(ol_atomic_max, fetch_max, value > old ? value : old, type, tag)                     \
  static inline type OL_TYPED_(ol_atomic_compare_exchange, tag)(type * target, type expected,      \
                                                                type value) {                      \
    OL_ATOMIC_(compare_exchange_n, target, &expected, value, 0, __ATOMIC_RELAXED,                  \
               __ATOMIC_RELAXED);                                                                  \
    return expected;                                                                               \
  }

OL_INTEGER_ATOMICS_(int, i)
OL_INTEGER_ATOMICS_(unsigned, u)
OL_INTEGER_ATOMICS_(long, l)
OL_INTEGER_ATOMICS_(unsigned long, ul)
OL_INTEGER_ATOMICS_(long long, ll)
OL_INTEGER_ATOMICS_(unsigned long long, ull)
OL_COMPUTED_(ol_atomic_add, fetch_add, old + value, float, f)
OL_COMPUTED_(ol_atomic_add, fetch_add, old + value, double, d)

#ifndef __cplusplus
// clang-format off
#define OL_INTEGERS_(name)                                                                         \
  int: OL_TYPED_(name, i), unsigned: OL_TYPED_(name, u),                                           \
  long: OL_TYPED_(name, l), unsigned long: OL_TYPED_(name, ul),                                    \
  long long: OL_TYPED_(name, ll), unsigned long long: OL_TYPED_(name, ull)
#define OL_REALS_(name) float: OL_TYPED_(name, f), double: OL_TYPED_(name, d)
// clang-format on
#define OL_ON_INTEGER_(name, target, ...)                                                          \
  _Generic(*(target), OL_INTEGERS_(name))(target, __VA_ARGS__)

#define ol_atomic_add(target, value)                                                               \
  _Generic(*(target), OL_INTEGERS_(ol_atomic_add), OL_REALS_(ol_atomic_add))(target, value)
#define ol_atomic_and(target, value) OL_ON_INTEGER_(ol_atomic_and, target, value)
#define ol_atomic_or(target, value) OL_ON_INTEGER_(ol_atomic_or, target, value)
#define ol_atomic_min(target, value) OL_ON_INTEGER_(ol_atomic_min, target, value)
#define ol_atomic_max(target, value) OL_ON_INTEGER_(ol_atomic_max, target, value)
#define ol_atomic_exchange(target, value) OL_ON_INTEGER_(ol_atomic_exchange, target, value)
#define ol_atomic_compare_exchange(target, expected, value)                                        \
  OL_ON_INTEGER_(ol_atomic_compare_exchange, target, expected, value)
#endif

static inline void ol_fence(void) { OL_ATOMIC_(thread_fence, __ATOMIC_SEQ_CST); }
