// Compares the decoder with llvm-objdump-22: length, mnemonic, operands and modifiers.
// Usage: decoder FILE.hsaco...
#include "../operation.h"
#include "report.h"
#include <dirent.h>

#include <ctype.h>
#include <stdlib.h>

enum { MAX_WORDS = 16 };

// One line of disassembly after its mnemonic, split at spaces outside brackets.
typedef struct listing {
  char *words[MAX_WORDS];
  unsigned count;
} listing;

static listing split(char *text) {
  listing line = {0};
  while (*(text += strspn(text, ", ")) && line.count < MAX_WORDS) {
    line.words[line.count++] = text;
    for (int depth = 0; *text && (depth || !strchr(", ", *text)); text++)
      depth += !!strchr("([", *text) - !!strchr(")]", *text);
    if (*text)
      *text++ = 0;
  }
  return line;
}

static bool take_prefix(const char **text, const char *prefix) {
  bool found = strncmp(*text, prefix, strlen(prefix)) == 0;
  *text += found ? strlen(prefix) : 0;
  return found;
}

static bool is_constant(const char *text, const instruction *in, const operand *decoded) {
  value_type type = decoded->type;
  unsigned width = type_bits(type);
  uint64_t bits = strtoull(text, NULL, 0);
  if (strchr(text, '.'))
    bits = value_to_bits(float_value(atof(text)), type == F16 ? F16 : width == 64 ? F64 : F32);
  else if (type == F64 && text[1] == 'x' && bits <= UINT32_MAX)
    bits <<= 32;
  // Literals are listed as they are encoded, before any extension.
  else if (text[1] == 'x' && type == I64)
    width = 32;
  else if (in->encoding == SOPK && in->length == 4)
    width = 16;
  return decoded->kind == CONSTANT && ((bits ^ decoded->constant) & low_mask(width)) == 0;
}

static bool is_register(const char *text, const operand *decoded) {
  static const struct {
    const char *name;
    unsigned index, dwords;
  } special[] = {{"vcc", VCC, 2},
                 {"exec", EXEC, 2},
                 {"flat_scratch", FLAT_SCRATCH, 2},
                 {"m0", M0, 1},
                 {"src_shared_base", SHARED_BASE, 2},
                 {"src_private_base", PRIVATE_BASE, 2}};
  for (size_t i = 0; i < sizeof special / sizeof *special; i++)
    if (take_prefix(&text, special[i].name))
      return decoded->kind == SGPR &&
             decoded->index == special[i].index + !strncmp(text, "_hi", 3) &&
             decoded->dwords == (*text == '_' ? 1 : special[i].dwords);
  unsigned first, last;
  if (sscanf(text + 1, "[%u:%u]", &first, &last) != 2)
    first = last = atoi(text + 1);
  operand_kind kind = *text == 's' ? SGPR : *text == 'v' ? VGPR : *text == 'a' ? AGPR : ABSENT;
  return decoded->kind == kind && decoded->index == first && decoded->dwords == last - first + 1;
}

// `source_bit` is the operand's bit in the modifier masks, or 0.
static bool is_operand(const char *text, const instruction *in, const operand *decoded,
                       unsigned source_bit) {
  bool is_packed = in->encoding == VOP3P && !(in->operation->traits & MIXED);
  bool neg = take_prefix(&text, "neg(") || (!isdigit(text[1]) && take_prefix(&text, "-"));
  bool abs = take_prefix(&text, "|"), sext = take_prefix(&text, "sext(");
  take_prefix(&text, "lit(");
  if (neg != (!is_packed && in->neg & source_bit) || abs != !!(in->abs & source_bit) ||
      sext != !!(in->sext & source_bit))
    return false;
  return isalpha(*text) ? is_register(text, decoded) : is_constant(text, in, decoded);
}

static bool is_modifier(const char *word) {
  static const char *const flags[] = {"offen", "glc",        "slc",
                                      "clamp", "row_mirror", "row_half_mirror"};
  for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
    if (strcmp(word, flags[i]) == 0)
      return true;
  size_t name_length = strcspn(word, "[:");
  return word[name_length] == ':' || strncmp(word, "hwreg(", 6) == 0 ||
         strncmp(word, "gpr_idx(", 8) == 0;
}

static const char *compare_operands(const listing *line, const instruction *in) {
  const operand *order[2 + SOURCE_COUNT];
  unsigned count = 0, next = 0;
  // A buffer atomic returns into its data registers, which are listed once.
  bool data_leads = in->encoding == MUBUF && in->src[DATA].kind != ABSENT;
  const operand *leading[] = {data_leads ? &in->src[DATA] : &in->dst, &in->carry_out};
  for (int i = 0; i < 2 + SOURCE_COUNT; i++) {
    const operand *candidate = i < 2 ? leading[i] : &in->src[i - 2];
    if (candidate->kind != ABSENT && !(data_leads && i == 2 + DATA))
      order[count++] = candidate;
  }
  for (unsigned i = 0; i < line->count; i++) {
    const char *word = line->words[i];
    if (is_modifier(word) || strcmp(word, "off") == 0)
      continue;
    if (next < count) {
      const operand *decoded = order[next++];
      bool is_source = decoded != &in->dst && decoded != &in->carry_out;
      if (!is_operand(word, in, decoded, is_source ? 1 << (decoded - in->src) : 0))
        return because("%s decodes as kind %u, index %u, %u dwords, constant %llx", word,
                       decoded->kind, decoded->index, decoded->dwords,
                       (unsigned long long)decoded->constant);
    } else if (isalpha(*word) ? in->encoding != SOPP
                              : (uint16_t)(strtol(word, NULL, 0) - in->offset)) {
      return because("%s is left over, with immediate %d", word, in->offset);
    }
  }
  return next == count ? NULL : "an operand too many";
}

// A number; the index of a name; a list, `digit_bits` bits an entry; or 1 for a bare flag.
static long modifier(const listing *line, const char *key, long absent, unsigned digit_bits) {
  static const char *const names[][8] = {
      {"BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"},
      {"UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"}};
  for (unsigned i = 0; i < line->count; i++) {
    const char *text = line->words[i];
    if (!take_prefix(&text, key) || (*text && !take_prefix(&text, ":")))
      continue;
    for (int list = 0; list < 2; list++)
      for (int n = 0; names[list][n]; n++)
        if (strcmp(text, names[list][n]) == 0)
          return n;
    if (*text != '[')
      return *text ? strtol(text, NULL, 0) : 1;
    long packed = 0;
    for (unsigned shift = 0; *text != ']'; text += 2, shift += digit_bits)
      packed |= (long)(text[1] - '0') << shift;
    return packed;
  }
  return absent;
}

static long dpp_control(const listing *line) {
  static const struct {
    const char *key;
    long base;
  } forms[] = {{"quad_perm", 0},           {"row_shl", 0x100},     {"row_shr", 0x110},
               {"row_ror", 0x120},         {"wave_shl", 0x12f},    {"wave_rol", 0x133},
               {"wave_shr", 0x137},        {"wave_ror", 0x13b},    {"row_mirror", 0x13f},
               {"row_half_mirror", 0x140}, {"row_newbcast", 0x150}};
  for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
    if (modifier(line, forms[i].key, -1, 2) >= 0)
      return forms[i].base + modifier(line, forms[i].key, -1, 2);
  return modifier(line, "row_bcast", 0, 0) == 15 ? 0x142 : 0x143;
}

#define EXPECT(key, absent, decoded)                                                               \
  do {                                                                                             \
    if (modifier(line, key, absent, 1) != (long)(decoded))                                         \
      return because("%s decodes as %ld", key, (long)(decoded));                                   \
  } while (0)

static const char *compare_modifiers(const listing *line, const instruction *in) {
  uint32_t traits = in->operation->traits;
  unsigned sources = in->src[2].kind != ABSENT ? 3 : 2;
  EXPECT("clamp", 0, in->clamp);
  EXPECT("mul", 1, in->output_scale == 3 ? 1 : 1 << in->output_scale);
  EXPECT("div", 1, in->output_scale == 3 ? 2 : 1);
  EXPECT("op_sel", 0, (in->op_sel & 7) | in->op_sel >> 3 << sources);
  if (traits & (PACKED | MIXED))
    EXPECT("op_sel_hi", traits & PACKED ? low_mask(sources) : 0, in->op_sel_hi & low_mask(sources));
  if (traits & PACKED) {
    EXPECT("neg_lo", 0, in->neg);
    EXPECT("neg_hi", 0, in->neg_hi);
  }
  EXPECT("src0_sel", -1, in->is_sdwa ? in->src_select[0] : -1);
  EXPECT("src1_sel", in->src_select[1], in->src_select[1]);
  EXPECT("dst_sel", 0, in->dst_select);
  EXPECT("dst_unused", 0, in->dst_unused);
  EXPECT("row_mask", 0, in->dpp_rows);
  EXPECT("bank_mask", 0, in->dpp_banks);
  EXPECT("bound_ctrl", 0, in->dpp_reads_zero);
  if (in->is_dpp && dpp_control(line) != in->dpp_control)
    return because("the DPP control decodes as 0x%x", in->dpp_control);
  EXPECT("offset1", 0, in->second_offset);
  // A swizzle's offset is listed as a pattern, and a scalar load's may be listed as an operand.
  if (in->encoding >= DS && !strstr(in->name, "swizzle"))
    EXPECT(traits & TWO_ADDRESSES ? "offset0" : "offset", 0, in->offset);
  else if (in->encoding == SMEM && in->src[SCALAR_OFFSET].kind != ABSENT)
    EXPECT("offset", 0, in->offset);
  return NULL;
}

static const char *compare_instruction(char *text, const uint32_t words[2], unsigned length) {
  instruction in;
  gfx_decode(words[0] | (uint64_t)words[1] << 32, &in);
  if (in.length != length || gfx_instruction_length(words[0]) != length)
    return because("the length decodes as %u", in.length);
  char *operands = text + strcspn(text, " ");
  *operands++ = 0;
  const char *suffix = text;
  if (!in.name || !take_prefix(&suffix, in.name) ||
      (*suffix && (strlen(suffix) < 4 || !strstr("_e32 _e64 _sdwa _dpp", suffix))))
    return because("the mnemonic decodes as %s", in.name ? in.name : "nothing");
  if (!in.operation)
    return NULL;
  listing line = split(operands);
  const char *reason = compare_operands(&line, &in);
  return reason ? reason : compare_modifiers(&line, &in);
}

static const char *compare_file(const char *path) {
  // Through the environment, the path needs no quoting.
  setenv("CODE_OBJECT", path, 1);
  FILE *output = popen("llvm-objdump-22 -d \"$CODE_OBJECT\"", "r");
  if (!output)
    return "llvm-objdump-22 cannot be started";
  static char first_mismatch[900];
  char line[512], text[512];
  unsigned compared = 0, mismatches = 0;
  while (fgets(line, sizeof line, output)) {
    char *comment = strstr(line, "// ");
    // Words that are no instruction come out as data, and invalid operands with a remark.
    if (line[0] != '\t' || line[1] == '.' || !comment || strstr(line, "/*"))
      continue;
    uint32_t words[2] = {0};
    int word_count = sscanf(comment, "// %*x: %x %x", &words[0], &words[1]);
    snprintf(text, sizeof text, "%.*s ", (int)(comment - line - 1), line + 1);
    const char *reason = compare_instruction(text, words, 4 * word_count);
    compared++;
    if (reason && !mismatches++)
      snprintf(first_mismatch, sizeof first_mismatch, "%.*s: %.300s", (int)strcspn(line + 1, "\n"),
               line + 1, reason);
  }
  if (pclose(output) != 0 || compared == 0)
    return "llvm-objdump-22 listed no instructions";
  return mismatches ? because("%u of %u differ, first %s", mismatches, compared, first_mismatch)
                    : NULL;
}

int main(int argc, char **argv) {
  read_command_line(argc, argv);
  DIR *directory = opendir(beside_program("."));
  CHECK(directory);
  for (struct dirent *entry; (entry = readdir(directory));)
    if (strstr(entry->d_name, ".hsaco"))
      report("decoder", entry->d_name, compare_file(beside_program(entry->d_name)));
  finish_without_a_case();
}
