// Reading images, and what belongs to each module.
#include "client.h"

static int attribute(CUfunction function, CUfunction_attribute which) {
  int value;
  OK(cuFuncGetAttribute(&value, which, function));
  return value;
}

static CUdeviceptr global(CUmodule module, const char *name) {
  CUdeviceptr address;
  OK(cuModuleGetGlobal(&address, NULL, module, name));
  return address;
}

static void check_image(const char *kind) {
  offer_host_builds();
  OK(cuInit(0));
  OK(cuCtxSetCurrent(retain(0)));
  probes = load(kind);
  static const size_t layout[][2] = {{0, 1}, {8, 16}, {24, 8}, {32, 2}};
  size_t offset, size;
  for (size_t i = 0; i < 4; i++) {
    OK(cuFuncGetParamInfo(probe("mix"), i, &offset, &size));
    CHECK(offset == layout[i][0] && size == layout[i][1]);
  }
  FAILS(INVALID_VALUE, cuFuncGetParamInfo(probe("mix"), 4, &offset, &size));
  CHECK(attribute(probe("reverse"), CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) == 256);
  CHECK(attribute(probe("store"), CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) == 0);
  CHECK(attribute(probe("store"), CU_FUNC_ATTRIBUTE_NUM_REGS) > 0);
  CHECK(attribute(probe("nvptx$device$init"), CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) == 1);
  FAILS(NOT_FOUND, cuModuleGetFunction(&(CUfunction){0}, probes, "total"));
  FAILS(NOT_FOUND, cuModuleGetGlobal(NULL, &size, probes, "store"));
  OK(cuModuleGetGlobal(NULL, &size, probes, "gpu_table"));
  CHECK(size == 6 && download_word(global(probes, "gpu_table") + 2) == (900 << 16 | 8));
  OK(launch(probe("store"), stream, global(probes, "total"), 7));
  CHECK(download_word(global(probes, "total")) == 7);
}

CASE(a_cubin_is_read) { check_image("cubin"); }
CASE(ptx_is_read) { check_image("ptx"); }
CASE(a_fatbin_is_read) { check_image("fatbin"); }
CASE(a_cubin_runs_on_a_later_minor_version, .settings = {"CUDA_SIM_GPUS=sm_86"}) {
  check_image("sm_80");
}
CASE(a_cubin_with_the_newer_abi_is_read, .settings = {"CUDA_SIM_GPUS=sm_100"}) {
  check_image("sm_100");
}
CASE(a_newer_gpu_takes_the_ptx_of_a_fatbin, .settings = {"CUDA_SIM_GPUS=sm_120"}) {
  check_image("fatbin");
}

static CUresult try_to_load(const char *kind) {
  return cuModuleLoadData(&(CUmodule){0}, read_image(kind, &(size_t){0}));
}

CASE(images_for_other_gpus_are_refused, .settings = {"CUDA_SIM_GPUS=sm_75"}) {
  OK(cuInit(0));
  OK(cuCtxSetCurrent(retain(0)));
  FAILS(NO_BINARY_FOR_GPU, try_to_load("cubin"));
  FAILS(NO_BINARY_FOR_GPU, try_to_load("sm_100"));
  FAILS(NO_BINARY_FOR_GPU, try_to_load("fatbin"));
  FAILS(INVALID_PTX, try_to_load("ptx"));
  FAILS(INVALID_IMAGE, try_to_load("host"));
  FAILS(INVALID_IMAGE, cuModuleLoadData(&probes, "plain words"));
  CHECK(counters().live_modules == 0);
}

CASE(bad_ptx_is_explained_in_the_log) {
  start();
  char log[128];
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)sizeof log};
  const char *text = ".version 7.8\n.target sm_90\n.extern .func missing();";
  FAILS(INVALID_PTX, cuModuleLoadDataEx(&probes, text, 2, options, values));
  CHECK(strstr(log, "line 3") && strstr(log, "missing") && (size_t)values[1] == strlen(log));
}

CASE(truncated_ptx_is_refused_or_loads_a_part) {
  start();
  unsetenv("CUDA_SIM_KERNELS");
  size_t size, refusals = 0;
  char *text = read_image("ptx", &size);
  for (; size > 0; text[--size] = '\0') {
    CUmodule part;
    if (cuModuleLoadData(&part, text) == CUDA_SUCCESS)
      OK(cuModuleUnload(part));
    else
      refusals++;
  }
  CHECK(refusals > 0 && counters().live_modules == 1);
}

CASE(each_module_has_its_own_variables) {
  start();
  for (int round = 0; round < 3; round++) {
    CUmodule fresh = load("cubin");
    OK(launch(function_in(fresh, "count"), stream, device_words, 0));
    CHECK(download_word(device_words) == 41);
    OK(cuModuleUnload(fresh));
  }
  CHECK(download_word(global(probes, "total")) == 40);
}

// Hands one of clang's kernels the procedures whose variables begin with `prefixes`, in that order.
static void run_listed(const char *kind, const char *const prefixes[], size_t count) {
  char name[128];
  size_t size;
  for (size_t i = 0; i < count; i++) {
    const char *found = strstr(read_image("ptx", &size), prefixes[i]);
    CHECK(found && sscanf(found, "%127s", name) == 1);
    OK(cuMemcpyDtoDAsync(device_words + 8 * i, global(probes, name), 8, stream));
  }
  for (size_t is_end = 0; is_end < 2; is_end++) {
    CUdeviceptr bound = device_words + is_end * 8 * count;
    snprintf(name, sizeof name, "__%s_array_%s", kind, is_end ? "end" : "start");
    OK(cuMemcpyHtoDAsync(global(probes, name), &bound, sizeof bound, stream));
  }
  snprintf(name, sizeof name, "nvptx$device$%s", kind);
  OK(launch(probe(name), stream, 0, 0));
}

CASE(constructors_run_as_the_client_lists_them) {
  start();
  CHECK(download_word(global(probes, "digits")) == 0);
  run_listed("init", (const char *[]){"__init_array_object_second", "__init_array_object_first"},
             2);
  run_listed("fini", (const char *[]){"__fini_array_object_last"}, 1);
  CHECK(download_word(global(probes, "digits")) == 213);
}

CASE(loading_a_function_waits_for_running_kernels_once) {
  start();
  close_gate();
  CHECK_WAITS(probe("count"));
  close_gate();
  OK(launch(probe("count"), other_stream, device_words, 0));
  OK(cuStreamSynchronize(other_stream));
}

CASE(a_listed_function_is_loaded_by_its_first_use) {
  start();
  CUfunction listed[2];
  unsigned count;
  CUmodule fresh = load("ptx");
  OK(cuModuleGetFunctionCount(&count, fresh));
  CHECK(count > 2);
  OK(cuModuleEnumerateFunctions(listed, 2, fresh));
  OK(cuFuncLoad(listed[1]));
  close_gate();
  OK(launch(listed[1], other_stream, device_words, 0));
  CHECK_WAITS(OK(launch(listed[0], other_stream, device_words, 0)));
}
