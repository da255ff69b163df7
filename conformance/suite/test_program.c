// Loading images, and the symbols in them.
#include "fixture.h"

static uint32_t read_global(ol_program_handle_t program, const char *name) {
  return *(uint32_t *)download(address_of(program, name), sizeof(uint32_t));
}

TEST(program, own_image_is_valid) { CHECK(is_valid(device, read_image("basic", NULL))); }

TEST(program, loads_from_an_unaligned_address) {
  image aligned = read_image("basic", NULL);
  image shifted = {(char *)pageable_memory(aligned.size + 1) + 1, aligned.size};
  memcpy(shifted.bytes, aligned.bytes, aligned.size);
  CHECK(is_valid(device, shifted));
  OK(try_to_load(device, shifted));
}

TEST(program, gives_one_handle_per_symbol) {
  ol_program_handle_t program = load("globals");
  ol_symbol_handle_t code = kernel_in(program, "read_cursor"), total = global_in(program, "total");
  CHECK(kernel_in(program, "read_cursor") == code && global_in(program, "total") == total);
  CHECK(kernel_in(program, "add_table_to_total") != code && global_in(program, "table") != total);
  EQUAL(INFO(Symbol, ol_symbol_kind_t, code, OL_SYMBOL_INFO_KIND), OL_SYMBOL_KIND_KERNEL);
  EQUAL(INFO(Symbol, ol_symbol_kind_t, total, OL_SYMBOL_INFO_KIND), OL_SYMBOL_KIND_GLOBAL_VARIABLE);
}

TEST(program, kernel_has_no_address_or_size) {
  size_t out;
  for (int property = OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS; property < OL_SYMBOL_INFO_LAST;
       property++) {
    REFUSED(SYMBOL_KIND, olGetSymbolInfo(kernel("empty"), property, sizeof out, &out));
    REFUSED(SYMBOL_KIND, olGetSymbolInfoSize(kernel("empty"), property, &out));
  }
}

TEST(program, absent_symbols_are_not_found) {
  ol_program_handle_t program = load("basic");
  // A host image imports clock_gettime, and can reach environ through its dependencies.
  const char *names[] = {"absent", "", "clock_gettime", "environ", "caf\xe9"};
  ol_symbol_handle_t symbol;
  for (ol_symbol_kind_t kind = 0; kind < OL_SYMBOL_KIND_LAST; kind++) {
    for (size_t i = 0; i < LENGTH(names); i++) {
      note("name %zu, kind %d", i, kind);
      REFUSED(NOT_FOUND, olGetSymbol(program, names[i], kind, &symbol));
    }
  }
}

TEST(program, symbol_of_the_other_kind_is_not_found) {
  ol_program_handle_t program = load("globals");
  ol_symbol_handle_t symbol;
  REFUSED(NOT_FOUND, olGetSymbol(program, "total", OL_SYMBOL_KIND_KERNEL, &symbol), "total");
  REFUSED(NOT_FOUND, olGetSymbol(program, "read_cursor", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol),
          "read_cursor");
}

TEST(program, globals_are_initialised_and_persist) {
  ol_program_handle_t program = load("globals");
  EQUAL(INFO(Symbol, size_t, global_in(program, "table"), OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE),
        TABLE_WORDS * sizeof(uint32_t));
  uint32_t *table = address_of(program, "table"), *out = pinned_memory(sizeof *out);
  REFUSED(NOT_FOUND, olGetMemInfoSize(table, OL_MEM_INFO_SIZE, &(size_t){0}));
  EQUAL(read_global(program, "total"), 0);

  ol_symbol_handle_t add = kernel_in(program, "add_table_to_total");
  uint32_t hundred = 100;
  OK(launch(queue, add, ONE_THREAD, NO_ARGUMENTS));
  OK(olMemcpy(queue, &table[2], device, &hundred, host, sizeof hundred));
  OK(launch(queue, add, ONE_THREAD, NO_ARGUMENTS));
  OK(launch(queue, kernel_in(program, "read_cursor"), ONE_THREAD, ARGUMENTS(out)));
  OK(olSyncQueue(queue));
  EQUAL(read_global(program, "total"), 36 + 133);
  EQUAL(*out, 100);
}

TEST(program, each_load_has_its_own_globals) {
  ol_program_handle_t kept = load("globals");
  for (size_t i = 0; i < scaled(50, 3); i++) {
    ol_program_handle_t program = load("globals");
    OK(launch(NULL, kernel_in(program, "add_table_to_total"), ONE_THREAD, NO_ARGUMENTS));
    EQUAL(read_global(program, "total"), 36);
    OK(olDestroyProgram(program));
  }
  EQUAL(read_global(kept, "total"), 0);
}

TEST(program, runs_constructors_and_destructors) {
  ol_program_handle_t program = load("constructors");
  EQUAL(read_global(program, "digits"), 12);
  uint32_t *farewell = pinned_memory(sizeof *farewell);
  upload(address_of(program, "farewell"), &farewell, sizeof farewell);
  OK(olDestroyProgram(program));
  EQUAL(*farewell, 123);
}

TEST(program, runs_destructors_at_shutdown, .bare = true) {
  static uint32_t farewell;
  set_up();
  void *pinned;
  OK(lock(device, &farewell, sizeof farewell, &pinned));
  upload(address_of(load("constructors"), "farewell"), &pinned, sizeof pinned);
  tear_down();
  EQUAL(farewell, 123);
}

TEST(program, may_be_destroyed_under_pending_work) {
  uint32_t *out = pinned_memory(sizeof *out);
  ol_program_handle_t program = load("globals");
  ol_symbol_handle_t read_cursor = kernel_in(program, "read_cursor");
  gate *door = occupy(queue);
  OK(launch(queue, read_cursor, ONE_THREAD, ARGUMENTS(out)));
  OK(olDestroyProgram(program));
  open_gate(door);
  OK(olSyncQueue(queue));
  EQUAL(*out, 3);
}

TEST(program, empty_and_garbage_images_are_refused) {
  check_is_refused(image_of("", 0));
  check_is_refused(image_of("\177ELF", 4));
  check_is_refused((image){random_bytes(4096, 1), 4096});
  check_device_works();
}

TEST(program, truncated_images_are_refused) {
  if (!strncmp(options.variant, "ptx-", 4))
    not_applicable("the start of a PTX text can be a whole program");
  image whole = read_image("basic", NULL);
  for (size_t size = 16; size < whole.size; size += whole.size / scaled(100, 10)) {
    note("%zu of %zu bytes", size, whole.size);
    check_is_refused(image_of(whole.bytes, size));
  }
  check_is_refused(image_of(whole.bytes, whole.size - 1));
  check_device_works();
}

TEST(program, image_for_another_backend_is_refused) {
  check_is_refused(read_image("basic", device == host ? "gfx90a" : "host"));
}

#define ONE_GFX90A "HSA_SIM_GPUS=gfx90a:sramecc+:xnack-"

TEST(program, wrong_processor_names_both_and_the_remedy, .needs = SIMULATOR | AMD,
     .settings = {ONE_GFX90A}) {
  REFUSED(INVALID_BINARY, try_to_load(device, read_image("basic", "gfx906")), "gfx906",
          "--offload-arch=gfx90a");
}

TEST(program, wrong_xnack_names_both_and_the_remedy, .needs = SIMULATOR | AMD,
     .settings = {ONE_GFX90A}) {
  REFUSED(INVALID_BINARY, try_to_load(device, read_image("basic", "gfx90a-xnack")), "xnack+",
          "xnack-", "--offload-arch=gfx90a");
}

#define MIXED_GPUS ONE_GFX90A ",gfx906,gfx90a:sramecc+:xnack+,gfx942"

TEST(program, is_valid_on_exactly_the_matching_gpus, .needs = SIMULATED_RUNTIME | AMD,
     .settings = {MIXED_GPUS}) {
  check_fit("gfx90a", "y-y-");
  check_fit("gfx906", "-y--");
  check_fit("gfx90a-xnack", "--y-");
}

TEST(program, generic_target_fits_its_family, .needs = SIMULATED_RUNTIME | AMD,
     .settings = {MIXED_GPUS}) {
  check_fit("gfx9-4-generic", "---y");
}

TEST(program, has_its_own_copy_of_a_unique_symbol, .needs = HOST_DEVICE) {
  uint32_t *first = address_of(load("unique"), "instances");
  *first = 1;
  EQUAL(*(uint32_t *)address_of(load("unique"), "instances"), 0);
}
