// One page of each mebibyte is protected, so that the first touch of each raises a signal.
#include "overlap.h"
#include "simulator.h"

#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

enum { PAGE = 4096, STRIDE = 1 << 20, PIECES = LARGE_BYTES / STRIDE };

static volatile sig_atomic_t touched, overlapped;

static void *page_of(const void *address) { return (void *)((uintptr_t)address / PAGE * PAGE); }

// The signal interrupts a `memcpy`, so this thread holds none of the simulator's locks.
static void note_touch(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)context;
  overlapped += has_unfinished_copy();
  if (++touched > PIECES || mprotect(page_of(info->si_addr), PAGE, PROT_READ | PROT_WRITE))
    fail("the copy", "it made a stray access");
}

double measure_overlap(const case_t *what, lane_t lane) {
  equip_lane(&lane, what);
  if (what->pace != LARGE)
    fail(what->name, "it is not a large copy");
  what->operation(&lane);
  sync_lane(&lane);

  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = note_touch, .sa_flags = SA_SIGINFO}, NULL);
  for (int piece = 0; piece < PIECES; piece++)
    mprotect(page_of((char *)lane.pageable + piece * STRIDE + PAGE), PAGE, PROT_NONE);
  what->operation(&lane);
  sync_lane(&lane);
  if (touched != PIECES)
    fail(what->name, "it left part of the pageable buffer alone");
  return (double)overlapped / PIECES;
}
