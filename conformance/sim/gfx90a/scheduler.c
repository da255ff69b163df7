// Runs a grid: groups start in a seeded order, and their waves take turns of seeded length.
#include "bits.h"
#include "kernel_start.h"
#include "random.h"
#include "twin.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
  MAX_WORK_ITEMS = 1024,
  MAX_LDS_SIZE = 65536,
  MAX_RESIDENT_GROUPS = 104, // one for each compute unit
  LONGEST_TURN = 256,
  TURNS_BETWEEN_POLLS = 32,
  // A group that runs this long may be waiting for another, so one more is let in.
  ROUNDS_BEFORE_ADMISSION = 128,
};

// One allocation: the waves, then their vector registers, then the LDS.
typedef struct group {
  unsigned wave_count;
  twin_bytes lds_twins;
  wave waves[];
} group;

typedef struct scheduler {
  launch launch;
  wave dispatcher; // stands for the command processor when it reads memory or fails
  kernel_descriptor kernel;
  uint32_t groups_along[3];
  uint64_t group_count, groups_started, next_group, group_stride;
  unsigned turns;
  unsigned resident_count;
  group *resident[MAX_RESIDENT_GROUPS];
} scheduler;

static uint64_t common_divisor(uint64_t a, uint64_t b) { return b ? common_divisor(b, a % b) : a; }

static void plan_groups(scheduler *s) {
  const gfx_dispatch *dispatch = s->launch.dispatch;
  const uint16_t *size = dispatch->group_size;
  uint64_t work_items = (uint64_t)size[0] * size[1] * size[2];
  if (work_items == 0 || work_items > MAX_WORK_ITEMS || dispatch->group_segment_size > MAX_LDS_SIZE)
    gfx_fail(&s->dispatcher, GFX_NOT_MODELLED, 0, "a group of %u x %u x %u with %u bytes of LDS",
             size[0], size[1], size[2], dispatch->group_segment_size);
  int64_t count = 1;
  for (int axis = 0; axis < 3; axis++) {
    s->groups_along[axis] = ((uint64_t)dispatch->grid_size[axis] + size[axis] - 1) / size[axis];
    if (__builtin_mul_overflow(count, s->groups_along[axis], &count))
      gfx_fail(&s->dispatcher, GFX_NOT_MODELLED, 0, "a grid of 2^63 groups or more");
  }
  s->group_count = count;
  if (count == 0)
    return;
  // A stride that shares no factor with the count visits every group once.
  s->next_group = next_random(&s->launch.random_state) % count;
  s->group_stride = next_random(&s->launch.random_state) % count;
  while (common_divisor(s->group_stride, count) != 1)
    s->group_stride++;
}

static group_shape take_next_group(scheduler *s) {
  const gfx_dispatch *dispatch = s->launch.dispatch;
  group_shape shape = {.work_items = 1};
  uint64_t rest = s->next_group;
  for (int axis = 0; axis < 3; rest /= s->groups_along[axis++]) {
    uint32_t full = dispatch->group_size[axis];
    shape.id[axis] = rest % s->groups_along[axis];
    shape.size[axis] = LESSER(full, dispatch->grid_size[axis] - shape.id[axis] * full);
    shape.work_items *= shape.size[axis];
  }
  shape.waves = (shape.work_items + LANES - 1) / LANES;
  s->next_group = (s->next_group + s->group_stride) % s->group_count;
  s->groups_started++;
  return shape;
}

static void admit_group(scheduler *s) {
  launch *l = &s->launch;
  group_shape shape = take_next_group(s);
  size_t register_bytes = l->vgpr_count * sizeof(uint32_t[LANES]),
         lds_bytes = (l->lds_size + 7) & ~7u;
  group *g = gfx_resize(&s->dispatcher, NULL,
                        sizeof(group) + shape.waves * (sizeof(wave) + register_bytes) + lds_bytes);
  *g = (group){0};
  s->resident[s->resident_count++] = g;
  unsigned char *registers = (unsigned char *)&g->waves[shape.waves];
  unsigned char *lds = registers + shape.waves * register_bytes;
  fill_with_junk(&l->random_state, lds, lds_bytes);
  for (unsigned i = 0; i < shape.waves; i++) {
    wave *w = &g->waves[g->wave_count++];
    *w = (wave){.launch = l,
                .vgpr = (void *)(registers + i * register_bytes),
                .lds = lds,
                .lds_twins = &g->lds_twins};
    gfx_start_wave(w, &s->kernel, &shape, i);
  }
}

static void retire_group(scheduler *s, unsigned slot) {
  group *g = s->resident[slot];
  for (unsigned i = 0; i < g->wave_count; i++) {
    free(g->waves[i].scratch);
    gfx_free_twins(&g->waves[i]);
  }
  free(g->lds_twins.bytes);
  free(g);
  s->resident[slot] = s->resident[--s->resident_count];
}

static void take_turn(scheduler *s, wave *w) {
  const gfx_machine *machine = s->launch.machine;
  gfx_request request =
      ++s->turns % TURNS_BETWEEN_POLLS == 0 ? machine->poll(machine->context) : GFX_GO_ON;
  if (request == GFX_STOP)
    gfx_fail(w, GFX_STOPPED, 0, "stopped on request");
  if (request == GFX_FORGET_MAPPINGS)
    s->launch.mappings_found = 0;
  gfx_run_wave(w, 1 + next_random(&s->launch.random_state) % LONGEST_TURN);
}

// Gives each wave a turn; false once all have ended. A barrier does not wait for ended waves.
static bool run_round(scheduler *s, group *g) {
  unsigned first = next_random(&s->launch.random_state) % g->wave_count, running = 0, waiting = 0;
  for (unsigned i = 0; i < g->wave_count; i++) {
    wave *w = &g->waves[(first + i) % g->wave_count];
    if (w->state == RUNNING)
      take_turn(s, w);
    running += w->state == RUNNING;
    waiting += w->state == AT_BARRIER;
  }
  for (unsigned i = 0; !running && i < g->wave_count; i++)
    if (g->waves[i].state == AT_BARRIER)
      g->waves[i].state = RUNNING;
  return running || waiting;
}

static void run_grid(scheduler *s) {
  launch *l = &s->launch;
  gfx_read_global(&s->dispatcher, l->dispatch->kernel_object, &s->kernel, sizeof s->kernel);
  gfx_size_launch(l, &s->kernel);
  plan_groups(s);
  l->decoded = gfx_resize(&s->dispatcher, NULL, REMEMBERED_INSTRUCTIONS * sizeof *l->decoded);
  unsigned stalled_rounds = 0;
  while (s->resident_count || s->groups_started < s->group_count) {
    bool is_due = s->resident_count == 0 || ++stalled_rounds % ROUNDS_BEFORE_ADMISSION == 0;
    if (is_due && s->groups_started < s->group_count && s->resident_count < MAX_RESIDENT_GROUPS)
      admit_group(s);
    for (unsigned slot = s->resident_count; slot--;)
      if (!run_round(s, s->resident[slot])) {
        retire_group(s, slot);
        stalled_rounds = 0;
      }
  }
}

// Apart from gfx_run, whose locals would be indeterminate after the jump.
static __attribute__((noinline)) void run_until_failure(scheduler *s) {
  if (!setjmp(s->launch.abandon))
    run_grid(s);
}

// The child of a fork loses the stacks of other threads. Through these, a leak checker there still
// finds what the parent's running kernels had allocated.
static _Atomic(scheduler *) running[256];

static void replace_running(scheduler *old, scheduler *new) {
  for (size_t i = 0; i < sizeof running / sizeof *running; i++)
    if (atomic_compare_exchange_strong(&running[i], &(scheduler *){old}, new))
      return;
}

gfx_outcome gfx_run(const gfx_machine *machine, const gfx_dispatch *dispatch) {
  scheduler *s = calloc(1, sizeof *s);
  if (!s)
    return (gfx_outcome){GFX_NOT_MODELLED, 0, "a dispatch on a host with no memory left"};
  replace_running(NULL, s);
  s->launch.machine = machine, s->launch.dispatch = dispatch;
  s->launch.random_state = dispatch->seed;
  s->dispatcher.launch = &s->launch;
  if (machine->watcher && machine->watcher->starts(dispatch->kernel_object))
    s->launch.watcher = machine->watcher;
  run_until_failure(s);
  while (s->resident_count)
    retire_group(s, 0);
  free(s->launch.decoded);
  gfx_outcome outcome = s->launch.outcome;
  replace_running(s, NULL);
  free(s);
  return outcome;
}
