// The RPC server itself: clients, threads, callbacks, and requests that make no sense.
#include "rpc.h"

#include <glob.h>

static void check_serves(void) { EQUAL(ask(INCREMENT, 6, 0, 0), 7); }

static void check_client(const char *name) {
  ol_program_handle_t program = use_client(name);
  EQUAL(*(uint64_t *)download(address_of(program, "constructed"), 8), 42);
  // Such a port's packets lie where only the right wave size finds them.
  start_script(current, 7);
  request_by(1u << 31, INCREMENT), send_word(99);
  EQUAL(answer(), 100);

  request(WRITE_STDERR), send_bytes("bye", 3), receive();
  upload(address_of(program, "farewell"), &current, sizeof current);
  OK(olDestroyProgram(program));
  SAME_TEXT(new_output(), "bye");
}

TEST(rpc, serves_llvm_22s_client_from_constructor_to_destructor, .needs = GPU) {
  check_client("rpc");
}

TEST(rpc, serves_llvm_23s_client_from_constructor_to_destructor, .needs = GPU) {
  check_client("rpc_23");
}

TEST(rpc, client_of_another_size_is_refused, .needs = GPU) {
  REFUSED(UNSUPPORTED, try_to_load(device, read_image("rpc_unknown", NULL)), "RPC", "128");
}

TEST(rpc, serves_many_ports_at_once, .needs = GPU) {
  enum { GROUPS = 12 };
  use_client("rpc");
  script *scripts = pinned_memory(GROUPS * sizeof *scripts);
  for (uint32_t group = 0; group < GROUPS; group++) {
    start_script(&scripts[group], group * 3);
    for (int i = 0; i < 5; i++)
      request(INCREMENT), send_word(100 * group + i), receive();
  }
  OK(launch(NULL, client_kernel(), GRID(GROUPS, 1), ARGUMENTS(scripts)));
  for (uint32_t group = 0; group < GROUPS; group++)
    for (int i = 0; i < 5; i++)
      EQUAL(scripts[group].steps[3 * i + 2].words[0][0], 100 * group + i + 1);
}

TEST(rpc, two_images_have_ports_of_their_own, .needs = GPU) {
  ol_queue_handle_t queues[] = {queue, new_queue(device)};
  ol_symbol_handle_t kernels[2];
  script *scripts[2];
  for (int image = 0; image < 2; image++) {
    use_client("rpc");
    kernels[image] = client_kernel(), scripts[image] = current;
    for (int i = 0; i < 8; i++)
      request(INCREMENT), send_word(10 * image + i), receive();
  }
  for (int image = 0; image < 2; image++)
    OK(launch(queues[image], kernels[image], ONE_THREAD, ARGUMENTS(scripts[image])));
  OK(olSyncQueue(queue));
  finish_queue(queues[1]);
  for (int i = 0; i < 16; i++)
    EQUAL(scripts[i / 8]->steps[3 * (i % 8) + 2].words[0][0], 10 * (i / 8) + i % 8 + 1);
}

static bool has_server_thread(void) {
  glob_t threads;
  bool found = false;
  EQUAL(glob("/proc/self/task/*/comm", 0, NULL, &threads), 0);
  for (size_t i = 0; i < threads.gl_pathc; i++) {
    char name[32] = "";
    FILE *file = fopen(threads.gl_pathv[i], "r");
    found |= file && fgets(name, sizeof name, file) && !strcmp(name, "offload-rpc\n");
    if (file)
      fclose(file);
  }
  globfree(&threads);
  return found;
}

static uint64_t sees_server_thread(void *unused) {
  (void)unused;
  return has_server_thread();
}

// The time limit ends a test whose server never leaves.
TEST(rpc, has_a_thread_only_while_a_kernel_could_call, .needs = GPU) {
  check_device_works();
  CHECK(!has_server_thread());
  request(HOST_CALL), send_text(""), send_word((uintptr_t)sees_server_thread);
  volatile step *last = receive();
  hold(queue);
  OK(launch(queue, client_kernel(), ONE_THREAD, ARGUMENTS(current)));
  while (has_server_thread())
    sleep_ms(10);
  // Nobody syncs, so the library has to notice the kernel's end by itself.
  release_hold();
  while (last->words[0][0] != 1 || has_server_thread())
    sleep_ms(10);
  start_script(current, 0);
  check_serves();
}

static void sync_at_exit(void) {
  check_serves();
  tear_down();
}

// NVIDIA's driver has shut down by then.
TEST(rpc, serves_a_kernel_that_an_exit_handler_launches, .needs = AMD, .bare = true) {
  atexit(sync_at_exit);
  set_up();
  check_serves();
}

TEST(rpc, serves_a_kernel_whose_program_has_been_destroyed, .needs = GPU) {
  ol_program_handle_t program = use_client("rpc");
  request(INCREMENT), send_word(1);
  step *last = receive();
  hold(queue);
  OK(launch(queue, client_kernel(), ONE_THREAD, ARGUMENTS(current)));
  OK(olDestroyProgram(program));
  release_hold();
  OK(olSyncQueue(queue));
  EQUAL(last->words[0][0], 2);
}

TEST(rpc, memory_that_kernels_free_comes_back, .needs = SIMULATOR) {
  size_t size = INFO(Device, uint64_t, device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE) / 4 * 3;
  uint64_t block = ask(MALLOC, size, 0, 0);
  CHECK(block);
  EQUAL(ask(MALLOC, size, 0, 0), 0);
  EQUAL(ask(MALLOC, -1, 0, 0), 0);
  request(FREE), send_word(block);
  play();
  device_memory(size);
}

// The request has been played. It must have been named, and the server must still work.
static void check_reported(const char *opcode, const char *problem) {
  const char *output = new_output();
  if (!strstr(output, "offload error") || !strstr(output, opcode) || !strstr(output, problem))
    FAIL("\"%s\" does not name %s and \"%s\"", output, opcode, problem);
  check_serves();
  SAME_TEXT(new_output(), "");
}

TEST(rpc, unknown_opcode_is_reported, .needs = GPU) {
  ask(0x12345, 0, 0, 0);
  CHECK(strstr(new_output(), "Unhandled or invalid RPC opcode!"));
  check_serves();
}

TEST(rpc, impossible_sizes_are_reported, .needs = GPU) {
  EQUAL(ask(WRITE_STDOUT, 1ull << 60, 0, 0), -1);
  check_reported("0x63000002", "1152921504606846976 bytes");

  request(FREAD), add_step(SEND, 1ull << 40, 1, 0), add_step(RECEIVE_BYTES, 0, 0, 0);
  EQUAL(answer(), 0);
  check_reported("0x63000006", "limit");

  request(PRINTF_STDERR), send_text("%.2000000000f"), receive(), send_bytes(&(double){1}, 8);
  EQUAL(answer(), -1);
  check_reported("0x63000016", "limit");

  request(PRINTF_STDERR), send_text("%s %s"), receive(), send_bytes("", 1);
  EQUAL(answer(), -1);
  check_reported("0x63000016", "takes 16");
}

TEST(rpc, bad_addresses_are_reported, .needs = GPU) {
  static uint64_t data[64];
  const uint64_t addresses[] = {0, 0x1000, (uintptr_t)data};
  for (size_t i = 0; i < LENGTH(addresses); i++) {
    note("address %zu", i);
    EQUAL(ask(FCLOSE, addresses[i], 0, 0), -1);
    check_reported("0x63000009", "not open");
    request(HOST_CALL), send_text(""), send_word(addresses[i]);
    EQUAL(answer(), -1);
    check_reported("0x6300000c", "no host function");
  }
  request(FREE), send_word((uintptr_t)device_memory(64));
  play();
  check_reported("0x6300000b", "not allocated");
}

TEST(rpc, bad_lane_masks_are_reported, .needs = GPU) {
  request_by(0, PUTS), send_word(0);
  play();
  check_reported("0x63000005", "lane mask");
  if (current->wave_size == 32) {
    request_by(1ull << 40, PUTS), send_word(0);
    play();
    check_reported("0x63000005", "lane mask");
  }
}

TEST(rpc, unfinished_request_is_reported, .needs = GPU) {
  request(PUTS), send_word(1000);
  play();
  check_reported("0x63000005", "unfinished");
}

#if OL_ABI >= 23
// What LLVM 23's inline code makes of the pointer that a callback is given.
typedef struct server_port {
  struct {
    uint32_t count;
    void *doorbell;
    _Atomic uint32_t *inbox, *outbox;
    struct {
      uint64_t lane_mask;
      uint32_t opcode;
    } *headers;
    uint64_t (*packets)[8];
  } *server;
  uint64_t lane_mask;
  uint32_t lanes, index, out;
  bool has_received, is_owned;
} server_port;

enum { DOUBLE = 0x77000001, NOTE, BREAK, SERVED = 0, ERROR = 0x1000, DECLINED = 0x1001 };
static _Atomic uint64_t offers, noted;

static unsigned count_offers(void *port, unsigned lanes) {
  (void)port, (void)lanes;
  offers++;
  return DECLINED;
}

static unsigned serve_own_opcodes(void *given, unsigned lanes) {
  server_port *port = given;
  CHECK(lanes == current->wave_size && port->lanes == lanes && port->lane_mask == 1);
  CHECK(port->is_owned && !port->has_received && port->server->inbox[port->index] != port->out);
  uint64_t *word = port->server->packets[port->index * lanes];
  switch (port->server->headers[port->index].opcode) {
  case DOUBLE:
    *word *= 2;
    port->server->outbox[port->index] = port->out = !port->out;
    port->is_owned = false;
    return SERVED;
  case NOTE:
    settle();
    noted = *word;
    port->has_received = true;
    return SERVED;
  case BREAK:
    return ERROR;
  default:
    return DECLINED;
  }
}

TEST(rpc, callbacks_see_each_request_first_in_order, .needs = GPU) {
  use_client("rpc_23");
  start_script(current, 5);
  OK(olPlatformRegisterRPCCallback(platform_of(device), count_offers));
  OK(olPlatformRegisterRPCCallback(platform_of(device), serve_own_opcodes));
  OK(olPlatformRegisterRPCCallback(platform_of(device), count_offers));
  EQUAL(ask(DOUBLE, 21, 0, 0), 42);
  check_serves();
  EQUAL(offers, 2);
  ask(BREAK, 0, 0, 0);
  check_reported("0x77000003", "callback");
}

TEST(rpc, request_that_awaits_no_answer_is_served_before_the_sync_returns, .needs = GPU) {
  use_client("rpc");
  OK(olPlatformRegisterRPCCallback(platform_of(device), serve_own_opcodes));
  request(NOTE), send_word(5);
  play();
  EQUAL(noted, 5);
  request(NOTE), send_word(6);
  OK(launch(NULL, client_kernel(), ONE_THREAD, ARGUMENTS(current)));
  EQUAL(noted, 6);
}

TEST(rpc, callback_of_another_platform_sees_nothing, .needs = GPU) {
  OK(olPlatformRegisterRPCCallback(platform_of(host), count_offers));
  check_serves();
  EQUAL(offers, 0);
}
#endif
