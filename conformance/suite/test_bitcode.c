// Images that are LLVM bitcode, and are compiled as they are loaded.
#include "fixture.h"

#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *own_variant(void) {
  if (subject->backend == OL_PLATFORM_BACKEND_AMDGPU && strcmp(subject->name, "gfx90a"))
    not_applicable("needs a gfx90a");
  return device == host ? "bitcode-host" : on_cuda() ? "bitcode-sm_70" : "bitcode-gfx90a";
}

static void check_runs(ol_device_handle_t on) {
  ol_program_handle_t program = load_on(on, "globals", own_variant());
  uint32_t total;
  OK(launch_on(NULL, on, kernel_in(program, "add_table_to_total"), ONE_THREAD, NO_ARGUMENTS));
  OK(olMemcpy(NULL, &total, host, address_of(program, "total"), on, sizeof total));
  EQUAL(total, 36);
}

// The only folder on PATH from now on. Its name would not survive a shell.
static char folder[PATH_MAX], usual_path[PATH_MAX];

static const char *in_folder(const char *name) {
  static char path[2 * PATH_MAX];
  sprintf(path, "%s/%s", folder, name);
  return path;
}

static void empty_the_path(void) {
  if (strstr(getenv("LD_PRELOAD") ?: "", "vgpreload"))
    not_applicable("under Valgrind, a missing program looks like one that has failed");
  setenv("PATH", "/usr/bin:/bin", 0); // A batch job may start with none.
  if (system(on_cuda() ? "command -v clang-22 >/dev/null" : "command -v ld.lld-22 >/dev/null"))
    not_applicable("needs LLVM 22's tools");
  snprintf(usual_path, sizeof usual_path, "%s", getenv("PATH"));
  snprintf(folder, sizeof folder, "%s/a $b;XXXXXX", getenv("TMPDIR") ?: "/tmp");
  CHECK(mkdtemp(folder));
  setenv("PATH", folder, 1);
}

// Under the plain name. It runs `first`, and then LLVM 22's.
static void add_tool(const char *first) {
  const char *tool = on_cuda() ? "clang" : "ld.lld";
  FILE *script = fopen(in_folder(tool), "w");
  fprintf(script, "#!/bin/sh\nPATH='%s'\n%s\nexec %s-22 \"$@\"\n", usual_path, first, tool);
  CHECK(!fchmod(fileno(script), 0700) && !fclose(script));
}

static void remove_folder(void) {
  for (const char *const *name = (const char *[]){"clang", "ld.lld", "runs", NULL}; *name; name++)
    unlink(in_folder(*name));
  CHECK(!rmdir(folder));
}

TEST(bitcode, is_valid_and_runs) {
  CHECK(is_valid(device, read_image("globals", own_variant())));
  check_runs(device);
}

static void *load_on_a_gpu(void *index) {
  check_runs(device_of(subject->backend, (size_t)index % 2));
  return NULL;
}

TEST(bitcode, is_compiled_once_for_two_gpus_and_many_threads, .needs = TWO_GPUS | SIMULATOR) {
  empty_the_path();
  add_tool("printf x >> \"${0%/*}/runs\"");
  run_threads(4, load_on_a_gpu);
  check_runs(device);
  struct stat runs;
  CHECK(!stat(in_folder("runs"), &runs));
  EQUAL(runs.st_size, 1);
  remove_folder();
}

TEST(bitcode, names_the_missing_tool_and_finds_it_later) {
  image code = read_image("globals", own_variant());
  empty_the_path();
  REFUSED(HOST_TOOL_NOT_FOUND, try_to_load(device, code), on_cuda() ? "clang-22" : "ld.lld-22");
  add_tool("");
  check_runs(device);
  remove_folder();
}

TEST(bitcode, survives_a_compiler_that_crashes) {
  image code = read_image("globals", own_variant());
  empty_the_path();
  add_tool("echo last words >&2; kill -KILL $$");
  REFUSED(COMPILE_FAILURE, try_to_load(device, code), "last words", "SIGKILL");
  remove_folder();
  check_device_works();
}

TEST(bitcode, that_is_cut_short_gets_the_tools_words) {
  image whole = read_image("globals", own_variant());
  for (size_t size = 4; size < whole.size * 2 / 3; size += whole.size / 4 + 1) {
    note("%zu of %zu bytes", size, whole.size);
    CHECK(!is_valid(device, image_of(whole.bytes, size)));
    REFUSED(COMPILE_FAILURE, try_to_load(device, image_of(whole.bytes, size)), "error: ");
  }
}

TEST(bitcode, is_compiled_while_children_are_ignored) {
  signal(SIGCHLD, SIG_IGN);
  check_runs(device);
  image whole = read_image("globals", own_variant());
  REFUSED(COMPILE_FAILURE, try_to_load(device, image_of(whole.bytes, whole.size / 2)));
}

TEST(bitcode, for_another_kind_of_device_is_refused) {
  check_is_refused(read_image("globals", device == host ? "bitcode-gfx90a" : "bitcode-host"));
}

TEST(bitcode, for_another_amd_processor_is_refused, .needs = AMD | SIMULATOR) {
  REFUSED(INVALID_BINARY, try_to_load(device, read_image("globals", "bitcode-gfx906")), "gfx906",
          "--offload-arch=gfx90a");
}

TEST(bitcode, that_is_too_new_gets_the_tools_words, .needs = AMD | SIMULATOR) {
  image code = read_image("globals", "bitcode-clang-23");
  empty_the_path();
  add_tool("");
  REFUSED(COMPILE_FAILURE, try_to_load(device, code), "LLVM23", "LLVM 22");
  remove_folder();
}

TEST(bitcode, with_an_undefined_symbol_names_it, .needs = AMD | SIMULATOR) {
  REFUSED(LINK_FAILURE, try_to_load(device, read_image("unlinkable", "bitcode")),
          "nowhere_defined");
}
