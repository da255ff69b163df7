// Finds out, in a process of its own, what is being tested.
#include "fixture.h"
#include "runner.h"
#include <dlfcn.h>
#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

const survey *subject;

static void print_library(void) {
  Dl_info library;
  char path[PATH_MAX];
  CHECK(dladdr(dlsym(RTLD_DEFAULT, "olInit"), &library) && realpath(library.dli_fname, path));
  printf("library: %s\nABI: %d\n", path, OL_ABI);
}

static void inspect(survey *found) {
  print_library();
  OK(init());
  find_devices();
  found->backend = backend_of(device);
  found->simulated = is_simulated(found->backend);
  found->has_real_runtime = has_real_runtime(found->backend);
  found->both_simulated = found->simulated && foreign_gpu() && is_simulated(other_vendor());
  for (; gpu(found->gpus); found->gpus++)
    found->vendors_gpus += backend_of(gpu(found->gpus)) == found->backend;
  snprintf(found->variant, sizeof found->variant, "%s", variant_for(device));
  snprintf(found->name, sizeof found->name, "%s", device_text(device, OL_DEVICE_INFO_NAME));
  printf("device: %s (%s)\n", found->name, device_text(device, OL_DEVICE_INFO_PRODUCT_NAME));
  printf("driver: %s%s\n", device_text(device, OL_DEVICE_INFO_DRIVER_VERSION),
         !found->simulated         ? ""
         : found->has_real_runtime ? " (over a simulated kernel driver, not hardware)"
                                   : " (simulated, not hardware)");
  if (device != host && foreign_gpu())
    printf("other vendor: %s%s\n", device_text(foreign_gpu(), OL_DEVICE_INFO_NAME),
           is_simulated(other_vendor()) ? " (simulated, not hardware)" : "");
  OK(olShutDown());
}

// The simulated CUDA driver runs the host builds of the kernels.
static void name_host_builds(void) {
  char pattern[2 * PATH_MAX + 8], *end = pattern;
  for (const char *next = options.kernels; *next && next < options.kernels + PATH_MAX; next++)
    end += sprintf(end, strchr("*?[\\", *next) ? "\\%c" : "%c", *next);
  strcpy(end, "/*.host");
  set_simulator(OL_PLATFORM_BACKEND_CUDA, "KERNELS", pattern);
}

void survey_device(void) {
  survey *found = shared_memory(sizeof *found);
  subject = found;
  own_report = shared_memory(sizeof *own_report);
  name_host_builds();
  pid_t process = fork_dependent();
  if (process == 0) {
    alarm(1 + 60 * options.time_scale);
    if (options.only)
      CHECK(freopen("/dev/null", "w", stdout));
    inspect(found);
    exit(0);
  }
  int status;
  waitpid(process, &status, 0);
  if (describe_exit(status))
    give_up("cannot use the device: %s",
            own_report->state == FAILED ? own_report->message : describe_exit(status));

  if (!options.variant)
    options.variant = found->variant;
  const char *image = image_path("basic", options.variant);
  if (access(image, R_OK))
    give_up("cannot read %s; build the kernels for this device, or choose a --variant", image);
  if (options.only)
    return;
  printf("kernels: %s%s\n", options.variant, options.light ? " (light run)" : "");
  const char *seed = getenv(simulator_variable(found->backend, "SEED"));
  if (found->simulated && seed)
    printf("seed: %s\n", seed);
}
