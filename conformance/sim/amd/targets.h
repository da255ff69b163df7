// The GPU processors that the runtime knows, and which code each of them accepts.
#pragma once

#include "basics.h"

// In the order that an ELF header encodes them.
typedef enum { FEATURE_UNSUPPORTED, FEATURE_ANY, FEATURE_OFF, FEATURE_ON } feature_setting;

typedef struct processor {
  const char *name;
  uint8_t elf_machine;
  const char *generic_name; // of the family whose generic code it also runs
  bool has_sramecc;
  bool has_xnack;
  bool has_barrier_value_packet;
  uint32_t wavefront_size;
  uint32_t compute_units; // 0 for a generic family, which is no real GPU
} processor;

typedef struct target {
  const processor *processor;
  feature_setting sramecc;
  feature_setting xnack;
} target;

// Reads a GPU's target id, such as gfx90a:xnack+. Returns what is wrong with it, or null.
const char *target_parse(char *text, target *parsed);
bool target_from_elf_flags(uint32_t flags, target *found);
bool target_generic_form(target gpu, target *generic);
bool target_accepts(target gpu, target code);
void target_isa_name(target isa, char *name, size_t size);

bool processor_is_generic(const processor *processor);
bool processor_is_interpreted(const processor *processor);
