// A shared library that starts the offload library when loaded and stops it when unloaded.
#pragma once

#include "../abi.h"
#include <unistd.h>

static void must(ol_result_t result) {
  if (result) {
    fprintf(stderr, USER " library: %s\n", result->Details);
    _exit(1);
  }
}

static bool go_on(ol_device_handle_t device, void *unused) {
  (void)device;
  (void)unused;
  return true;
}

// If a test sets this, it runs in the destructor.
void (*last_words)(void);

__attribute__((constructor)) static void start(void) {
  must(init());
  must(olIterateDevices(go_on, NULL));
  fputs(USER " started\n", stderr);
}

__attribute__((destructor)) static void stop(void) {
  if (last_words)
    last_words();
  must(olShutDown());
}
