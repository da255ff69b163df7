// Reads and loads the kernels that were built for the suite.
#include "fixture.h"
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

const char *image_path(const char *name, const char *variant) {
  static _Thread_local char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s.%s", options.kernels, name,
           variant ? variant : options.variant);
  return path;
}

image read_image(const char *name, const char *variant) {
  const char *path = image_path(name, variant);
  FILE *file = fopen(path, "rb");
  if (!file && errno == ENOENT && variant)
    lacking(path);
  struct stat status;
  if (!file || fstat(fileno(file), &status))
    FAIL("cannot read %s: %s", path, strerror(errno));
  image read = {pageable_memory(status.st_size), status.st_size};
  EQUAL(fread(read.bytes, 1, read.size, file), read.size);
  fclose(file);
  return read;
}

bool is_valid(ol_device_handle_t on, image code) {
  bool valid;
  OK(olIsValidBinary(on, code.bytes, code.size, &valid));
  return valid;
}

// An NVIDIA GPU's name does not tell its processor, so this asks which cubins fit.
const char *variant_for(ol_device_handle_t on) {
  if (on == host)
    return "host";
  if (backend_of(on) != OL_PLATFORM_BACKEND_CUDA)
    return device_text(on, OL_DEVICE_INFO_NAME);
  static char variant[16];
  for (int processor = 199; processor >= 70; processor--) {
    sprintf(variant, "sm_%d", processor);
    if (!access(image_path("basic", variant), R_OK) && is_valid(on, read_image("basic", variant)))
      return variant;
  }
  return "ptx-sm_70";
}

ol_result_t try_to_load(ol_device_handle_t on, image code) {
  ol_program_handle_t program = NULL;
  ol_result_t result = olCreateProgram(on, code.bytes, code.size, &program);
  CHECK(!result == !!program);
  if (program)
    OK(olDestroyProgram(program));
  return result;
}

image image_of(const void *bytes, size_t size) {
  return (image){memcpy(pageable_memory(size + !size), bytes, size), size};
}

void check_is_refused(image code) {
  CHECK(!is_valid(device, code));
  REFUSED(INVALID_BINARY, try_to_load(device, code));
}

void check_fit(const char *variant, const char *fits) {
  image code = read_image("basic", variant);
  for (size_t i = 0; fits[i]; i++) {
    note("%s on GPU %zu", variant, i);
    EQUAL(is_valid(device_of(subject->backend, i), code), fits[i] == 'y');
    EQUAL(try_to_load(device_of(subject->backend, i), code) == OL_SUCCESS, fits[i] == 'y');
  }
}

ol_program_handle_t load_on(ol_device_handle_t on, const char *name, const char *variant) {
  image code = read_image(name, variant);
  ol_program_handle_t program;
  OK(olCreateProgram(on, code.bytes, code.size, &program));
  // The library must have taken its own copy.
  memset(code.bytes, 0xff, code.size);
  return program;
}

ol_program_handle_t load(const char *name) { return load_on(device, name, NULL); }

ol_symbol_handle_t kernel_in(ol_program_handle_t program, const char *name) {
  ol_symbol_handle_t symbol;
  OK(olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &symbol));
  return symbol;
}

ol_symbol_handle_t global_in(ol_program_handle_t program, const char *name) {
  ol_symbol_handle_t symbol;
  OK(olGetSymbol(program, name, OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol));
  return symbol;
}

void *address_of(ol_program_handle_t program, const char *name) {
  return INFO(Symbol, void *, global_in(program, name), OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS);
}
