// The places where AMD's runtime hangs, crashes or refuses, unless its client takes care.
#include "fixture.h"
#include "hsa_client.h"
#include "runner.h"
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_ENGINES "HSA_ENABLE_SDMA=0"
#define NO_KERNELS "OFFLOAD_AMDGPU_TRANSFER_KERNELS=0"
#define ASTRAY ((uint32_t *)0x1000)

static ol_symbol_handle_t faulty_kernel(ol_device_handle_t on, const char *name) {
  return kernel_in(load_on(on, "faults", NULL), name);
}

// Runs `body` in fresh processes, for what goes wrong only now and then.
static void with_seeds(size_t count, void (*body)(void)) {
  for (size_t seed = 0; seed < count; seed++) {
    char number[32];
    sprintf(number, "%zu", seed);
    set_simulator(subject->backend, "SEED", number);
    note("with seed %zu", seed);
    in_child(body);
  }
}

// Faults

static void fault_and_shut_down(void) {
  set_up();
  OK(launch(queue, faulty_kernel(device, "write_astray"), ONE_THREAD, ARGUMENTS(ASTRAY)));
  OK(olShutDown());
}

TEST(runtime, shuts_down_after_a_stray_write_that_nobody_waited_for, .needs = AMD, .bare = true) {
  fault_and_shut_down();
}

TEST(runtime, a_restart_after_a_stray_write_finds_the_gpu_lost, .needs = AMD, .bare = true) {
  fault_and_shut_down();
  OK(init());
  find_devices();
  REFUSED(UNKNOWN, try_to_load(device, read_image("basic", NULL)), "memory fault");
  REFUSED(UNKNOWN, olCreateQueue(device, &queue), "memory fault");
  OK(olShutDown());
}

static void trap_together(void) {
  set_up();
  ol_symbol_handle_t trap = faulty_kernel(device, "hit_trap");
  ol_queue_handle_t queues[4];
  gate *door = pinned_memory(sizeof *door);
  for (size_t i = 0; i < LENGTH(queues); i++) {
    queues[i] = new_queue(device);
    RUN(queues[i], "wait_at_gate", door);
    OK(launch(queues[i], trap, ONE_THREAD, NO_ARGUMENTS));
  }
  await_value(&door->entered, 1);
  open_gate(door);
  for (size_t i = 0; i < LENGTH(queues); i++)
    REFUSED(UNKNOWN, olSyncQueue(queues[i]), "trapped");
  OK(olShutDown());
}

TEST(runtime, four_queues_may_trap_together, .needs = AMD, .bare = true) {
  with_seeds(scaled(20, 4), trap_together);
}

TEST(runtime, a_trap_stops_the_kernels_of_other_queues, .needs = AMD, .bare = true) {
  set_up();
  ol_symbol_handle_t trap = faulty_kernel(device, "hit_trap");
  gate *door = occupy(queue), *next = pinned_memory(sizeof *next);
  RUN(queue, "wait_at_gate", next);
  REFUSED(UNKNOWN, launch(NULL, trap, ONE_THREAD, NO_ARGUMENTS), "trapped");
  open_gate(door);
  settle();
  EQUAL(next->entered, 0);
  OK(olShutDown());
}

TEST(runtime, stray_writes_on_two_gpus_fail_both_syncs, .needs = AMD | TWO_GPUS, .bare = true) {
  set_up();
  ol_device_handle_t gpus[] = {device, another_gpu()};
  ol_queue_handle_t queues[] = {queue, new_queue(gpus[1])};
  gate *door = pinned_memory(sizeof *door);
  for (size_t i = 0; i < LENGTH(gpus); i++) {
    ol_symbol_handle_t wait = kernel_in(load_on(gpus[i], "basic", NULL), "wait_at_gate");
    ol_symbol_handle_t stray = faulty_kernel(gpus[i], "write_astray");
    OK(launch_on(queues[i], gpus[i], wait, ONE_THREAD, ARGUMENTS(door)));
    OK(launch_on(queues[i], gpus[i], stray, ONE_THREAD, ARGUMENTS(ASTRAY)));
  }
  open_gate(door);
  settle();
  for (size_t i = 0; i < LENGTH(queues); i++)
    REFUSED(UNKNOWN, olSyncQueue(queues[i]), "memory fault");
  OK(olShutDown());
}

static void *load_until_lost(void *index) {
  if (index == 0) {
    ol_symbol_handle_t stray = faulty_kernel(device, "write_astray");
    settle();
    REFUSED(UNKNOWN, launch(NULL, stray, ONE_THREAD, ARGUMENTS(ASTRAY)), "memory fault");
    return NULL;
  }
  image code = read_image("basic", NULL);
  ol_result_t result;
  while (!(result = try_to_load(device, code))) {
  }
  REFUSED(UNKNOWN, result, "memory fault");
  return NULL;
}

static void load_during_a_fault(void) {
  set_up();
  run_threads(3, load_until_lost);
  OK(olShutDown());
  expect_unclean_exit();
}

TEST(runtime, a_load_during_a_stray_write_returns, .needs = AMD, .bare = true, .seconds = 60) {
  with_seeds(scaled(6, 2), load_during_a_fault);
}

// Another client of the runtime

static void fault_as_another_client(void) {
  uint64_t gpu = first_agent(GPU_AGENT), done;
  EQUAL(HSA(hsa_signal_create, int64_t, uint32_t, void *, uint64_t *)(1, 0, NULL, &done), 0);
  EQUAL(HSA(hsa_amd_memory_async_copy, void *, uint64_t, void *, uint64_t, size_t, uint32_t, void *,
            uint64_t)(ASTRAY, gpu, ASTRAY + 64, gpu, 4, 0, NULL, done),
        0);
}

TEST(runtime, another_librarys_fault_still_aborts, .needs = AMD, .bare = true) {
  expect_unclean_exit();
  pid_t child = fork_dependent();
  if (child == 0) {
    set_up();
    check_device_works();
    fault_as_another_client();
    pause();
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
  EQUAL(WTERMSIG(status), SIGABRT);
}

TEST(runtime, a_fault_that_may_be_ours_is_printed_if_nobody_asks, .needs = AMD, .bare = true) {
  expect_unclean_exit();
  set_up();
  occupy(queue);
  fault_as_another_client();
  while (!strstr(new_output(), "offload error: an AMD GPU has had a memory fault"))
    sleep_ms(100);
  REFUSED(UNKNOWN, olSyncQueue(queue), "memory fault");
  OK(olShutDown());
}

enum { STOP_VISITING = 1, POOL_FLAGS = 1, FINE_GRAINED = 2 };

static uint32_t note_fine_grained(uint64_t pool, void *found) {
  uint32_t flags = 0;
  HSA(hsa_amd_memory_pool_get_info, uint64_t, uint32_t, void *)(pool, POOL_FLAGS, &flags);
  *(uint64_t *)found = pool;
  return flags & FINE_GRAINED ? STOP_VISITING : 0;
}

TEST(runtime, another_librarys_pinned_memory_can_be_registered, .needs = AMD) {
  uint64_t pool;
  uint32_t *words, *pinned;
  EQUAL(HSA(hsa_amd_agent_iterate_memory_pools, uint64_t, visitor *,
            void *)(first_agent(CPU_AGENT), note_fine_grained, &pool),
        STOP_VISITING);
  EQUAL(HSA(hsa_amd_memory_pool_allocate, uint64_t, size_t, uint32_t, void *)(pool, 8 * KIB, 0,
                                                                              &words),
        0);
  for (uint32_t round = 1; round <= 2; round++) {
    OK(lock(device, words + 4, 64, (void **)&pinned));
    RUN(NULL, "store", pinned, round);
    OK(unlock(device, words + 4));
    EQUAL(words[4], round);
  }
  EQUAL(HSA(hsa_amd_memory_pool_free, void *)(words), 0);
}

// Copies

static void enqueue_many_large_copies(char *blocks, size_t count) {
  for (size_t i = 0; i < count; i++)
    OK(olMemcpy(queue, blocks + (i + 1) % 2 * MIB, device, blocks + i % 2 * MIB, device, MIB));
}

// More than the runtime's own queue holds, which would block this thread and the load.
static void check_copies_behind_a_kernel(void) {
  enum { FILL_BYTES = 4 << 20 };
  char *blocks = device_memory(2 * MIB), *bytes = random_bytes(MIB, 1);
  char *filled = device_memory(FILL_BYTES), *pinned = pinned_memory(128);
  upload(blocks, bytes, MIB);
  gate *door = occupy(queue);
  enqueue_many_large_copies(blocks, scaled(70, 36));
  for (int i = 0; i < 20; i++) {
    OK(olMemFill(queue, filled, 8, "12345678", scaled(FILL_BYTES, MIB)));
    OK(olMemcpy(queue, filled, device, "ab", host, 2));
    OK(olMemcpy(queue, pinned, host, filled, device, 8));
  }
  OK(try_to_load(device, read_image("globals", NULL)));
  open_gate(door);
  OK(olSyncQueue(queue));
  SAME_BYTES(download(blocks + MIB, MIB), bytes, MIB);
  SAME_TEXT(pinned, "ab345678");
}

TEST(runtime, copies_behind_a_kernel_block_neither_the_caller_nor_a_load, .needs = AMD) {
  check_copies_behind_a_kernel();
}

TEST(runtime, nor_do_they_without_copy_engines, .needs = AMD, .settings = {NO_ENGINES}) {
  check_copies_behind_a_kernel();
}

TEST(runtime, nor_on_a_gpu_that_the_library_has_no_kernels_for, .needs = AMD,
     .settings = {NO_KERNELS}) {
  // The runtime then makes kernels of them, and the caller has to wait for each.
  const char *sdma = getenv("HSA_ENABLE_SDMA");
  if (sdma && !strcmp(sdma, "0"))
    check_device_works();
  else
    check_copies_behind_a_kernel();
}

TEST(runtime, copies_need_neither_engines_nor_kernels, .needs = AMD,
     .settings = {NO_ENGINES, NO_KERNELS}) {
  char *blocks = device_memory(2 * MIB), *bytes = random_bytes(MIB, 1);
  slow_work(queue);
  OK(olMemcpy(queue, blocks, device, bytes, host, MIB));
  enqueue_many_large_copies(blocks, 3);
  OK(olSyncQueue(queue));
  SAME_BYTES(download(blocks + MIB, MIB), bytes, MIB);
}

static void trap_before_many_copies(void) {
  set_up();
  char *blocks = device_memory(2 * MIB);
  ol_symbol_handle_t trap = faulty_kernel(device, "hit_trap");
  gate *door = occupy(queue);
  OK(launch(queue, trap, ONE_THREAD, NO_ARGUMENTS));
  enqueue_many_large_copies(blocks, 70);
  open_gate(door);
  REFUSED(UNKNOWN, olSyncQueue(queue), "hit_trap");
  OK(olShutDown());
}

TEST(runtime, a_trap_fails_the_many_copies_behind_it, .needs = AMD, .bare = true) {
  in_child(trap_before_many_copies);
  putenv(NO_ENGINES);
  in_child(trap_before_many_copies);
  putenv("HSA_ENABLE_SDMA=1");
  putenv(NO_KERNELS);
  in_child(trap_before_many_copies);
}

TEST(runtime, a_copy_does_not_wait_behind_another_queues_blocked_one, .needs = AMD) {
  char *block = device_memory(128), *pinned = pinned_memory(128);
  ol_queue_handle_t other = new_queue(device);
  gate *door = occupy(queue);
  OK(olMemcpy(queue, block, device, "a", host, 1));
  OK(olMemcpy(queue, pinned, host, block, device, 1));
  OK(olMemcpy(other, block + 64, device, "b", host, 1));
  OK(olMemcpy(other, pinned + 64, host, block + 64, device, 1));
  finish_queue(other);
  EQUAL(pinned[64], 'b');
  open_gate(door);
  OK(olSyncQueue(queue));
  EQUAL(pinned[0], 'a');
}

// Behind a kernel, these are the library's own kernels.
TEST(runtime, copies_and_fills_touch_exactly_their_bytes_at_any_alignment, .needs = AMD) {
  enum { ROOM = 4096, ROUNDS = 200 };
  char *model = random_bytes(ROOM, 1), *source = random_bytes(ROOM, 2);
  char *target = device_memory(ROOM), *on_device = device_memory(ROOM);
  upload(target, model, ROOM);
  upload(on_device, source, ROOM);
  gate *door = occupy(queue);
  for (uint64_t round = 0, state = 1; round < scaled(ROUNDS, 40); round++) {
    size_t unit = 1 << round / 2 % 3, most = round % 5 ? 40 : ROOM / 2;
    size_t size = (1 + next_random(&state) % (most / unit)) * unit;
    size_t to = next_random(&state) % (ROOM / 2) / unit * unit,
           from = next_random(&state) % (ROOM / 2);
    if (round % 2) {
      OK(olMemcpy(queue, target + to, device, on_device + from, device, size));
      memcpy(model + to, source + from, size);
    } else {
      OK(olMemFill(queue, target + to, unit, source + from, size));
      for (size_t i = 0; i < size; i++)
        model[to + i] = source[from + i % unit];
    }
  }
  open_gate(door);
  OK(olSyncQueue(queue));
  SAME_BYTES(download(target, ROOM), model, ROOM);
}

// Memory and programs

static void check_registered_address(void) {
  uint32_t *words = pageable_memory(4 * KIB), *pinned, copied = 0;
  OK(lock(device, words, 4 * KIB, (void **)&pinned));
  RUN(queue, "store", pinned + 1, 7u);
  OK(olMemcpy(queue, &copied, host, pinned + 1, device, sizeof copied));
  OK(olMemcpy(queue, pinned + 2, device, &(uint32_t){8}, host, sizeof copied));
  OK(olSyncQueue(queue));
  CHECK(copied == 7 && words[2] == 8);
  OK(unlock(device, words));
}

TEST(runtime, a_registered_address_may_be_named_with_the_gpu_under_svm, .needs = AMD,
     .simulator = {"SVM", "on"}) {
  check_registered_address();
}

TEST(runtime, and_without_svm, .needs = AMD, .simulator = {"SVM", "off"}) {
  check_registered_address();
}

static uint32_t note_last_agent(uint64_t agent, void *last) { return *(uint64_t *)last = agent, 0; }

TEST(runtime, pinned_memory_is_on_the_gpus_nearest_numa_node, .needs = AMD | TWO_GPUS,
     .simulator = {"NUMA_NODES", "2"}) {
  enum { NEAREST_CPU = 0xA113 };
  struct {
    uint32_t size, type;
    uint64_t addresses_and_more[4], owner;
  } info = {.size = sizeof info};
  size_t last = 0;
  while (device_of(OL_PLATFORM_BACKEND_AMDGPU, last + 1))
    last++;
  void *pinned = allocate_on(device_of(OL_PLATFORM_BACKEND_AMDGPU, last), OL_ALLOC_TYPE_HOST, 64);
  uint64_t gpu, nearest;
  EQUAL(HSA(hsa_iterate_agents, visitor *, void *)(note_last_agent, &gpu), 0);
  if (HSA(hsa_agent_get_info, uint64_t, uint32_t, void *)(gpu, NEAREST_CPU, &nearest))
    not_applicable("needs a runtime that knows the nearest node");
  EQUAL(HSA(hsa_amd_pointer_info, void *, void *, void *, void *, void *)(pinned, &info, NULL, NULL,
                                                                          NULL),
        0);
  EQUAL(info.owner, nearest);
}

TEST(runtime, a_stack_above_the_hardwares_limit_is_cut_down_to_it, .needs = AMD,
     .settings = {"LIBOMPTARGET_STACK_SIZE=1000000"}) {
  uint32_t *sum = pinned_memory(sizeof *sum);
  OK(launch(NULL, kernel_in(load("stack"), "recurse"), ONE_THREAD, ARGUMENTS(sum, 2000u)));
  EQUAL(*sum, 2000 * 2001 / 2);
}

TEST(runtime, an_image_that_is_too_new_for_it_names_the_remedy, .needs = AMD | SIMULATOR,
     .simulator = {"NEWEST_CODE_OBJECT", "5"}) {
  ol_result_t result = try_to_load(device, read_image("basic", "gfx90a"));
  if (!result && subject->has_real_runtime)
    not_applicable("needs a runtime that refuses version 6");
  REFUSED(INVALID_BINARY, result, "version 6", "-mcode-object-version=5");
}

// No kernel of a damaged image is run, so the simulators need not run the runtime's either.
TEST(runtime, survives_an_image_with_any_byte_changed, .needs = AMD | SIMULATOR, .seconds = 120,
     .simulator = {"EXECUTE", "off"}) {
  image whole = read_image("globals", NULL), changed = image_of(whole.bytes, whole.size);
  size_t loaded = 0, refused = 0;
  uint64_t state = 1;
  for (size_t at = 0; at < whole.size; at += scaled(1, 13)) {
    changed.bytes[at] ^= at % 2 ? 1u << next_random(&state) % 8 : 1 + next_random(&state) % 255;
    note("byte %zu is %#x", at, changed.bytes[at] & 0xff);
    *(try_to_load(device, changed) ? &refused : &loaded) += 1;
    changed.bytes[at] = whole.bytes[at];
  }
  CHECK(loaded && refused);
}

// Forks

static _Atomic bool is_forking;

static void *fork_or_make_queues(void *index) {
  for (pid_t child; index == 0 && is_forking; waitpid(child, NULL, 0))
    if ((child = fork()) == 0)
      _exit(0);
  for (int i = 0; index != 0 && i < 4; i++)
    occupy(new_queue(device));
  if (index != 0)
    is_forking = false;
  return NULL;
}

static void fork_during_first_launches(void) {
  set_up();
  is_forking = true;
  run_threads(2, fork_or_make_queues);
  expect_unclean_exit();
}

// Such a launch holds its queue's lock, and needs one that the runtime's fork handler takes.
TEST(runtime, a_fork_may_meet_the_first_launch_of_a_queue, .needs = AMD, .bare = true) {
  with_seeds(scaled(10, 3), fork_during_first_launches);
}
