// Reading the sections and symbols of a cubin or of a host shared object.
#pragma once

#include "base.h"

#include <elf.h>

typedef struct elf_file {
  const char *bytes;
  const Elf64_Ehdr *header;
  const Elf64_Shdr *sections;
} elf_file;

typedef struct elf_symbols {
  const elf_file *file;
  const Elf64_Sym *entries;
  size_t count;
  unsigned names; // the index of their string table
} elf_symbols;

// False unless the headers and every section lie within `size`. `bytes` must be aligned.
bool elf_open(elf_file *file, const void *bytes, size_t size);

static inline const void *elf_contents(const elf_file *file, const Elf64_Shdr *section) {
  return file->bytes + section->sh_offset;
}

const char *elf_section_name(const elf_file *file, const Elf64_Shdr *section);
// The section whose name is these two joined, or null.
const Elf64_Shdr *elf_section_named(const elf_file *file, const char *prefix, const char *rest);
const Elf64_Shdr *elf_section_of_type(const elf_file *file, uint32_t type);

// Empty if the file has no such table.
elf_symbols elf_symbol_table(const elf_file *file, uint32_t type);
const char *elf_symbol_name(const elf_symbols *table, const Elf64_Sym *symbol);
// The defined symbol whose name is these two joined, or null.
const Elf64_Sym *elf_symbol_named(const elf_symbols *table, const char *prefix, const char *rest);
