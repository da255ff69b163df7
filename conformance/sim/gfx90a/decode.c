// From instruction bits to operands and modifiers.
#include "opcodes.h"

enum {
  SOURCE_ZERO = 128,
  SOURCE_SIXTY_FOUR = 192,
  SOURCE_MINUS_SIXTEEN = 208,
  SOURCE_FIRST_FLOAT = 240,
  SOURCE_LAST_FLOAT = 248,
  SOURCE_SDWA = 249,
  SOURCE_DPP = 250,
  SOURCE_LITERAL = 255,
  SOURCE_FIRST_VGPR = 256,
  NO_SCALAR_BASE = 127,
  SETREG_IMM32 = 20,
};

#define FIELD(first, width) ((unsigned)bit_field(bits, first, width))

static encoding classify(uint32_t bits, unsigned *opcode) {
  static const struct {
    uint32_t mask, match;
    uint8_t encoding, opcode_first, opcode_width;
  } formats[] = {
      {0xfe000000, 0x7e000000, VOP1, 9, 8},    {0xfe000000, 0x7c000000, VOPC, 17, 8},
      {0x80000000, 0x00000000, VOP2, 25, 6},   {0xff800000, 0xbe800000, SOP1, 8, 8},
      {0xff800000, 0xbf000000, SOPC, 16, 7},   {0xff800000, 0xbf800000, SOPP, 16, 7},
      {0xf0000000, 0xb0000000, SOPK, 23, 5},   {0xc0000000, 0x80000000, SOP2, 23, 7},
      {0xfc000000, 0xc0000000, SMEM, 18, 8},   {0xff800000, 0xd3800000, VOP3P, 16, 7},
      {0xfc000000, 0xd0000000, VOP3, 16, 10},  {0xfc000000, 0xd8000000, DS, 17, 8},
      {0xfc00c000, 0xdc000000, FLAT, 18, 7},   {0xfc00c000, 0xdc004000, SCRATCH, 18, 7},
      {0xfc00c000, 0xdc008000, GLOBAL, 18, 7}, {0xfc000000, 0xe0000000, MUBUF, 18, 7},
      {0xfc000000, 0xe8000000, MTBUF, 15, 4},  {0xfc000000, 0xf0000000, MIMG, 18, 7},
  };
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
    if ((bits & formats[i].mask) == formats[i].match) {
      *opcode = FIELD(formats[i].opcode_first, formats[i].opcode_width);
      return formats[i].encoding;
    }
  *opcode = 0;
  return ENCODING_COUNT;
}

static bool has_second_word(uint32_t bits, encoding format, unsigned opcode) {
  unsigned first_source = FIELD(0, 9);
  bool extended =
      first_source == SOURCE_LITERAL || first_source == SOURCE_SDWA || first_source == SOURCE_DPP;
  switch (format) {
  case SOP2:
  case SOPC:
    return FIELD(0, 8) == SOURCE_LITERAL || FIELD(8, 8) == SOURCE_LITERAL;
  case SOP1:
    return FIELD(0, 8) == SOURCE_LITERAL;
  case SOPK:
    return opcode == SETREG_IMM32;
  case VOP2: {
    const operation *op = gfx_find_opcode(format, opcode)->operation; // every number is in use
    return extended || (op && op->traits & (LITERAL_B | LITERAL_C));
  }
  case VOP1:
  case VOPC:
    return extended;
  default:
    return format != SOPP && format != ENCODING_COUNT;
  }
}

unsigned gfx_instruction_length(uint32_t first_word) {
  unsigned opcode;
  encoding format = classify(first_word, &opcode);
  return has_second_word(first_word, format, opcode) ? 8 : 4;
}

static operand registers(operand_kind kind, unsigned index, value_type type) {
  if (type == NONE)
    return (operand){0};
  return (operand){.kind = kind, .index = index, .type = type, .dwords = type_dwords(type)};
}

static operand constant(uint64_t bits, value_type type) {
  operand result = registers(CONSTANT, 0, type);
  result.constant = bits;
  return result;
}

static uint64_t inline_float(unsigned code, value_type type) {
  static const double reals[] = {0.5, -0.5, 1, -1, 2, -2, 4, -4, 0x1.45f306dc9c882p-3};
  value_type format = type == F16 ? F16 : type_bits(type) == 64 ? F64 : F32;
  return value_to_bits(float_value(reals[code - SOURCE_FIRST_FLOAT]), format);
}

static operand source(unsigned code, value_type type, uint64_t bits) {
  uint64_t literal = bits >> 32;
  if (code >= SOURCE_FIRST_VGPR)
    return registers(VGPR, code - SOURCE_FIRST_VGPR, type);
  if (code == SOURCE_LITERAL && type == I64)
    return constant(sign_extend(literal, 32), type);
  if (code == SOURCE_LITERAL)
    return constant(type == F64 ? literal << 32 : literal, type);
  if (code >= SOURCE_ZERO && code <= SOURCE_SIXTY_FOUR)
    return constant(code - SOURCE_ZERO, type);
  if (code > SOURCE_SIXTY_FOUR && code <= SOURCE_MINUS_SIXTEEN)
    return constant(SOURCE_SIXTY_FOUR - (int64_t)code, type);
  if (code >= SOURCE_FIRST_FLOAT && code <= SOURCE_LAST_FLOAT)
    return constant(inline_float(code, type), type);
  return registers(SGPR, code, type);
}

static void decode_scalar(uint64_t bits, instruction *in) {
  const uint8_t *types = in->operation->types;
  in->dst = registers(SGPR, FIELD(16, 7), types[0]);
  if (in->encoding != SOPK && in->encoding != SOPP) {
    in->src[0] = source(FIELD(0, 8), types[1], bits);
    in->src[1] = source(FIELD(8, 8), types[2], bits);
    // s_set_gpr_idx_on holds a bit mask where its second source would be.
    in->offset = types[2] ? 0 : in->encoding == SOPC ? FIELD(8, 4) : 0;
    return;
  }
  in->offset = sign_extend(bits, 16);
  // With no destination, the register field names the first source.
  int next = 0;
  if (in->encoding == SOPK && !types[0])
    in->src[next++] =
        in->length == 8 ? constant(bits >> 32, types[1]) : registers(SGPR, FIELD(16, 7), types[1]);
  value_type type = types[next + 1];
  in->src[next] = constant(is_signed(type) ? (uint64_t)in->offset : FIELD(0, 16), type);
}

static void decode_vector_destination(unsigned index, instruction *in) {
  uint32_t traits = in->operation->traits;
  operand_kind kind = traits & SCALAR_DST ? SGPR : traits & AGPR_DST ? AGPR : VGPR;
  in->dst = registers(kind, index, in->operation->types[0]);
}

static void decode_sdwa(uint64_t bits, instruction *in) {
  in->is_sdwa = true;
  for (int i = 0; i < 2; i++) {
    unsigned first = 48 + 8 * i, index = i ? FIELD(9, 8) : FIELD(32, 8);
    value_type type = in->operation->types[i + 1];
    in->src[i] = source(FIELD(first + 7, 1) ? index : SOURCE_FIRST_VGPR + index, type, 0);
    in->src_select[i] = FIELD(first, 3);
    in->sext |= FIELD(first + 3, 1) << i;
    in->neg |= FIELD(first + 4, 1) << i;
    in->abs |= FIELD(first + 5, 1) << i;
  }
  if (in->encoding == VOPC) {
    in->dst.index = FIELD(47, 1) ? FIELD(40, 7) : VCC;
    return;
  }
  in->dst_select = FIELD(40, 3);
  in->dst_unused = FIELD(43, 2);
  in->clamp = FIELD(45, 1);
  in->output_scale = FIELD(46, 2);
}

static void decode_dpp(uint64_t bits, instruction *in) {
  in->is_dpp = true;
  in->src[0] = registers(VGPR, FIELD(32, 8), in->operation->types[1]);
  in->dpp_control = FIELD(40, 9);
  in->dpp_reads_zero = FIELD(51, 1);
  in->neg = FIELD(52, 1) | FIELD(54, 1) << 1;
  in->abs = FIELD(53, 1) | FIELD(55, 1) << 1;
  in->dpp_banks = FIELD(56, 4);
  in->dpp_rows = FIELD(60, 4);
}

static void decode_short_vector(uint64_t bits, instruction *in) {
  const uint8_t *types = in->operation->types;
  uint32_t traits = in->operation->traits;
  decode_vector_destination(in->encoding == VOPC ? VCC : FIELD(17, 8), in);
  in->src[0] = source(FIELD(0, 9), types[1], bits);
  in->src[traits & LITERAL_B ? 2 : 1] = registers(VGPR, FIELD(9, 8), types[2]);
  if (traits & (LITERAL_B | LITERAL_C))
    in->src[traits & LITERAL_B ? 1 : 2] = constant(bits >> 32, types[2]);
  if (traits & MASK_IN)
    in->src[2] = registers(SGPR, VCC, U64);
  if (traits & MASK_OUT)
    in->carry_out = registers(SGPR, VCC, U64);
  if (FIELD(0, 9) == SOURCE_SDWA)
    decode_sdwa(bits, in);
  else if (FIELD(0, 9) == SOURCE_DPP)
    decode_dpp(bits, in);
}

static void decode_long_vector(uint64_t bits, instruction *in) {
  uint32_t traits = in->operation->traits;
  decode_vector_destination(FIELD(0, 8), in);
  in->clamp = FIELD(15, 1);
  in->neg = FIELD(61, 3);
  if (in->encoding == VOP3P) {
    *(traits & MIXED ? &in->abs : &in->neg_hi) = FIELD(8, 3);
    in->op_sel = FIELD(11, 3);
    in->op_sel_hi = FIELD(59, 2) | FIELD(14, 1) << 2;
  } else {
    in->output_scale = FIELD(59, 2);
    if (traits & MASK_OUT) {
      in->carry_out = registers(SGPR, FIELD(8, 7), U64);
    } else {
      in->abs = FIELD(8, 3);
      in->op_sel = FIELD(11, 4);
    }
  }
  for (int i = 0; i < 3; i++) {
    value_type type = in->operation->types[i + 1];
    if (traits & MIXED && in->op_sel_hi >> i & 1)
      type = F16;
    else if (traits & MASK_IN && i == 2)
      type = U64;
    in->src[i] = source(FIELD(32 + 9 * i, 9), type, 0);
    if (traits & PACKED && type_bits(type) == 32)
      in->src[i].dwords = 2;
  }
  if (traits & PACKED && type_bits(in->dst.type) == 32)
    in->dst.dwords = 2;
}

static void decode_scalar_memory(uint64_t bits, instruction *in) {
  in->dst = registers(SGPR, FIELD(6, 7), in->operation->types[0]);
  if (!(in->operation->traits & LOADS))
    return;
  bool has_immediate = FIELD(17, 1), has_register = FIELD(14, 1);
  in->src[BASE] = registers(SGPR, 2 * FIELD(0, 6), U64);
  if (has_immediate)
    in->offset = sign_extend(bits >> 32, 21);
  if (has_register || !has_immediate)
    in->src[SCALAR_OFFSET] = registers(SGPR, has_register ? FIELD(57, 7) : FIELD(32, 7), U32);
}

static void decode_lds(uint64_t bits, instruction *in) {
  uint32_t traits = in->operation->traits;
  value_type type = in->operation->types[0];
  operand_kind kind = FIELD(25, 1) ? AGPR : VGPR;
  in->offset = FIELD(0, traits & TWO_ADDRESSES ? 8 : 16);
  in->second_offset = traits & TWO_ADDRESSES ? FIELD(8, 8) : 0;
  in->src[ADDRESS] = registers(VGPR, FIELD(32, 8), U32);
  if (traits & STORES)
    in->src[DATA] = registers(kind, FIELD(40, 8), type);
  if (traits & STORES && traits & (TWO_VALUES | TWO_ADDRESSES))
    in->src[SECOND_DATA] = registers(kind, FIELD(48, 8), type);
  if (traits & LOADS || strstr(in->name, "_rtn"))
    in->dst = registers(kind, FIELD(56, 8), type);
  if (traits & TWO_ADDRESSES)
    in->dst.dwords *= 2;
  if (FIELD(16, 1))
    in->unmodelled_feature = "gds";
}

static void decode_vector_memory(uint64_t bits, instruction *in) {
  uint32_t traits = in->operation->traits;
  value_type type = in->operation->types[0];
  if (type == NONE)
    return;
  operand_kind kind = FIELD(55, 1) ? AGPR : VGPR;
  bool is_buffer = in->encoding == MUBUF;
  bool atomic_returns = in->operation->compute && FIELD(is_buffer ? 14 : 16, 1);
  if (traits & STORES)
    in->src[DATA] = registers(kind, FIELD(40, 8), type);
  if (traits & TWO_VALUES)
    in->src[DATA].dwords *= 2;
  if (traits & LOADS || atomic_returns)
    in->dst = registers(kind, FIELD(is_buffer ? 40 : 56, 8), type);
  if (FIELD(is_buffer ? 16 : 13, 1))
    in->unmodelled_feature = "lds";
  in->offset = is_buffer || in->encoding == FLAT ? FIELD(0, 12) : sign_extend(bits, 13);

  value_type address = U64;
  if (is_buffer) {
    address = FIELD(12, 1) ? U32 : NONE;
    in->src[BASE] = registers(SGPR, 4 * FIELD(48, 5), B128);
    in->src[SCALAR_OFFSET] = source(FIELD(56, 8), U32, 0);
    if (FIELD(13, 1))
      in->unmodelled_feature = "idxen";
  } else if (in->encoding != FLAT && FIELD(48, 7) != NO_SCALAR_BASE) {
    address = in->encoding == GLOBAL ? U32 : NONE;
    in->src[BASE] = registers(SGPR, FIELD(48, 7), in->encoding == GLOBAL ? U64 : U32);
  } else if (in->encoding == SCRATCH) {
    address = U32;
  }
  in->src[ADDRESS] = registers(VGPR, FIELD(32, 8), address);
}

void gfx_decode(uint64_t bits, instruction *in) {
  unsigned opcode;
  encoding format = classify(bits, &opcode);
  *in = (instruction){.encoding = format,
                      .opcode = opcode,
                      .length = has_second_word(bits, format, opcode) ? 8 : 4};
  const opcode_entry *entry = gfx_find_opcode(format, opcode);
  if (!entry)
    return;
  in->name = entry->name;
  in->operation = entry->operation;
  if (!in->operation)
    return;
  if (format < SMEM)
    decode_scalar(bits, in);
  else if (format == SMEM)
    decode_scalar_memory(bits, in);
  else if (format < VOP3)
    decode_short_vector(bits, in);
  else if (format < DS)
    decode_long_vector(bits, in);
  else if (format == DS)
    decode_lds(bits, in);
  else
    decode_vector_memory(bits, in);
  if (in->operation->traits & AGPR_SRC && in->src[0].kind == VGPR)
    in->src[0].kind = AGPR;
}
