// Regions that call the host through the RPC client of LLVM's own device runtime.
#define _GNU_SOURCE
#include "../device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEAMS = 2, THREADS = 128, LANES = TEAMS * THREADS, LONGEST = 150 };

#pragma omp begin declare target
// Returns function(a copy of the bytes on the host).
uint64_t __llvm_omp_host_call(void *function, void *bytes, size_t size);

static int length_for(int lane) { return lane * 29 % LONGEST; }
#pragma omp end declare target

#if !defined(__AMDGPU__) && !defined(__NVPTX__)
uint64_t __llvm_omp_host_call(void *function, void *bytes, size_t size) {
  fail_at(__FILE__, __LINE__, "a call of %p with %zu bytes at %p is on the host", function, size,
          bytes);
}
#endif

typedef struct {
  int lane;
  uint8_t bytes[LONGEST];
} message;

static int calls[LANES];

static uint64_t check_message(void *bytes) {
  const message *sent = bytes;
  for (int i = 0; i < length_for(sent->lane); i++)
    EQUAL(sent->bytes[i], (uint8_t)(sent->lane + i));
  calls[sent->lane]++;
  return 0xfedcba9800000000 + sent->lane;
}

CASE(host_calls, come_from_some_lanes_of_many_waves) {
  void *function = check_message;
  uint64_t answers[LANES] = {0};
#pragma omp target teams distribute parallel for num_teams(TEAMS) thread_limit(THREADS)            \
    map(answers) is_device_ptr(function)
  for (int lane = 0; lane < LANES; lane++) {
    message sent;
    sent.lane = lane;
    for (int i = 0; i < length_for(lane); i++)
      sent.bytes[i] = lane + i;
    if (lane % 3)
      answers[lane] = __llvm_omp_host_call(function, &sent, sizeof lane + length_for(lane));
  }
  for (int lane = 0; lane < LANES; lane++) {
    EQUAL(calls[lane], lane % 3 != 0);
    CHECK(answers[lane] == (lane % 3 ? 0xfedcba9800000000 + lane : 0));
  }
}

static uint64_t print_number(void *number) {
  return fprintf(stderr, "kernel %d\n", *(int *)number);
}

static void print_from_kernel(int number) {
  void *function = print_number;
#pragma omp target is_device_ptr(function)
  __llvm_omp_host_call(function, &number, sizeof number);
}

CASE(host_calls, print_in_order_with_the_host) {
  expect_message("^kernel 1\\nhost 2\\nkernel 3\\n$");
  print_from_kernel(1);
  fprintf(stderr, "host 2\n");
  print_from_kernel(3);
}

static unsigned decline(void *port, unsigned lanes) {
  fprintf(stderr, "offered %s with %u lanes\n", port ? "a port" : "nothing", lanes);
  return 0x1001;
}

CASE(host_calls, are_offered_to_a_callback_first) {
  void (*add)(unsigned (*)(void *, unsigned)) = dlsym(RTLD_DEFAULT, "__tgt_register_rpc_callback");
  CHECK(add);
  expect_message("^offered a port with (32|64) lanes\\nkernel 1\\n$");
  add(decline);
  print_from_kernel(1);
}
