#include "rpc.h"

script *current;
static ol_symbol_handle_t player;
static bool was_played;

ol_program_handle_t use_client(const char *name) {
  ol_program_handle_t program = load(name);
  player = kernel_in(program, "play_scripts");
  start_script(pinned_memory(sizeof *current), 0);
  return program;
}

ol_symbol_handle_t client_kernel(void) { return player; }

void start_script(script *empty, uint32_t port) {
  current = empty;
  // AMD's newer GPUs, whose names have four digits, have waves of 32 too.
  bool is_wide = !on_cuda() && strlen(subject->name) == strlen("gfx90a");
  *current = (script){.port = port, .wave_size = is_wide ? 64 : 32};
  was_played = false;
}

void play(void) {
  OK(launch(queue, player, ONE_THREAD, ARGUMENTS(current)));
  OK(olSyncQueue(queue));
  was_played = true;
}

step *add_step(step_kind kind, uint64_t first, uint64_t second, uint64_t third) {
  CHECK(current->length < SCRIPT_STEPS);
  step *added = &current->steps[current->length++];
  *added = (step){.kind = kind};
  for (int lane = 0; lane < SCRIPT_LANES; lane++)
    memcpy(added->words[lane], (uint64_t[]){first, second, third}, 3 * sizeof first);
  return added;
}

void request_by(uint64_t lane_mask, uint32_t opcode) {
  if (!current)
    use_client("rpc");
  if (was_played)
    start_script(current, current->port);
  step *opening = add_step(OPEN, 0, 0, 0);
  opening->opcode = opcode;
  opening->lane_mask = lane_mask;
}

uint64_t pinned_copy(const void *bytes, size_t size) {
  return (uintptr_t)memcpy(pinned_memory(size + 1), bytes, size);
}

step *send_bytes(const void *bytes, size_t size) {
  return add_step(SEND_BYTES, size, pinned_copy(bytes, size), 0);
}

int64_t answer(void) {
  step *last = receive();
  play();
  return last->words[0][0];
}

int64_t ask(uint32_t opcode, uint64_t first, uint64_t second, uint64_t third) {
  request(opcode);
  add_step(SEND, first, second, third);
  return answer();
}

const char *flushed_output(void) {
  fflush(stdout);
  return new_output();
}
