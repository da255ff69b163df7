// A well-behaved client of the driver, from which each case departs in one way.
#pragma once

#include "../../common/tests/harness.h"
#include "../cuda_sim.h"

#include <cuda.h>
#include <pthread.h>

#define OK(call) CHECK((call) == CUDA_SUCCESS)
#define FAILS(error, call) CHECK((call) == CUDA_ERROR_##error)
#define TWO_GPUS .settings = {"CUDA_SIM_GPUS=sm_90,sm_90"}
#define STRICT .settings = {"CUDA_SIM_STRICT=on"}

enum { STRICT_FAILURE = 70, WORDS = 1024, BYTES = WORDS * sizeof(uint32_t) };

// `start` makes these, on the first GPU. The streams are non-blocking, and `words` are zero.
extern CUcontext context;
extern CUstream stream, other_stream;
extern CUmodule probes;
extern volatile uint32_t *words; // pinned
extern CUdeviceptr device_words;

void start(void);
void stop(void);
void offer_host_builds(void);
CUcontext retain(CUdevice ordinal);

// The file probes.KIND, followed by a NUL.
char *read_image(const char *kind, size_t *size);
CUmodule load(const char *kind);
CUfunction function_in(CUmodule module, const char *name);
CUfunction probe(const char *name);
CUevent new_event(unsigned flags);
cuda_sim_counters_t counters(void);

// One thread of a kernel that takes at most a pointer and a word.
CUresult launch(CUfunction function, CUstream in, uint64_t pointer, uint32_t value);
void store(CUstream in, volatile uint32_t *target, uint32_t value);
uint32_t download_word(CUdeviceptr address);

// Returns once a kernel is running in `stream`, where it stays until the gate is opened.
void close_gate(void);
void open_gate(void);

// Checks that the statement returns only after the gate has been opened.
#define CHECK_WAITS(statement)                                                                     \
  do {                                                                                             \
    pthread_t opener = open_gate_soon();                                                           \
    statement;                                                                                     \
    CHECK(is_gate_open());                                                                         \
    pthread_join(opener, NULL);                                                                    \
  } while (0)
pthread_t open_gate_soon(void);
bool is_gate_open(void);

// Without them, nothing can keep a thread out of device memory.
bool has_protection_keys(void);
