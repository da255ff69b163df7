// The text of each status, which starts with its name as ROCr's does.
#include "lifecycle.h"

#define STATUS(name, text) {HSA_STATUS_##name, "HSA_STATUS_" #name ": " text}

static const struct {
  int status;
  const char *text;
} statuses[] = {
    STATUS(SUCCESS, "done"),
    STATUS(INFO_BREAK, "a callback ended the iteration"),
    STATUS(ERROR, "the call failed"),
    STATUS(ERROR_INVALID_ARGUMENT, "an argument is not acceptable"),
    STATUS(ERROR_INVALID_QUEUE_CREATION, "the agent has no such kind of queue"),
    STATUS(ERROR_INVALID_ALLOCATION, "the memory is unknown or cannot be provided"),
    STATUS(ERROR_INVALID_AGENT, "no such agent"),
    STATUS(ERROR_INVALID_SIGNAL, "no such signal"),
    STATUS(ERROR_INVALID_QUEUE, "no such queue"),
    STATUS(ERROR_OUT_OF_RESOURCES, "memory or another resource ran out"),
    STATUS(ERROR_INVALID_PACKET_FORMAT, "a packet makes no sense"),
    STATUS(ERROR_RESOURCE_FREE, "something could not be released"),
    STATUS(ERROR_NOT_INITIALIZED, "hsa_init has not been called"),
    STATUS(ERROR_INCOMPATIBLE_ARGUMENTS, "the arguments do not fit together"),
    STATUS(ERROR_INVALID_ISA, "no such instruction set"),
    STATUS(ERROR_INVALID_ISA_NAME, "the processor is unknown"),
    STATUS(ERROR_INVALID_CODE_OBJECT, "the code object is broken"),
    STATUS(ERROR_INVALID_EXECUTABLE, "no such executable"),
    STATUS(ERROR_FROZEN_EXECUTABLE, "the executable can no longer change"),
    STATUS(ERROR_INVALID_SYMBOL_NAME, "no symbol has that name"),
    STATUS(ERROR_VARIABLE_UNDEFINED, "the code refers to an undefined symbol"),
    STATUS(ERROR_EXCEPTION, "a kernel trapped"),
    STATUS(ERROR_INVALID_EXECUTABLE_SYMBOL, "no such symbol"),
    STATUS(ERROR_INVALID_CODE_OBJECT_READER, "no such code object reader"),
    STATUS(ERROR_INVALID_MEMORY_POOL, "no such memory pool"),
    STATUS(ERROR_MEMORY_APERTURE_VIOLATION, "a kernel used an address outside every aperture"),
    STATUS(ERROR_ILLEGAL_INSTRUCTION, "a kernel ran an instruction that does not exist"),
    STATUS(ERROR_MEMORY_FAULT, "a GPU touched memory that it may not"),
};

hsa_status_t hsa_status_string(hsa_status_t status, const char **text) {
  for (size_t i = 0; text && i < LENGTH_OF(statuses); i++)
    if (statuses[i].status == (int)status) {
      *text = statuses[i].text;
      return HSA_STATUS_SUCCESS;
    }
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}
