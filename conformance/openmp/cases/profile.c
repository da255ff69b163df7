// The rows of LIBOMPTARGET_PROFILE.
#include "../device.h"

#define PROFILED "LIBOMPTARGET_PROFILE=trace.json LIBOMPTARGET_PROFILE_GRANULARITY=0"
// Takes the function and the line.
#define AT "^;[^;]*profile.c;%s;%d;\\d+;;"

CASE(profile, describes_a_region, PROFILED) {
  int a[500] = {0}, line = __LINE__ + 1;
#pragma omp target teams distribute parallel for num_teams(2) map(tofrom : a)
  for (int i = 0; i < 500; i++)
    a[i] = i;
  // Clang 23 passes the launch environment as one more map entry.
  int entries = __clang_major__ >= 23 ? 2 : 1;
  expect_rows(1, 1, "Runtime: target exe", AT "NumTeams=2;NumArgs=%d$", __func__, line, entries);
  expect_rows(1, 1, "Kernel Target", AT "NumArguments=[12];NumTeams=2;TripCount=500$", __func__,
              line);
  expect_rows(1, 1, "Runtime: synchronize", AT "$", __func__, line);
  expect_rows(1, 1, "HostToDev", AT "Size=2000B$", __func__, line);
  expect_rows(1, 1, "DevToHost", AT "Size=2000B$", __func__, line);
  expect_rows(1, 1, "Total Kernel Target", "^$");
}

CASE(profile, describes_data_constructs, PROFILED) {
  int a[10] = {0}, b[20] = {0}, line = __LINE__ + 1;
#pragma omp target enter data map(to : a, b)
#pragma omp target update to(a)
#pragma omp target exit data map(from : b)
  expect_rows(1, 1, "Runtime: Data Copy", AT "NumArgs=2$", __func__, line);
  expect_rows(1, 1, "Runtime: Data Copy", AT "NumArgs=1$", __func__, line + 1);
  expect_rows(1, 1, "Runtime: Data Copy", AT "NumArgs=1$", __func__, line + 2);
  expect_rows(1, 1, "HostToDev", AT "Size=40B$", __func__, line);
  expect_rows(1, 1, "HostToDev", AT "Size=80B$", __func__, line);
  expect_rows(1, 1, "DevToHost", AT "Size=80B$", __func__, line + 2);
}

CASE(profile, describes_memory_routines, PROFILED) {
  int a[10] = {0};
  void *memory = omp_target_alloc(sizeof a, 0);
  omp_target_memcpy(memory, a, sizeof a, 0, 0, 0, HOST);
  omp_target_free(memory, 0);
  expect_rows(1, 1, "omp_target_alloc", "^dst_dev=0;size=40$");
  expect_rows(1, 1, "omp_target_memcpy", "^dst_dev=0;src_dev=%d;size=40$", HOST);
}

static void launch_five(int thread) {
  for (int i = 0; i < 5; i++) {
#pragma omp target map(tofrom : thread)
    thread++;
  }
}

CASE(profile, has_every_thread, PROFILED) {
  on_threads(4, launch_five);
  expect_rows(20, 4, "Runtime: target exe", ";launch_five;");
  expect_rows(20, 4, "Kernel Target", ";launch_five;");
  expect_rows(20, 4, "DevToHost", ";launch_five;.*Size=4B$");
}

CASE(profile, has_40_nowait_regions, PROFILED) {
  int a[40], *p = a;
  for (int i = 0; i < 40; i++) {
#pragma omp target nowait map(from : p[i : 1])
    p[i] = i;
  }
#pragma omp taskwait
  CHECK(counts_from(0, a, 40));
  expect_rows(40, 0, "Runtime: target exe", ";%s;", __func__);
  expect_rows(40, 0, "Kernel Target", ";%s;", __func__);
}

CASE(profile, has_a_device_track, PROFILED) {
  launch_five(0);
  expect_rows(5, 0, "launch_five \\(profile.c:\\d+\\)", "^$");
}
