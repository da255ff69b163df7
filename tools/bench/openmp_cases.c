// The OpenMP constructs that the benchmark repeats. Each check fails if the construct did nothing,
// or worked on the host's copy of the data.
#include "openmp.h"

#include <omp.h>
#include <string.h>

enum { PRESENT_MAPS = 8 };
// A prime, so that consecutive operations land far apart and in time reach every place.
enum { STRIDE = 7919 };

void require_device(void) {
  bool is_on_host = true;
#pragma omp target map(from : is_on_host)
  is_on_host = omp_is_initial_device();
  REQUIRE(!is_on_host);
}

static void map_block(long *words) {
#pragma omp target enter data map(to : words[0 : BLOCK_WORDS])
}

static void unmap_block(long *words) {
#pragma omp target exit data map(from : words[0 : BLOCK_WORDS])
}

static bool is_mapped(const long *words) {
  return omp_target_is_present(words, omp_get_default_device());
}

static void empty(const lane_t *lane) {
  (void)lane;
#pragma omp target
  {
  }
}

static void map_eight(const lane_t *lane) {
  for (int i = 0; i < PRESENT_MAPS; i++)
    map_block(lane->blocks[i].words);
}

static void present(const lane_t *lane) {
  block_t *at = lane->blocks;
  long *a = at[0].words, *b = at[1].words, *c = at[2].words, *d = at[3].words;
  long *e = at[4].words, *f = at[5].words, *g = at[6].words, *h = at[7].words;
#pragma omp target map(a[0 : BLOCK_WORDS], b[0 : BLOCK_WORDS], c[0 : BLOCK_WORDS])                 \
    map(d[0 : BLOCK_WORDS], e[0 : BLOCK_WORDS], f[0 : BLOCK_WORDS])                                \
    map(g[0 : BLOCK_WORDS], h[0 : BLOCK_WORDS])
  *a += 1, *b += 2, *c += 3, *d += 4, *e += 5, *f += 6, *g += 7, *h += 8;
}

static void verify_eight(const lane_t *lane) {
  for (int i = 0; i < PRESENT_MAPS; i++) {
    long *words = lane->blocks[i].words;
    REQUIRE(words[0] == 0);
    unmap_block(words);
    REQUIRE(words[0] == (i + 1) * lane->done);
  }
}

static void tofrom(const lane_t *lane) {
  long *words = lane->blocks->words;
  words[0] = lane->done;
#pragma omp target map(tofrom : words[0 : BLOCK_WORDS])
  words[BLOCK_WORDS - 1] = words[0] + 1;
  REQUIRE(words[BLOCK_WORDS - 1] == lane->done + 1);
}

static void map_every_other(const lane_t *lane) {
  for (long i = 0; i < lane->share; i++)
    map_block(lane->blocks[2 * i].words);
}

static void enter_exit(const lane_t *lane) {
  long *words = lane->blocks[2 * (lane->done * STRIDE % lane->share) + 1].words;
  words[0] = lane->done;
  map_block(words);
  words[0] = -1;
  unmap_block(words);
  REQUIRE(words[0] == lane->done);
}

static void verify_every_other(const lane_t *lane) {
  for (long i = 0; i < 2 * lane->share; i++)
    REQUIRE(is_mapped(lane->blocks[i].words) == (i % 2 == 0));
}

static void map_first(const lane_t *lane) { map_block(lane->blocks->words); }

static void update(const lane_t *lane) {
  long *words = lane->blocks->words;
  words[BLOCK_WORDS - 1] = lane->done + 1;
#pragma omp target update to(words[0 : BLOCK_WORDS])
}

static void verify_update(const lane_t *lane) {
  long *words = lane->blocks->words;
  words[BLOCK_WORDS - 1] = -1;
  unmap_block(words);
  REQUIRE(words[BLOCK_WORDS - 1] == lane->done);
}

// With no `parallel`, whose threads would compete for the cores and hide the cost of offloading.
static void reduction(const lane_t *lane) {
  enum { TERMS = 256 };
  long sum = lane->done;
#pragma omp target teams distribute reduction(+ : sum)
  for (long i = 1; i <= TERMS; i++)
    sum += i;
  REQUIRE(sum == lane->done + TERMS * (TERMS + 1) / 2);
}

static const case_t cases[] = {
    {"empty", empty, NULL, NULL},
    {"present", present, map_eight, verify_eight},
    {"tofrom", tofrom, NULL, NULL},
    {"enter-exit", enter_exit, map_every_other, verify_every_other},
    {"update", update, map_first, verify_update},
    {"reduction", reduction, NULL, NULL},
};

const case_t *find_openmp_case(const char *name) {
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    if (strcmp(cases[i].name, name) == 0)
      return &cases[i];
  return NULL;
}
