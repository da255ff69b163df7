// Writes and plays the scripts of kernels/rpc_client.h.
#pragma once

#include "fixture.h"

#include "../kernels/rpc_script.h"

// The numbers of GPU libc's calls.
#define LIBC(number) (0x63000000 + (number))
enum {
  NO_OP = LIBC(0),
  EXIT,
  WRITE_STDOUT,
  WRITE_STDERR,
  WRITE_FILE,
  PUTS,
  FREAD,
  FGETS,
  FOPEN,
  FCLOSE,
  MALLOC,
  FREE,
  HOST_CALL,
  ABORT,
  FEOF,
  FERROR,
  CLEARERR,
  FSEEK,
  FTELL,
  FFLUSH,
  UNGETC,
  PRINTF_STDOUT,
  PRINTF_STDERR,
  PRINTF_FILE,
  PACKED_PRINTF_STDOUT,
  PACKED_PRINTF_STDERR,
  PACKED_PRINTF_FILE,
  REMOVE,
  RENAME,
  SYSTEM,
  INCREMENT = LIBC(0x8000),
  TEST_STEPS,
  ECHO,
  OFFLOAD_HOST_CALL = 0x6f000000,
};

// The script that the functions below add to. It is in pinned memory.
extern script *current;

// Loads the client of that name, and starts an empty script.
ol_program_handle_t use_client(const char *name);
ol_symbol_handle_t client_kernel(void);
void start_script(script *empty, uint32_t port);
// Plays the script and waits. Its steps keep what they received until the next request is added.
void play(void);

void request_by(uint64_t lane_mask, uint32_t opcode);
static inline void request(uint32_t opcode) { request_by(1, opcode); }

// These give every lane the same values, and return the step.
step *add_step(step_kind kind, uint64_t first, uint64_t second, uint64_t third);
step *send_bytes(const void *bytes, size_t size);
static inline step *send_word(uint64_t word) { return add_step(SEND, word, 0, 0); }
static inline step *send_text(const char *text) { return send_bytes(text, strlen(text) + 1); }
static inline step *receive(void) { return add_step(RECEIVE, 0, 0, 0); }

// Adds a last step that receives, plays the script, and returns the first lane's first word.
int64_t answer(void);
// A whole request of one packet.
int64_t ask(uint32_t opcode, uint64_t first, uint64_t second, uint64_t third);

// A copy that the kernel can read.
uint64_t pinned_copy(const void *bytes, size_t size);
// Like new_output, with what stdout's buffer holds.
const char *flushed_output(void);
