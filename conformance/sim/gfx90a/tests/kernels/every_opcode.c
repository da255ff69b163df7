// Not for running: every opcode number of every encoding, for the decoder test to compare with the
// disassembler. Each comes with several sets of fields, since unused fields must often be zero.

// The last word keeps a word that is no instruction from swallowing the next one.
#define SWEEP(first_word, second_word, opcode_shift, opcodes)                                      \
  __asm__(".text\n.set .Lopcode, 0\n.rept " #opcodes "\n"                                          \
          ".long " #first_word " | (.Lopcode << " #opcode_shift "), " #second_word                 \
          ", 0xbf800000\n"                                                                         \
          ".set .Lopcode, .Lopcode + 1\n.endr")

SWEEP(0x80100804, 0xbf800000, 23, 96); // SOP2
SWEEP(0x8010ffc5, 0x00020100, 23, 96); // with an inline constant and a literal
SWEEP(0xb0100801, 0x00020100, 23, 29); // SOPK
SWEEP(0xbe900004, 0xbf800000, 8, 64);  // SOP1
SWEEP(0xbe800004, 0xbf800000, 8, 64);
SWEEP(0xbe900000, 0xbf800000, 8, 64);
SWEEP(0xbf000804, 0xbf800000, 16, 32);  // SOPC
SWEEP(0xbf800000, 0xbf800000, 16, 32);  // SOPP
SWEEP(0xc0020404, 0x00000010, 18, 256); // SMEM
SWEEP(0xc0000000, 0x00000000, 18, 256);
SWEEP(0x00100d04, 0x00020100, 25, 62); // VOP2
SWEEP(0x00100cf4, 0x00020100, 25, 38); // with an inline float, up to the 16-bit integers
SWEEP(0x00100cf9, 0x05011404, 25, 62); // with SDWA
SWEEP(0x00100cfa, 0x5a091104, 25, 62); // with DPP
SWEEP(0x7e100104, 0xbf800000, 9, 96);  // VOP1
SWEEP(0x7e1000ff, 0x00020100, 9, 96);  // with a literal
SWEEP(0x7e000000, 0xbf800000, 9, 96);
SWEEP(0x7c000d04, 0xbf800000, 17, 256); // VOPC
SWEEP(0xd0000008, 0x04320d04, 16, 896); // VOP3, with three sources
SWEEP(0xd0000008, 0x00020d04, 16, 896); // with two
SWEEP(0xd0000008, 0x00000c04, 16, 896); // with two scalars
SWEEP(0xd0000008, 0x00000104, 16, 896); // with one
SWEEP(0xd0008008, 0x2c320d04, 16, 896); // with modifiers
SWEEP(0xd0000108, 0x00020d04, 16, 281); // with abs, up to those that have a carry in its place
SWEEP(0xd3804808, 0x14320d04, 16, 128); // VOP3P
SWEEP(0xd3804008, 0x18020d04, 16, 128);
SWEEP(0xd3804008, 0x18000104, 16, 128);
SWEEP(0xd8000201, 0x08060402, 17, 256); // DS, with each mix of data and result
SWEEP(0xd8000201, 0x08000402, 17, 256);
SWEEP(0xd8000201, 0x08000002, 17, 256);
SWEEP(0xd8000201, 0x00060402, 17, 256);
SWEEP(0xda000201, 0x00000402, 17, 256);
SWEEP(0xdc010010, 0x08000402, 18, 128); // FLAT
SWEEP(0xdc005ff0, 0x087f0402, 18, 128); // SCRATCH
SWEEP(0xdc009ff0, 0x08100402, 18, 128); // GLOBAL
SWEEP(0xe0005010, 0x10020402, 18, 128); // MUBUF
SWEEP(0xe0000000, 0x00000000, 18, 128);
SWEEP(0xe8000000, 0x00000000, 15, 16);  // MTBUF
SWEEP(0xf0001100, 0x00000000, 18, 128); // MIMG
