#include "host_build.h"

#include "elf_file.h"
#include "printing.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_PREFIX "ol_kernel_"
#define CONSTRUCTOR_PREFIX "__init_array_object_"
#define DESTRUCTOR_PREFIX "__fini_array_object_"

struct host_build {
  void *bytes; // a private mapping of the file
  size_t size;
  elf_file file;
  const image *image;
  void *library;
  char *base;
};

static bool map_file(host_build *build, const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  REQUIRE(file >= 0, false);
  struct stat status;
  build->size = fstat(file, &status) == 0 ? status.st_size : 0;
  build->bytes = mmap(NULL, build->size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  close(file);
  return build->bytes != MAP_FAILED;
}

static const Elf64_Sym *variable_symbol(const host_build *build, const image_variable *variable) {
  elf_symbols exported = elf_symbol_table(&build->file, SHT_DYNSYM);
  const Elf64_Sym *symbol = elf_symbol_named(&exported, "", variable->name);
  bool matches =
      symbol && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size == variable->size;
  return matches ? symbol : NULL;
}

// Each shared symbol counts for much, and each other kernel a little against. Zero if none is
// shared.
static uint64_t likeness(host_build *build) {
  REQUIRE(elf_open(&build->file, build->bytes, build->size), 0);
  REQUIRE(build->file.header->e_type == ET_DYN && build->file.header->e_machine != EM_AMDGPU, 0);
  elf_symbols exported = elf_symbol_table(&build->file, SHT_DYNSYM);
  uint64_t shared = 0, kernels = 0;
  for (size_t i = 0; i < build->image->kernel_count; i++)
    shared += !!elf_symbol_named(&exported, KERNEL_PREFIX, build->image->kernels[i].name);
  for (size_t i = 0; i < build->image->variable_count; i++)
    shared += !!variable_symbol(build, &build->image->variables[i]);
  for (size_t i = 0; i < exported.count; i++)
    kernels += !!strstr(elf_symbol_name(&exported, &exported.entries[i]), KERNEL_PREFIX);
  return shared > 0 ? (shared << 32) - kernels : 0;
}

static bool map_best_file(host_build *best, char *patterns) {
  uint64_t best_likeness = 0;
  for (const char *pattern; (pattern = strsep(&patterns, ":"));) {
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
      host_build candidate = {.image = best->image};
      if (!map_file(&candidate, found.gl_pathv[i]))
        continue;
      host_build loser = candidate;
      uint64_t its_likeness = likeness(&candidate);
      if (its_likeness > best_likeness) {
        best_likeness = its_likeness;
        loser = *best;
        *best = candidate;
      }
      if (loser.bytes)
        munmap(loser.bytes, loser.size);
    }
    globfree(&found);
  }
  return best_likeness > 0;
}

// On a GPU, constructors and destructors run only when the client launches them.
static void hide_procedures_from_loader(host_build *build) {
  const Elf64_Shdr *section = elf_section_of_type(&build->file, SHT_DYNAMIC);
  Elf64_Dyn *entries = section ? (Elf64_Dyn *)elf_contents(&build->file, section) : NULL;
  for (size_t i = 0; section && i < section->sh_size / sizeof *entries; i++)
    if (entries[i].d_tag == DT_INIT_ARRAYSZ || entries[i].d_tag == DT_FINI_ARRAYSZ)
      entries[i].d_un.d_val = 0;
}

// The loader binds a hidden symbol with an absolute address to just that address.
static void redirect_printing(host_build *build) {
  elf_symbols dynamic = elf_symbol_table(&build->file, SHT_DYNSYM);
  for (size_t i = 0; i < dynamic.count; i++) {
    Elf64_Sym *symbol = (Elf64_Sym *)&dynamic.entries[i];
    void *stand_in = printing_stand_in(elf_symbol_name(&dynamic, symbol));
    if (stand_in && symbol->st_shndx == SHN_UNDEF) {
      symbol->st_other = STV_HIDDEN;
      symbol->st_shndx = SHN_ABS;
      symbol->st_value = (uintptr_t)stand_in;
    }
  }
}

static void open_private_copy(host_build *build) {
  int file = memfd_create("cuda-sim-module", MFD_CLOEXEC);
  if (file < 0 || write(file, build->bytes, build->size) != (ssize_t)build->size)
    fatal("cannot copy the host build of a module: %m");
  // The loader knows libraries by path and descriptors get reused, so each copy spells its own.
  static _Atomic uint64_t copies;
  char path[256], *end = stpcpy(path, "/proc/self/fd/");
  for (uint64_t bits = ++copies; bits > 0; bits /= 2)
    end = stpcpy(end, bits % 2 ? "./" : "/");
  sprintf(end, "%d", file);
  struct link_map *map;
  build->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!build->library || dlinfo(build->library, RTLD_DI_LINKMAP, &map) != 0)
    fatal("cannot load the host build of a module: %s", dlerror());
  build->base = (char *)map->l_addr;
  close(file);
}

static void do_nothing(void) {}

// The variable is called PREFIX_FUNCTION_HASH_PRIORITY.
procedure *host_build_listed_procedure(const host_build *build, const char *variable) {
  size_t prefix = strlen(CONSTRUCTOR_PREFIX);
  REQUIRE(strncmp(variable, CONSTRUCTOR_PREFIX, prefix) == 0 ||
              strncmp(variable, DESTRUCTOR_PREFIX, prefix) == 0,
          NULL);
  REQUIRE(build, do_nothing);
  char *function = strdupa(variable + prefix), *cut;
  for (int i = 0; i < 2 && (cut = strrchr(function, '_')); i++)
    *cut = '\0';
  elf_symbols all = elf_symbol_table(&build->file, SHT_SYMTAB);
  const Elf64_Sym *symbol = elf_symbol_named(&all, "", function);
  return symbol ? (procedure *)(build->base + symbol->st_value) : do_nothing;
}

static bool is_listed(const host_build *build, procedure *candidate) {
  for (size_t i = 0; i < build->image->variable_count; i++)
    if (host_build_listed_procedure(build, build->image->variables[i].name) == candidate)
      return true;
  return false;
}

// These are the C library's own, and those that clang folded into the image's initial values.
static void run_unlisted_procedures(const host_build *build, uint32_t section_type) {
  const Elf64_Shdr *section = elf_section_of_type(&build->file, section_type);
  size_t count = section ? section->sh_size / sizeof(procedure *) : 0;
  for (size_t i = 0; i < count; i++) {
    procedure **list = (procedure **)(build->base + section->sh_addr);
    procedure *next = list[section_type == SHT_INIT_ARRAY ? i : count - 1 - i];
    if (!is_listed(build, next))
      next();
  }
}

host_build *host_build_load(const image *of) {
  const char *patterns = getenv("CUDA_SIM_KERNELS");
  host_build found = {.image = of};
  REQUIRE(patterns && map_best_file(&found, strdupa(patterns)), NULL);
  hide_procedures_from_loader(&found);
  redirect_printing(&found);
  open_private_copy(&found);
  run_unlisted_procedures(&found, SHT_INIT_ARRAY);
  return memcpy(new_record(sizeof found), &found, sizeof found);
}

void host_build_unload(host_build *build) {
  if (!build)
    return;
  run_unlisted_procedures(build, SHT_FINI_ARRAY);
  dlclose(build->library);
  munmap(build->bytes, build->size);
  free(build);
}

host_kernel host_build_kernel(const host_build *build, const char *name) {
  host_kernel kernel = {0};
  REQUIRE(build, kernel);
  elf_symbols exported = elf_symbol_table(&build->file, SHT_DYNSYM);
  const Elf64_Sym *symbol = elf_symbol_named(&exported, KERNEL_PREFIX, name);
  if (symbol)
    memcpy(&kernel, build->base + symbol->st_value, smaller(symbol->st_size, sizeof kernel));
  return kernel;
}

void *host_build_variable(const host_build *build, const image_variable *variable) {
  const Elf64_Sym *symbol = build ? variable_symbol(build, variable) : NULL;
  REQUIRE(symbol, NULL);
  // A copy may write even a constant.
  char *address = build->base + symbol->st_value;
  size_t offset = (uintptr_t)address % PAGE_BYTES;
  mprotect(address - offset, offset + variable->size, PROT_READ | PROT_WRITE);
  return address;
}
