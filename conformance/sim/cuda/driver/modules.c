#include "modules.h"
#include "printing.h"

#include "handles.h"
#include "work.h"

#include <stddef.h>
#include <stdio.h>

static handle_set module_handles = {.noun = "module"};
static handle_set function_handles = {.noun = "function"};
static handle_set library_handles = {.noun = "library"};

static CUresult check_module(CUmodule handle) {
  REQUIRE(handle_object(&module_handles, (uintptr_t)handle), CUDA_ERROR_INVALID_HANDLE);
  return context_state(handle->context);
}

CUresult function_check(CUfunction handle) {
  REQUIRE(handle_object(&function_handles, (uintptr_t)handle), CUDA_ERROR_INVALID_HANDLE);
  return context_state(handle->module->context);
}

CUresult function_load(CUfunction handle) {
  TRY(function_check(handle));
  if (handle->is_loaded)
    return CUDA_SUCCESS;
  TRY(work_await_running_kernels(handle->module->context));
  TRY(function_check(handle));
  handle->is_loaded = true;
  return CUDA_SUCCESS;
}

const allocation *module_variable(const module *owner, const char *name) {
  for (size_t i = 0; i < owner->image.variable_count; i++)
    if (strcmp(owner->image.variables[i].name, name) == 0)
      return owner->variables[i];
  return NULL;
}

// Releases the lock for a while.
static void discard(module *discarded) {
  for (size_t i = 0; discarded->variables && i < discarded->image.variable_count; i++)
    if (discarded->variables[i])
      allocation_remove(discarded->variables[i]);
  unlock_model();
  host_build_unload(discarded->host);
  lock_model();
  image_free(&discarded->image);
  free(discarded->functions);
  free(discarded->variables);
  free(discarded);
}

static void unload(module *unloaded) {
  for (size_t i = 0; i < unloaded->image.kernel_count; i++)
    handle_remove(&function_handles, &unloaded->functions[i]);
  handle_remove(&module_handles, unloaded);
  if (unloaded->is_library)
    handle_remove(&library_handles, &unloaded->as_library);
  LIST_REMOVE(unloaded, link);
  counters.live_modules--;
  discard(unloaded);
}

uint64_t modules_close(context *closed) {
  uint64_t count = 0;
  for (; !LIST_EMPTY(&closed->modules); count++)
    unload(LIST_FIRST(&closed->modules));
  return count;
}

static allocation *place_variable(const module *owner, const image_variable *variable) {
  void *twin = host_build_variable(owner->host, variable);
  if (twin)
    return allocation_adopt(owner->context, HOST_BUILD_VARIABLE, (uintptr_t)twin, variable->size);
  procedure *listed = host_build_listed_procedure(owner->host, variable->name);
  const void *contents = listed && variable->size == sizeof listed ? &listed : variable->contents;
  return allocation_create(owner->context, MODULE_VARIABLE, variable->size, contents);
}

// Releases the lock for a while.
static CUresult populate(module *loaded, const void *bytes) {
  const image *image = &loaded->image;
  unlock_model();
  CUresult result = image_read(&loaded->image, bytes, loaded->context->device->sm);
  if (result == CUDA_SUCCESS)
    loaded->host = host_build_load(image);
  lock_model();
  TRY(result);
  TRY(context_state(loaded->context));
  loaded->variables = new_record((image->variable_count + 1) * sizeof *loaded->variables);
  for (size_t i = 0; i < image->variable_count; i++) {
    loaded->variables[i] = place_variable(loaded, &image->variables[i]);
    REQUIRE(loaded->variables[i], CUDA_ERROR_OUT_OF_MEMORY);
  }
  loaded->functions = new_record((image->kernel_count + 1) * sizeof *loaded->functions);
  for (size_t i = 0; i < image->kernel_count; i++) {
    const image_kernel *kernel = &image->kernels[i];
    loaded->functions[i] = (function){loaded, kernel, host_build_kernel(loaded->host, kernel->name),
                                      false,  0,      DEFAULT_SHARED_BYTES - kernel->shared_bytes};
    handle_add(&function_handles, &loaded->functions[i]);
  }
  return CUDA_SUCCESS;
}

// A buffer that the client gave for the compiler's messages.
typedef struct jit_log {
  char *text;
  void **size; // the option's value: the room on entry, and the bytes used on return
} jit_log;

static CUresult find_logs(unsigned count, const CUjit_option *options, void **values, jit_log *info,
                          jit_log *errors) {
  REQUIRE_VALUE(count == 0 || (options && values));
  for (unsigned i = 0; i < count; i++)
    switch (options[i]) {
    case CU_JIT_INFO_LOG_BUFFER:
      info->text = values[i];
      break;
    case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES:
      info->size = &values[i];
      break;
    case CU_JIT_ERROR_LOG_BUFFER:
      errors->text = values[i];
      break;
    case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES:
      errors->size = &values[i];
      break;
    default:
      return NOT_MODELLED("option", options[i]);
    }
  return CUDA_SUCCESS;
}

static void write_log(jit_log log, const char *text) {
  unsigned room = log.text && log.size ? (uintptr_t)*log.size : 0;
  if (room == 0)
    return;
  snprintf(log.text, room, "%s", text);
  *log.size = (void *)strlen(log.text);
}

static CUresult load(context *current, CUmodule *result, const void *bytes, unsigned option_count,
                     CUjit_option *options, void **values) {
  REQUIRE_VALUE(result && bytes);
  jit_log info = {0}, errors = {0};
  TRY(find_logs(option_count, options, values, &info, &errors));
  MAY_FAIL();
  printing_flush(current);
  module *loaded = new_record(sizeof *loaded);
  loaded->context = current;
  CUresult outcome = populate(loaded, bytes);
  write_log(info, "");
  write_log(errors, loaded->image.complaint);
  if (outcome != CUDA_SUCCESS) {
    discard(loaded);
    return outcome;
  }
  LIST_INSERT_HEAD(&current->modules, loaded, link);
  handle_add(&module_handles, loaded);
  counters.live_modules++;
  ANSWER(result, loaded);
}

CUresult cuModuleLoadDataEx(CUmodule *result, const void *bytes, unsigned option_count,
                            CUjit_option *options, void **values) {
  ENTER_CONTEXT();
  return load(current, result, bytes, option_count, options, values);
}

CUresult cuModuleLoadData(CUmodule *result, const void *bytes) {
  return cuModuleLoadDataEx(result, bytes, 0, NULL, NULL);
}

static CUresult unload_when_idle(module *unloaded) {
  TRY(check_module(unloaded));
  TRY(work_await_context(unloaded->context));
  TRY(check_module(unloaded));
  printing_flush(unloaded->context);
  bool is_in_use = unloaded->unfinished_launches > 0;
  for (size_t i = 0; i < unloaded->image.variable_count; i++)
    is_in_use |= unloaded->variables[i]->transfers > 0;
  REQUIRE_RULE(!is_in_use, CUDA_ERROR_INVALID_VALUE,
               "cuModuleUnload was given a module that unfinished work uses");
  unload(unloaded);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule unloaded) {
  ENTER_CONTEXT();
  TRY(check_module(unloaded));
  REQUIRE_RULE(!unloaded->is_library, CUDA_ERROR_NOT_PERMITTED, "a library's module was unloaded");
  return unload_when_idle(unloaded);
}

CUresult cuModuleGetFunction(CUfunction *result, CUmodule owner, const char *name) {
  ENTER_CONTEXT();
  TRY(check_module(owner));
  REQUIRE_VALUE(result && name);
  for (size_t i = 0; i < owner->image.kernel_count; i++) {
    function *found = &owner->functions[i];
    if (strcmp(found->kernel->name, name) == 0) {
      TRY(function_load(found));
      ANSWER(result, found);
    }
  }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule owner) {
  ENTER_CONTEXT();
  REQUIRE_VERSION(12040);
  TRY(check_module(owner));
  REQUIRE_VALUE(count);
  ANSWER(count, owner->image.kernel_count);
}

CUresult cuModuleEnumerateFunctions(CUfunction *results, unsigned room, CUmodule owner) {
  ENTER_CONTEXT();
  REQUIRE_VERSION(12040);
  TRY(check_module(owner));
  REQUIRE_VALUE(results);
  for (size_t i = 0; i < smaller(room, owner->image.kernel_count); i++)
    results[i] = &owner->functions[i];
  return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule owner, const char *name) {
  ENTER_CONTEXT();
  TRY(check_module(owner));
  REQUIRE_VALUE(name && (address || size));
  const allocation *variable = module_variable(owner, name);
  REQUIRE(variable, CUDA_ERROR_NOT_FOUND);
  if (address)
    *address = variable->begin;
  if (size)
    *size = variable->end - variable->begin;
  return CUDA_SUCCESS;
}

// A library here is a module of the context that was current when it was loaded.

#define FIND_LIBRARY(name, handle)                                                                 \
  REQUIRE(handle_object(&library_handles, (uintptr_t)(handle)), CUDA_ERROR_INVALID_HANDLE);        \
  module *name = (module *)((char *)(handle) - offsetof(module, as_library));                      \
  TRY(check_module(name))

#define REQUIRE_OWN_CONTEXT(owner)                                                                 \
  REQUIRE_RULE((owner)->context == current, CUDA_ERROR_NOT_SUPPORTED,                              \
               "a library in a second context is not modelled")

CUresult cuLibraryLoadData(CUlibrary *result, const void *bytes, CUjit_option *options,
                           void **values, unsigned option_count, CUlibraryOption *library_options,
                           void **library_values, unsigned library_option_count) {
  ENTER_CONTEXT();
  (void)library_values;
  REQUIRE_VALUE(result);
  REQUIRE(!library_option_count, NOT_MODELLED("option", *library_options));
  module *loaded;
  TRY(load(current, &loaded, bytes, option_count, options, values));
  loaded->is_library = true;
  handle_add(&library_handles, &loaded->as_library);
  ANSWER(result, (CUlibrary)&loaded->as_library);
}

CUresult cuLibraryUnload(CUlibrary handle) {
  ENTER_DRIVER();
  FIND_LIBRARY(unloaded, handle);
  return unload_when_idle(unloaded);
}

CUresult cuLibraryGetModule(CUmodule *result, CUlibrary handle) {
  ENTER_CONTEXT();
  FIND_LIBRARY(owner, handle);
  REQUIRE_VALUE(result);
  REQUIRE_OWN_CONTEXT(owner);
  ANSWER(result, owner);
}

CUresult cuLibraryGetKernel(CUkernel *result, CUlibrary handle, const char *name) {
  ENTER_DRIVER();
  FIND_LIBRARY(owner, handle);
  REQUIRE_VALUE(result && name);
  for (size_t i = 0; i < owner->image.kernel_count; i++)
    if (strcmp(owner->functions[i].kernel->name, name) == 0)
      ANSWER(result, (CUkernel)&owner->functions[i].as_kernel);
  return CUDA_ERROR_NOT_FOUND;
}

// Functions are aligned, and their kernels' handles are not.
function *function_of_kernel(const void *handle) {
  uintptr_t start = (uintptr_t)handle - offsetof(function, as_kernel);
  return start % _Alignof(function) ? NULL : (function *)start;
}

CUresult cuKernelGetFunction(CUfunction *result, CUkernel handle) {
  ENTER_CONTEXT();
  function *found = function_of_kernel(handle);
  TRY(function_load(found));
  REQUIRE_VALUE(result);
  REQUIRE_OWN_CONTEXT(found->module);
  ANSWER(result, found);
}
