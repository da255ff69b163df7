// The packets of a hardware queue, and the checks that the hardware makes of them.
#pragma once

#include "hsa_headers.h"

enum { MOST_DEPENDENCIES = 5, MOST_GROUP_ITEMS = 1024, GROUP_MEMORY_BYTES = 65536 };

typedef union aql_packet {
  uint16_t header;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t barrier_value;
} aql_packet;

typedef struct signal_condition {
  hsa_signal_condition_t comparison;
  int64_t operand;
  int64_t mask;
} signal_condition;

#define IS_ZERO ((signal_condition){HSA_SIGNAL_CONDITION_EQ, 0, -1})

bool condition_holds(signal_condition condition, int64_t value);

static inline unsigned aql_type(const aql_packet *packet) { return packet->header & 0xff; }

static inline bool aql_is_dispatch(const aql_packet *packet) {
  return aql_type(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
}

static inline bool aql_has_barrier_bit(const aql_packet *packet) {
  return packet->header >> HSA_PACKET_HEADER_BARRIER & 1;
}

// Reports a bad one as a broken rule, and returns what its queue's callback will be told.
hsa_status_t aql_check_shape(const hsa_kernel_dispatch_packet_t *dispatch);
