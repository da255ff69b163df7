// A client of device RPC that follows a script. CLIENT_VERSION is the LLVM whose layout it has.
#include "rpc_script.h"

#include <kernel.h>

typedef struct header {
  uint64_t lane_mask;
  uint32_t opcode;
} header;

typedef struct packet {
  uint64_t words[8];
} packet;

OL_GLOBAL struct {
  uint32_t ports;
#if CLIENT_VERSION == 23
  const uint64_t *doorbell;
#endif
  uint32_t *inbox, *outbox;
  header *headers;
  packet *packets;
  uint32_t locks[CLIENT_VERSION == 23 ? 512 : 128];
} __llvm_rpc_client;
#define client __llvm_rpc_client

typedef struct port {
  uint32_t index, lanes;
  int has_received;
  packet *packets[SCRIPT_LANES];
} port;

static void await(const port *at) {
  while (__atomic_load_n(&client.inbox[at->index], __ATOMIC_ACQUIRE) != client.outbox[at->index]) {
#ifdef __AMDGPU__
    __builtin_amdgcn_s_sleep(2);
#endif
  }
}

static void hand_over(port *at) {
  __atomic_store_n(&client.outbox[at->index], !client.outbox[at->index], __ATOMIC_RELEASE);
  at->has_received = 0;
}

static void receive(port *at) {
  if (at->has_received)
    hand_over(at);
  await(at);
  at->has_received = 1;
}

static void open_port(port *at, uint32_t wave_size, uint32_t opcode, uint64_t lane_mask) {
#if CLIENT_VERSION == 23
  if (client.doorbell[0] | client.doorbell[1] | client.doorbell[2])
    __builtin_trap();
#endif
  await(at);
  client.headers[at->index].lane_mask = lane_mask;
  client.headers[at->index].opcode = opcode;
  at->lanes = at->has_received = 0;
  for (uint32_t lane = 0; lane < wave_size && at->lanes < SCRIPT_LANES; lane++)
    if (lane_mask >> lane & 1)
      at->packets[at->lanes++] = &client.packets[at->index * wave_size + lane];
}

// Moves runs of bytes. The first packet of each starts with its length.
static void stream(port *at, uint64_t runs[][8], int is_sending) {
  for (uint64_t done = 0, longest = 1; done < longest; done += done ? 64 : 56) {
    if (is_sending)
      await(at);
    else
      receive(at);
    for (uint32_t lane = 0; lane < at->lanes; lane++) {
      uint64_t *words = at->packets[lane]->words, *length = &runs[lane][0];
      if (done == 0)
        *(is_sending ? words : length) = *(is_sending ? length : words);
      longest = *length > longest ? *length : longest;
      volatile char *inside = (char *)(words + !done), *outside = (char *)runs[lane][1] + done;
      for (uint64_t i = 0; i < (done ? 64 : 56) && done + i < *length; i++)
        (is_sending ? inside : outside)[i] = (is_sending ? outside : inside)[i];
    }
    if (is_sending)
      hand_over(at);
  }
}

static void send_strings(port *at, uint64_t words[][8]) {
  for (uint64_t any = 1; any;) {
    receive(at);
    any = 0;
    for (uint32_t lane = 0; lane < at->lanes; lane++) {
      const volatile char *text = (char *)(words[lane][1] = at->packets[lane]->words[1]);
      for (words[lane][0] = 0; text && text[words[lane][0]++];)
        continue;
      any |= words[lane][1];
    }
    if (any)
      stream(at, words, 1);
  }
  for (uint32_t lane = 0; lane < at->lanes; lane++)
    words[lane][0] = at->packets[lane]->words[0];
}

static void copy_packets(port *at, uint64_t words[][8], int is_sending) {
  for (uint32_t lane = 0; lane < at->lanes; lane++) {
    volatile uint64_t *inside = at->packets[lane]->words, *outside = words[lane];
    for (int i = 0; i < 8; i++)
      (is_sending ? inside : outside)[i] = (is_sending ? outside : inside)[i];
  }
}

static void play(script *steps) {
  port at;
  at.index = steps->port;
  for (step *next = steps->steps; next < steps->steps + steps->length; next++) {
    if (next->kind == OPEN) {
      open_port(&at, steps->wave_size, next->opcode, next->lane_mask);
    } else if (next->kind == SEND) {
      await(&at);
      copy_packets(&at, next->words, 1);
      hand_over(&at);
    } else if (next->kind == RECEIVE) {
      receive(&at);
      copy_packets(&at, next->words, 0);
    } else if (next->kind == SEND_STRINGS) {
      send_strings(&at, next->words);
    } else if (next->kind == FILL) {
      volatile char *bytes = (char *)steps->steps[next->words[0][2]].words[0][0];
      for (uint64_t i = 0; i < next->words[0][0]; i++)
        bytes[i] = next->words[0][1];
    } else {
      stream(&at, next->words, next->kind == SEND_BYTES);
    }
  }
}

// Each group plays a script of its own.
OL_KERNEL(play_scripts, (script *, scripts)) { play(&scripts[ol_group_id(0)]); }

OL_GLOBAL volatile uint64_t constructed;
OL_GLOBAL script *volatile farewell;

// The server adds 1.
__attribute__((constructor)) static void greet(void) {
  port at;
  at.index = 0;
  open_port(&at, 1, 0x63008000, 1);
  at.packets[0]->words[0] = 41;
  hand_over(&at);
  receive(&at);
  constructed = at.packets[0]->words[0];
}

__attribute__((destructor)) static void part(void) {
  if (farewell)
    play(farewell);
}
