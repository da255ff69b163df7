// The environment variables that all simulators have. Each one's README.md describes them.
#pragma once

#include "basics.h"

enum { MOST_GPUS = 16 };

typedef struct simulator_identity {
  const char *name;
  const char *settings_prefix;
  const char *closing_call; // by which the client must have given everything back
} simulator_identity;

// Each simulator defines this.
extern const simulator_identity simulator;

typedef struct settings_values {
  bool has_driver;
  unsigned gpu_count;
  uint64_t seed;
  bool strict;
  bool execute;
  uint64_t gpu_memory_bytes;
  bool peer_access;
  uint64_t fail_call;
} settings_values;

// Constant while the runtime is up.
extern settings_values settings;

// Stores one entry of the list of GPUs and returns null, or returns what it expected to find.
typedef const char *gpu_parser(char *entry, unsigned position);

// These explain each bad value on stderr, and return false if there was one.
bool settings_read(const char *default_gpus, gpu_parser *parse_gpu);
bool settings_read_number(const char *name, const char *fallback, uint64_t *value);
bool settings_read_range(const char *name, const char *fallback, uint64_t least, uint64_t most,
                         uint64_t *value);
bool settings_read_switch(const char *name, const char *fallback, bool *value);

// Cuts the next entry off a comma-separated list and strips its spaces. Null at the end.
char *next_list_entry(char **list);
