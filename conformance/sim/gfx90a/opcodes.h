// From opcode numbers to mnemonics and operations.
#pragma once

#include "operation.h"

// Mnemonics of consecutive opcodes, separated by spaces.
typedef struct opcode_run {
  encoding encoding;
  unsigned first;
  const char *names;
} opcode_run;

// Ends with a run that has no names.
extern const opcode_run gfx_opcode_runs[];

typedef struct opcode_entry {
  char name[32];
  const operation *operation;
} opcode_entry;

// Null when the number means nothing on gfx90a.
const opcode_entry *gfx_find_opcode(encoding format, unsigned opcode);
