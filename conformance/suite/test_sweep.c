// Driver calls that fail. The sweep runs one program again and again, failing another each time.
#include "fixture.h"

enum { WORDS = 64, SIZE = WORDS * 4 };

// Everything here may be null, since the call that makes it may have failed.
static struct {
  ol_queue_handle_t queues[3]; // the last is on the other vendor's GPU
  ol_event_handle_t events[3];
  ol_program_handle_t programs[2];
  uint32_t *blocks[OL_ALLOC_TYPE_LAST];
  void *pinned;
  uint32_t *foreign_block;
} made;

static uint32_t registered[WORDS], words[MIB / 4];
static uint32_t calls;
static image images[2];
static ol_device_handle_t foreign;
static bool failed;
static uint64_t *calls_made;

static bool worked(ol_result_t result) {
  CHECK(!result || (result->Code != OL_ERRC_SUCCESS && *result->Details));
  failed |= result != OL_SUCCESS;
  return !result;
}

#define TRY(call)                                                                                  \
  if (!worked(call))                                                                               \
  return

static bool choose(ol_device_handle_t found, void *unused) {
  (void)unused;
  if (backend_of(found) == OL_PLATFORM_BACKEND_HOST)
    host = found;
  else if (backend_of(found) == subject->backend)
    device = found;
  else if (subject->both_simulated)
    foreign = found;
  return true;
}

static void create_everything(void) {
  TRY(olIterateDevices(choose, NULL));
  CHECK(host);
  failed |= !device;
  if (!device)
    return;
  for (int i = 0; i < 2; i++) {
    TRY(olCreateQueue(device, &made.queues[i]));
    TRY(olCreateProgram(device, images[i].bytes, images[i].size, &made.programs[i]));
  }
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++)
    TRY(olMemAlloc(device, type, MIB, (void **)&made.blocks[type]));
  TRY(lock(device, registered, SIZE, &made.pinned));
  if (foreign) {
    TRY(olCreateQueue(foreign, &made.queues[2]));
    TRY(olMemAlloc(foreign, OL_ALLOC_TYPE_DEVICE, SIZE, (void **)&made.foreign_block));
  }
}

// If no call reports a failure, the results must be right.
static void compute(void) {
  ol_queue_handle_t first = made.queues[0], second = made.queues[1];
  uint32_t *pinned = made.blocks[OL_ALLOC_TYPE_HOST], *data = made.blocks[OL_ALLOC_TYPE_DEVICE];
  ol_symbol_handle_t scramble, digits;
  void *address;
  TRY(olGetSymbol(made.programs[0], "scramble", OL_SYMBOL_KIND_KERNEL, &scramble));
  TRY(olGetSymbol(made.programs[1], "digits", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &digits));
  TRY(olGetSymbolInfo(digits, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, sizeof address, &address));

  TRY(olMemcpy(first, data, device, words, host, MIB));
  TRY(olMemFill(first, &data[1], 4, &(uint32_t){2}, 4));
  TRY(olMemFill(first, &data[2], 3, "\3\0\0", 3));
  TRY(olMemcpy(first, &data[3], device, address, device, 4));
  TRY(launch(first, scramble, GRID(1, WORDS), ARGUMENTS(data, 1u)));
  TRY(create_event(first, &made.events[0]));
  TRY(olWaitEvents(second, made.events, 1));
  if (foreign) {
    TRY(olWaitEvents(made.queues[2], made.events, 1));
    TRY(olMemcpy(made.queues[2], made.foreign_block, foreign, data, device, SIZE));
    TRY(create_event(made.queues[2], &made.events[2]));
    TRY(olWaitEvents(second, &made.events[2], 1));
    TRY(olMemcpy(second, pinned, host, made.foreign_block, foreign, SIZE));
  } else {
    TRY(olMemcpy(second, pinned, host, data, device, SIZE));
  }
  TRY(olLaunchHostFunction(second, count_call, &calls));
  TRY(olMemcpy(second, data, device, pinned, host, SIZE));
  TRY(olMemcpy(second, registered, host, data, device, SIZE));
  TRY(olMemcpy(second, words, host, data, device, SIZE));
#if OL_ABI >= 23
  TRY(olCreateEvent(second, OL_EVENT_FLAGS_ENABLE_PROFILING, &made.events[1]));
  TRY(olSyncEvent(made.events[1]));
  TRY(olGetEventElapsedTime(made.events[1], made.events[1], &(float){0}));
#endif
  TRY(olSyncQueue(second));
  const uint32_t expected[] = {1, 2 * 31 + 2, 3 * 31 + 3, 12 * 31 + 4, 5};
  SAME_BYTES(words, expected, sizeof expected);
  SAME_BYTES(registered, words, SIZE);
  EQUAL(calls, 1);
}

static void destroy_everything(void) {
  for (size_t i = 0; i < LENGTH(made.queues) && made.queues[i]; i++) {
    worked(olSyncQueue(made.queues[i]));
    worked(olDestroyQueue(made.queues[i]));
  }
  for (size_t i = 0; i < LENGTH(made.events); i++)
    if (made.events[i])
      worked(olDestroyEvent(made.events[i]));
  for (size_t i = 0; i < LENGTH(made.programs); i++)
    if (made.programs[i])
      worked(olDestroyProgram(made.programs[i]));
  if (made.foreign_block)
    worked(olMemFree(made.foreign_block));
  for (size_t i = 0; i < LENGTH(made.blocks); i++)
    if (made.blocks[i])
      worked(olMemFree(made.blocks[i]));
  if (made.pinned)
    worked(unlock(device, registered));
}

static void run_whole_program(void) {
  if (worked(init()))
    create_everything();
  if (!failed)
    compute();
  destroy_everything();
  worked(olShutDown());
  check_drivers_are_idle();
  *calls_made = read_counters().fallible_calls;
  CHECK(!failed || getenv(simulator_variable(subject->backend, "FAIL_CALL")));
}

TEST(sweep, fails_each_driver_call_in_turn, .needs = SIMULATED_RUNTIME, .bare = true,
     .seconds = 180) {
  images[0] = read_image("basic", NULL);
  images[1] = read_image("constructors", NULL);
  calls_made = shared_memory(sizeof *calls_made);
  in_child(run_whole_program);
  uint64_t count = *calls_made;
  COMPARE(count, >, 20);
  // The number of calls varies with timing, so go on while the failure is still reached.
  for (uint64_t call = 1; call <= count || call <= *calls_made; call += scaled(1, count / 8)) {
    char number[32];
    sprintf(number, "%lu", call);
    set_simulator(subject->backend, "FAIL_CALL", number);
    note("with %s=%s", simulator_variable(subject->backend, "FAIL_CALL"), number);
    in_child(run_whole_program);
  }
}

TEST(sweep, a_run_of_refused_uploads_uses_nothing_up, .needs = SIMULATED_RUNTIME | AMD) {
  enum { UPLOAD = 600 * KIB, RUN_LENGTH = 20 };
  char *source = random_bytes(UPLOAD, 1), *target = device_memory(UPLOAD);
  // Leaves staging memory in the pool, so that the calls which fail are the copies.
  gate *door = occupy(queue);
  for (int i = 0; i < 8; i++)
    OK(olMemcpy(queue, target, device, source, host, UPLOAD));
  open_gate(door);
  OK(olSyncQueue(queue));

  void (*fail_next)(uint64_t) = driver_function(subject->backend, "hsa_sim_fail_next_calls");
  fail_next(RUN_LENGTH);
  for (int i = 0; i < RUN_LENGTH; i++)
    CHECK(olMemcpy(queue, target, device, source, host, UPLOAD));
  check_device_works();
}
