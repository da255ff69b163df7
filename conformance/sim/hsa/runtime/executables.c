#include "executables.h"

#include "code_object.h"
#include "copy_engines.h"
#include "handles.h"
#include "kernel_run.h"
#include "lifecycle.h"

static handle_set reader_handles = {.noun = "code object or reader"};
static handle_set executable_handles = {.noun = "executable"};
static handle_set symbol_handles = {.noun = "symbol"};

// Serves both as a reader, which borrows the client's bytes, and as a deserialized code object.
typedef struct reader {
  const unsigned char *bytes;
  size_t size;
  uint64_t fingerprint;
  unsigned char own_bytes[];
} reader;

typedef struct part {
  code_object object;
  const unsigned char *borrowed_bytes; // which must stay as they are until the freeze
  size_t borrowed_size;
  uint64_t fingerprint;
  struct part *next;
} part;

typedef struct executable {
  part *parts;
  bool is_frozen;
} executable;

#define FIND_EXECUTABLE(name, from)                                                                \
  executable *name = handle_object(&executable_handles, (from).handle);                            \
  REQUIRE(name, HSA_STATUS_ERROR_INVALID_EXECUTABLE)

static hsa_status_t create_reader(const void *bytes, size_t size, bool copies, uint64_t *handle) {
  REQUIRE_ARGUMENT(bytes && size);
  MAY_FAIL();
  reader *created = new_record(sizeof *created + (copies ? size : 0));
  created->bytes = copies ? memcpy(created->own_bytes, bytes, size) : bytes;
  created->size = size;
  created->fingerprint = fingerprint(bytes, size);
  *handle = handle_add(&reader_handles, created);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t destroy_reader(reader *reader, hsa_status_t if_missing) {
  REQUIRE(reader, if_missing);
  handle_remove(&reader_handles, reader);
  free(reader);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *bytes, size_t size,
                                                       hsa_code_object_reader_t *result) {
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(result);
  return create_reader(bytes, size, false, &result->handle);
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t reader) {
  ENTER_RUNTIME();
  return destroy_reader(handle_object(&reader_handles, reader.handle),
                        HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER);
}

hsa_status_t hsa_code_object_deserialize(void *bytes, size_t size, const char *options,
                                         hsa_code_object_t *result) {
  (void)options;
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(result);
  return create_reader(bytes, size, true, &result->handle);
}

hsa_status_t hsa_code_object_destroy(hsa_code_object_t object) {
  ENTER_RUNTIME();
  return destroy_reader(handle_object(&reader_handles, object.handle),
                        HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
}

hsa_status_t hsa_executable_create(hsa_profile_t profile, hsa_executable_state_t state,
                                   const char *options, hsa_executable_t *result) {
  (void)options;
  ENTER_RUNTIME();
  REQUIRE_ARGUMENT(result && profile <= HSA_PROFILE_FULL && state <= HSA_EXECUTABLE_STATE_FROZEN);
  MAY_FAIL();
  executable *created = new_record(sizeof *created);
  created->is_frozen = state == HSA_EXECUTABLE_STATE_FROZEN;
  counters.live_executables++;
  result->handle = handle_add(&executable_handles, created);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t profile,
                                       hsa_default_float_rounding_mode_t rounding,
                                       const char *options, hsa_executable_t *result) {
  REQUIRE_ARGUMENT(rounding <= HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR);
  return hsa_executable_create(profile, HSA_EXECUTABLE_STATE_UNFROZEN, options, result);
}

static void destroy_executable(executable *executable) {
  for (part *part; (part = executable->parts);) {
    executable->parts = part->next;
    for (size_t i = 0; i < part->object.symbol_count; i++)
      handle_remove(&symbol_handles, &part->object.symbols[i]);
    code_object_unload(&part->object);
    free(part);
  }
  handle_remove(&executable_handles, executable);
  counters.live_executables--;
  free(executable);
}

hsa_status_t hsa_executable_destroy(hsa_executable_t handle) {
  ENTER_RUNTIME();
  FIND_EXECUTABLE(executable, handle);
  destroy_executable(executable);
  return HSA_STATUS_SUCCESS;
}

void executables_stop(void) {
  report_leak(counters.live_executables, "executables");
  for (executable *leaked; (leaked = handle_any_object(&executable_handles));)
    destroy_executable(leaked);
  uint64_t readers = 0;
  while (destroy_reader(handle_any_object(&reader_handles), HSA_STATUS_ERROR) == HSA_STATUS_SUCCESS)
    readers++;
  report_leak(readers, "code object readers");
}

static void check_unchanged(const unsigned char *bytes, size_t size, uint64_t expected) {
  if (fingerprint(bytes, size) != expected)
    broken_rule("a code object's bytes were changed or freed before its executable was frozen");
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t handle,
                                                   hsa_agent_t agent_handle,
                                                   hsa_code_object_reader_t reader_handle,
                                                   const char *options,
                                                   hsa_loaded_code_object_t *result) {
  (void)options;
  ENTER_RUNTIME();
  FIND_EXECUTABLE(executable, handle);
  agent *gpu = agent_from(agent_handle);
  REQUIRE(gpu && gpu->is_gpu, HSA_STATUS_ERROR_INVALID_AGENT);
  const reader *reader = handle_object(&reader_handles, reader_handle.handle);
  REQUIRE(reader, HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER);
  REQUIRE(!executable->is_frozen, HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
  MAY_FAIL();
  check_unchanged(reader->bytes, reader->size, reader->fingerprint);
  code_object object;
  TRY(code_object_load(gpu, reader->bytes, reader->size, &object));
  if (kernel_watcher)
    kernel_watcher->code_loaded(reader->bytes, reader->size, object.code->range.begin,
                                object.code->range.end);

  part *added = new_record(sizeof *added);
  *added = (part){object, reader->bytes == reader->own_bytes ? NULL : reader->bytes, reader->size,
                  reader->fingerprint, executable->parts};
  executable->parts = added;
  for (size_t i = 0; i < object.symbol_count; i++)
    handle_add(&symbol_handles, &object.symbols[i]);
  if (result)
    result->handle = (uintptr_t)added;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_load_code_object(hsa_executable_t handle, hsa_agent_t agent,
                                             hsa_code_object_t object, const char *options) {
  hsa_code_object_reader_t reader = {object.handle};
  return hsa_executable_load_agent_code_object(handle, agent, reader, options, NULL);
}

hsa_status_t hsa_executable_freeze(hsa_executable_t handle, const char *options) {
  (void)options;
  ENTER_RUNTIME();
  FIND_EXECUTABLE(executable, handle);
  REQUIRE(!executable->is_frozen, HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
  MAY_FAIL();
  executable->is_frozen = true;
  for (part *part = executable->parts; part; part = part->next) {
    if (part->borrowed_bytes)
      check_unchanged(part->borrowed_bytes, part->borrowed_size, part->fingerprint);
    copy_engines_upload_code(part->object.code->owner);
    part->object.code->is_frozen = true;
  }
  return HSA_STATUS_SUCCESS;
}

// Loading has made all the checks that there are.
hsa_status_t hsa_executable_validate(hsa_executable_t handle, uint32_t *result) {
  ENTER_RUNTIME();
  FIND_EXECUTABLE(executable, handle);
  REQUIRE_ARGUMENT(result);
  *result = 0;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t handle, const char *name,
                                               const hsa_agent_t *agent,
                                               hsa_executable_symbol_t *result) {
  ENTER_RUNTIME();
  FIND_EXECUTABLE(executable, handle);
  REQUIRE_ARGUMENT(name && result);
  for (const part *part = executable->parts; agent && part; part = part->next) {
    const code_object *object = &part->object;
    for (size_t i = 0; object->code->owner == agent_from(*agent) && i < object->symbol_count; i++)
      if (strcmp(object->symbols[i].name, name) == 0) {
        result->handle = (uintptr_t)&object->symbols[i];
        return HSA_STATUS_SUCCESS;
      }
  }
  return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
}

static hsa_status_t find_parts(hsa_executable_t handle, const part **parts) {
  LOCK_MODEL_FOR_SCOPE();
  FIND_EXECUTABLE(executable, handle);
  *parts = executable->parts;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_iterate_symbols(
    hsa_executable_t handle,
    hsa_status_t (*callback)(hsa_executable_t, hsa_executable_symbol_t, void *), void *data) {
  REQUIRE_RUNTIME();
  REQUIRE_ARGUMENT(callback);
  const part *part;
  TRY(find_parts(handle, &part));
  for (; part; part = part->next)
    for (size_t i = 0; i < part->object.symbol_count; i++)
      TRY(callback(handle, (hsa_executable_symbol_t){(uintptr_t)&part->object.symbols[i]}, data));
  return HSA_STATUS_SUCCESS;
}

static uint64_t visible_address(const symbol *symbol) {
  return symbol->code->is_frozen ? symbol->address : 0;
}

static hsa_status_t kernel_info(const symbol *symbol, unsigned attribute, void *value) {
  const kernel_descriptor *kernel = (const void *)allocation_bytes(symbol->code, symbol->address);
  switch (attribute) {
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT:
    ANSWER(uint64_t, visible_address(symbol));
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE:
    ANSWER(uint32_t, kernel->kernarg_bytes);
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT:
    ANSWER(uint32_t, 16);
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE:
    ANSWER(uint32_t, kernel->group_bytes);
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE:
    ANSWER(uint32_t, kernel->private_bytes);
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK:
    ANSWER(bool, kernel->properties &USES_DYNAMIC_STACK);
  default:
    return unknown_attribute("hsa_executable_symbol_get_info of a kernel", attribute);
  }
}

static hsa_status_t variable_info(const symbol *symbol, unsigned attribute, void *value) {
  bool is_constant = symbol->address < symbol->code->writable_begin;
  switch (attribute) {
  case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS:
    ANSWER(uint64_t, visible_address(symbol));
  case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE:
    ANSWER(uint32_t, symbol->size);
  case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALLOCATION:
    ANSWER(hsa_variable_allocation_t, HSA_VARIABLE_ALLOCATION_AGENT);
  case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SEGMENT:
    ANSWER(hsa_variable_segment_t,
           is_constant ? HSA_VARIABLE_SEGMENT_READONLY : HSA_VARIABLE_SEGMENT_GLOBAL);
  case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST:
    ANSWER(bool, is_constant);
  default:
    return unknown_attribute("hsa_executable_symbol_get_info of a variable", attribute);
  }
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t handle,
                                            hsa_executable_symbol_info_t attribute, void *value) {
  ENTER_RUNTIME();
  const symbol *symbol = handle_object(&symbol_handles, handle.handle);
  REQUIRE(symbol, HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL);
  REQUIRE_ARGUMENT(value);
  switch (attribute) {
  case HSA_EXECUTABLE_SYMBOL_INFO_TYPE:
    ANSWER(hsa_symbol_kind_t,
           symbol->is_kernel ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE);
  case HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH:
    ANSWER(uint32_t, strlen(symbol->name));
  case HSA_EXECUTABLE_SYMBOL_INFO_NAME: // without a terminator
    return memcpy(value, symbol->name, strlen(symbol->name)), HSA_STATUS_SUCCESS;
  case HSA_EXECUTABLE_SYMBOL_INFO_AGENT:
    ANSWER(hsa_agent_t, agent_handle(symbol->code->owner).handle);
  case HSA_EXECUTABLE_SYMBOL_INFO_LINKAGE:
    ANSWER(hsa_symbol_linkage_t, HSA_SYMBOL_LINKAGE_PROGRAM);
  case HSA_EXECUTABLE_SYMBOL_INFO_IS_DEFINITION:
    ANSWER(bool, true);
  default:
    return (symbol->is_kernel ? kernel_info : variable_info)(symbol, attribute, value);
  }
}
