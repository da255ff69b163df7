// Code objects, targets and symbols.
#include "client.h"

#include <elf.h>

enum {
  GFX906 = 0x2f,
  GFX90A = 0x3f,
  GFX9_GENERIC_V1 = 0x1000051,
  XNACK_OFF = 0x200,
  XNACK_ON = 0x300
};

static hsa_status_t load_with_flags(uint32_t flags) {
  image *image = read_probes();
  memcpy(image->bytes + offsetof(Elf64_Ehdr, e_flags), &flags, sizeof flags);
  return load(image, &probes);
}

CASE(code_must_match_the_processor_and_its_features) {
  start_runtime();
  OK(load_with_flags(GFX90A | XNACK_OFF));
  CHECK(load_with_flags(GFX90A | XNACK_ON) == HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  CHECK(load_with_flags(GFX906) == HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  CHECK(load_with_flags(GFX9_GENERIC_V1) == HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  CHECK(load_with_flags(0xfe) == HSA_STATUS_ERROR_INVALID_ISA_NAME);
}

CASE(other_processors_load_code_but_refuse_to_run_it, .settings = {"HSA_SIM_GPUS=gfx906"},
     .says = "running gfx9-generic code is not modelled", .killed_by = SIGABRT) {
  start_runtime();
  OK(load_with_flags(GFX9_GENERIC_V1));
  OK(hsa_executable_freeze(probes, NULL));
  start_queue();
  wait_for(launch(probe("store", words, 1)));
}

CASE(variables_are_exported_and_relocated) {
  start();
  void *address;
  uint32_t size;
  symbol_info("exported", HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, &address);
  symbol_info("exported", HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE, &size);
  OK(hsa_memory_copy(address, &(uint64_t){100}, size));
  wait_for(launch(probe("add_exported", words, 5)));
  CHECK(size == 8 && words[0] == 105);
}

CASE(a_kernel_is_found_only_by_its_descriptor_and_agent) {
  start();
  hsa_executable_symbol_t symbol;
  CHECK(hsa_executable_get_symbol_by_name(probes, "store", gpus, &symbol));
  CHECK(hsa_executable_get_symbol_by_name(probes, "store.kd", NULL, &symbol));
  char name[] = "xxxxxxxxxx";
  symbol_info("store.kd", HSA_EXECUTABLE_SYMBOL_INFO_NAME, name);
  CHECK(strcmp(name, "store.kdxx") == 0);
}

CASE(code_has_no_address_before_the_freeze) {
  start_runtime();
  OK(load(read_probes(), &probes));
  uint64_t address;
  symbol_info("store.kd", HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &address);
  CHECK(address == 0);
}

CASE(a_truncated_code_object_is_reported, .says = "would read past the end") {
  start_runtime();
  image *image = read_probes();
  image->size--;
  CHECK(load(image, &probes) == HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
}

CASE(damage_to_any_byte_is_survived, .says = "would read past the end") {
  start_runtime();
  image *image = read_probes();
  for (size_t i = 0; i < image->size; i++) {
    image->bytes[i] ^= 0xff;
    load(image, &probes);
    OK(hsa_executable_destroy(probes));
    image->bytes[i] ^= 0xff;
  }
}

CASE(changing_the_bytes_before_the_freeze_is_reported, .says = "changed or freed before") {
  start_runtime();
  image *image = read_probes();
  OK(load(image, &probes));
  image->bytes[image->size / 2]++;
  OK(hsa_executable_freeze(probes, NULL));
}

CASE(a_symbol_ends_with_its_executable, .says = "is not a live symbol") {
  start();
  hsa_executable_symbol_t symbol;
  OK(hsa_executable_get_symbol_by_name(probes, "exported", gpus, &symbol));
  OK(hsa_executable_destroy(probes));
  hsa_symbol_kind_t kind;
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind));
}
