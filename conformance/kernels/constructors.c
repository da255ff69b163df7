// Each constructor and destructor appends a digit, so the number shows their order.
#include <kernel.h>

OL_GLOBAL volatile uint32_t digits;
// Set by the test to memory that outlives the program.
OL_GLOBAL uint32_t *volatile farewell;

__attribute__((constructor(202))) static void second(void) { digits = digits * 10 + 2; }
__attribute__((constructor(201))) static void first(void) { digits = digits * 10 + 1; }

__attribute__((destructor)) static void last(void) {
  if (farewell)
    *farewell = digits * 10 + 3;
}
