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
  found->simulated = found->backend == OL_PLATFORM_BACKEND_AMDGPU && driver_is_simulated();
  while (gpu(found->gpus))
    found->gpus++;
  snprintf(found->name, sizeof found->name, "%s", device_text(device, OL_DEVICE_INFO_NAME));
  printf("device: %s (%s)\n", found->name, device_text(device, OL_DEVICE_INFO_PRODUCT_NAME));
  printf("driver: %s%s\n", device_text(device, OL_DEVICE_INFO_DRIVER_VERSION),
         found->simulated ? " (simulated, not hardware)" : "");
  OK(olShutDown());
}

void survey_device(void) {
  survey *found = shared_memory(sizeof *found);
  own_report = shared_memory(sizeof *own_report);
  pid_t process = fork_dependent();
  if (process == 0) {
    alarm(1 + 60 * options.time_scale);
    inspect(found);
    exit(0);
  }
  int status;
  waitpid(process, &status, 0);
  if (describe_exit(status))
    give_up("cannot use the device: %s",
            own_report->state == FAILED ? own_report->message : describe_exit(status));

  subject = found;
  if (!options.variant)
    options.variant = found->backend == OL_PLATFORM_BACKEND_HOST ? "host" : found->name;
  const char *image = image_path("basic", options.variant);
  if (access(image, R_OK))
    give_up("cannot read %s; build the kernels for this device, or choose a --variant", image);
  printf("kernels: %s%s\n", options.variant, options.light ? " (light run)" : "");
  if (found->simulated && getenv("HSA_SIM_SEED"))
    printf("seed: %s\n", getenv("HSA_SIM_SEED"));
}
