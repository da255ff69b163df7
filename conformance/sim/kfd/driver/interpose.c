// The functions of libc and libdrm through which ROCr reaches the driver.
#undef _FORTIFY_SOURCE
#include "ioctls.h"
#include "topology.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define ORIGINAL(name) ((__typeof__(name) *)original(#name, &original_##name))
#define TOPOLOGY "/sys/devices/virtual/kfd/kfd/topology/"

enum { FAMILY_AI = 141, IS_APU = 1 };

static void *_Atomic original_open, *_Atomic original_fopen, *_Atomic original_opendir,
    *_Atomic original_readdir, *_Atomic original_closedir, *_Atomic original_ioctl;
static _Atomic int driver_descriptor = -1;

static void *original(const char *name, void *_Atomic *known) {
  if (!*known)
    *known = dlsym(RTLD_NEXT, name);
  return *known;
}

// Later, dlsym could wait for a thread that is loading a library.
__attribute__((constructor)) static void find_originals(void) {
  (void)ORIGINAL(open), (void)ORIGINAL(fopen), (void)ORIGINAL(opendir);
  (void)ORIGINAL(readdir), (void)ORIGINAL(closedir), (void)ORIGINAL(ioctl);
}

static const char *after(const char *prefix, const char *path) {
  return strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

static int open_device(void) {
  LOCK_MODEL_FOR_SCOPE();
  int error = machine_open();
  REQUIRE(!error, (errno = error, -1));
  return fcntl(machine.file, F_DUPFD_CLOEXEC, 1);
}

EXPORTED int open(const char *path, int flags, ...) {
  if (strcmp(path, "/dev/kfd") == 0)
    return driver_descriptor = open_device();
  if (machine_is_open() && after("/dev/dri/renderD", path))
    return open_device();
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return ORIGINAL(open)(path, flags, mode);
}

EXPORTED int ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *arguments = va_arg(rest, void *);
  va_end(rest);
  if (descriptor != driver_descriptor || _IOC_TYPE(request) != AMDKFD_IOCTL_BASE ||
      !machine_is_open())
    return ORIGINAL(ioctl)(descriptor, request, arguments);
  int error = driver_ioctl(_IOC_NR(request), arguments);
  return error ? (errno = error, -1) : 0;
}

EXPORTED FILE *fopen(const char *path, const char *mode) {
  const char *name = machine_is_open() ? after(TOPOLOGY, path) : NULL;
  if (!name)
    return ORIGINAL(fopen)(path, mode);
  FILE *file = fmemopen(NULL, PAGE_BYTES, "w+");
  if (file && !topology_print(name, file)) {
    fclose(file);
    errno = ENOENT;
    return NULL;
  }
  if (file)
    rewind(file);
  return file;
}

// The only directory that ROCr lists. It does so under a lock of its own.
static struct {
  unsigned listed;
  struct dirent entry;
} nodes;

EXPORTED DIR *opendir(const char *path) {
  if (!machine_is_open() || strcmp(path, TOPOLOGY "nodes") != 0)
    return ORIGINAL(opendir)(path);
  nodes.listed = 0;
  return (DIR *)&nodes;
}

EXPORTED struct dirent *readdir(DIR *directory) {
  if (directory != (DIR *)&nodes)
    return ORIGINAL(readdir)(directory);
  REQUIRE(nodes.listed < topology_node_count(), NULL);
  nodes.entry.d_type = DT_DIR;
  sprintf(nodes.entry.d_name, "%u", nodes.listed++);
  return &nodes.entry;
}

EXPORTED int closedir(DIR *directory) {
  return directory == (DIR *)&nodes ? 0 : ORIGINAL(closedir)(directory);
}

EXPORTED int drmOpenRender(int minor) {
  (void)minor;
  return open_device();
}

EXPORTED int drmClose(int descriptor) { return close(descriptor); }

EXPORTED int amdgpu_device_initialize(int descriptor, uint32_t *major, uint32_t *minor,
                                      void **device) {
  (void)descriptor;
  *major = 3, *minor = 0, *device = &machine;
  return 0;
}

EXPORTED int amdgpu_device_deinitialize(void *device) {
  (void)device;
  return 0;
}

EXPORTED int amdgpu_device_get_fd(void *device) {
  (void)device;
  return machine.file;
}

EXPORTED const char *amdgpu_get_marketing_name(void *device) {
  (void)device;
  return "Simulated AMD GPU";
}

// The start of libdrm's amdgpu_gpu_info.
typedef struct gpu_info {
  uint32_t chip[3], family_id;
  uint64_t ids_flags, clocks[2];
  uint32_t layout[8], gpu_counter_freq;
} gpu_info;

EXPORTED int amdgpu_query_gpu_info(void *device, gpu_info *info) {
  (void)device;
  *info = (gpu_info){.family_id = FAMILY_AI,
                     .ids_flags = gpu_settings.is_apu ? IS_APU : 0,
                     .gpu_counter_freq = GPU_CLOCK_HERTZ / 1000};
  return 0;
}
