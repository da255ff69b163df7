//! Explains why a GPU was lost: what its address was near, and which regions were running.

use std::backtrace::Backtrace;
use std::fmt::Write;

use offload::runtime::{Address, MemoryFault};

use super::Device;
use super::history::{Block, History, Purpose, RunningRegion};
use super::session::LOWEST_ADDRESS;
use crate::mapping::Moment;
use crate::programs;
use crate::report::{Failure, Variable, fatal_at};
use crate::settings::SETTINGS;

/// A block that starts behind the address counts as this many times further away. An overrun is the
/// likelier mistake, and it faults only once it has crossed its block's padding.
const UNDERRUN_WEIGHT: usize = 4;

/// Further than an index of 32 bits reaches in an array of doubles.
const FAR: usize = 1 << 37;

impl Device {
    /// Ends the program if the device is lost. The thread that notices need not be the one whose
    /// kernel faulted, so its own construct is not named.
    #[cold]
    pub fn end_if_lost(&self) {
        let (Err(loss), Some(history)) = (self.hardware.check(), &self.history) else {
            return;
        };
        let mut text = loss.to_string();
        if let Some(fault) = self.hardware.memory_fault() {
            self.explain_address(fault, history, &mut text);
        }
        let regions = history.map_running(|region| self.describe_region(region));
        match regions.len() {
            0 => {}
            1 => text += "\nthis region was running:",
            count => {
                write!(text, "\nany of these {count} regions may have caused it:").unwrap_or(())
            }
        }
        text.extend(regions.iter().map(|(_, description)| description.as_str()));
        if !regions.is_empty() && !SETTINGS.tracks_launches {
            text += "\nOFFLOAD_TRACK_NUM_KERNEL_LAUNCH_TRACES=1 adds the stack of each launch";
        }
        let place = match &regions[..] {
            [(place, _)] => place.as_deref(),
            _ => None,
        };
        let lacks_lines = regions.iter().any(|(place, _)| place.is_none());
        fatal_at(place, lacks_lines, &Failure(text.into()));
    }

    /// Its place, and its lines of the message.
    fn describe_region(&self, region: &RunningRegion) -> (Option<String>, String) {
        let kernel = self.find_kernel(region.key).ok();
        let symbol = kernel.as_ref().map(|kernel| kernel.name.as_str());
        let place = region.site.place(symbol);
        let mut text = format!("\n  {}", symbol.unwrap_or("an unloaded region"));
        text.extend(place.iter().map(|place| format!(" at {place}")));
        text.extend(region.stack.iter().map(frames));
        (place, text)
    }

    fn explain_address(&self, fault: MemoryFault, history: &History, text: &mut String) {
        let on_stack = 0u8;
        if programs::shares_memory() && !self.hardware.can_access(Address::of(&on_stack)) {
            *text += "\nthe program requires unified_shared_memory, but this GPU cannot reach ordinary host memory: ";
            *text += self.hardware.capabilities().pageable_access_advice;
        }
        let Some(fault) = fault.address else {
            return;
        };
        let at = fault.get();
        // No device memory is near any of these.
        if let Some(mapping) = self.table.find(&(at..at.saturating_add(1))) {
            return *text += &format!(
                "\nthat is the host's address of {}, not the device's",
                mapping.describe()
            );
        } else if fault.is_mapped() {
            return *text += "\nthat is host memory, which no clause has mapped to the device";
        } else if at < LOWEST_ADDRESS {
            return *text += "\nthat is a null pointer";
        }
        let mappings = self.table.all();
        let blocks = mappings
            .iter()
            .map(|it| Block::of(it))
            .chain(history.blocks());
        let distance = |block: &Block| match at.checked_sub(block.range.end) {
            Some(past) => past + 1,
            None => block
                .range
                .start
                .saturating_sub(at)
                .saturating_mul(UNDERRUN_WEIGHT),
        };
        match blocks.min_by_key(distance).filter(|it| distance(it) < FAR) {
            Some(nearest) => describe_block(&nearest, at, text),
            None => {
                *text += "\nno device memory is near it: the pointer may be wild, or the kernel's stack \
                          may need more than LIBOMPTARGET_STACK_SIZE gives it";
            }
        }
    }
}

fn describe_block(block: &Block, at: usize, text: &mut String) {
    let (range, size) = (&block.range, block.range.len());
    let (subject, making, freeing) = match &block.purpose {
        Purpose::Mapping(variable) => {
            let expression = Variable::expression(variable.as_ref());
            let subject = expression.map_or("a mapping".into(), |it| format!("'{it}'"));
            (subject, "mapped", "unmapped and freed")
        }
        Purpose::Routine(routine) => (format!("a block from {routine}"), "allocated", "freed"),
    };
    let relation = match at.checked_sub(range.end) {
        Some(past) => format!("{past} bytes past its end"),
        None if at < range.start => format!("{} bytes before its start", range.start - at),
        None => format!("{} bytes into it", at - range.start),
    };
    let nearest = format!("{subject}, {size} bytes at {:#x}", range.start);
    *text += &format!("\nthe nearest device memory is {nearest}; the address is {relation}");
    for (verb, moment) in [(making, Some(&block.made)), (freeing, block.freed.as_ref())] {
        let Some(Moment { place, stack }) = moment else {
            continue;
        };
        if verb == freeing || place.is_some() || stack.is_some() {
            write!(text, "\n  it was {verb}").ok();
            text.extend(place.iter().map(|place| format!(" at {place}")));
            text.extend(stack.as_deref().map(frames));
        }
    }
    if !SETTINGS.tracks_allocations {
        *text += "\nOFFLOAD_TRACK_ALLOCATION_TRACES=1 adds the stacks that allocated and freed it";
    }
}

/// The program's own frames, one to a line.
fn frames(stack: &Backtrace) -> String {
    // The standard library offers them only as text: `N: function`, then perhaps `at place`.
    let (text, mut frames) = (stack.to_string(), Vec::<String>::new());
    for line in text.lines().map(str::trim) {
        match (line.strip_prefix("at "), frames.last_mut()) {
            (Some(place), Some(frame)) => write!(frame, " at {place}").unwrap_or(()),
            _ => frames.push(
                line.split_once(": ")
                    .map_or(line, |(_, function)| function)
                    .into(),
            ),
        }
    }
    let is_export = |frame: &String| {
        ["__tgt_", "omp_target_", "llvm_omp_target_"]
            .iter()
            .any(|it| frame.starts_with(it))
    };
    let first = frames
        .iter()
        .rposition(is_export)
        .map_or(0, |export| export + 1);
    frames[first..]
        .iter()
        .map(|frame| format!("\n    in {frame}"))
        .collect()
}
