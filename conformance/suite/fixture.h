// What every test starts with, and shorthands that fail the test when a call fails.
#pragma once

#include "abi.h"

#include "../kernels/types.h"
#include "../sim/amd/hsa_sim.h"
#include "../sim/cuda/cuda_sim.h"
#include <pthread.h>
#include <stdatomic.h>

extern ol_device_handle_t device; // under test
extern ol_device_handle_t host;
extern ol_queue_handle_t queue; // on `device`

// Starts the library and sets the three handles above.
void set_up(void);
// Waits for `queue`, releases what the fixture handed out, and shuts the library down.
void tear_down(void);

// Devices

void find_devices(void);
// NULL past the last one.
ol_device_handle_t gpu(size_t index);
// The same, among the devices of one backend.
ol_device_handle_t device_of(ol_platform_backend_t backend, size_t index);
// Of the same vendor as `device`.
ol_device_handle_t another_gpu(void);
// Of the other vendor.
ol_device_handle_t foreign_gpu(void);
ol_platform_handle_t platform_of(ol_device_handle_t of);
ol_platform_backend_t backend_of(ol_device_handle_t of);
// Valid until the next call.
const char *device_text(ol_device_handle_t of, ol_device_info_t property);

// Reads a property through olGet<kind>Info.
#define INFO(kind, type, handle, property)                                                         \
  ({                                                                                               \
    type value_;                                                                                   \
    OK(olGet##kind##Info(handle, property, sizeof value_, &value_));                               \
    value_;                                                                                        \
  })

// Memory, released by tear_down

void *allocate_on(ol_device_handle_t on, ol_alloc_type_t type, size_t size);
void *device_memory(size_t size);
// Zeroed, and visible to both the test and the device.
void *pinned_memory(size_t size);
// Zeroed, and unknown to the library.
void *pageable_memory(size_t size);
// Pageable, and different for each seed.
void *random_bytes(size_t size, uint64_t seed);
// A pageable copy of memory on `device`.
void *download(const void *source, size_t size);
void upload(void *target, const void *source, size_t size);

uint64_t next_random(uint64_t *state);

// Programs

typedef struct image {
  char *bytes; // released by tear_down
  size_t size;
} image;

// Valid until the next call.
const char *image_path(const char *name, const char *variant);
// A null variant is the one under test.
image read_image(const char *name, const char *variant);
// The variant of the kernels that suits a device best. Valid until the next call.
const char *variant_for(ol_device_handle_t on);
bool is_valid(ol_device_handle_t on, image code);
// Destroys the program if it loads.
ol_result_t try_to_load(ol_device_handle_t on, image code);
// In a block of its own, so that Valgrind sees a read past the end.
image image_of(const void *bytes, size_t size);
// Fails unless `device` calls the image invalid and refuses to load it.
void check_is_refused(image code);
// One letter per GPU of the vendor under test: y where the variant must be valid and load.
void check_fit(const char *variant, const char *fits);
ol_program_handle_t load_on(ol_device_handle_t on, const char *name, const char *variant);
ol_program_handle_t load(const char *name);
ol_symbol_handle_t kernel_in(ol_program_handle_t program, const char *name);
ol_symbol_handle_t global_in(ol_program_handle_t program, const char *name);
void *address_of(ol_program_handle_t program, const char *name);
// From kernels/basic.c, on `device`.
ol_symbol_handle_t kernel(const char *name);

#define launch(on, code, shape, arguments) launch_on(on, device, code, shape, arguments)
// Launches one thread of a kernel from kernels/basic.c.
#define RUN(on, name, ...) OK(launch(on, kernel(name), ONE_THREAD, ARGUMENTS(__VA_ARGS__)))

// What the kernel `scramble` does.
void scramble_on_host(uint32_t *words, uint32_t count, uint32_t salt);

// Queues and events, which the test destroys

ol_queue_handle_t new_queue(ol_device_handle_t on);
// Syncs, then destroys.
void finish_queue(ol_queue_handle_t finished);
ol_event_handle_t new_event(ol_queue_handle_t on);
void finish_event(ol_event_handle_t finished);
bool is_complete(ol_event_handle_t event);
#if OL_ABI >= 23
ol_event_handle_t new_profiling_event(ol_queue_handle_t on);
#endif
// Makes `waiting` wait for what is on `awaited` now.
void order_after(ol_queue_handle_t waiting, ol_queue_handle_t awaited);
// Fails unless a launch and a copy on `queue` give the right result.
void check_device_works(void);

// Keeping a queue busy

// Enqueues a host function that blocks until release_hold.
void hold(ol_queue_handle_t held);
void release_hold(void);
// Launches a kernel that runs until open_gate, and waits for it to start.
gate *occupy(ol_queue_handle_t busy);
void open_gate(gate *door);
// Enqueues a kernel that takes some milliseconds.
void slow_work(ol_queue_handle_t on);
// Gives work that ought to be waiting the time to run too early.
void settle(void);
// Waits, without calling the library, for work to write `value`.
void await_value(const uint32_t *word, uint32_t value);
// A host function that adds one to a uint32_t.
void count_call(void *counter);

// This process

double now_ms(void);
void sleep_ms(double duration);
// Runs `count` threads to their end, giving each its index.
void run_threads(size_t count, void *(*body)(void *index));
double resident_mb(void);
size_t count_entries(const char *directory);
// What the test has written to its standard streams since the last call.
const char *new_output(void);

// The drivers

// NULL if the vendor's library, or that function, is missing.
void *driver_function(ol_platform_backend_t of, const char *name);
// The suite builds without NVIDIA's header, so each call spells its arguments' types exactly.
#define CUDA(name, ...)                                                                            \
  do {                                                                                             \
    int (*function)() = driver_function(OL_PLATFORM_BACKEND_CUDA, #name);                          \
    CHECK(function);                                                                               \
    int name##_result = function(__VA_ARGS__);                                                     \
    EQUAL(name##_result, 0);                                                                       \
  } while (0)
bool is_simulated(ol_platform_backend_t backend);
// Whether its library is the vendor's own, be the GPU below it real or simulated.
bool has_real_runtime(ol_platform_backend_t backend);
// The variable for a setting, such as CUDA_SIM_SEED for "SEED". Valid until the next call.
const char *simulator_variable(ol_platform_backend_t of, const char *name);
void set_simulator(ol_platform_backend_t of, const char *name, const char *value);

// What both simulators count. A CUDA event counts as a signal.
typedef struct driver_counts {
  uint64_t launches;
  uint64_t markers;    // barrier packets; or events recorded or awaited
  uint64_t timestamps; // read; or on CUDA, taken
  uint64_t signals_created;
  uint64_t fallible_calls;
  uint64_t broken_rules;
  uint64_t live_signals;
  uint64_t live_queues;
  uint64_t live_programs;
  uint64_t live_allocations;
  uint64_t live_bytes;
  uint64_t live_contexts;
} driver_counts;

// These two are about the simulator of the device under test.
driver_counts read_counters(void);
void hold_hardware_queues(bool held);
// Fails if a simulator still holds anything, or saw one of its rules broken.
void check_drivers_are_idle(void);

cuda_sim_counters_t cuda_counters(void);
void set_launch_hook(cuda_sim_launch_hook_t *hook, void *data);
