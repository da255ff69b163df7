// A decoded instruction.
#pragma once

#include "value.h"

typedef enum encoding {
  SOP2,
  SOPK,
  SOP1,
  SOPC,
  SOPP,
  SMEM,
  VOP2,
  VOP1,
  VOPC,
  VOP3,
  VOP3P,
  DS,
  FLAT,
  SCRATCH,
  GLOBAL,
  MUBUF,
  MTBUF,
  MIMG,
  ENCODING_COUNT,
} encoding;

// Scalar operand numbers with a meaning of their own.
enum {
  FLAT_SCRATCH = 102,
  VCC = 106,
  M0 = 124,
  EXEC = 126,
  SGPR_COUNT = 128,
  SHARED_BASE = 235,
  SHARED_LIMIT,
  PRIVATE_BASE,
  PRIVATE_LIMIT,
  VCC_IS_ZERO = 251,
  EXEC_IS_ZERO,
  SCC,
};

typedef enum operand_kind { ABSENT, SGPR, VGPR, AGPR, CONSTANT } operand_kind;

typedef struct operand {
  uint64_t constant;
  uint16_t index;
  uint8_t kind;
  uint8_t type;
  uint8_t dwords;
} operand;

// Which part of a register SDWA reads or writes, and what it does with the rest.
enum { BYTE_0, BYTE_1, BYTE_2, BYTE_3, WORD_0, WORD_1, DWORD };
enum { UNUSED_PAD, UNUSED_SEXT, UNUSED_PRESERVE };

// Where memory instructions keep their operands among `src`.
enum { ADDRESS, DATA, SECOND_DATA, BASE, SCALAR_OFFSET, SOURCE_COUNT };

typedef struct instruction {
  const char *name;                  // null when the bits are no instruction
  const struct operation *operation; // null when it is not modelled; it then has no operands
  const char *unmodelled_feature;    // a modifier that is not modelled, or null
  operand dst;
  operand carry_out;
  operand src[SOURCE_COUNT];
  int32_t offset;        // of a memory access or a branch; any other 16-bit immediate too
  uint8_t second_offset; // of the DS instructions that make two accesses
  uint8_t encoding;
  uint8_t length;
  uint16_t opcode;
  // One bit for each source; bit 3 of op_sel is for the destination.
  uint8_t neg, abs, neg_hi, sext, op_sel, op_sel_hi;
  bool clamp;
  uint8_t output_scale;
  bool is_sdwa;
  uint8_t src_select[2], dst_select, dst_unused;
  bool is_dpp, dpp_reads_zero;
  uint16_t dpp_control;
  uint8_t dpp_rows, dpp_banks;
} instruction;

// The length in bytes, 4 or 8, of the instruction that starts with this word.
unsigned gfx_instruction_length(uint32_t first_word);
// `bits` holds the first word in its low half, and the second, if any, in its high half.
void gfx_decode(uint64_t bits, instruction *decoded);
