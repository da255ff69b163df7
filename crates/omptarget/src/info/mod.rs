//! `LIBOMPTARGET_INFO`: a subscriber that prints what constructs do, in LLVM's order.

mod lines;
mod table;

use std::cell::Cell;
use std::cmp::Reverse;
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use offload::observe::openmp::{Action, Change, Clause, Launch, Map, Step, Transfer};
use offload::observe::{Event, Subscriber, Subscription, Topics};

use crate::abi::MapType;
use crate::device::Device;
use crate::devices;
use crate::report::{self, Pointer, UNKNOWN, say};
use crate::settings::SETTINGS;

const NO_PLACE: &str = "unknown:0:0";
const PLUGIN: &str = "\"PluginInterface\"";

static SUBSCRIPTION: Subscription = Subscription::new(&Printer);
static FLAGS: AtomicU32 = AtomicU32::new(0);

/// The bits of the variable.
#[derive(Clone, Copy)]
enum Flag {
    Constructs = 1,
    Found = 2,
    Table = 4,
    Changes = 8,
    Launches = 16,
    Copies = 32,
    Unmapped = 64,
}

impl Flag {
    fn is_set(self) -> bool {
        FLAGS.load(Relaxed) & self as u32 != 0
    }
}

/// Lines, each with the item that it is about.
type ExitLines = Vec<(Reverse<Option<usize>>, String)>;

thread_local! {
    /// LLVM leaves the items one by one, last first, where all our counts fall before the first
    /// copy. So these lines are sorted when the construct ends. They have no destructor, since
    /// exit handlers run after those.
    static EXIT_LINES: Cell<ManuallyDrop<ExitLines>> =
        const { Cell::new(ManuallyDrop::new(Vec::new())) };
}

/// Does as the environment asks, the first time.
pub fn start() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| set_flags(FLAGS.load(Relaxed) | SETTINGS.info));
}

pub fn set_flags(flags: u32) {
    FLAGS.store(flags, Relaxed);
    SUBSCRIPTION.set(if flags == 0 {
        Topics::empty()
    } else {
        Topics::OPENMP
    });
}

/// To standard output, for a program that asks.
pub fn print_table(device: &Device) {
    for line in table::lines(device, table::LIBRARY_PLACE) {
        report::print(&format!(
            "omptarget device {} info: {line}\n",
            device.number
        ));
    }
}

struct Printer;

impl Subscriber for Printer {
    fn on_event(&self, event: &Event<'_>) {
        if let Event::OpenMp(event) = event
            && let Some(device) = devices::all().nth(event.device)
        {
            print(device, &event.step);
        }
    }
}

fn print(device: &Device, step: &Step<'_>) {
    match *step {
        Step::Begin {
            directive,
            is_nowait,
            place,
            clauses,
        } if Flag::Constructs.is_set() => {
            tell(
                device,
                &lines::begin(
                    directive,
                    is_nowait,
                    place.unwrap_or(NO_PLACE),
                    clauses.len(),
                ),
            );
            clauses
                .iter()
                .for_each(|clause| tell(device, &lines::clause(clause)));
        }
        Step::Map(ref map) => print_map(device, map),
        Step::Unmapped {
            clause,
            start,
            is_shared,
        } => print_unmapped(device, clause, start, is_shared),
        Step::Start(Action::Copy(ref transfer)) if Flag::Copies.is_set() => {
            print_copy(device, transfer)
        }
        Step::Start(Action::Launch(ref launch)) if Flag::Launches.is_set() => {
            print_launch(device, launch)
        }
        Step::End { place } => {
            flush_exit_lines(device);
            devices::all().for_each(|device| tell_table(device, place.unwrap_or(NO_PLACE)));
        }
        Step::Fail { place } => {
            flush_exit_lines(device);
            tell_table(device, place.unwrap_or(NO_PLACE));
        }
        Step::Exit => tell_table(device, table::LIBRARY_PLACE),
        _ => {}
    }
}

fn print_map(device: &Device, map: &Map<'_>) {
    let (shows_changes, shows_found) = (Flag::Changes.is_set(), Flag::Found.is_set());
    match map.change {
        Change::Created { .. } if shows_changes => tell(device, &lines::map(map)),
        Change::Entered { .. } | Change::LookedUp if shows_found => tell(device, &lines::map(map)),
        Change::Left { .. } if shows_found && map.item.is_some() => keep(map.item, lines::map(map)),
        Change::Removed if shows_changes => keep(None, lines::map(map)),
        _ => {}
    }
}

fn print_unmapped(device: &Device, clause: Clause<'_>, start: usize, is_shared: bool) {
    let Clause { size, variable, .. } = clause;
    let kind = MapType::from_bits_retain(clause.map_type);
    let is_named = !kind.is_empty() && !kind.intersects(MapType::IMPLICIT | MapType::MEMBER_OF);
    if is_shared && size > 0 && Flag::Found.is_set() {
        let start = Pointer(start);
        tell(
            device,
            &format!("Return HstPtrBegin {start} Size={size} for unified shared memory"),
        );
    } else if !is_shared && is_named && Flag::Unmapped.is_set() {
        let name = variable.unwrap_or(UNKNOWN);
        tell(
            device,
            &format!("variable {name} does not have a valid device counterpart"),
        );
    }
}

fn print_copy(device: &Device, transfer: &Transfer<'_>) {
    let line = lines::copy(transfer);
    match transfer.item {
        Some(item) => keep(Some(item), line),
        None if transfer.is_launch_environment => tell_as(PLUGIN, device, &line),
        None => tell(device, &line),
    }
}

fn print_launch(device: &Device, launch: &Launch<'_>) {
    tell_as(PLUGIN, device, &lines::launch(launch));
    if let Some(line) = lines::registers(launch) {
        tell_as(device.hardware.label().platform, device, &line);
    }
}

fn tell(device: &Device, line: &str) {
    say(format_args!(
        "omptarget device {} info: {line}",
        device.number
    ));
}

/// These lines give the device's number among those of its platform.
fn tell_as(component: &str, device: &Device, line: &str) {
    let ordinal = device.hardware.label().ordinal;
    say(format_args!("{component} device {ordinal} info: {line}"));
}

fn tell_table(device: &Device, place: &str) {
    if Flag::Table.is_set() {
        table::lines(device, place)
            .iter()
            .for_each(|line| tell(device, line));
    }
}

fn keep(item: Option<usize>, line: String) {
    let mut lines = EXIT_LINES.take();
    lines.push((Reverse(item), line));
    EXIT_LINES.set(lines);
}

fn flush_exit_lines(device: &Device) {
    let mut lines = ManuallyDrop::into_inner(EXIT_LINES.take());
    // A count that falls only after the wait still stands before its item's copy.
    lines.sort_by_key(|(item, line)| (*item, line.starts_with("Copying")));
    lines.iter().for_each(|(_, line)| tell(device, line));
}
