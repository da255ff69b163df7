#include "printing.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local context *printing_context;

void printing_set_context(context *owner) { printing_context = owner; }

static int hold_list(const char *format, va_list arguments) {
  char *text;
  int length = vasprintf(&text, format, arguments);
  REQUIRE(length >= 0 && printing_context, -1);
  LOCK_MODEL_FOR_SCOPE();
  context *owner = printing_context;
  if (!owner->printed)
    owner->printed = open_memstream(&owner->printed_text, &owner->printed_bytes);
  if (!owner->printed)
    fatal("the host has no memory left for a kernel's text");
  fwrite(text, 1, length, owner->printed);
  free(text);
  return length;
}

#define RETURN_HELD(format)                                                                        \
  va_list arguments;                                                                               \
  va_start(arguments, format);                                                                     \
  int length = hold_list(format, arguments);                                                       \
  va_end(arguments);                                                                               \
  return length

int cuda_sim_printf(const char *format, ...) { RETURN_HELD(format); }

// Compilers turn calls of printf into these.
static int hold_checked(int level, const char *format, ...) {
  (void)level;
  RETURN_HELD(format);
}
static int hold_line(const char *line) { return cuda_sim_printf("%s\n", line); }
static int hold_character(int character) { return cuda_sim_printf("%c", character); }

void *printing_stand_in(const char *name) {
  static const struct {
    const char *name;
    void *function;
  } stand_ins[] = {{"printf", cuda_sim_printf},
                   {"__printf_chk", hold_checked},
                   {"puts", hold_line},
                   {"putchar", hold_character}};
  for (size_t i = 0; i < LENGTH_OF(stand_ins); i++)
    if (strcmp(stand_ins[i].name, name) == 0)
      return stand_ins[i].function;
  return NULL;
}

void printing_flush(context *owner) {
  if (!owner->printed)
    return;
  fclose(owner->printed);
  owner->printed = NULL;
  fwrite(owner->printed_text, 1, owner->printed_bytes, stdout);
  free(owner->printed_text);
}
