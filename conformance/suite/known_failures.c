// Reads lines of the form `NAME [hangs] [timing] REASON`, where both marks are optional.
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
