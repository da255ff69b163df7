#include "settings.h"

#include "report.h"

#include <ctype.h>
#include <errno.h>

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
  settings_values *values = value;
  values->gpu_count = 0;
  values->has_driver = strcasecmp(text, "no-driver") != 0;
  if (!values->has_driver || strcasecmp(text, "none") == 0)
    return NULL;
  for (char *entry; (entry = next_list_entry(&text));) {
    if (values->gpu_count == MOST_GPUS)
      return "at most 16 GPUs";
    const char *expected = target_parse(entry, &values->gpus[values->gpu_count++]);
    if (expected)
      return expected;
  }
  return NULL;
}

static bool read_setting(const char *name, const char *fallback, parser *parse, void *value) {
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

bool settings_read(void) {
  bool valid = read_setting("HSA_SIM_GPUS", "gfx90a:sramecc+:xnack-", parse_gpus, &settings);
  valid &= read_setting("HSA_SIM_SEED", "0", parse_number, &settings.seed);
  valid &= read_setting("HSA_SIM_STRICT", "off", parse_switch, &settings.strict);
  valid &= read_setting("HSA_SIM_EXECUTE", "on", parse_switch, &settings.execute);
  valid &= read_setting("HSA_SIM_MEMORY", "0x400000000", parse_number, &settings.gpu_memory_bytes);
  valid &= read_setting("HSA_SIM_PEER_ACCESS", "on", parse_switch, &settings.peer_access);
  valid &= read_setting("HSA_SIM_FAIL_CALL", "0", parse_number, &settings.fail_call);
  return valid;
}
