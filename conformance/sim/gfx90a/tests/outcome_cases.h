// What has no native twin: faults, traps, spinning, clocks and the effect of the seed.
#pragma once

#include "kernels/outcomes.h"
#include "report.h"
#include "test_gpu.h"

#include <pthread.h>

enum { CASE_WORDS = 512 };
static u64 case_input[2], case_output[CASE_WORDS];
static const launch_shape one_item = {.dynamic_group_bytes = 64};

static gfx_outcome run_kernel(test_gpu *gpu, const char *kernel, launch_shape shape, u64 input) {
  case_input[0] = input;
  memset(case_output, 0, sizeof case_output);
  return launch(gpu, kernel, shape);
}

static const char *unless_ends(gfx_outcome outcome, gfx_status status, const char *words) {
  if (outcome.status == status && strstr(outcome.message, words))
    return NULL;
  return because("status %d, \"%s\"", outcome.status, outcome.message);
}

static const char *unless_gives(gfx_outcome outcome, u64 first_output) {
  if (outcome.status == GFX_FINISHED && case_output[0] != first_output)
    return because("gave %llu, not %llu", (unsigned long long)case_output[0],
                   (unsigned long long)first_output);
  return unless_ends(outcome, GFX_FINISHED, "");
}

static void run_ending_cases(test_gpu *gpu, const char *build) {
  u64 past_output = address_of(OUTPUT) + sizeof case_output;
  const struct {
    const char *name, *kernel;
    u64 input;
    gfx_status status;
    const char *words;
    u64 fault_address;
  } cases[] = {
      {"trap_not_taken", "trap_if", 0, GFX_FINISHED, "", 0},
      {"trap", "trap_if", 1, GFX_TRAPPED, "s_trap 2", 0},
      {"store_to_last_word", "store_at", past_output - 8, GFX_FINISHED, "", 0},
      {"store_past_end", "store_at", past_output - 4, GFX_MEMORY_FAULT, "unmapped", past_output},
      {"store_to_read_only", "store_at", address_of(INPUT), GFX_MEMORY_FAULT, "read-only",
       address_of(INPUT)},
      {"load_from_unmapped", "load_at", 4096, GFX_MEMORY_FAULT, "unmapped", 4096},
      {"call_to_unmapped", "call_at", 4096, GFX_MEMORY_FAULT, "unmapped", 4096},
      {"call_to_null", "call_at", 0, GFX_MEMORY_FAULT, "unmapped", 0},
      {"last_group_word", "read_group_word", 15, GFX_FINISHED, "", 0},
      {"past_group_memory", "read_group_word", 16, GFX_MEMORY_FAULT, "group memory", 0},
      {"shallow_recursion", "recurse", 20, GFX_FINISHED, "", 0},
      {"stack_overflow", "recurse", 100000, GFX_MEMORY_FAULT, "private memory", 0},
      {"opcode_not_modelled", "use_cube_map", 0, GFX_NOT_MODELLED, "v_cubeid_f32", 0},
      {"illegal_instruction", "run_illegal_word", 0, GFX_NOT_MODELLED, "0xffffffff", 0},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    if (!is_chosen_in(build, cases[i].name))
      continue;
    gfx_outcome outcome = run_kernel(gpu, cases[i].kernel, one_item, cases[i].input);
    const char *reason = unless_ends(outcome, cases[i].status, cases[i].words);
    if (!reason && cases[i].fault_address && outcome.fault_address != cases[i].fault_address)
      reason = because("fault address %llx", (unsigned long long)outcome.fault_address);
    conclude(reason);
  }
}

static bool stop_at_third_poll(test_gpu *gpu) { return gpu->polls == 3; }

static bool raise_flag_at_third_poll(test_gpu *gpu) {
  if (gpu->polls == 3)
    case_input[0] = 77;
  return gpu->polls > 100;
}

static void run_waiting_cases(test_gpu *gpu, const char *build) {
  gpu->on_poll = stop_at_third_poll;
  report(build, "stops_on_request",
         unless_ends(run_kernel(gpu, "wait_for_flag", one_item, 0), GFX_STOPPED, ""));
  gpu->on_poll = raise_flag_at_third_poll;
  report(build, "sees_host_flag", unless_gives(run_kernel(gpu, "wait_for_flag", one_item, 0), 77));
  gpu->on_poll = NULL;
  // The test clock advances by one at each read.
  u64 deadline = gpu->clock + 500;
  report(build, "waits_for_clock",
         unless_gives(run_kernel(gpu, "wait_for_clock", one_item, deadline), deadline + 1));
  launch_shape groups = {.grid = {4 * 128}, .group = {128}};
  report(build, "groups_wait_for_each_other", unless_gives(run_kernel(gpu, "meet", groups, 8), 8));
}

static const char *unless_seed_decides(test_gpu *gpu, const char *kernel, launch_shape shape) {
  static u64 first[CASE_WORDS];
  bool varies = false;
  for (u64 run = 0; run < 8; run++) {
    gpu->seed = run / 2;
    const char *reason = unless_ends(run_kernel(gpu, kernel, shape, 0), GFX_FINISHED, "");
    if (reason)
      return reason;
    bool differs = memcmp(first, case_output, sizeof first) != 0;
    if (run % 2 && differs)
      return "one seed gave two results";
    varies |= run && differs;
    memcpy(first, case_output, sizeof first);
  }
  return varies ? NULL : "every seed gave the same result";
}

static void run_seed_cases(test_gpu *gpu, const char *build) {
  report(build, "junk_in_group_memory", unless_seed_decides(gpu, "read_group_word", one_item));
  report(build, "junk_in_scratch", unless_seed_decides(gpu, "read_fresh_scratch", one_item));
  report(build, "junk_in_vgprs", unless_seed_decides(gpu, "read_fresh_vgpr", one_item));
  report(build, "junk_in_sgprs", unless_seed_decides(gpu, "read_fresh_sgpr", one_item));
  report(build, "order_of_groups",
         unless_seed_decides(gpu, "take_ticket", (launch_shape){.grid = {16}}));
  report(build, "order_of_waves",
         unless_seed_decides(gpu, "take_ticket", (launch_shape){.grid = {256}, .group = {256}}));
}

enum { ADDING_THREADS = 3, ADDING_ITEMS = 1 << 16 };

static void *add_on_own_gpu(void *shared) {
  test_gpu gpu = *(test_gpu *)shared;
  launch(&gpu, "count_items", (launch_shape){.grid = {ADDING_ITEMS}, .group = {1024}});
  return NULL;
}

static const char *unless_atomic_across_threads(test_gpu *gpu) {
  pthread_t threads[ADDING_THREADS];
  case_input[0] = 0;
  case_output[0] = 0;
  for (int i = 0; i < ADDING_THREADS; i++)
    pthread_create(&threads[i], NULL, add_on_own_gpu, gpu);
  for (int i = 0; i < ADDING_THREADS; i++)
    pthread_join(threads[i], NULL);
  return unless_gives((gfx_outcome){0}, ADDING_THREADS * ADDING_ITEMS);
}

static void run_launch_cases(test_gpu *gpu, const char *build) {
  mixed_arguments arguments = {address_of(OUTPUT), -7, {-300, {1.5f, -2, 8}, 1e6, "abcde"}, 9};
  gfx_outcome outcome = launch_with(gpu, "take_struct", one_item, &arguments,
                                    offsetof(mixed_arguments, last) + sizeof arguments.last);
  report(build, "struct_argument",
         unless_gives(outcome, digest(arguments.first, &arguments.record, arguments.last)));
  launch_shape ragged = {.grid = {21, 10, 5}, .group = {8, 4, 3}};
  report(build, "partial_groups",
         unless_gives(run_kernel(gpu, "count_items", ragged, 0), 21 * 10 * 5));
  report(build, "dispatch_id",
         unless_gives(run_kernel(gpu, "read_dispatch_id", one_item, 0), ~gpu->seed));
  report(build, "atomic_across_threads", unless_atomic_across_threads(gpu));
}

static void run_outcome_cases(test_gpu *gpu, const char *build) {
  map_region(gpu, INPUT, case_input, sizeof case_input, false);
  map_region(gpu, OUTPUT, case_output, sizeof case_output, true);
  run_ending_cases(gpu, build);
  run_waiting_cases(gpu, build);
  run_seed_cases(gpu, build);
  run_launch_cases(gpu, build);
}
