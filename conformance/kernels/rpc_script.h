// A list of steps that a kernel takes with the host's RPC server. One thread plays all the lanes.
#pragma once

#include <stdint.h>

enum { SCRIPT_LANES = 3, SCRIPT_STEPS = 24 };

typedef enum step_kind {
  OPEN,          // starts a request
  SEND,          // `words`
  RECEIVE,       // into `words`
  SEND_BYTES,    // words[0] of them, from the address words[1]
  RECEIVE_BYTES, // to the address words[1], and their number into words[0]
  SEND_STRINGS,  // those that printf asks for, and then its result into words[0]
  FILL, // writes the byte words[1] to as many bytes as words[0] says, where step words[2] points
} step_kind;

typedef struct step {
  step_kind kind;
  uint32_t opcode;
  uint64_t lane_mask;
  // For the first lanes in the request's mask.
  uint64_t words[SCRIPT_LANES][8];
} step;

typedef struct script {
  uint32_t port, wave_size, length;
  step steps[SCRIPT_STEPS];
} script;
