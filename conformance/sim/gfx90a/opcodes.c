#include "opcodes.h"

#include <pthread.h>
#include <stdio.h>

// VOP3 repeats the three short vector encodings before its own opcodes.
enum { VOP3_FROM_VOP2 = 256, VOP3_FROM_VOP1 = 320, VOP3_OWN = 448, OPCODES_PER_ENCODING = 256 };

static opcode_entry entries[ENCODING_COUNT][OPCODES_PER_ENCODING];

static const operation *operation_named(const char *name) {
  static const operation *const tables[] = {
      gfx_scalar_operations,  gfx_control_operations, gfx_integer_operations, gfx_float_operations,
      gfx_compare_operations, gfx_lane_operations,    gfx_memory_operations};
  for (size_t table = 0; table < sizeof tables / sizeof *tables; table++)
    for (const operation *row = tables[table]; row->name; row++)
      if (strcmp(row->name, name) == 0)
        return row;
  return NULL;
}

// Families of opcodes share a row: every comparison of one type, one access in every address
// space, and an LDS atomic with and without its result.
static const operation *operation_for(encoding format, const char *name) {
  char family[64];
  const char *returning = strstr(name, "_rtn");
  if (format == VOPC)
    snprintf(family, sizeof family, "v_cmp%s%s", strstr(name, "class") ? "_class" : "",
             strrchr(name, '_'));
  else if (format == DS && returning)
    snprintf(family, sizeof family, "%.*s%s", (int)(returning - name), name, returning + 4);
  else if (format >= FLAT && format <= MUBUF)
    return operation_named(strchr(name, '_') + 1);
  else
    return operation_named(name);
  return operation_named(family);
}

static void fill_entries(void) {
  for (const opcode_run *run = gfx_opcode_runs; run->names; run++) {
    opcode_entry *entry = &entries[run->encoding][run->first - (run->encoding == VOP3) * VOP3_OWN];
    for (const char *name = run->names; *name; entry++) {
      size_t length = strcspn(name, " ");
      memcpy(entry->name, name, length);
      entry->operation = operation_for(run->encoding, entry->name);
      name += length + (name[length] == ' ');
    }
  }
}

const opcode_entry *gfx_find_opcode(encoding format, unsigned opcode) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_entries);
  if (format == VOP3) {
    if (opcode < VOP3_FROM_VOP2)
      return gfx_find_opcode(VOPC, opcode);
    if (opcode < VOP3_FROM_VOP1)
      return gfx_find_opcode(VOP2, opcode - VOP3_FROM_VOP2);
    if (opcode < VOP3_OWN)
      return gfx_find_opcode(VOP1, opcode - VOP3_FROM_VOP1);
    opcode -= VOP3_OWN;
  }
  if (format >= ENCODING_COUNT || opcode >= OPCODES_PER_ENCODING)
    return NULL;
  return entries[format][opcode].name[0] ? &entries[format][opcode] : NULL;
}
