// NVIDIA's three kinds of image: cubins, PTX text and fatbins.
#include "fixture.h"
#include <elf.h>

static void check_runs(image code) {
  ol_program_handle_t program;
  CHECK(is_valid(device, code));
  OK(olCreateProgram(device, code.bytes, code.size, &program));
  uint32_t *word = pinned_memory(sizeof *word);
  OK(launch(NULL, kernel_in(program, "store"), ONE_THREAD, ARGUMENTS(word, 7u)));
  EQUAL(*word, 7);
  OK(olDestroyProgram(program));
}

// The file has no closing NUL, and what follows it in memory is not PTX.
TEST(cubin, ptx_text_runs_with_or_without_a_nul, .needs = NVIDIA) {
  image text = read_image("basic", "ptx-sm_70");
  char *padded = memcpy(pageable_memory(text.size + 8), text.bytes, text.size);
  check_runs((image){padded, text.size + 1});
  strcpy(padded + text.size, "junk!");
  check_runs((image){padded, text.size});
}

TEST(cubin, fatbin_runs, .needs = NVIDIA) { check_runs(read_image("basic", "fatbin-sm_70")); }

TEST(cubin, bad_ptx_gives_the_drivers_log, .needs = NVIDIA) {
  const char text[] = ".version 7.8\n.target sm_70\n.address_size 64\n\n.nonsense;\n";
  REFUSED(INVALID_BINARY, try_to_load(device, image_of(text, sizeof text)), "line 5");
  check_device_works();
}

TEST(cubin, ptx_newer_than_the_driver_is_refused, .needs = NVIDIA) {
  const char text[] = ".version 99.0\n.target sm_70\n.address_size 64\n";
  REFUSED(INVALID_BINARY, try_to_load(device, image_of(text, sizeof text)), "version");
}

TEST(cubin, truncated_fatbins_are_refused, .needs = NVIDIA) {
  image whole = read_image("basic", "fatbin-sm_70");
  for (size_t size = 4; size < whole.size; size += size < 100 ? 4 : whole.size / scaled(100, 10)) {
    note("%zu of %zu bytes", size, whole.size);
    check_is_refused(image_of(whole.bytes, size));
  }
  check_is_refused(image_of(whole.bytes, whole.size - 1));
  check_device_works();
}

TEST(cubin, wrong_processor_names_both_and_the_remedy, .needs = NVIDIA) {
  if (strncmp(subject->variant, "sm_", 3))
    not_applicable("needs a GPU that a cubin was built for");
  const char *other = subject->variant[3] == '8' ? "sm_90" : "sm_80";
  // A cubin also fits later GPUs of its generation, so the last digit may differ.
  char remedy[300];
  sprintf(remedy, "--offload-arch=%.*s", (int)strlen(subject->variant) - 1, subject->variant);
  REFUSED(INVALID_BINARY, try_to_load(device, read_image("basic", other)), other, remedy);
  check_device_works();
}

#define MIXED_GPUS .needs = SIMULATOR | NVIDIA, .simulator = {"GPUS", "sm_90,sm_80,sm_86,sm_100"}

TEST(cubin, is_valid_on_exactly_its_generation, MIXED_GPUS) {
  check_fit("sm_70", "----");
  check_fit("sm_80", "-yy-");
  check_fit("sm_90", "y---");
  check_fit("sm_100", "---y");
}

TEST(cubin, ptx_and_fatbins_are_valid_from_their_processor_up, MIXED_GPUS) {
  check_fit("ptx-sm_70", "yyyy");
  check_fit("ptx-sm_90", "y--y");
  check_fit("fatbin-sm_70", "yyyy");
  check_fit("fatbin-sm_90", "y--y");
}

TEST(cubin, checking_one_makes_no_context, MIXED_GPUS) {
  const char *variants[] = {"sm_80", "sm_100", "ptx-sm_70", "fatbin-sm_90"};
  uint64_t before = read_counters().live_contexts;
  size_t valid = 0;
  for (size_t i = 0; i < 4 * LENGTH(variants); i++)
    valid += is_valid(device_of(subject->backend, i % 4), read_image("basic", variants[i / 4]));
  EQUAL(read_counters().live_contexts, before);
  EQUAL(valid, 2 + 1 + 4 + 2);
}

TEST(cubin, ptx_and_fatbins_for_a_later_gpu_name_the_remedy, MIXED_GPUS) {
  const char *variants[] = {"ptx-sm_90", "fatbin-sm_90"};
  for (size_t i = 0; i < LENGTH(variants); i++)
    REFUSED(INVALID_BINARY, try_to_load(another_gpu(), read_image("basic", variants[i])),
            "--offload-arch=sm_80");
}

// Whatever the driver makes of it, the library must have asked.
TEST(cubin, with_newer_elf_flags_is_left_to_the_driver, .needs = SIMULATOR | NVIDIA) {
  image code = read_image("basic", "sm_90");
  Elf64_Ehdr *header = (Elf64_Ehdr *)code.bytes;
  header->e_ident[EI_ABIVERSION] = 99;
  header->e_flags = 0x5a000000;
  uint64_t before = read_counters().fallible_calls;
  ol_result_t result = try_to_load(device, code);
  COMPARE(read_counters().fallible_calls, >, before);
  if (result)
    REFUSED(INVALID_BINARY, result, "driver");
  check_device_works();
}

TEST(cubin, first_launch_does_not_wait_for_a_running_kernel, .needs = NVIDIA) {
  ol_queue_handle_t other = new_queue(device);
  ol_symbol_handle_t read_cursor = kernel_in(load("globals"), "read_cursor");
  uint32_t *out = pinned_memory(sizeof *out);
  gate *door = occupy(queue);
  OK(launch(other, read_cursor, ONE_THREAD, ARGUMENTS(out)));
  OK(olSyncQueue(other));
  EQUAL(*out, 3);
  open_gate(door);
  finish_queue(other);
}
