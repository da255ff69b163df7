// Drives the plugin layer as an OpenMP runtime would, with the kernel of examples/saxpy.c.
#include "../harness.h"
#include "plugin.hpp"

#include <fstream>
#include <sstream>

enum { TEAMS = 4, THREADS = 64, COUNT = TEAMS * THREADS, SIZE = COUNT * sizeof(float) };

static plugin::Device open_device() {
  std::ostringstream image;
  image << std::ifstream(beside_program("saxpy.image")).rdbuf();
  return {ON_GPU ? OL_DEVICE_TYPE_GPU : OL_DEVICE_TYPE_HOST, image.str()};
}

CASE(plugin, maps_launches_and_copies_back) {
  plugin::Device device = open_device();
  plugin::Stream stream = device.new_stream();
  std::vector<float> x(COUNT, 2), y(COUNT, 1);
  void *device_x = device.enter(stream, x.data(), SIZE);
  void *device_y = device.enter(stream, y.data(), SIZE);
  EQUAL(device.enter(stream, y.data(), SIZE), device_y);
  device.launch(stream, "saxpy", TEAMS, THREADS, 3.0f, device_x, device_y);
  device.exit(stream, y.data());
  CHECK(y == std::vector<float>(COUNT, 1));
  device.exit(stream, y.data());
  CHECK(y == std::vector<float>(COUNT, 7));
}

// Each step adds one vector to the other, so only the right order gives Fibonacci's numbers.
CASE(plugin, orders_two_streams_with_sync_only_events) {
  plugin::Device device = open_device();
  plugin::Stream streams[] = {device.new_stream(), device.new_stream()};
  std::vector<float> values[] = {std::vector<float>(COUNT, 0), std::vector<float>(COUNT, 1)};
  void *mapped[2];
  for (int i = 0; i < 2; i++)
    mapped[i] = device.enter(streams[1], values[i].data(), SIZE);
  for (int step = 0; step < 20; step++) {
    int self = step % 2, other = 1 - self;
    streams[self].wait_for(streams[other].record());
    device.launch(streams[self], "saxpy", TEAMS, THREADS, 1.0f, mapped[other], mapped[self]);
  }
  device.exit(streams[1], values[1].data());
  CHECK(values[1] == std::vector<float>(COUNT, 10946));
  if (ON_AMD)
    EQUAL(simulator_counters().timestamp_reads, 0);
}
