#include "elf_file.h"

static bool fits(uint64_t offset, uint64_t length, size_t size) {
  return offset <= size && length <= size - offset;
}

bool elf_open(elf_file *file, const void *bytes, size_t size) {
  const Elf64_Ehdr *header = bytes;
  REQUIRE(size >= sizeof *header && memcmp(bytes, ELFMAG, SELFMAG) == 0 &&
              header->e_ident[EI_CLASS] == ELFCLASS64 &&
              fits(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), size),
          false);
  *file = (elf_file){bytes, header, (const Elf64_Shdr *)((const char *)bytes + header->e_shoff)};
  for (unsigned i = 0; i < header->e_shnum; i++) {
    const Elf64_Shdr *section = &file->sections[i];
    // NVIDIA has section types of its own for memory without contents.
    bool is_empty = section->sh_type == SHT_NOBITS ||
                    (section->sh_type > SHT_LOPROC && section->sh_flags & SHF_WRITE);
    REQUIRE(is_empty || fits(section->sh_offset, section->sh_size, size), false);
  }
  return true;
}

static const char *string_at(const elf_file *file, unsigned table, uint64_t offset) {
  REQUIRE(table < file->header->e_shnum, "");
  const Elf64_Shdr *section = &file->sections[table];
  REQUIRE(section->sh_type == SHT_STRTAB && offset < section->sh_size, "");
  const char *text = (const char *)elf_contents(file, section) + offset;
  return memchr(text, '\0', section->sh_size - offset) ? text : "";
}

static bool is_joined(const char *name, const char *prefix, const char *rest) {
  return strncmp(name, prefix, strlen(prefix)) == 0 && strcmp(name + strlen(prefix), rest) == 0;
}

const char *elf_section_name(const elf_file *file, const Elf64_Shdr *section) {
  return string_at(file, file->header->e_shstrndx, section->sh_name);
}

const Elf64_Shdr *elf_section_named(const elf_file *file, const char *prefix, const char *rest) {
  for (unsigned i = 0; i < file->header->e_shnum; i++)
    if (is_joined(elf_section_name(file, &file->sections[i]), prefix, rest))
      return &file->sections[i];
  return NULL;
}

const Elf64_Shdr *elf_section_of_type(const elf_file *file, uint32_t type) {
  for (unsigned i = 0; i < file->header->e_shnum; i++)
    if (file->sections[i].sh_type == type)
      return &file->sections[i];
  return NULL;
}

elf_symbols elf_symbol_table(const elf_file *file, uint32_t type) {
  const Elf64_Shdr *section = elf_section_of_type(file, type);
  REQUIRE(section, (elf_symbols){.file = file});
  return (elf_symbols){file, elf_contents(file, section), section->sh_size / sizeof(Elf64_Sym),
                       section->sh_link};
}

const char *elf_symbol_name(const elf_symbols *table, const Elf64_Sym *symbol) {
  return string_at(table->file, table->names, symbol->st_name);
}

const Elf64_Sym *elf_symbol_named(const elf_symbols *table, const char *prefix, const char *rest) {
  for (const Elf64_Sym *symbol = table->entries; symbol < table->entries + table->count; symbol++)
    if (symbol->st_shndx != SHN_UNDEF && is_joined(elf_symbol_name(table, symbol), prefix, rest))
      return symbol;
  return NULL;
}
