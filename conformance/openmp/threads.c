// Runs a case on several threads.
#include "harness.h"

#include <pthread.h>

enum { MOST_THREADS = 16 };

static pthread_barrier_t starting_line;
static void (*thread_body)(int);

static void *start_thread(void *index) {
  pthread_barrier_wait(&starting_line);
  thread_body((intptr_t)index);
  return NULL;
}

void on_threads(int count, void (*body)(int index)) {
  pthread_t threads[MOST_THREADS];
  CHECK(count <= MOST_THREADS);
  thread_body = body;
  pthread_barrier_init(&starting_line, NULL, count);
  for (intptr_t i = 0; i < count; i++)
    EQUAL(pthread_create(&threads[i], NULL, start_thread, (void *)i), 0);
  for (int i = 0; i < count; i++)
    pthread_join(threads[i], NULL);
  pthread_barrier_destroy(&starting_line);
}
