// The device layer of some other OpenMP runtime, built on nothing but OffloadAPI.h.
#pragma once

#include <OffloadAPI.h>

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace plugin {

inline void check(ol_result_t result) {
  if (result != OL_SUCCESS)
    throw std::runtime_error(result->Details);
}

template <typename Handle> using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;
using Event = Owned<ol_event_handle_t>;

class Stream {
public:
  explicit Stream(ol_device_handle_t device) {
    ol_queue_handle_t created;
    check(olCreateQueue(device, &created));
    queue.reset(created, olDestroyQueue);
  }

  // Orders work, and takes no time stamp.
  Event record() const {
    ol_event_handle_t event;
    check(olCreateEvent(handle(), OL_EVENT_FLAGS_NONE, &event));
    return {event, olDestroyEvent};
  }

  void wait_for(const Event &event) const {
    ol_event_handle_t awaited = event.get();
    check(olWaitEvents(handle(), &awaited, 1));
  }

  void synchronize() const { check(olSyncQueue(handle())); }
  ol_queue_handle_t handle() const { return queue.get(); }

private:
  Owned<ol_queue_handle_t> queue;
};

class Device {
public:
  Device(ol_device_type_t type, const std::string &image)
      : host(first_device(OL_DEVICE_TYPE_HOST)), device(first_device(type)) {
    ol_program_handle_t created;
    check(olCreateProgram(device, image.data(), image.size(), &created));
    program.reset(created, olDestroyProgram);
  }

  Stream new_stream() const { return Stream(device); }

  // map(to:). A stream that finds the data present waits for the copy that another one began.
  void *enter(const Stream &stream, const void *data, size_t size) {
    Mapping &mapping = table[data];
    if (mapping.references++ > 0) {
      stream.wait_for(mapping.copied_in);
      return mapping.storage.get();
    }
    void *storage;
    check(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, size, &storage));
    mapping.storage.reset(storage, olMemFree);
    mapping.size = size;
    check(olMemcpy(stream.handle(), storage, device, data, host, size));
    mapping.copied_in = stream.record();
    return storage;
  }

  // map(from:). The last reference copies out, and frees the storage once that is done.
  void exit(const Stream &stream, void *data) {
    Mapping &mapping = table.at(data);
    if (--mapping.references > 0)
      return;
    check(olMemcpy(stream.handle(), data, host, mapping.storage.get(), device, mapping.size));
    stream.synchronize();
    table.erase(data);
  }

  template <typename... Arguments>
  void launch(const Stream &stream, const char *name, uint32_t teams, uint32_t threads,
              Arguments... arguments) const {
    ol_symbol_handle_t kernel;
    check(olGetSymbol(program.get(), name, OL_SYMBOL_KIND_KERNEL, &kernel));
    ol_kernel_launch_size_args_t grid = {1, {teams, 1, 1}, {threads, 1, 1}, 0};
    void *values[] = {&arguments...};
    size_t sizes[] = {sizeof arguments...};
    check(olLaunchKernel(stream.handle(), device, kernel, &grid, nullptr, sizeof...(arguments),
                         values, sizes));
  }

private:
  struct Session {
    Session() { check(olInit(nullptr)); }
    Session(const Session &) = delete;
    ~Session() { olShutDown(); }
  };

  struct Mapping {
    std::shared_ptr<void> storage;
    size_t size = 0;
    unsigned references = 0;
    Event copied_in;
  };

  static ol_device_handle_t first_device(ol_device_type_t wanted) {
    std::vector<ol_device_handle_t> all;
    auto keep = [](ol_device_handle_t device, void *list) {
      static_cast<decltype(all) *>(list)->push_back(device);
      return true;
    };
    check(olIterateDevices(keep, &all));
    for (ol_device_handle_t device : all) {
      ol_device_type_t type;
      check(olGetDeviceInfo(device, OL_DEVICE_INFO_TYPE, sizeof type, &type));
      if (type == wanted)
        return device;
    }
    throw std::runtime_error("there is no device of type " + std::to_string(wanted));
  }

  Session session;
  ol_device_handle_t host, device;
  Owned<ol_program_handle_t> program;
  std::map<const void *, Mapping> table;
};

} // namespace plugin
