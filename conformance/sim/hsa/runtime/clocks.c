#include "clocks.h"

#include "chance.h"
#include "settings.h"

static uint64_t system_hertz = NS_PER_SECOND;
static uint64_t system_epoch;

void clocks_start(void) {
  // Never the GPU's own rate, so that dividing by the wrong one always shows.
  static const uint64_t rates[] = {NS_PER_SECOND, 400000000, 2500000000, 25000000};
  chance stream = chance_for("clock", 0);
  system_hertz = rates[settings.seed % LENGTH_OF(rates)];
  // Too large for a double to hold a timestamp exactly.
  system_epoch = (UINT64_C(1) << 60) + chance_below(&stream, UINT64_C(1) << 60);
}

uint64_t gpu_ticks_at(uint64_t ns) { return ns / NS_PER_GPU_TICK; }

uint64_t gpu_ticks_now(void) { return gpu_ticks_at(now_ns()); }

uint64_t system_clock_hertz(void) { return system_hertz; }

uint64_t system_ticks_at(uint64_t ns) {
  return system_epoch + (uint64_t)((unsigned __int128)ns * system_hertz / NS_PER_SECOND);
}

uint64_t deadline_after_system_ticks(uint64_t ticks) {
  unsigned __int128 deadline = now_ns() + (unsigned __int128)ticks * NS_PER_SECOND / system_hertz;
  return deadline < NEVER ? (uint64_t)deadline : NEVER;
}
