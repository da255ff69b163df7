// How a test is declared and how it reports. Include this first: it selects the GNU interfaces.
#pragma once

#define _GNU_SOURCE
// ABI 22's header uses bool without declaring it.
#include <stdbool.h>

#include <OffloadAPI.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof(array)[0])
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

// A test whose needs are not met is reported as not applicable.
enum need {
  GPU = 1,
  HOST_DEVICE = 2,
  SIMULATOR = 4, // the device under test is a simulated GPU
  TWO_GPUS = 8,  // of its vendor; the simulator is given two
  FULL_RUN = 16, // says nothing when shrunk by --light
  AMD = 32,
  NVIDIA = 64,
  TWO_VENDORS = 128,       // with SIMULATOR, both are simulated
  SIMULATED_RUNTIME = 256, // and so is the vendor's library above it
};

typedef struct test {
  const char *name;
  void (*body)(void);
  unsigned needs;
  const char *settings[2]; // NAME=VALUE, added to the test's environment
  bool bare;               // the library is not started or stopped for it
  unsigned seconds;        // a time limit other than the usual one
  struct {
    const char *name, *value;
  } simulator; // a setting for the device's simulator, named as for set_simulator
} test;

void register_test(const test *entry);

// Further arguments set fields of `test`.
#define TEST(group, title, ...)                                                                    \
  static void test_##group##_##title(void);                                                        \
  __attribute__((constructor)) static void register_##group##_##title(void) {                      \
    static const test entry = {                                                                    \
        .name = #group "." #title, .body = test_##group##_##title, __VA_ARGS__};                   \
    register_test(&entry);                                                                         \
  }                                                                                                \
  static void test_##group##_##title(void)

extern struct options {
  const char *kernels;
  const char *device;
  const char *only;
  const char *filter;
  const char *exclude;
  const char *variant;
  const char *known_failures;
  double time_scale;
  unsigned jobs;
  bool light;
} options;

// What a first process learnt about the device under test.
typedef struct survey {
  ol_platform_backend_t backend;
  bool simulated;
  bool has_real_runtime;
  bool both_simulated; // and so is a GPU of the other vendor
  unsigned gpus;
  unsigned vendors_gpus; // those with `backend`
  char name[256];
  char variant[256];
} survey;
extern const survey *subject;

static inline bool on_cuda(void) { return subject->backend == OL_PLATFORM_BACKEND_CUDA; }

static inline ol_platform_backend_t other_vendor(void) {
  return on_cuda() ? OL_PLATFORM_BACKEND_AMDGPU : OL_PLATFORM_BACKEND_CUDA;
}

static inline size_t scaled(size_t full, size_t light) { return options.light ? light : full; }

// Ends the test, from any of its threads or processes.
#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
__attribute__((noreturn, format(printf, 3, 4))) void fail_at(const char *file, int line,
                                                             const char *format, ...);
__attribute__((noreturn)) void not_applicable(const char *why);
// Likewise, for what this machine lacks and another may have.
__attribute__((noreturn)) void lacking(const char *what);
// Says where the test is, for the report if it then fails, crashes or hangs.
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))
#define COMPARE(left, relation, right)                                                             \
  COMPARE_(#left " " #relation " " #right, left, relation, right)
#define EQUAL(left, right) COMPARE_(#left " == " #right, left, ==, right)
#define COMPARE_(text, left, relation, right)                                                      \
  do {                                                                                             \
    long double left_ = (left), right_ = (right);                                                  \
    if (!(left_ relation right_))                                                                  \
      FAIL("not true: %s (%.15Lg and %.15Lg)", text, left_, right_);                               \
  } while (0)
#define SAME_TEXT(text, expected)                                                                  \
  (strcmp(text, expected) ? FAIL("\"%s\" is not \"%s\"", text, expected) : (void)0)
#define SAME_BYTES(bytes, expected, size) check_bytes(__FILE__, __LINE__, bytes, expected, size)
#define OK(call) REFUSED(SUCCESS, call)
// Further arguments are texts that the error's details must contain.
#define REFUSED(code, call, ...)                                                                   \
  check_result(__FILE__, __LINE__, #call, call, OL_ERRC_##code,                                    \
               (const char *[]){NULL, ##__VA_ARGS__, NULL} + 1)

void check_bytes(const char *file, int line, const void *bytes, const void *expected, size_t size);
void check_result(const char *file, int line, const char *call, ol_result_t result,
                  ol_errc_t expected, const char *const *texts);

// Runs `body` in a child process, which must exit with status 0.
void in_child(void (*body)(void));
// Zeroed, and shared with child processes.
void *shared_memory(size_t size);
// Tells the leak checks that this process ends with the library still running.
void expect_unclean_exit(void);
