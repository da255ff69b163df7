#include "chance.h"

#include "report.h"
#include "settings.h"

// Short programs meet a delay at every other step; long ones would take minutes at that rate.
enum { EARLY_STEPS = 256, EARLY_ODDS = 2, LATE_ODDS = 256 };
enum { USUAL_DELAY_NS = 150000, LONG_DELAY_NS = 1500000, LONG_DELAY_ODDS = 32 };

chance chance_for(const char *purpose, uint64_t index) {
  chance stream = {.state = settings.seed};
  stream.state = chance_next(&stream) ^ fingerprint(purpose, strlen(purpose)) ^ index << 32;
  return stream;
}

// SplitMix64.
uint64_t chance_next(chance *stream) {
  uint64_t bits = stream->state += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return bits ^ bits >> 31;
}

uint64_t chance_below(chance *stream, uint64_t limit) { return chance_next(stream) % limit; }

bool chance_one_in(chance *stream, uint64_t odds) { return chance_below(stream, odds) == 0; }

uint64_t chance_delay(chance *stream) {
  uint64_t odds = stream->delays_drawn++ < EARLY_STEPS ? EARLY_ODDS : LATE_ODDS;
  if (!settings.execute || !chance_one_in(stream, odds))
    return 0;
  bool is_long = chance_one_in(stream, LONG_DELAY_ODDS);
  return chance_below(stream, is_long ? LONG_DELAY_NS : USUAL_DELAY_NS);
}
