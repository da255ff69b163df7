#include "settings.h"

#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

settings_values settings;

// Stores the value and returns null, or returns what it expected to find.
typedef const char *parser(char *text, void *value);

static char *trim(char *text) {
  while (isspace((unsigned char)*text))
    text++;
  for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
    *--end = '\0';
  return text;
}

char *next_list_entry(char **list) { return *list ? trim(strsep(list, ",")) : NULL; }

static const char *parse_switch(char *text, void *value) {
  static const char *const words[] = {"0", "1", "false", "true", "off", "on", "no", "yes"};
  for (size_t i = 0; i < LENGTH_OF(words); i++)
    if (strcasecmp(text, words[i]) == 0) {
      *(bool *)value = i % 2;
      return NULL;
    }
  return "1, true, on, yes, 0, false, off or no";
}

static const char *parse_number(char *text, void *value) {
  char *end;
  errno = 0;
  *(uint64_t *)value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
  bool valid = isdigit((unsigned char)*text) && !*end && errno == 0;
  return valid ? NULL : "a whole number from 0 to 2^64-1";
}

static const char *parse_gpus(char *text, void *value) {
  gpu_parser *parse_gpu = *(gpu_parser **)value;
  settings.gpu_count = 0;
  settings.has_driver = strcasecmp(text, "no-driver") != 0;
  if (!settings.has_driver || strcasecmp(text, "none") == 0)
    return NULL;
  for (char *entry; (entry = next_list_entry(&text));) {
    if (settings.gpu_count == MOST_GPUS)
      return "at most 16 GPUs";
    const char *expected = parse_gpu(entry, settings.gpu_count++);
    if (expected)
      return expected;
  }
  return NULL;
}

static bool read_setting(const char *suffix, const char *fallback, parser *parse, void *value) {
  char name[64];
  snprintf(name, sizeof name, "%s%s", simulator.settings_prefix, suffix);
  const char *given = getenv(name);
  if (!given || !given[strspn(given, " \t\r\n")])
    given = fallback;
  char *copy = strcpy(new_record(strlen(given) + 1), given);
  const char *expected = parse(trim(copy), value);
  free(copy);
  if (expected)
    say("%s is \"%s\": expected %s", name, given, expected);
  return !expected;
}

bool settings_read_number(const char *name, const char *fallback, uint64_t *value) {
  return read_setting(name, fallback, parse_number, value);
}

bool settings_read_range(const char *name, const char *fallback, uint64_t least, uint64_t most,
                         uint64_t *value) {
  REQUIRE(settings_read_number(name, fallback, value), false);
  bool is_inside = *value >= least && *value <= most;
  if (!is_inside)
    say("%s%s is %" PRIu64 ": expected %" PRIu64 " to %" PRIu64, simulator.settings_prefix, name,
        *value, least, most);
  return is_inside;
}

bool settings_read_switch(const char *name, const char *fallback, bool *value) {
  return read_setting(name, fallback, parse_switch, value);
}

bool settings_read(const char *default_gpus, gpu_parser *parse_gpu) {
  bool valid = read_setting("GPUS", default_gpus, parse_gpus, &parse_gpu);
  valid &= read_setting("SEED", "0", parse_number, &settings.seed);
  valid &= read_setting("STRICT", "off", parse_switch, &settings.strict);
  valid &= read_setting("EXECUTE", "on", parse_switch, &settings.execute);
  valid &= read_setting("MEMORY", "0x400000000", parse_number, &settings.gpu_memory_bytes);
  valid &= read_setting("PEER_ACCESS", "on", parse_switch, &settings.peer_access);
  valid &= read_setting("FAIL_CALL", "0", parse_number, &settings.fail_call);
  return valid;
}
