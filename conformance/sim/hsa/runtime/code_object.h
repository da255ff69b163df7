// Loads an AMDGPU ELF file into a GPU's memory.
#pragma once

#include "allocations.h"
#include "base.h"

enum { USES_DYNAMIC_STACK = 1 << 11 };

typedef struct kernel_descriptor {
  uint32_t group_bytes;
  uint32_t private_bytes;
  uint32_t kernarg_bytes;
  unsigned char register_setup[44];
  uint16_t properties;
  unsigned char reserved[6];
} kernel_descriptor;

typedef struct symbol {
  char *name;
  allocation *code;
  uint64_t address;
  uint64_t size;
  bool is_kernel;
  bool has_no_code;
} symbol;

typedef struct code_object {
  allocation *code;
  symbol *symbols;
  size_t symbol_count;
} code_object;

bool code_object_read_settings(void);
hsa_status_t code_object_load(agent *gpu, const unsigned char *file, size_t size,
                              code_object *loaded);
void code_object_unload(code_object *loaded);

// The name of the kernel with this descriptor, if the compiler has left it without instructions.
const char *code_object_empty_kernel(const allocation *code, uint64_t descriptor);
