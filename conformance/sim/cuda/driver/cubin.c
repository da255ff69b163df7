// Reading the kernels and variables of a cubin.
#include "devices.h"
#include "elf_file.h"
#include "image.h"

enum { FIRST_NEW_ABI = 8, OLD_ABI_EXACT_SM = 0x800, NEW_ABI_EXACT_SM = 0x8 };
enum { SYMBOL_IS_KERNEL = 0x10 };
// The driver is not told an image's size, so this bounds how far a bad header can send it.
#define LARGEST_CUBIN GIB

// A record in `.nv.info` is this header, followed by `value` bytes if its format says so.
typedef struct info_record {
  uint8_t format, attribute;
  uint16_t value;
  uint32_t words[];
} info_record;

enum { FORMAT_SIZED = 4 };
enum {
  INFO_MOST_THREADS = 0x05,
  INFO_REQUIRED_BLOCK = 0x10,
  INFO_FRAME_BYTES = 0x11,
  INFO_PARAMETER = 0x17,
  INFO_REGISTERS = 0x2f,
  INFO_LARGE_PARAMETER = 0x45,
};

static Elf64_Ehdr header_of(const void *bytes) {
  Elf64_Ehdr header;
  return *(Elf64_Ehdr *)memcpy(&header, bytes, sizeof header);
}

static bool has_new_abi(Elf64_Ehdr header) {
  return header.e_ident[EI_ABIVERSION] >= FIRST_NEW_ABI;
}

static unsigned sm_of(Elf64_Ehdr header) {
  return (has_new_abi(header) ? header.e_flags >> 8 : header.e_flags) & 0xff;
}

bool cubin_runs_on(const void *bytes, unsigned device_sm) {
  Elf64_Ehdr header = header_of(bytes);
  if (header.e_flags & (has_new_abi(header) ? NEW_ABI_EXACT_SM : OLD_ABI_EXACT_SM))
    return sm_of(header) == device_sm;
  return sm_of(header) / 10 == device_sm / 10 && sm_of(header) <= device_sm;
}

static void apply_record(image_kernel *kernel, uint32_t symbol_index, const info_record *record) {
  const uint32_t *words = record->words;
  if (record->value == 2 * sizeof *words && words[0] == symbol_index) {
    if (record->attribute == INFO_REGISTERS)
      kernel->registers = words[1];
    if (record->attribute == INFO_FRAME_BYTES)
      kernel->local_bytes = words[1];
  }
  if (record->value != 3 * sizeof *words)
    return;
  if (record->attribute == INFO_MOST_THREADS)
    kernel->most_threads = words[0] * words[1] * words[2];
  if (record->attribute == INFO_REQUIRED_BLOCK)
    memcpy(kernel->required_block, words, sizeof kernel->required_block);
  if (record->attribute == INFO_PARAMETER || record->attribute == INFO_LARGE_PARAMETER) {
    uint32_t size = record->attribute == INFO_PARAMETER ? words[2] >> 18 : words[2] & 0xffff;
    image_set_param(kernel, words[1] & 0xffff, (cuda_sim_param_t){words[1] >> 16, size});
  }
}

static bool apply_info(image_kernel *kernel, uint32_t symbol_index, const elf_file *file,
                       const Elf64_Shdr *info) {
  REQUIRE(info && info->sh_type == SHT_LOPROC, false);
  const char *bytes = elf_contents(file, info);
  for (uint64_t offset = 0; offset + sizeof(info_record) <= info->sh_size;) {
    const info_record *record = (const info_record *)(bytes + offset);
    offset += sizeof *record + (record->format == FORMAT_SIZED ? record->value : 0);
    REQUIRE(offset <= info->sh_size, false);
    if (record->format == FORMAT_SIZED)
      apply_record(kernel, symbol_index, record);
  }
  return true;
}

static bool add_kernel(image *read, const elf_file *file, const char *name, uint32_t symbol_index) {
  image_kernel *kernel = image_add_kernel(read, name, strlen(name));
  const Elf64_Shdr *shared = elf_section_named(file, ".nv.shared.", name);
  if (shared) {
    // From sm_90 on, the section begins with the bytes that the driver reserves.
    uint64_t reserved = read->sm >= 90 ? RESERVED_SHARED_BYTES : 0;
    kernel->shared_bytes = shared->sh_size - smaller(reserved, shared->sh_size);
  }
  return kernel->shared_bytes <= DEFAULT_SHARED_BYTES &&
         apply_info(kernel, symbol_index, file, elf_section_named(file, ".nv.info", "")) &&
         apply_info(kernel, symbol_index, file, elf_section_named(file, ".nv.info.", name));
}

static bool add_variable(image *read, const elf_file *file, const char *name,
                         const Elf64_Sym *symbol) {
  const Elf64_Shdr *section = &file->sections[symbol->st_shndx];
  const char *home = elf_section_name(file, section);
  if (!strstr(home, ".nv.global") && strcmp(home, ".nv.constant3") != 0)
    return true;
  REQUIRE(symbol->st_value <= section->sh_size &&
              symbol->st_size <= section->sh_size - symbol->st_value,
          false);
  image_variable *variable = image_add_variable(read, name, strlen(name), symbol->st_size);
  if (section->sh_type == SHT_PROGBITS)
    variable->contents =
        memcpy(new_record(symbol->st_size),
               (const char *)elf_contents(file, section) + symbol->st_value, symbol->st_size);
  return true;
}

static bool add_symbols(image *read, const elf_file *file) {
  elf_symbols table = elf_symbol_table(file, SHT_SYMTAB);
  for (uint32_t i = 0; i < table.count; i++) {
    const Elf64_Sym *symbol = &table.entries[i];
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= file->header->e_shnum)
      continue;
    const char *name = elf_symbol_name(&table, symbol);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_other & SYMBOL_IS_KERNEL)
      REQUIRE(add_kernel(read, file, name, i), false);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size > 0)
      REQUIRE(add_variable(read, file, name, symbol), false);
  }
  return table.count > 0;
}

CUresult cubin_read(image *read, const void *bytes, unsigned device_sm) {
  Elf64_Ehdr header = header_of(bytes);
  REQUIRE(header.e_machine == EM_CUDA && header.e_type == ET_EXEC && header.e_shoff < LARGEST_CUBIN,
          image_refuse(read, CUDA_ERROR_INVALID_IMAGE, "this ELF file is not a linked cubin"));
  read->sm = sm_of(header);
  REQUIRE(cubin_runs_on(bytes, device_sm),
          image_refuse(read, CUDA_ERROR_NO_BINARY_FOR_GPU,
                       "a cubin for sm_%u does not run on sm_%u", read->sm, device_sm));
  // The section headers follow every section.
  size_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  void *aligned = memcpy(new_record(size + 1), bytes, size);
  elf_file file;
  bool is_sound = elf_open(&file, aligned, size) && add_symbols(read, &file);
  free(aligned);
  REQUIRE(is_sound, image_refuse(read, CUDA_ERROR_INVALID_IMAGE, "the cubin is malformed"));
  return CUDA_SUCCESS;
}
