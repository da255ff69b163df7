// Reads a list of known failures, in the format of conformance/README.md.
#include "runner.h"
#include <errno.h>

static known_failure failures[1024];
static size_t failure_count;

static bool take_mark(char **text, const char *mark) {
  *text += strspn(*text, " ");
  if (strncmp(*text, mark, strlen(mark)))
    return false;
  *text += strlen(mark);
  *text += strspn(*text, " ");
  return true;
}

// Whether the line is about the device under test. One that names no device is about all.
static bool take_devices(char **text) {
  bool has_any = false, has_ours = false;
  const struct {
    const char *mark;
    ol_platform_backend_t backend;
  } devices[] = {{"[host]", OL_PLATFORM_BACKEND_HOST},
                 {"[amdgpu]", OL_PLATFORM_BACKEND_AMDGPU},
                 {"[cuda]", OL_PLATFORM_BACKEND_CUDA}};
  for (size_t i = 0; i < LENGTH(devices); i++)
    if (take_mark(text, devices[i].mark)) {
      has_any = true;
      has_ours |= devices[i].backend == subject->backend;
    }
  return has_ours || !has_any;
}

void read_known_failures(const char *path) {
  FILE *file = fopen(path, "r");
  if (!file)
    give_up("cannot read %s: %s", path, strerror(errno));
  char line[1024];
  for (int number = 1; fgets(line, sizeof line, file); number++) {
    line[strcspn(line, "\n")] = '\0';
    if (line[0] == '\0' || line[0] == '#')
      continue;
    char *rest = line;
    const char *name = strsep(&rest, " ");
    if (!find_test(name))
      give_up("%s:%d: no test is named '%s'", path, number, name);
    if (rest && !take_devices(&rest))
      continue;
    if (find_known_failure(name))
      give_up("%s:%d: %s is listed twice", path, number, name);
    known_failure failure = {.name = find_test(name)->name};
    failure.hangs = rest && take_mark(&rest, "[hangs]");
    failure.depends_on_timing = rest && take_mark(&rest, "[timing]");
    if (!rest || !*rest)
      give_up("%s:%d: %s has no reason", path, number, name);
    failure.reason = strdup(rest);
    failures[failure_count++] = failure;
  }
  fclose(file);
}

const known_failure *find_known_failure(const char *name) {
  for (size_t i = 0; i < failure_count; i++)
    if (!strcmp(failures[i].name, name))
      return &failures[i];
  return NULL;
}
