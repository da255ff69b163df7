// What each call of GPU libc does on the host. These also run on LLVM's server, which holds the
// client to the real protocol.
#include "rpc.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONG_LINE                                                                                  \
  "this line is longer than the first packet, and than the second one too, which holds eight "     \
  "bytes more than the first"
enum { THREE_LANES = 1 << 1 | 1 << 7 | 1 << 30, STDOUT_STREAM = 2 };

static void write_text(uint32_t opcode, const char *text, int64_t count) {
  request(opcode);
  send_bytes(text, strlen(text));
  EQUAL(answer(), count);
}

TEST(libc, output_keeps_its_order_with_the_hosts, .needs = GPU) {
  printf("1 ");
  write_text(WRITE_STDOUT, "2 ", 2);
  printf("3 ");
  write_text(PUTS, LONG_LINE, strlen(LONG_LINE "\n"));
  write_text(PUTS, "", 1);
  printf("4");
  SAME_TEXT(flushed_output(), "1 2 3 " LONG_LINE "\n\n4");
  write_text(WRITE_STDERR, "unbuffered", 10);
  SAME_TEXT(new_output(), "unbuffered");
}

TEST(libc, lanes_send_and_receive_runs_of_unequal_length, .needs = GPU) {
  const size_t lengths[SCRIPT_LANES] = {56, 185, 0};
  request_by(THREE_LANES, ECHO);
  step *sent = add_step(SEND_BYTES, 0, 0, 0), *received = add_step(RECEIVE_BYTES, 0, 0, 0);
  for (int lane = 0; lane < SCRIPT_LANES; lane++) {
    sent->words[lane][0] = lengths[lane];
    sent->words[lane][1] = pinned_copy(random_bytes(200, lane), 200);
    received->words[lane][1] = (uintptr_t)pinned_memory(200);
  }
  play();
  for (int lane = 0; lane < SCRIPT_LANES; lane++) {
    EQUAL(received->words[lane][0], lengths[lane]);
    SAME_BYTES((void *)received->words[lane][1], (void *)sent->words[lane][1], lengths[lane]);
  }
}

TEST(libc, tests_every_order_of_steps, .needs = GPU) {
  for (int ends_with_send = 0; ends_with_send < 2; ends_with_send++) {
    request(TEST_STEPS);
    send_word(ends_with_send), send_word(10);
    step *first = receive();
    send_word(20);
    step *second = receive();
    send_word(30), send_word(40);
    step *third = receive(), *fourth = receive();
    step *last = ends_with_send ? send_word(43) : receive();
    request(NO_OP), send_word(0);
    play();
    CHECK(first->words[0][0] == 11 && second->words[0][0] == 21 && third->words[0][0] == 41);
    CHECK(fourth->words[0][0] == 42 && last->words[0][0] == 43);
  }
  EQUAL(ask(INCREMENT, 6, 0, 0), 7);
}

// The request is open, and has named its file if it has one.
static int64_t print(const char *format, const void *arguments, size_t size) {
  send_text(format);
  step *wanted = receive();
  send_bytes(arguments, size);
  step *result = add_step(SEND_STRINGS, 0, 0, 0);
  play();
  EQUAL(wanted->words[0][0], size);
  return result->words[0][0];
}

#define PRINTED_FIELDS                                                                             \
  int a;                                                                                           \
  double b;                                                                                        \
  uint64_t c;                                                                                      \
  long d;                                                                                          \
  int e;                                                                                           \
  uint64_t f;
#define PRINTED_VALUES                                                                             \
  {-42, 2.5, pinned_copy("one", 4), 1L << 40, 'x', pinned_copy(LONG_LINE, sizeof LONG_LINE)}

TEST(libc, printf_takes_aligned_or_packed_arguments_to_any_stream, .needs = GPU) {
  const char *expected = "  -42 2.50 one 10000000000 x " LONG_LINE " 100%\n";
  struct {
    PRINTED_FIELDS
  } aligned = PRINTED_VALUES;
  struct __attribute__((packed)) {
    PRINTED_FIELDS
  } packed = PRINTED_VALUES;
  for (uint32_t opcode = PRINTF_STDOUT; opcode <= PACKED_PRINTF_FILE; opcode++) {
    note("opcode %#x", opcode);
    request(opcode);
    if (opcode == PRINTF_FILE || opcode == PACKED_PRINTF_FILE)
      send_word((uintptr_t)stderr);
    bool is_packed = opcode >= PACKED_PRINTF_STDOUT;
    EQUAL(print("%5d %.2f %s %lx %c %s 100%%\n", is_packed ? (void *)&packed : &aligned,
                is_packed ? sizeof packed : sizeof aligned),
          strlen(expected));
    bool is_buffered = opcode == PRINTF_STDOUT || opcode == PACKED_PRINTF_STDOUT;
    SAME_TEXT(is_buffered ? flushed_output() : new_output(), expected);
  }
}

TEST(libc, printf_reads_a_long_double_as_a_double, .needs = GPU) {
  request(PRINTF_STDERR);
  print("%Lg %g", (double[]){1.5, 2.5}, 16);
  SAME_TEXT(new_output(), "1.5 2.5");
}

TEST(libc, printf_gives_each_lane_its_own_strings, .needs = GPU) {
  const char *formats[SCRIPT_LANES] = {"<%s %s>", "<none>", "<%s %s>"};
  request_by(THREE_LANES, PRINTF_STDERR);
  step *format = send_text("");
  receive();
  step *arguments = send_text("");
  add_step(SEND_STRINGS, 0, 0, 0);
  uint64_t strings[SCRIPT_LANES][2] = {
      {pinned_copy("a", 2), pinned_copy("b", 2)}, {0}, {0, pinned_copy("c", 2)}};
  for (int lane = 0; lane < SCRIPT_LANES; lane++) {
    format->words[lane][0] = strlen(formats[lane]) + 1;
    format->words[lane][1] = pinned_copy(formats[lane], format->words[lane][0]);
    arguments->words[lane][0] = lane == 1 ? 0 : sizeof strings[lane];
    arguments->words[lane][1] = pinned_copy(strings[lane], sizeof strings[lane]);
  }
  play();
  SAME_TEXT(new_output(), "<a b><none><(null) c>");
}

static uint64_t open_file(const char *path, const char *mode) {
  request(FOPEN);
  send_text(path);
  strcpy((char *)send_word(0)->words[0], mode);
  return answer();
}

// What FREAD or FGETS gets.
static const char *read_from(uint32_t opcode, uint64_t file, size_t size, size_t expected) {
  char *bytes = pinned_memory(size + 1);
  request(opcode);
  add_step(SEND, size, file, 0);
  step *received = add_step(RECEIVE_BYTES, 0, (uintptr_t)bytes, 0);
  if (opcode == FREAD)
    EQUAL(answer(), expected);
  else
    play();
  EQUAL(received->words[0][0], expected);
  return bytes;
}

static int64_t on_path(uint32_t opcode, const char *path) {
  request(opcode);
  send_text(path);
  return answer();
}

TEST(libc, writes_reads_renames_and_removes_a_file, .needs = GPU) {
  char directory[] = "/tmp/offload-rpc-XXXXXX";
  CHECK(mkdtemp(directory) && chdir(directory) == 0);
  EQUAL(open_file("absent", "r"), 0);
  uint64_t file = open_file("first", "w+");
  request(WRITE_FILE);
  send_word(file);
  send_bytes("one\n" LONG_LINE, strlen("one\n" LONG_LINE));
  EQUAL(answer(), strlen("one\n" LONG_LINE));
  EQUAL(ask(FFLUSH, file, 0, 0), 0);
  EQUAL(ask(FTELL, file, 0, 0), strlen("one\n" LONG_LINE));
  EQUAL(ask(FSEEK, file, -1, SEEK_SET), -1);
  EQUAL(ask(FSEEK, file, 0, SEEK_SET), 0);

  SAME_TEXT(read_from(FGETS, file, 100, 5), "one\n");
  EQUAL(ask(UNGETC, '>', file, 0), '>');
  EQUAL(ask(FEOF, file, 0, 0), 0);
  SAME_TEXT(read_from(FREAD, file, 1000, sizeof LONG_LINE), ">" LONG_LINE);
  read_from(FGETS, file, 100, 0);
  CHECK(ask(FEOF, file, 0, 0) && !ask(FERROR, file, 0, 0));
  ask(CLEARERR, file, 0, 0);
  EQUAL(ask(FEOF, file, 0, 0), 0);
  EQUAL(ask(FCLOSE, file, 0, 0), 0);

  request(RENAME);
  send_text("first"), send_text("second");
  EQUAL(answer(), 0);
  EQUAL(on_path(REMOVE, "first"), -1);
  EQUAL(on_path(REMOVE, "second"), 0);
  EQUAL(rmdir(directory), 0);
}

TEST(libc, flushes_one_stream_or_all, .needs = GPU) {
  setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
  for (uint64_t stream = 0; stream <= STDOUT_STREAM; stream += STDOUT_STREAM) {
    printf("held");
    SAME_TEXT(new_output(), "");
    EQUAL(ask(FFLUSH, stream, 0, 0), 0);
    SAME_TEXT(new_output(), "held");
  }
}

TEST(libc, runs_a_command, .needs = GPU | FULL_RUN) {
  EQUAL(WEXITSTATUS(on_path(SYSTEM, "exit 5")), 5);
}

static uint64_t measure(void *text) { return 0xfedcba9800000000 + strlen(text); }

TEST(libc, calls_a_host_function, .needs = GPU) {
  const uint32_t opcodes[] = {HOST_CALL, OFFLOAD_HOST_CALL};
  for (size_t i = 0; i < LENGTH(opcodes); i++) {
    request(opcodes[i]);
    send_text(LONG_LINE), send_word((uintptr_t)measure);
    CHECK((uint64_t)answer() == measure(LONG_LINE));
  }
}

TEST(libc, malloc_gives_aligned_slabs_of_device_memory, .needs = GPU) {
  for (size_t size = 100; size <= 4 * MIB; size = size == 100 ? 2 * MIB : 2 * size) {
    request(MALLOC);
    send_word(size);
    step *given = receive();
    add_step(FILL, 100, 0x5a, given - current->steps);
    play();
    uint64_t block = given->words[0][0];
    CHECK(block && (size == 100 || block % (2 * MIB) == 0));
    EQUAL(((uint8_t *)download((void *)block, 100))[99], 0x5a);
    request(FREE), send_word(block);
    play();
  }
  SAME_TEXT(new_output(), "");
}

// Returns how a process ended whose kernel made that request.
static int status_after(uint32_t opcode) {
  pid_t child = fork();
  if (child == 0) {
    set_up();
    expect_unclean_exit();
    printf("buffered");
    request(opcode);
    send_word(0), receive(), send_word(7);
    play();
    _exit(1);
  }
  int status;
  EQUAL(waitpid(child, &status, 0), child);
  return status;
}

TEST(libc, exit_and_abort_end_the_process_before_the_sync_returns, .needs = GPU, .bare = true) {
  int status = status_after(EXIT);
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
  status = status_after(ABORT);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

TEST(libc, exit_loses_no_buffered_output, .needs = GPU, .bare = true) {
  setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
  status_after(EXIT);
  SAME_TEXT(new_output(), "buffered");
}

static void print_number(ol_symbol_handle_t code, uint32_t number, uint32_t then_trap) {
  OK(launch(queue, code, ONE_THREAD, ARGUMENTS(number, then_trap)));
}

TEST(libc, nvidias_printf_has_appeared_when_a_wait_returns, .needs = NVIDIA) {
  ol_symbol_handle_t code = kernel_in(load("print"), "print_number");
  print_number(code, 1, false);
  OK(olSyncQueue(queue));
  SAME_TEXT(flushed_output(), "the kernel has 1\n");
  print_number(code, 2, false);
  finish_event(new_event(queue));
  SAME_TEXT(flushed_output(), "the kernel has 2\n");
  OK(launch(NULL, code, ONE_THREAD, ARGUMENTS(3u, 0u)));
  SAME_TEXT(flushed_output(), "the kernel has 3\n");
}

// The second launch comes before the first kernel has printed, and so flushes nothing.
TEST(libc, nvidias_printf_has_appeared_at_an_event_in_a_busy_queue, .needs = NVIDIA | SIMULATOR) {
  ol_symbol_handle_t code = kernel_in(load("print"), "print_number"),
                     gated = kernel("wait_at_gate");
  gate *door = pinned_memory(sizeof *door);
  hold_hardware_queues(true);
  print_number(code, 1, false);
  ol_event_handle_t printed = new_event(queue);
  OK(launch(queue, gated, ONE_THREAD, ARGUMENTS(door)));
  hold_hardware_queues(false);
  finish_event(printed);
  SAME_TEXT(flushed_output(), "the kernel has 1\n");
  open_gate(door);
}

TEST(libc, nvidias_printf_survives_a_trap, .needs = NVIDIA, .bare = true) {
  set_up();
  print_number(kernel_in(load("print"), "print_number"), 4, true);
  REFUSED(UNKNOWN, olSyncQueue(queue));
  CHECK(strstr(flushed_output(), "the kernel has 4\n"));
  expect_unclean_exit();
}
