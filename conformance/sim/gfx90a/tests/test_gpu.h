// The least that stands between a code object and gfx_run: a loader and an address space.
#pragma once

#include "../gfx90a.h"
#include "native_grid.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

// Each region has a device address of its own, unlike its address on the host.
typedef enum region { IMAGE, PACKET, KERNARGS, INPUT, OUTPUT, REGION_COUNT } region;

enum { RELOCATION_ABS64 = 3, RELOCATION_RELATIVE64 = 13, DYNAMIC_STACK_BYTES = 16384 };

typedef struct test_gpu {
  gfx_mapping regions[REGION_COUNT];
  unsigned char *file;
  const Elf64_Shdr *symbols;
  uint64_t seed, clock;
  unsigned polls;
  bool (*on_poll)(struct test_gpu *);
} test_gpu;

static uint64_t address_of(region which) {
  return UINT64_C(0x7100fffff000) + ((uint64_t)which << 36);
}

static void map_region(test_gpu *gpu, region which, void *bytes, size_t size, bool writable) {
  gpu->regions[which] = (gfx_mapping){address_of(which), address_of(which) + size, bytes, writable};
}

static bool find_region(void *context, uint64_t address, gfx_mapping *mapping) {
  test_gpu *gpu = context;
  for (int i = 0; i < REGION_COUNT; i++)
    if (address >= gpu->regions[i].begin && address < gpu->regions[i].end) {
      *mapping = gpu->regions[i];
      return true;
    }
  return false;
}

static uint64_t tick(void *context) { return ++((test_gpu *)context)->clock; }

// By default, gives up on a kernel that a broken interpreter has sent into a loop.
static gfx_request poll_gpu(void *context) {
  test_gpu *gpu = context;
  gpu->polls++;
  return (gpu->on_poll ? gpu->on_poll(gpu) : gpu->polls > 20000) ? GFX_STOP : GFX_GO_ON;
}

static const Elf64_Shdr *section(const test_gpu *gpu, unsigned index) {
  return (Elf64_Shdr *)(gpu->file + ((Elf64_Ehdr *)gpu->file)->e_shoff) + index;
}

static void relocate(test_gpu *gpu, const Elf64_Shdr *table) {
  const Elf64_Rela *rows = (Elf64_Rela *)(gpu->file + table->sh_offset);
  const Elf64_Sym *symbols = (Elf64_Sym *)(gpu->file + gpu->symbols->sh_offset);
  for (size_t i = 0; i < table->sh_size / sizeof *rows; i++) {
    uint64_t target = address_of(IMAGE) + rows[i].r_addend;
    if (ELF64_R_TYPE(rows[i].r_info) == RELOCATION_ABS64)
      target += symbols[ELF64_R_SYM(rows[i].r_info)].st_value;
    else if (ELF64_R_TYPE(rows[i].r_info) != RELOCATION_RELATIVE64)
      abort();
    memcpy(gpu->regions[IMAGE].bytes + rows[i].r_offset, &target, sizeof target);
  }
}

static test_gpu load_code_object(const char *path) {
  test_gpu gpu = {0};
  FILE *file = fopen(path, "rb");
  long file_size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
  gpu.file = malloc(file_size);
  if (!file_size || fseek(file, 0, SEEK_SET) || fread(gpu.file, file_size, 1, file) != 1) {
    printf("FAILED %s: cannot be read\n", path);
    exit(1);
  }
  fclose(file);
  unsigned count = ((Elf64_Ehdr *)gpu.file)->e_shnum;
  size_t size = 0;
  for (const Elf64_Shdr *s = section(&gpu, 0); s < section(&gpu, count); s++)
    if (s->sh_addr + s->sh_size > size)
      size = s->sh_addr + s->sh_size;
  size = (size + 4095) / 4096 * 4096;
  map_region(&gpu, IMAGE, calloc(size, 1), size, true);
  for (const Elf64_Shdr *s = section(&gpu, 0); s < section(&gpu, count); s++) {
    if (s->sh_flags & SHF_ALLOC && s->sh_type != SHT_NOBITS)
      memcpy(gpu.regions[IMAGE].bytes + s->sh_addr, gpu.file + s->sh_offset, s->sh_size);
    if (s->sh_type == SHT_DYNSYM)
      gpu.symbols = s;
  }
  for (const Elf64_Shdr *s = section(&gpu, 0); s < section(&gpu, count); s++)
    if (s->sh_type == SHT_RELA)
      relocate(&gpu, s);
  return gpu;
}

static void unload_code_object(test_gpu *gpu) {
  free(gpu->regions[IMAGE].bytes);
  free(gpu->file);
}

// The descriptor's offset in the image, or 0.
static uint64_t find_kernel(const test_gpu *gpu, const char *name) {
  const Elf64_Sym *symbols = (Elf64_Sym *)(gpu->file + gpu->symbols->sh_offset);
  const char *names = (char *)gpu->file + section(gpu, gpu->symbols->sh_link)->sh_offset;
  char wanted[128];
  snprintf(wanted, sizeof wanted, "%s.kd", name);
  for (size_t i = 0; i < gpu->symbols->sh_size / sizeof *symbols; i++)
    if (strcmp(names + symbols[i].st_name, wanted) == 0)
      return symbols[i].st_value;
  return 0;
}

static gfx_outcome launch_with(test_gpu *gpu, const char *name, launch_shape shape,
                               const void *arguments, size_t argument_size) {
  uint64_t offset = find_kernel(gpu, name);
  if (!offset)
    return (gfx_outcome){GFX_NOT_MODELLED, 0, "the code object has no such kernel"};
  const uint32_t *descriptor = (uint32_t *)(gpu->regions[IMAGE].bytes + offset);
  bool has_dynamic_stack = descriptor[14] >> 11 & 1;
  gfx_dispatch dispatch = {.kernel_object = address_of(IMAGE) + offset,
                           .kernarg_address = address_of(KERNARGS),
                           .packet_address = address_of(PACKET),
                           .dispatch_id = ~gpu->seed,
                           .group_segment_size = descriptor[0] + shape.dynamic_group_bytes,
                           .private_segment_size =
                               has_dynamic_stack ? DYNAMIC_STACK_BYTES : descriptor[1],
                           .seed = gpu->seed};
  _Alignas(16) unsigned char kernargs[512] = {0}, packet[64] = {0};
  memcpy(kernargs, arguments, argument_size);
  unsigned char *hidden = kernargs + (argument_size + 7) / 8 * 8;
  for (int axis = 0; axis < 3; axis++) {
    uint32_t grid = dispatch.grid_size[axis] = at_least_one(shape.grid[axis]);
    uint16_t group = dispatch.group_size[axis] = at_least_one(shape.group[axis]);
    memcpy(hidden + 4 * axis, &(uint32_t){grid / group}, 4);
    memcpy(hidden + 12 + 2 * axis, &group, 2);
    memcpy(hidden + 18 + 2 * axis, &(uint16_t){grid % group}, 2);
  }
  memcpy(packet + 4, dispatch.group_size, sizeof dispatch.group_size);
  memcpy(packet + 12, dispatch.grid_size, sizeof dispatch.grid_size);
  map_region(gpu, PACKET, packet, sizeof packet, false);
  map_region(gpu, KERNARGS, kernargs, sizeof kernargs, false);
  gpu->polls = 0;
  gfx_outcome outcome = gfx_run(&(gfx_machine){gpu, find_region, tick, poll_gpu, NULL}, &dispatch);
  gpu->regions[PACKET] = gpu->regions[KERNARGS] = (gfx_mapping){0};
  return outcome;
}

// For kernels that take the input and the output region.
static gfx_outcome launch(test_gpu *gpu, const char *name, launch_shape shape) {
  uint64_t arguments[] = {address_of(INPUT), address_of(OUTPUT)};
  return launch_with(gpu, name, shape, arguments, sizeof arguments);
}
