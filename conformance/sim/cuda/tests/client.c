#include "client.h"

#include <sys/mman.h>

enum { LARGEST_IMAGE = 1 << 20, GATE_OPEN = 2 };

const char message_prefix[] = "cuda-sim: ";

CUcontext context;
CUstream stream, other_stream;
CUmodule probes;
volatile uint32_t *words;
CUdeviceptr device_words;

static volatile uint32_t *gate;

void offer_host_builds(void) {
  char *patterns;
  CHECK(asprintf(&patterns, "/no/such/*:%s/probes.*", beside_program(".")) > 0);
  setenv("CUDA_SIM_KERNELS", patterns, true);
  free(patterns);
}

CUcontext retain(CUdevice ordinal) {
  CUcontext retained;
  OK(cuDevicePrimaryCtxRetain(&retained, ordinal));
  return retained;
}

void start(void) {
  offer_host_builds();
  OK(cuInit(0));
  OK(cuCtxSetCurrent(context = retain(0)));
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  OK(cuStreamCreate(&other_stream, CU_STREAM_NON_BLOCKING));
  OK(cuMemAllocHost((void **)&words, BYTES));
  memset((void *)words, 0, BYTES);
  OK(cuMemAlloc(&device_words, BYTES));
  probes = load("cubin");
}

void stop(void) {
  OK(cuModuleUnload(probes));
  OK(cuMemFree(device_words));
  OK(cuMemFreeHost((void *)words));
  OK(cuStreamDestroy(stream));
  OK(cuStreamDestroy(other_stream));
  OK(cuDevicePrimaryCtxRelease(0));
}

char *read_image(const char *kind, size_t *size) {
  static char bytes[LARGEST_IMAGE];
  snprintf(bytes, sizeof bytes, "%s/probes.%s", beside_program("."), kind);
  FILE *file = fopen(bytes, "rb");
  CHECK(file);
  *size = fread(bytes, 1, sizeof bytes - 1, file);
  CHECK(feof(file) && fclose(file) == 0);
  bytes[*size] = '\0';
  return bytes;
}

CUmodule load(const char *kind) {
  size_t size;
  char *image = read_image(kind, &size);
  CUmodule loaded;
  OK(cuModuleLoadData(&loaded, image));
  memset(image, 0, size);
  return loaded;
}

CUfunction function_in(CUmodule module, const char *name) {
  CUfunction found;
  OK(cuModuleGetFunction(&found, module, name));
  return found;
}

CUfunction probe(const char *name) { return function_in(probes, name); }

CUevent new_event(unsigned flags) {
  CUevent created;
  OK(cuEventCreate(&created, flags));
  return created;
}

cuda_sim_counters_t counters(void) {
  cuda_sim_counters_t read;
  cuda_sim_read_counters(&read);
  return read;
}

CUresult launch(CUfunction function, CUstream in, uint64_t pointer, uint32_t value) {
  return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, in, (void *[]){&pointer, &value}, NULL);
}

void store(CUstream in, volatile uint32_t *target, uint32_t value) {
  OK(launch(probe("store"), in, (uintptr_t)target, value));
}

uint32_t download_word(CUdeviceptr address) {
  uint32_t word = 0;
  OK(cuMemcpyDtoHAsync(&word, address, sizeof word, stream));
  return word;
}

void close_gate(void) {
  probe("store"); // now, since loading it would wait for the gate
  gate = &words[WORDS - 1];
  *gate = 0;
  OK(launch(probe("meet"), stream, (uintptr_t)gate, GATE_OPEN));
  EVENTUALLY(*gate);
}

static _Atomic bool gate_was_opened;

void open_gate(void) {
  gate_was_opened = true;
  *gate = GATE_OPEN;
}

static void *open_after_settling(void *unused) {
  settle();
  open_gate();
  return unused;
}

pthread_t open_gate_soon(void) {
  gate_was_opened = false;
  pthread_t opener;
  CHECK(pthread_create(&opener, NULL, open_after_settling, NULL) == 0);
  return opener;
}

bool is_gate_open(void) { return gate_was_opened; }

bool has_protection_keys(void) { return pkey_alloc(0, 0) >= 0; }
