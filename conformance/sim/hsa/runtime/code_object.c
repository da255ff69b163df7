#include "code_object.h"

#include "lifecycle.h"

#include <elf.h>

enum { OS_ABI_HSA = 64, ABI_OF_VERSION_4 = 2, ABI_OF_VERSION_6 = 4 };
enum { ABS32_LO = 1, ABS32_HI = 2, ABS64 = 3, ABS32 = 6, RELATIVE64 = 13 };

#define REQUIRE_WELL_FORMED(condition) REQUIRE(condition, HSA_STATUS_ERROR_INVALID_CODE_OBJECT)

typedef struct elf_file {
  const unsigned char *bytes;
  size_t size;
  Elf64_Ehdr header;
} elf_file;

static uint64_t newest_version;

bool code_object_read_settings(void) {
  return settings_read_range("NEWEST_CODE_OBJECT", "6", 4, 6, &newest_version);
}

// ROCr trusts every offset in the file, so one that points outside it is the client's mistake.
static hsa_status_t check_range(const elf_file *file, uint64_t offset, uint64_t size) {
  REQUIRE_RULE(offset <= file->size && size <= file->size - offset,
               HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
               "the loader would read past the end of a code object of %zu bytes", file->size);
  return HSA_STATUS_SUCCESS;
}

// Copies the entry, because the client's bytes need not be aligned.
static hsa_status_t read_entry(const elf_file *file, uint64_t table, uint64_t index, void *entry,
                               size_t size) {
  TRY(check_range(file, table, (index + 1) * size));
  memcpy(entry, file->bytes + table + index * size, size);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t read_segment(const elf_file *file, unsigned index, Elf64_Phdr *segment) {
  TRY(read_entry(file, file->header.e_phoff, index, segment, sizeof *segment));
  return check_range(file, segment->p_offset, segment->p_filesz);
}

static hsa_status_t read_section(const elf_file *file, unsigned index, Elf64_Shdr *section) {
  REQUIRE_WELL_FORMED(index < file->header.e_shnum);
  TRY(read_entry(file, file->header.e_shoff, index, section, sizeof *section));
  if (section->sh_type == SHT_NOBITS)
    return HSA_STATUS_SUCCESS;
  return check_range(file, section->sh_offset, section->sh_size);
}

static hsa_status_t check_header(elf_file *file, const agent *gpu, target *built_for) {
  const Elf64_Ehdr *header = &file->header;
  REQUIRE_WELL_FORMED(memcmp(file->bytes, ELFMAG, smaller(SELFMAG, file->size)) == 0);
  TRY(read_entry(file, 0, 0, &file->header, sizeof file->header));
  unsigned abi = header->e_ident[EI_ABIVERSION];
  REQUIRE_WELL_FORMED(header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == EM_AMDGPU &&
                      header->e_type == ET_DYN && header->e_ident[EI_OSABI] == OS_ABI_HSA &&
                      abi >= ABI_OF_VERSION_4 && abi + 2 <= newest_version);
  REQUIRE(target_from_elf_flags(header->e_flags, built_for), HSA_STATUS_ERROR_INVALID_ISA_NAME);
  if (processor_is_generic(built_for->processor))
    REQUIRE_WELL_FORMED(abi == ABI_OF_VERSION_6 && header->e_flags >> 24 != 0);
  REQUIRE(target_accepts(gpu->target, *built_for), HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t measure_segments(const elf_file *file, uint64_t *size) {
  *size = 0;
  for (unsigned i = 0; i < file->header.e_phnum; i++) {
    Elf64_Phdr segment;
    TRY(read_segment(file, i, &segment));
    if (segment.p_type != PT_LOAD)
      continue;
    uint64_t end = segment.p_vaddr + segment.p_memsz;
    REQUIRE_WELL_FORMED(segment.p_filesz <= segment.p_memsz && end >= segment.p_vaddr);
    if (end > *size)
      *size = end;
  }
  REQUIRE_WELL_FORMED(*size);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t copy_segments(const elf_file *file, allocation *code) {
  code->writable_begin = code->range.end;
  for (unsigned i = 0; i < file->header.e_phnum; i++) {
    Elf64_Phdr segment;
    TRY(read_segment(file, i, &segment));
    if (segment.p_type != PT_LOAD)
      continue;
    memcpy(code->bytes + segment.p_vaddr, file->bytes + segment.p_offset, segment.p_filesz);
    if (segment.p_flags & PF_W) {
      uint64_t begin = code->range.begin + segment.p_vaddr;
      code->writable_begin = smaller(code->writable_begin, begin - begin % PAGE_BYTES);
    }
  }
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t relocate(const elf_file *file, const Elf64_Shdr *table,
                             const Elf64_Rela *relocation, allocation *code) {
  unsigned type = ELF64_R_TYPE(relocation->r_info);
  uint64_t value = code->range.begin + relocation->r_addend;
  if (type != RELATIVE64) {
    REQUIRE_WELL_FORMED(type == ABS32_LO || type == ABS32_HI || type == ABS64 || type == ABS32);
    Elf64_Shdr symbols;
    Elf64_Sym named;
    TRY(read_section(file, table->sh_link, &symbols));
    TRY(read_entry(file, symbols.sh_offset, ELF64_R_SYM(relocation->r_info), &named, sizeof named));
    REQUIRE(named.st_shndx != SHN_UNDEF, HSA_STATUS_ERROR_VARIABLE_UNDEFINED);
    value += named.st_value;
  }
  if (type == ABS32_HI)
    value >>= 32;
  size_t width = type == RELATIVE64 || type == ABS64 ? 8 : 4;
  REQUIRE_WELL_FORMED(allocation_covers(code, code->range.begin + relocation->r_offset, width));
  memcpy(code->bytes + relocation->r_offset, &value, width);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t apply_relocations(const elf_file *file, const Elf64_Shdr *table,
                                      allocation *code) {
  for (uint64_t i = 0; i < table->sh_size / sizeof(Elf64_Rela); i++) {
    Elf64_Rela relocation;
    TRY(read_entry(file, table->sh_offset, i, &relocation, sizeof relocation));
    TRY(relocate(file, table, &relocation, code));
  }
  return HSA_STATUS_SUCCESS;
}

// Clang leaves nothing of a kernel whose behaviour is undefined, so its entry is the end of the
// code, the next function's, or padding. Assembly may only have left the size out.
static bool has_no_code(const elf_file *file, const Elf64_Shdr *table, const Elf64_Sym *function,
                        allocation *code) {
  const uint32_t S_NOP = 0xbf800000;
  uint64_t address = code->range.begin + function->st_value;
  if (ELF64_ST_TYPE(function->st_info) != STT_FUNC || function->st_size)
    return false;
  Elf64_Shdr section;
  if (read_section(file, function->st_shndx, &section) == HSA_STATUS_SUCCESS &&
      function->st_value >= section.sh_addr + section.sh_size)
    return true;
  Elf64_Sym other;
  for (uint64_t i = 0; i < table->sh_size / sizeof other; i++)
    if (read_entry(file, table->sh_offset, i, &other, sizeof other) == HSA_STATUS_SUCCESS &&
        other.st_size && other.st_value == function->st_value)
      return true;
  uint32_t padding[4] = {S_NOP, S_NOP, S_NOP, S_NOP};
  return allocation_covers(code, address, sizeof padding) &&
         !memcmp(allocation_bytes(code, address), padding, sizeof padding);
}

const char *code_object_empty_kernel(const allocation *code, uint64_t descriptor) {
  for (const symbol *it = code->symbols; it && it->name; it++)
    if (it->address == descriptor && it->has_no_code)
      return it->name;
  return NULL;
}

static void mark_empty_kernels(const elf_file *file, const Elf64_Shdr *table,
                               const Elf64_Shdr *names, code_object *loaded) {
  Elf64_Sym entry;
  for (uint64_t i = 0; i < table->sh_size / sizeof entry; i++) {
    if (read_entry(file, table->sh_offset, i, &entry, sizeof entry) != HSA_STATUS_SUCCESS ||
        entry.st_name >= names->sh_size || !has_no_code(file, table, &entry, loaded->code))
      continue;
    const char *name = (const char *)file->bytes + names->sh_offset + entry.st_name;
    size_t length = strnlen(name, names->sh_size - entry.st_name);
    for (symbol *it = loaded->symbols; it->name; it++)
      it->has_no_code |=
          it->is_kernel && strlen(it->name) == length + 3 && !memcmp(it->name, name, length);
  }
  loaded->code->symbols = loaded->symbols;
}

static hsa_status_t collect_symbols(const elf_file *file, const Elf64_Shdr *table,
                                    code_object *loaded) {
  Elf64_Shdr names;
  TRY(read_section(file, table->sh_link, &names));
  REQUIRE_WELL_FORMED(names.sh_type == SHT_STRTAB && !loaded->symbols);
  uint64_t count = table->sh_size / sizeof(Elf64_Sym);
  loaded->symbols = new_record((count + 1) * sizeof(symbol));
  for (uint64_t i = 0; i < count; i++) {
    Elf64_Sym entry;
    TRY(read_entry(file, table->sh_offset, i, &entry, sizeof entry));
    if (ELF64_ST_TYPE(entry.st_info) != STT_OBJECT || ELF64_ST_BIND(entry.st_info) == STB_LOCAL ||
        entry.st_shndx == SHN_UNDEF)
      continue;
    REQUIRE_WELL_FORMED(entry.st_name < names.sh_size);
    const char *name = (const char *)file->bytes + names.sh_offset + entry.st_name;
    size_t length = strnlen(name, names.sh_size - entry.st_name);
    bool is_kernel = length > 3 && memcmp(name + length - 3, ".kd", 3) == 0;
    uint64_t address = loaded->code->range.begin + entry.st_value;
    uint64_t size = is_kernel ? sizeof(kernel_descriptor) : entry.st_size;
    REQUIRE_WELL_FORMED(allocation_covers(loaded->code, address, size) &&
                        (!is_kernel || address % size == 0));
    loaded->symbols[loaded->symbol_count++] = (symbol){memcpy(new_record(length + 1), name, length),
                                                       loaded->code,
                                                       address,
                                                       size,
                                                       is_kernel,
                                                       false};
  }
  mark_empty_kernels(file, table, &names, loaded);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t fill_in(const elf_file *file, code_object *loaded) {
  TRY(copy_segments(file, loaded->code));
  for (unsigned i = 0; i < file->header.e_shnum; i++) {
    Elf64_Shdr section;
    TRY(read_section(file, i, &section));
    if (section.sh_type == SHT_RELA && section.sh_flags & SHF_ALLOC)
      TRY(apply_relocations(file, &section, loaded->code));
    if (section.sh_type == SHT_DYNSYM)
      TRY(collect_symbols(file, &section, loaded));
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t code_object_load(agent *gpu, const unsigned char *bytes, size_t size,
                              code_object *loaded) {
  elf_file file = {.bytes = bytes, .size = size};
  target built_for;
  uint64_t memory_size;
  TRY(check_header(&file, gpu, &built_for));
  TRY(measure_segments(&file, &memory_size));
  *loaded = (code_object){.code = allocation_create(LOADED_CODE, gpu, memory_size)};
  REQUIRE(loaded->code, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  loaded->code->code_processor = built_for.processor;
  hsa_status_t status = fill_in(&file, loaded);
  if (status != HSA_STATUS_SUCCESS)
    code_object_unload(loaded);
  return status;
}

void code_object_unload(code_object *loaded) {
  for (size_t i = 0; i < loaded->symbol_count; i++)
    free(loaded->symbols[i].name);
  free(loaded->symbols);
  loaded->code->symbols = NULL;
  allocation_release(loaded->code);
}
