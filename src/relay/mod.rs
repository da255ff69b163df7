//! A subscriber that passes events on to a preloaded tool, if the process has one.

mod abi;

use std::ffi::c_void;
use std::sync::LazyLock;

use crate::observe::openmp::{self, Action, Change, Step};
use crate::observe::{Direction, Event, Id, Kind, Subscriber, Subscription, Topics};
pub use abi::Interface;
use abi::{Bytes, LISTEN, Listen, Message};

/// The bits of a map type for `to` and `from`.
const COPIED: u64 = 0b11;

static SUBSCRIPTION: Subscription = Subscription::new(&Relay);
static TOOL: LazyLock<Option<Listen>> = LazyLock::new(|| {
    // SAFETY: the name is a C string, and that of a function of this type.
    unsafe {
        std::mem::transmute::<*mut c_void, _>(libc::dlsym(libc::RTLD_DEFAULT, LISTEN.as_ptr()))
    }
});

/// It comes before the runtime starts.
pub fn start(interface: Interface) {
    if let Some(listen) = *TOOL {
        listen(0, &Message::Start(interface));
        SUBSCRIPTION
            .set(Topics::all() - Topics::CALLS - Topics::DEVICE_TIMES - Topics::WHOLE_CONSTRUCTS);
    }
}

struct Relay;

impl Subscriber for Relay {
    fn on_event(&self, event: &Event<'_>) {
        let Some(listen) = *TOOL else {
            return;
        };
        let send = |message: Message<'_>| listen(Id::current().map_or(0, Id::number), &message);
        send(match *event {
            Event::Load { image, .. } => Message::Program { size: image.len() },
            Event::Unload { .. } => Message::Unload,
            Event::Allocate(block) => Message::Allocate {
                address: block.address,
                size: block.size,
                is_on_gpu: !block.is_of_host,
            },
            Event::Free(block) => Message::Free {
                address: block.address,
            },
            Event::Submit(operation) => match operation.kind {
                Kind::Launch { .. } => Message::Launch,
                Kind::Copy {
                    to, from, bytes, ..
                } => Message::Copy {
                    to,
                    from,
                    size: bytes as usize,
                },
                Kind::Fill { to, bytes } => Message::Fill {
                    to,
                    size: bytes as usize,
                },
                Kind::HostFunction | Kind::Foreign => return,
            },
            Event::OpenMp(event) => return relay_step(event, send),
            _ => return,
        });
    }
}

fn relay_step(event: &openmp::Event<'_>, send: impl Fn(Message<'_>)) {
    let (device, is_routine) = (event.device, event.construct.is_none());
    match event.step {
        Step::Begin { place, .. } => send(Message::Begin {
            place: Bytes::of(place),
        }),
        Step::End { .. } => send(Message::End),
        Step::Map(ref map) => {
            let address = map.device_start;
            if let Change::Created { .. } = map.change {
                let (host, size, variable) =
                    (map.host.start, map.host.len(), Bytes::of(map.variable));
                send(Message::Map {
                    device,
                    address,
                    host,
                    size,
                    variable,
                    is_copied: map.map_type & COPIED != 0,
                });
            }
            send(Message::Use { address });
        }
        Step::Declare {
            host,
            address,
            variable,
            value,
        } => {
            send(Message::Declare {
                address,
                host,
                variable: Bytes::of(variable),
                value: Bytes::new(value),
            });
        }
        Step::Attach { address } => send(Message::Attach { address }),
        Step::Unmapped {
            clause,
            start,
            is_shared: false,
        } => {
            send(Message::Pass {
                host: start,
                variable: Bytes::of(clause.variable),
            });
        }
        Step::Update {
            variable,
            is_mapped: false,
            ..
        } => send(Message::Absent {
            variable: Bytes::of(variable),
        }),
        Step::Start(Action::Copy(ref copy)) => {
            if is_routine {
                send(Message::Begin {
                    place: Bytes::of(None),
                });
            }
            let is_upload = copy.direction == Direction::HostToDevice;
            send(Message::Transfer {
                address: copy.device,
                host: copy.host,
                size: copy.size,
                is_upload,
            });
        }
        Step::Start(Action::Launch(ref launch)) => send(Message::Kernel {
            symbol: Bytes::new(launch.kernel.as_bytes()),
            is_nowait: launch.is_nowait,
        }),
        Step::Ran => send(Message::Ran),
        Step::Start(Action::Allocate { size, .. }) if is_routine => {
            send(Message::Ask { device, size })
        }
        Step::Start(Action::Free { address }) => send(Message::Release { address }),
        Step::Done { address } => {
            send(Message::Done { address });
            if is_routine {
                send(Message::End);
            }
        }
        Step::Exit => send(Message::Exit),
        _ => {}
    }
}
