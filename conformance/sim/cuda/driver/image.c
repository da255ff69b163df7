// Telling the formats apart, choosing from a fatbin, and the lists that an image holds.
#include "image.h"

#include <elf.h>
#include <stdarg.h>
#include <stdio.h>

#define FATBIN_MAGIC "\x50\xed\x55\xba"
enum { FATBIN_PTX = 1, FATBIN_CUBIN = 2, FATBIN_COMPRESSED = 0x2000 | 0x8000 };

typedef struct __attribute__((packed)) fatbin_header {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t payload_bytes;
} fatbin_header;

typedef struct __attribute__((packed)) fatbin_entry {
  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t payload_bytes;
  uint32_t compressed_bytes, options_offset, code_version, sm, name_offset, name_bytes;
  uint64_t flags;
} fatbin_entry;

CUresult image_refuse(image *refused, CUresult result, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(refused->complaint, sizeof refused->complaint, format, arguments);
  va_end(arguments);
  return result;
}

static const char *payload_of(const fatbin_entry *entry) {
  return (const char *)entry + entry->header_bytes;
}

// Any cubin that runs beats any PTX, and newer beats older. Zero for what cannot run.
static unsigned merit(const fatbin_entry *entry, unsigned device_sm) {
  if (entry->sm > device_sm)
    return 0;
  if (entry->kind == FATBIN_PTX)
    return entry->sm;
  bool runs = entry->kind == FATBIN_CUBIN && entry->sm / 10 == device_sm / 10 &&
              (entry->flags & FATBIN_COMPRESSED || cubin_runs_on(payload_of(entry), device_sm));
  return runs ? device_sm + entry->sm : 0;
}

static CUresult fatbin_read(image *read, const fatbin_header *header, unsigned device_sm) {
  const char *next = (const char *)header + header->header_bytes;
  const fatbin_entry *best = NULL;
  for (uint64_t left = header->payload_bytes; left > 0;) {
    const fatbin_entry *entry = (const fatbin_entry *)next;
    REQUIRE(left >= sizeof *entry && entry->header_bytes >= sizeof *entry &&
                entry->header_bytes <= left && entry->payload_bytes <= left - entry->header_bytes,
            image_refuse(read, CUDA_ERROR_INVALID_IMAGE, "a fatbin entry overruns the fatbin"));
    if (merit(entry, device_sm) > (best ? merit(best, device_sm) : 0))
      best = entry;
    next = payload_of(entry) + entry->payload_bytes;
    left -= entry->header_bytes + entry->payload_bytes;
  }
  REQUIRE(best, image_refuse(read, CUDA_ERROR_NO_BINARY_FOR_GPU, "the fatbin has nothing for sm_%u",
                             device_sm));
  REQUIRE_RULE(!(best->flags & FATBIN_COMPRESSED), CUDA_ERROR_NOT_SUPPORTED,
               "compressed fatbins are not modelled");
  const char *payload = payload_of(best);
  if (best->kind == FATBIN_CUBIN)
    return cubin_read(read, payload, device_sm);
  return ptx_read(read, payload, strnlen(payload, best->payload_bytes), device_sm);
}

CUresult image_read(image *read, const void *bytes, unsigned device_sm) {
  if (strncmp(bytes, ELFMAG, SELFMAG) == 0)
    return cubin_read(read, bytes, device_sm);
  if (strncmp(bytes, FATBIN_MAGIC, strlen(FATBIN_MAGIC)) == 0)
    return fatbin_read(read, bytes, device_sm);
  REQUIRE(strstr(bytes, ".version"),
          image_refuse(read, CUDA_ERROR_INVALID_IMAGE, "this is no cubin, fatbin or PTX"));
  return ptx_read(read, bytes, strlen(bytes), device_sm);
}

void image_free(image *freed) {
  for (size_t i = 0; i < freed->kernel_count; i++) {
    free(freed->kernels[i].name);
    free(freed->kernels[i].params);
  }
  for (size_t i = 0; i < freed->variable_count; i++) {
    free(freed->variables[i].name);
    free(freed->variables[i].contents);
  }
  free(freed->kernels);
  free(freed->variables);
}

// Adds zeroed items.
static void *grown(void *items, size_t item_bytes, size_t count, size_t new_count) {
  char *larger = reallocarray(items, new_count, item_bytes);
  if (!larger)
    fatal("the host has no memory left to describe an image");
  memset(larger + count * item_bytes, 0, (new_count - count) * item_bytes);
  return larger;
}

static char *copy_name(const char *name, size_t length) {
  return memcpy(new_record(length + 1), name, length);
}

image_kernel *image_add_kernel(image *to, const char *name, size_t name_length) {
  to->kernels = grown(to->kernels, sizeof *to->kernels, to->kernel_count, to->kernel_count + 1);
  image_kernel *added = &to->kernels[to->kernel_count++];
  added->name = copy_name(name, name_length);
  return added;
}

image_variable *image_add_variable(image *to, const char *name, size_t name_length, uint64_t size) {
  size_t count = to->variable_count++;
  to->variables = grown(to->variables, sizeof *to->variables, count, count + 1);
  to->variables[count] = (image_variable){copy_name(name, name_length), size, NULL};
  return &to->variables[count];
}

void image_set_param(image_kernel *kernel, uint32_t index, cuda_sim_param_t param) {
  if (index >= kernel->param_count) {
    kernel->params = grown(kernel->params, sizeof param, kernel->param_count, index + 1);
    kernel->param_count = index + 1;
  }
  kernel->params[index] = param;
  if (param.offset + param.size > kernel->argument_bytes)
    kernel->argument_bytes = param.offset + param.size;
}
