// The HSA_SIM_* environment variables. README.md describes them.
#pragma once

#include "base.h"
#include "targets.h"

enum { MOST_GPUS = 16 };

typedef struct settings_values {
  bool has_driver;
  unsigned gpu_count;
  target gpus[MOST_GPUS];
  uint64_t seed;
  bool strict;
  bool execute;
  uint64_t gpu_memory_bytes;
  bool peer_access;
  uint64_t fail_call;
} settings_values;

// Constant while the runtime is up.
extern settings_values settings;

// Explains each bad value on stderr and returns false if there was one.
bool settings_read(void);

// Cuts the next entry off a comma-separated list and strips its spaces. Null at the end.
char *next_list_entry(char **list);
