// The threads that take a queue's packets through to completion, in any order that AQL allows.
#pragma once

#include "base.h"
#include "queues.h"

// They end by themselves once the queue is halted.
void packet_processor_start(queue *queue);

// Called by the leader from inside a kernel. If other packets could make progress meanwhile, it
// passes the lead to another thread and returns true.
bool packet_processor_hand_over(queue *queue);
