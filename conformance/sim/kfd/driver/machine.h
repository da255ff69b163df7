// The driver's GPUs, and its state in this process.
#pragma once

#include "hsa_headers.h"

#include "gpus.h"
#include "report.h"
#include "threads.h"

#include <errno.h>
#include <linux/kfd_ioctl.h>

enum { GPU_CLOCK_HERTZ = 25000000, FIRST_RENDER_MINOR = 128 };
// The driver's minor versions that change what a client sees.
enum { HAS_EVENT_AGES = 14 };

typedef struct gpu {
  unsigned index;
  uint32_t id; // by which ioctls name it
  target target;
  uint64_t used_bytes;
  bool has_faulted;
} gpu;

typedef struct machine_state {
  int file; // stands for every device file, and holds the memory that the CPU can map
  gpu gpus[MOST_GPUS];
  bool has_xnack;

  uint64_t version, compute_units;
  bool has_xgmi, has_large_bar, reports_exceptions, reports_wave_faults;
} machine_state;

extern machine_state machine;

// Starts the driver, unless this process has already. Returns 0 or an error number.
int machine_open(void);
// Needs no lock.
bool machine_is_open(void);

// Null for a bad id.
gpu *gpu_with_id(uint32_t id);

// An ioctl's work returns 0 or an error number.
#define FIND_GPU(name, id)                                                                         \
  gpu *name = gpu_with_id(id);                                                                     \
  REQUIRE(name, EINVAL)
