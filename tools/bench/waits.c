// Under Valgrind, lets each wait in AMD's runtime begin only once it can end. How often a library
// would come back from one is up to the scheduler, and must stay out of a count.
#include "simulator.h"

#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#define WAIT I_WRAP_SONAME_FNNAME_ZU(libhsaZhruntime64Za, hsa_signal_wait_scacquire)

static bool holds(const amd_signal_t *signal, hsa_signal_condition_t condition, int64_t wanted) {
  int64_t value = signal->value;
  bool results[] = {[HSA_SIGNAL_CONDITION_EQ] = value == wanted,
                    [HSA_SIGNAL_CONDITION_NE] = value != wanted,
                    [HSA_SIGNAL_CONDITION_LT] = value < wanted,
                    [HSA_SIGNAL_CONDITION_GTE] = value >= wanted};
  return results[condition];
}

int64_t WAIT(const amd_signal_t *signal, int condition, int64_t value, uint64_t limit, int state) {
  OrigFn original;
  int64_t result;
  VALGRIND_GET_ORIG_FN(original);
  // A limit of 0 only asks.
  while (is_real_runtime_working() && limit && !holds(signal, condition, value))
    usleep(20);
  CALL_FN_W_5W(result, original, signal, condition, value, limit, state);
  return result;
}
