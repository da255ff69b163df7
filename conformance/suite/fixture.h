// What every test starts with, and shorthands that fail the test when a call fails.
#pragma once

#include "abi.h"

#include "../hsa-sim/hsa_sim.h"
#include "../kernels/types.h"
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
ol_device_handle_t another_gpu(void);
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

// The simulated driver

bool driver_is_simulated(void);
hsa_sim_counters_t read_counters(void);
void hold_hardware_queues(bool held);
// Fails if the driver still holds anything, or saw one of its rules broken.
void check_driver_is_idle(void);
