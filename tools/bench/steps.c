#include "steps.h"
#include "bench.h"

#include <string.h>

enum { ARRAY_WORDS = 2 << 20, FILL_BYTES = 256 << 20, POINTERS = 20, ROW_WORDS = 128 };
enum { FACES = 8, FACE_WORDS = 32, KERNELS = 6, TASKS = 32, CHAINS = 4 };

#define TWENTY(X)                                                                                  \
  X(0)                                                                                             \
  X(1)                                                                                             \
  X(2)                                                                                             \
  X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18) X(19)

typedef struct {
#define MEMBER(i) long *row##i;
  TWENTY(MEMBER)
} mesh_t;

static struct {
  long a[ARRAY_WORDS], b[ARRAY_WORDS], c[ARRAY_WORDS];
  long rows[POINTERS][ROW_WORDS], sent[8], received[8], sum;
  mesh_t mesh;
} data;

static lane_t lane;

bool is_program_data(const void *address) {
  return (uintptr_t)address - (uintptr_t)&data < sizeof data;
}

static void large_maps(void) {
  long *a = data.a, *b = data.b, *c = data.c;
#pragma omp target teams distribute parallel for map(a[0 : ARRAY_WORDS], b[0 : ARRAY_WORDS],       \
                                                         c[0 : ARRAY_WORDS])
  for (long i = 0; i < ARRAY_WORDS; i += ROW_WORDS)
    a[i] += 1, b[i] += 2, c[i] = a[i] + b[i];
}

static bool has_large_results(long steps) { return data.c[ARRAY_WORDS - ROW_WORDS] == 3 * steps; }

static void start_api(void) {
  lane = start_library(OL_PLATFORM_BACKEND_UNKNOWN);
  CHECK(olCreateQueue(lane.gpu, &lane.queue));
  CHECK(olMemAlloc(lane.gpu, OL_ALLOC_TYPE_DEVICE, FILL_BYTES, &lane.large));
}

static void fill(void) {
  CHECK(olMemFill(lane.queue, lane.large, 4, &(uint32_t){7}, FILL_BYTES));
  CHECK(olSyncQueue(lane.queue));
}

static bool is_filled(long steps) {
  uint32_t last;
  CHECK(olMemcpy(NULL, &last, lane.host, (char *)lane.large + FILL_BYTES - 4, lane.gpu, 4));
  return steps > 0 && last == 7;
}

static void round_trip(void) {
  data.sent[7]++;
  CHECK(olMemcpy(lane.queue, lane.large, lane.gpu, data.sent, lane.host, sizeof data.sent));
  CHECK(olMemcpy(lane.queue, data.received, lane.host, lane.large, lane.gpu, sizeof data.sent));
  CHECK(olSyncQueue(lane.queue));
}

static bool has_come_back(long steps) { return data.received[7] == steps; }

static void link_mesh(void) {
#define LINK(i) data.mesh.row##i = data.rows[i];
  TWENTY(LINK)
}

static void deep_copy(void) {
  mesh_t *mesh = &data.mesh;
#define ROW(i) , mesh->row##i [0:ROW_WORDS]
  long *last = &data.rows[POINTERS - 1][0], value = ++*last;
#pragma omp target enter data map(to : mesh[0 : 1] TWENTY(ROW))
  *last = -value;
#pragma omp target exit data map(from : mesh[0 : 1] TWENTY(ROW))
}

static bool has_copied_deeply(long steps) { return data.mesh.row19[0] == steps; }

static void map_rows(void) {
  long *all = data.rows[0];
#pragma omp target enter data map(to : all[0 : POINTERS * ROW_WORDS])
}

static void exchange_halos(void) {
  for (int face = 0; face < FACES; face++) {
    long *halo = data.rows[face];
    halo[0]++;
#pragma omp target update to(halo[0 : FACE_WORDS])
    halo[0] = -1;
  }
  for (int face = 0; face < FACES; face++) {
    long *halo = data.rows[face];
#pragma omp target update from(halo[0 : FACE_WORDS])
  }
}

static bool has_exchanged(long steps) { return data.rows[FACES - 1][0] == steps; }

static void iterate(void) {
  long *row = data.rows[0], *sum = &data.sum;
  for (int kernel = 0; kernel < KERNELS; kernel++) {
#pragma omp target teams distribute parallel for map(row[0 : ROW_WORDS])
    for (int i = 0; i < ROW_WORDS; i++)
      row[i]++;
  }
  long total = 0;
#pragma omp target teams distribute parallel for map(row[0 : ROW_WORDS]) reduction(+ : total)
  for (int i = 0; i < ROW_WORDS; i++)
    total += row[i];
  *sum = total;
}

static bool has_iterated(long steps) { return data.sum == steps * KERNELS * ROW_WORDS; }

static void run_tasks(void) {
  before_launches();
  for (int task = 0; task < TASKS; task++) {
    long *row = data.rows[task % CHAINS];
#pragma omp target nowait map(row[0 : ROW_WORDS]) depend(inout : row[0])
    row[0]++;
  }
  after_launches(TASKS, CHAINS);
#pragma omp taskwait
}

static bool has_run_tasks(long steps) {
  long *row = data.rows[CHAINS - 1];
#pragma omp target update from(row[0 : 1])
  return row[0] == steps * TASKS / CHAINS;
}

const workload_t *start_workload(const char *name) {
  static const workload_t all[] = {
      {"large-maps", NULL, large_maps, has_large_results},
      {"fill", start_api, fill, is_filled},
      {"round-trip", start_api, round_trip, has_come_back},
      {"deep-copy", link_mesh, deep_copy, has_copied_deeply},
      {"halos", map_rows, exchange_halos, has_exchanged},
      {"iteration", map_rows, iterate, has_iterated},
      {"tasks", map_rows, run_tasks, has_run_tasks},
  };
  for (const workload_t *it = all; it < all + sizeof all / sizeof *all; it++) {
    if (strcmp(it->name, name) != 0)
      continue;
    if (it->prepare)
      it->prepare();
    return it;
  }
  fail(name, "there is no such workload");
}
