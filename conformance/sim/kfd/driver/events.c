#include "events.h"

#include "buffers.h"

// Signals' events come first, since each one's id is also its mailbox.
enum { MOST_EVENTS = KFD_SIGNAL_EVENT_LIMIT + 256 };

typedef struct event {
  bool is_live, is_set, resets_itself;
  uint32_t type;
  uint64_t age; // 1 more than how often it has been raised
  unsigned waiters;
  struct kfd_hsa_memory_exception_data fault;
} event;

static event events[MOST_EVENTS];
static uint64_t *mailboxes;
static bell raised;

#define FIND_EVENT(name, id)                                                                       \
  REQUIRE((id) < MOST_EVENTS && events[id].is_live, EINVAL);                                       \
  event *name = &events[id]

void events_start(void) {
  memset(events, 0, sizeof events);
  mailboxes = NULL;
}

int event_create(struct kfd_ioctl_create_event_args *arguments) {
  if (arguments->event_page_offset && !mailboxes) {
    mailboxes = buffer_bytes(arguments->event_page_offset);
    REQUIRE(mailboxes, EINVAL);
    memset(mailboxes, 0xff, KFD_SIGNAL_EVENT_LIMIT * sizeof *mailboxes);
  }
  bool is_signal = arguments->event_type == KFD_IOC_EVENT_SIGNAL;
  uint32_t id = is_signal ? 1 : KFD_SIGNAL_EVENT_LIMIT;
  uint32_t limit = is_signal ? KFD_SIGNAL_EVENT_LIMIT : MOST_EVENTS;
  while (id < limit && (events[id].is_live || events[id].waiters))
    id++;
  REQUIRE(id < limit, ENOSPC);
  events[id] = (event){.is_live = true,
                       .resets_itself = arguments->auto_reset,
                       .type = arguments->event_type,
                       .age = 1};
  arguments->event_id = arguments->event_trigger_data = id;
  arguments->event_slot_index = is_signal ? id : 0;
  arguments->event_page_offset = is_signal ? PAGE_BYTES : 0;
  return 0;
}

void event_raise(uint32_t id) {
  if (id >= MOST_EVENTS || !events[id].is_live)
    return;
  event *event = &events[id];
  event->is_set = !event->resets_itself || event->waiters == 0;
  event->age++;
  if (event->waiters)
    bell_ring(&raised);
}

int event_destroy(struct kfd_ioctl_destroy_event_args *arguments) {
  FIND_EVENT(destroyed, arguments->event_id);
  event_raise(arguments->event_id);
  destroyed->is_live = false;
  return 0;
}

int event_set(struct kfd_ioctl_set_event_args *arguments) {
  FIND_EVENT(set, arguments->event_id);
  event_raise(set - events);
  return 0;
}

int event_reset(struct kfd_ioctl_reset_event_args *arguments) {
  FIND_EVENT(reset, arguments->event_id);
  reset->is_set = false;
  return 0;
}

void events_raise_memory_fault(const gpu *gpu, uint64_t address, bool is_read_only) {
  for (uint32_t id = KFD_SIGNAL_EVENT_LIMIT; id < MOST_EVENTS; id++)
    if (events[id].is_live && events[id].type == KFD_IOC_EVENT_MEMORY) {
      events[id].fault = (struct kfd_hsa_memory_exception_data){
          .failure = {.NotPresent = !is_read_only, .ReadOnly = is_read_only},
          .va = address - address % PAGE_BYTES,
          .gpu_id = gpu->id};
      event_raise(id);
    }
}

// Where the waiter keeps the age at which it last saw the event, if it does.
static uint64_t *last_age(struct kfd_event_data *entry) {
  uint64_t *age = (uint64_t *)entry;
  bool is_signal = events[entry->event_id].type == KFD_IOC_EVENT_SIGNAL;
  return machine.version >= HAS_EVENT_AGES && is_signal && *age ? age : NULL;
}

// Returns the age that the event must differ from in order to be ready.
static uint64_t begin_wait(struct kfd_event_data *entry) {
  event *event = &events[entry->event_id];
  bool is_ready = event->is_set || (last_age(entry) && *last_age(entry) != event->age);
  event->is_set &= !event->resets_itself;
  event->waiters++;
  return is_ready ? 0 : event->age;
}

static void end_wait(struct kfd_event_data *entry, bool is_ready) {
  event *event = &events[entry->event_id];
  event->waiters--;
  if (is_ready && last_age(entry))
    *last_age(entry) = event->age;
  if (is_ready && event->type == KFD_IOC_EVENT_MEMORY)
    entry->memory_exception_data = event->fault;
}

int events_wait(struct kfd_ioctl_wait_events_args *arguments) {
  struct kfd_event_data *entries = (void *)arguments->events_ptr;
  uint32_t count = arguments->num_events, needed = arguments->wait_for_all ? count : 1, ready;
  REQUIRE(count > 0, EINVAL);
  for (uint32_t i = 0; i < count; i++)
    REQUIRE(entries[i].event_id < MOST_EVENTS && events[entries[i].event_id].is_live, EINVAL);
  uint64_t *ages = new_record(count * sizeof *ages);
  for (uint32_t i = 0; i < count; i++)
    ages[i] = begin_wait(&entries[i]);

  uint64_t deadline =
      arguments->timeout == UINT32_MAX ? NEVER : now_ns() + arguments->timeout * UINT64_C(1000000);
  for (;; bell_await(&raised, deadline)) {
    ready = 0;
    for (uint32_t i = 0; i < count; i++)
      ready += events[entries[i].event_id].age != ages[i];
    if (ready >= needed || now_ns() >= deadline)
      break;
  }
  for (uint32_t i = 0; i < count; i++)
    end_wait(&entries[i], events[entries[i].event_id].age != ages[i]);
  free(ages);
  arguments->wait_result =
      ready >= needed ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
  return 0;
}
