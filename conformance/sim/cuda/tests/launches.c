// What a launch must match, how it runs, and what a hook sees of it.
#include "client.h"

static CUresult launch_shaped(const char *name, unsigned blocks, unsigned threads,
                              unsigned shared) {
  return cuLaunchKernel(probe(name), blocks, 1, 1, threads, 1, 1, shared, stream,
                        (void *[]){&words, &(uint32_t){1}}, NULL);
}

CASE(the_whole_grid_runs) {
  start();
  OK(cuLaunchKernel(probe("number"), 2, 3, 4, 3, 2, 5, 0, stream, (void *[]){&words}, NULL));
  OK(cuStreamSynchronize(stream));
  for (uint32_t i = 0; i < WORDS; i++)
    CHECK(words[i] == (i < 720 ? i : 0));
}

CASE(barriers_work) {
  start();
  OK(launch_shaped("number", 1, 64, 0));
  OK(launch_shaped("reverse", 1, 64, 0));
  OK(cuStreamSynchronize(stream));
  CHECK(words[0] == 63 && words[63] == 0);
}

CASE(a_shape_must_fit_the_gpu_and_the_kernel) {
  start();
  FAILS(INVALID_VALUE, launch_shaped("store", 0, 1, 0));
  FAILS(INVALID_VALUE, launch_shaped("store", 1, 1025, 0));
  FAILS(INVALID_VALUE, launch_shaped("nvptx$device$init", 1, 2, 0));
  FAILS(INVALID_VALUE,
        cuLaunchKernel(probe("hit_trap"), 1, 65536, 1, 1, 1, 1, 0, NULL, NULL, NULL));
  CHECK(counters().launches == 0);
}

CASE(much_shared_memory_must_be_asked_for) {
  start();
  enum { USUAL = 48 * 1024 - 256, MOST = 227 * 1024 - 256 };
  CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  OK(launch_shaped("reverse", 1, 1, USUAL));
  FAILS(INVALID_VALUE, launch_shaped("reverse", 1, 1, USUAL + 1));
  FAILS(INVALID_VALUE, cuFuncSetAttribute(probe("reverse"), limit, MOST + 1));
  OK(cuFuncSetAttribute(probe("reverse"), limit, MOST));
  OK(launch_shaped("reverse", 1, 1, MOST));
  OK(cuStreamSynchronize(stream));
}

CASE(an_argument_buffer_has_exactly_the_kernels_size, .says = "takes 34 bytes of arguments") {
  start();
  struct {
    char a;
    struct {
      char tag;
      double weight;
    } b;
    volatile uint32_t *out;
    uint16_t c;
  } arguments = {1, {20, 300}, words, 4000};
  size_t size = sizeof arguments;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  CUfunction mix = probe("mix");
  FAILS(LAUNCH_OUT_OF_RESOURCES, cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
  size = 32;
  FAILS(INVALID_VALUE, cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
  FAILS(INVALID_VALUE, cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
  size = 34;
  cuda_sim_hold_streams(true);
  OK(cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
  memset(&arguments, 0, sizeof arguments);
  cuda_sim_hold_streams(false);
  OK(cuStreamSynchronize(stream));
  CHECK(words[0] == 4321);
}

static CUresult launch_together(uint32_t blocks, unsigned threads) {
  return cuLaunchCooperativeKernel(probe("meet"), blocks, 1, 1, threads, 1, 1, 0, stream,
                                   (void *[]){&words, &blocks});
}

CASE(cooperative_blocks_run_at_once_if_they_fit) {
  start();
  FAILS(COOPERATIVE_LAUNCH_TOO_LARGE, launch_together(2 * 132 + 1, 1024));
  OK(launch_together(4, 1));
  OK(cuStreamSynchronize(stream));
  CHECK(words[0] == 4);
}

CASE(occupancy_follows_threads_and_shared_memory) {
  start();
  int blocks, threads;
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, probe("store"), 256, 0));
  CHECK(blocks == 8);
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, probe("store"), 256, 40 * 1024));
  CHECK(blocks == 5);
  OK(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, probe("store"), NULL, 0, 0));
  CHECK(blocks == 2 * 132 && threads == 1024);
}

CASE(a_host_build_that_gives_up_traps, .says = "give_up cannot go on: it was told") {
  start();
  OK(launch_shaped("give_up", 1, 1, 0));
  FAILS(LAUNCH_FAILED, cuStreamSynchronize(stream));
}

CASE(a_kernel_needs_a_host_build, .says = "only_on_gpu has no hook") {
  start();
  OK(launch_shaped("only_on_gpu", 1, 1, 0));
  FAILS(LAUNCH_FAILED, cuStreamSynchronize(stream));
}

CASE(the_host_build_must_have_the_same_parameters, .says = "other parameters") {
  start();
  OK(launch_shaped("disagree", 1, 1, 0));
  FAILS(LAUNCH_FAILED, cuStreamSynchronize(stream));
}

static cuda_sim_verdict_t stand_in(const cuda_sim_launch_t *launch, void *seen) {
  if (strcmp(launch->name, "only_on_gpu") != 0)
    return strcmp(launch->name, "count") == 0 ? CUDA_SIM_TRAP : CUDA_SIM_RUN;
  *(cuda_sim_launch_t *)seen = *launch;
  const uint16_t *table = cuda_sim_find_global(launch, "gpu_table", NULL);
  **(uint32_t *const *)launch->arguments += table[2];
  return CUDA_SIM_DONE;
}

CASE(a_hook_stands_in_for_a_kernel) {
  start();
  cuda_sim_launch_t seen;
  cuda_sim_set_launch_hook(stand_in, &seen);
  OK(launch(probe("store"), stream, device_words, 1));
  OK(cuLaunchKernel(probe("only_on_gpu"), 2, 3, 4, 5, 6, 7, 8, stream,
                    (void *[]){&device_words, &(uint32_t){0}}, NULL));
  CHECK(download_word(device_words) == 901);
  CHECK(seen.grid[2] == 4 && seen.block[1] == 6 && seen.dynamic_shared_bytes == 8);
  CHECK(seen.argument_bytes == 12 && seen.param_count == 2 && !seen.cooperative);
  OK(launch(probe("count"), stream, device_words, 0));
  FAILS(LAUNCH_FAILED, cuStreamSynchronize(stream));
}

static cuda_sim_verdict_t print_and_store(const cuda_sim_launch_t *launch, void *unused) {
  (void)launch, (void)unused;
  cuda_sim_printf("%d apples", 12);
  return CUDA_SIM_RUN;
}

CASE(printed_text_is_held_until_a_call_that_synchronises) {
  static char text[32];
  // The exit status alone then tells the runner of a failed check.
  stdout = fmemopen(text, sizeof text, "w");
  setbuf(stdout, NULL);
  start();
  cuda_sim_set_launch_hook(print_and_store, NULL);
  store(stream, words, 1);
  while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY)
    continue;
  CHECK(words[0] == 1 && !text[0]);
  OK(cuStreamSynchronize(stream));
  CHECK(strcmp(text, "12 apples") == 0);
}
