#include "fixture.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { TIME_LIMIT_SECONDS = 120 };

char **arguments;
long repetitions;
ol_device_handle_t device, host;
ol_queue_handle_t queue;
ol_symbol_handle_t empty;

static bool is_host(ol_device_handle_t candidate) {
  ol_device_type_t type;
  CHECK(olGetDeviceInfo(candidate, OL_DEVICE_INFO_TYPE, sizeof type, &type));
  return type == OL_DEVICE_TYPE_HOST;
}

static bool note_device(ol_device_handle_t candidate, void *wants_host) {
  bool found_host = is_host(candidate);
  if (found_host)
    host = candidate;
  if (!device && found_host == *(bool *)wants_host)
    device = candidate;
  return true;
}

void start(void) {
#if OL_ABI == 22
  CHECK(olInit());
#else
  CHECK(olInit(NULL));
#endif
  device = NULL;
  CHECK(olIterateDevices(note_device, &(bool){strcmp(arguments[2], "host") == 0}));
  if (!device)
    errx(1, "there is no %s device", arguments[2]);
  queue = create_queue(device);
  empty = load_kernel(device, "basic", "empty");
}

void stop(void) { CHECK(olShutDown()); }

ol_symbol_handle_t load_kernel(ol_device_handle_t on, const char *image, const char *name) {
  static char bytes[1 << 20];
  char path[4096];
  snprintf(path, sizeof path, "%s/%s.%s", arguments[1], image, is_host(on) ? "host" : "gfx90a");
  FILE *file = fopen(path, "rb");
  if (!file)
    err(1, "%s", path);
  size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  ol_program_handle_t program;
  ol_symbol_handle_t kernel;
  CHECK(olCreateProgram(on, bytes, size, &program));
  CHECK(olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &kernel));
  return kernel;
}

ol_queue_handle_t create_queue(ol_device_handle_t on) {
  ol_queue_handle_t created;
  CHECK(olCreateQueue(on, &created));
  return created;
}

void *allocate(ol_alloc_type_t type, size_t size) {
  void *memory;
  CHECK(olMemAlloc(device, type, size, &memory));
  return memory;
}

void launch(ol_queue_handle_t on, ol_device_handle_t target, ol_symbol_handle_t kernel) {
  static const ol_kernel_launch_size_args_t size = {2, {3, 2, 1}, {4, 2, 1}, 0};
#if OL_ABI == 22
  CHECK(olLaunchKernel(on, target, kernel, NULL, 0, &size));
#else
  CHECK(olLaunchKernel(on, target, kernel, &size, NULL, 0, NULL, NULL));
#endif
}

void launch_and_sync(long count) {
  for (long i = 0; i < count; i++)
    launch(queue, device, empty);
  CHECK(olSyncQueue(queue));
}

uint64_t nanoseconds_per_tick(void) {
  bool has_simulated_kernel_driver = dlsym(RTLD_DEFAULT, "hsa_sim_read_counters");
  return has_simulated_kernel_driver && device != host ? 40 : 10;
}

void linger(ol_queue_handle_t on, ol_symbol_handle_t kernel, uint64_t *span,
            uint64_t microseconds) {
  static const ol_kernel_launch_size_args_t size = {1, {1, 1, 1}, {1, 1, 1}, 0};
  uint64_t values[] = {(uintptr_t)span, microseconds * 1000 / nanoseconds_per_tick()};
#if OL_ABI == 22
  CHECK(olLaunchKernel(on, device, kernel, values, sizeof values, &size));
#else
  CHECK(olLaunchKernel(on, device, kernel, &size, NULL, 2, (void *[]){values, values + 1},
                       (size_t[]){sizeof *values, sizeof *values}));
#endif
}

void report(const char *name, long value) { dprintf(STDOUT_FILENO, "%s %ld\n", name, value); }

long count_threads(const char *prefix) {
  glob_t found;
  if (glob("/proc/self/task/*/comm", 0, NULL, &found))
    errx(1, "cannot list this process's threads");
  long count = 0;
  for (size_t i = 0; i < found.gl_pathc; i++) {
    char name[32];
    FILE *file = fopen(found.gl_pathv[i], "r");
    if (!file)
      continue; // It has just ended.
    count += fgets(name, sizeof name, file) && strncmp(name, prefix, strlen(prefix)) == 0;
    fclose(file);
  }
  globfree(&found);
  return count;
}

static const scenario *find(const scenario *list, const char *name) {
  while (list->name && strcmp(list->name, name) != 0)
    list++;
  return list->name ? list : NULL;
}

int main(int argc, char **argv) {
  if (argc != 5)
    errx(2, "usage: scenarios KERNEL_DIR amdgpu|host SCENARIO REPETITIONS");
  const scenario *chosen = find(work_scenarios, argv[3]) ?: find(process_scenarios, argv[3]);
  if (!chosen)
    errx(2, "there is no scenario named %s", argv[3]);
  arguments = argv;
  repetitions = atol(argv[4]);
  alarm(TIME_LIMIT_SECONDS);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  report("pid", getpid());
  chosen->run();
}
