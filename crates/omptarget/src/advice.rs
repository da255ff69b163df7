//! A subscriber that notes in the trace whether each copy changes a byte at its destination. The
//! report draws its advice from those rows.
//!
//! Equal uploads prove nothing: a kernel may destroy its input each time. So the destination is
//! read too, which costs a download for each copy and for each mapping that ends.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use offload::observe::openmp::{Action, Change, Directive, Map, Step, Transfer};
use offload::observe::{Direction, Event, Subscriber, Subscription, Topics};
use offload::process::fork::Participant;
use offload::process::lock::{Mutex, Rank};
use offload::profile;
use serde_json::json;

use crate::abi::MapType;
use crate::device::{Device, host_bytes};
use crate::devices;
use crate::settings::SETTINGS;

/// Such a value is as likely to be the same by chance, and costs nothing to copy.
const LARGEST_SCALAR: usize = 64;
const PIECE_BYTES: usize = 4 << 20;
/// Any further range gets no advice.
const MAX_RANGES: usize = 100_000;

static SUBSCRIPTION: Subscription = Subscription::new(&Comparer);
/// By device and host address.
static RANGES: Mutex<BTreeMap<(usize, usize), History>> = Mutex::new(BTreeMap::new());
static BEGUN: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// It has no destructor, since exit handlers run after those.
    static CURRENT: Cell<Option<ManuallyDrop<Construct>>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Default)]
struct History {
    /// Whether all the device's bytes have been the host's. Otherwise they may be equal by chance.
    is_defined: bool,
    /// The hash of what the device held when the mapping before this one ended.
    left_behind: Option<u64>,
    has_ended_before: bool,
}

#[derive(Clone)]
struct Item {
    variable: Option<String>,
    map_type: MapType,
}

struct Construct {
    directive: Directive,
    place: Option<String>,
    /// Its number among those that have begun, if no other was running then.
    alone_as: Option<u64>,
    /// The one that the next upload or update is for.
    latest: Option<Item>,
    leaving: BTreeMap<usize, Item>,
}

pub fn start() {
    static FORK: Participant = Participant {
        rank: Rank::Leaf,
        freeze: |frozen| _ = frozen.lock(&RANGES, |_| {}),
    };
    if SETTINGS.compares_copies && SUBSCRIPTION.topics().is_empty() {
        FORK.register();
        profile::note("compared", &json!({"name": "start"}));
        SUBSCRIPTION.set(Topics::OPENMP | Topics::WHOLE_CONSTRUCTS | Topics::FINISHED_KERNELS);
    }
}

struct Comparer;

impl Subscriber for Comparer {
    fn on_event(&self, event: &Event<'_>) {
        let Event::OpenMp(event) = event else {
            return;
        };
        let Some(device) = devices::all().nth(event.device) else {
            return;
        };
        let mut current = CURRENT.take().map(ManuallyDrop::into_inner);
        match (&event.step, &mut current) {
            (
                &Step::Begin {
                    directive, place, ..
                },
                _,
            ) => {
                let number = BEGUN.fetch_add(1, SeqCst) + 1;
                current = Some(Construct {
                    directive,
                    place: place.map(Into::into),
                    alone_as: (ENDED.load(SeqCst) + 1 == number).then_some(number),
                    latest: None,
                    leaving: BTreeMap::new(),
                });
            }
            (Step::End { .. }, _) => {
                ENDED.fetch_add(1, SeqCst);
                current = None;
            }
            (step, Some(construct)) => construct.follow(device, step),
            _ => {}
        }
        CURRENT.set(current.map(ManuallyDrop::new));
    }
}

fn hash_on_host(range: &Range<usize>) -> u64 {
    let mut hasher = DefaultHasher::new();
    // SAFETY: it is about to be copied, so it is valid.
    hasher.write(unsafe { host_bytes(range) });
    hasher.finish()
}

fn hash_on_device(device: &Device, start: usize, size: usize) -> Option<u64> {
    let (mut hasher, mut buffer) = (DefaultHasher::new(), vec![0u8; size.min(PIECE_BYTES)]);
    for offset in (0..size).step_by(PIECE_BYTES) {
        let piece = &mut buffer[..PIECE_BYTES.min(size - offset)];
        // SAFETY: the mapping is alive, and the piece has that size.
        unsafe { device.copy_unobserved(piece.as_mut_ptr(), start + offset, piece.len(), false) }
            .ok()?;
        hasher.write(piece);
    }
    Some(hasher.finish())
}

/// Changes a range's history, and returns it as it was. `None` past the limit.
fn update(device: &Device, start: usize, change: impl FnOnce(&mut History)) -> Option<History> {
    let (mut ranges, key) = (RANGES.lock(), (device.number, start));
    let has_room = ranges.len() < MAX_RANGES || ranges.contains_key(&key);
    let history = has_room.then(|| ranges.entry(key).or_default())?;
    let before = *history;
    change(history);
    Some(before)
}

impl Construct {
    fn follow(&mut self, device: &Device, step: &Step<'_>) {
        match *step {
            Step::Map(ref map) if map.change != Change::LookedUp => self.follow_map(device, map),
            Step::Update {
                ref host,
                variable,
                is_mapped,
            } => {
                let item = Item {
                    variable: variable.map(Into::into),
                    map_type: MapType::empty(),
                };
                if !is_mapped {
                    // Inside an enclosing `target data`, it would start to copy.
                    self.note("unknown", device, host, &item, 0);
                }
                self.latest = Some(item);
            }
            Step::Start(Action::Copy(ref copy)) if !copy.is_launch_environment => {
                self.follow_copy(device, copy)
            }
            // What follows is private, or the library's own.
            Step::Start(Action::Allocate {
                is_private: true, ..
            }) => self.latest = None,
            _ => {}
        }
    }

    fn follow_map(&mut self, device: &Device, map: &Map<'_>) {
        let item = Item {
            variable: map.variable.map(Into::into),
            map_type: MapType::from_bits_retain(map.map_type),
        };
        let note = |what| self.note(what, device, &map.host, &item, 0);
        match map.change {
            Change::Created { base, .. } => {
                let before = update(device, map.host.start, |it| it.is_defined = false);
                let was_freed = profile::was_freed(base);
                note(match before {
                    Some(it) if !(it.has_ended_before && was_freed) => "mapped",
                    _ => "replaced",
                });
            }
            Change::Left { .. } => {
                let remains = map.references != Some(0) || map.held_references > 0;
                if item.map_type.contains(MapType::DELETE) {
                    note("replaced");
                } else if remains && item.map_type.contains(MapType::FROM) {
                    note("nested");
                }
                self.leaving.extend(map.item.map(|index| (index, item)));
                return;
            }
            Change::Removed => {
                let is_defined =
                    update(device, map.host.start, |_| {}).is_some_and(|it| it.is_defined);
                let hash = || hash_on_device(device, map.device_start, map.host.len());
                let left_behind = is_defined.then(hash).flatten();
                update(device, map.host.start, |it| {
                    (it.left_behind, it.has_ended_before) = (left_behind, true)
                });
                return;
            }
            _ => {}
        }
        self.latest = Some(item);
    }

    fn follow_copy(&self, device: &Device, copy: &Transfer<'_>) {
        let host = copy.host..copy.host + copy.size;
        let item = copy
            .item
            .map_or(self.latest.as_ref(), |it| self.leaving.get(&it));
        let (Some(item), Some(mapping)) = (item, device.table.find(&host)) else {
            return;
        };
        let (is_upload, is_whole) = (
            copy.direction == Direction::HostToDevice,
            host == mapping.host,
        );
        let before = update(device, mapping.host.start, |it| it.is_defined |= is_whole);
        let is_update = self.directive == Directive::Update;
        let is_plain = copy.size > LARGEST_SCALAR
            && (is_whole || is_update)
            && !mapping.has_pointers()
            && !item.map_type.contains(MapType::ALWAYS);
        let note = |what| self.note(what, device, &mapping.host, item, copy.size);
        let Some(before) = before.filter(|_| is_plain) else {
            return note("unknown");
        };
        let on_device = match (is_upload, is_update) {
            (true, false) if !before.has_ended_before => return note("first upload"),
            (true, false) => before.left_behind,
            (true, true) if !before.is_defined && !mapping.is_permanent() => None,
            _ => hash_on_device(device, copy.device, copy.size),
        };
        let is_needless = on_device == Some(hash_on_host(&host));
        note(match (is_update, is_upload, is_needless) {
            (false, true, true) => "needless upload",
            (false, true, false) => "upload",
            (false, false, true) => "needless download",
            (false, false, false) => "download",
            (true, true, true) => "needless update to",
            (true, true, false) => "update to",
            (true, false, true) => "needless update from",
            (true, false, false) => "update from",
        });
    }

    fn note(&self, what: &str, device: &Device, range: &Range<usize>, item: &Item, bytes: usize) {
        let is_alone = self.alone_as == Some(BEGUN.load(SeqCst));
        let arguments = json!({
            "name": if is_alone { what } else { "unknown" },
            "place": self.place,
            "variable": item.variable,
            "tofrom": item.map_type.contains(MapType::TO | MapType::FROM),
            "range": [device.number, range.start, range.end],
            "bytes": bytes,
        });
        profile::note("compared", &arguments);
    }
}
