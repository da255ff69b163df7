// Runs one dispatch packet on the interpreter.
#pragma once

#include "packet_processor.h"
#include "targets.h"

#include "../gfx90a/gfx90a.h"

// A simulator sets it before any kernel runs, if a tool in the process has one.
extern const gfx_watcher *kernel_watcher;

// Called by the queue's leader; the lock is released meanwhile. A trap or fault halts the queue.
// Returns whether this thread still leads.
bool kernel_run(hardware_queue *queue, job *job);

// For the child of a fork, where none of the parent's kernels runs.
void kernels_start(void);

// Returns once no running kernel remembers a mapping. The lock is released meanwhile.
void kernels_forget_mappings(void);

// Describes bytes whose address is the same for a GPU, and returns whether they include `address`.
bool map_in_place(uint64_t address, void *bytes, uint64_t size, bool writable,
                  gfx_mapping *mapping);

// Each simulator defines the rest.

// What the kernel's code is for, or null if the queue has failed instead.
const processor *kernel_begin(hardware_queue *queue, job *job);
bool kernel_find_mapping(hardware_queue *queue, job *job, uint64_t address, gfx_mapping *mapping);
void kernel_end(hardware_queue *queue, job *job, const gfx_outcome *outcome);
// Needs no lock.
uint64_t gpu_ticks_at(uint64_t ns);
