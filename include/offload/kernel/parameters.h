// Part of kernel.h: the macros that take a kernel's list of parameters apart.
#pragma once

#ifdef __cplusplus
#define OL_C_NAME_ extern "C"
#else
#define OL_C_NAME_ extern
#endif

// Given a kernel's name and parameters, expands to `first(name, type, parameter)` followed by
// `rest(...)` for each further parameter, or to `none`.
#define OL_EACH_(first, rest, none, ...)                                                           \
  OL_PICK_(__VA_ARGS__, OL_16_, OL_15_, OL_14_, OL_13_, OL_12_, OL_11_, OL_10_, OL_9_, OL_8_,      \
           OL_7_, OL_6_, OL_5_, OL_4_, OL_3_, OL_2_, OL_1_, OL_0_, )                               \
  (first, rest, none, __VA_ARGS__)
#define OL_PICK_(name, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, picked, ...) picked
#define OL_OPEN_(type, parameter) type, parameter
#define OL_APPLY_(macro, ...) macro(__VA_ARGS__)
#define OL_0_(f, r, z, n) z
#define OL_1_(f, r, z, n, p) OL_APPLY_(f, n, OL_OPEN_ p)
#define OL_2_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_1_(r, r, z, n, __VA_ARGS__)
#define OL_3_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_2_(r, r, z, n, __VA_ARGS__)
#define OL_4_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_3_(r, r, z, n, __VA_ARGS__)
#define OL_5_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_4_(r, r, z, n, __VA_ARGS__)
#define OL_6_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_5_(r, r, z, n, __VA_ARGS__)
#define OL_7_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_6_(r, r, z, n, __VA_ARGS__)
#define OL_8_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_7_(r, r, z, n, __VA_ARGS__)
#define OL_9_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_8_(r, r, z, n, __VA_ARGS__)
#define OL_10_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_9_(r, r, z, n, __VA_ARGS__)
#define OL_11_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_10_(r, r, z, n, __VA_ARGS__)
#define OL_12_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_11_(r, r, z, n, __VA_ARGS__)
#define OL_13_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_12_(r, r, z, n, __VA_ARGS__)
#define OL_14_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_13_(r, r, z, n, __VA_ARGS__)
#define OL_15_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_14_(r, r, z, n, __VA_ARGS__)
#define OL_16_(f, r, z, n, p, ...) OL_1_(f, r, z, n, p) OL_15_(r, r, z, n, __VA_ARGS__)

#define OL_NAME_(name, ...) name
#define OL_PARAMETER_(name, type, parameter) type parameter
#define OL_NEXT_PARAMETER_(name, type, parameter) , type parameter
#define OL_PARAMETERS_(...) OL_EACH_(OL_PARAMETER_, OL_NEXT_PARAMETER_, void, __VA_ARGS__)
