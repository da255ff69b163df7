//! The interpreted kernels: their code, and where their twins came from.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use object::{Object, ObjectSymbol};

use crate::blocks::Subject;
use crate::findings::{self, Site};
use crate::lines;
use crate::record::{Fact, Finding, Rule};
use crate::tags::FIRST_ORIGIN;
use crate::watcher::COMPUTED;

thread_local! {
    /// The number of the kernel that this thread interprets. They count from 1.
    pub static CURRENT: Cell<u64> = const { Cell::new(0) };
    /// That kernel's index in [`Kernels::regions`], if it is a region's.
    static REGION: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Code {
    end: usize,
    image: Arc<[u8]>,
    /// The kernels' symbols, by the offsets of their descriptors.
    symbols: BTreeMap<usize, Vec<u8>>,
    /// The runtime's own kernels only copy and fill.
    is_programs: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Outside,
    Unwritten,
    Stale,
}

#[derive(Clone, Default)]
pub struct Region {
    pub place: Option<String>,
    pub is_nowait: bool,
}

/// A load that gave a twin.
pub struct Origin {
    pub cause: Cause,
    subject: Arc<Subject>,
    offset: i64,
    pc: usize,
    region: Region,
}

#[derive(Default)]
pub struct Kernels {
    /// By its start.
    code: BTreeMap<usize, Code>,
    pub submitted: u64,
    pub started: u64,
    regions: Vec<Region>,
    /// By the symbols of their kernels.
    region_indices: BTreeMap<Vec<u8>, usize>,
    origins: Vec<Origin>,
    /// By the cause, the instruction, and the variable with the place of its mapping.
    numbers: BTreeMap<(Cause, usize, Option<String>, Option<String>), u16>,
    /// The last that was asked for, with the address of its subject.
    latest: Option<((Cause, usize, usize), u16)>,
}

/// As in "8 bytes past its end". `offset` is that of the byte farthest out.
pub fn distance(offset: i64, size: usize) -> String {
    let (bytes, side) = if offset < 0 {
        (-offset, "before its start")
    } else {
        (offset + 1 - size as i64, "past its end")
    };
    format!("{bytes} byte{} {side}", if bytes == 1 { "" } else { "s" })
}

pub const OVERRUN_REMEDY: &str = "Correct the index, or the size that is mapped or allocated.";

fn symbols_of(image: &[u8]) -> Option<BTreeMap<usize, Vec<u8>>> {
    let file = object::File::parse(image).ok()?;
    let kernels = file.dynamic_symbols().filter_map(|symbol| {
        let name = symbol.name_bytes().ok()?.strip_suffix(b".kd")?;
        Some((symbol.address() as usize, name.into()))
    });
    Some(kernels.collect())
}

impl Kernels {
    pub fn add_code(&mut self, image: &[u8], range: Range<usize>) {
        self.code.insert(
            range.start,
            Code {
                end: range.end,
                image: image.into(),
                symbols: symbols_of(image).unwrap_or_default(),
                is_programs: false,
            },
        );
    }

    pub fn claim_code(&mut self, size: usize) {
        if let Some(code) = self
            .code
            .values_mut()
            .rfind(|code| !code.is_programs && code.image.len() == size)
        {
            code.is_programs = true;
        }
    }

    fn code_at(&self, address: usize) -> Option<(usize, &Code)> {
        let (&start, code) = self.code.range(..=address).next_back()?;
        (address < code.end && code.is_programs).then_some((start, code))
    }

    /// Says whose kernel has this symbol.
    pub fn introduce(&mut self, symbol: &[u8], region: Region) {
        let index = *(self.region_indices.entry(symbol.into())).or_insert(self.regions.len());
        match self.regions.get_mut(index) {
            Some(known) => *known = region,
            None => self.regions.push(region),
        }
    }

    /// Returns whether the kernel is the program's.
    pub fn start(&mut self, kernel_object: usize) -> bool {
        let Some((start, code)) = self.code_at(kernel_object) else {
            return false;
        };
        let symbol = code.symbols.get(&(kernel_object - start));
        REGION.set(symbol.and_then(|it| self.region_indices.get(it).copied()));
        self.started += 1;
        CURRENT.set(self.started);
        findings::note(Fact::InterpretedKernel);
        true
    }

    /// That of the kernel that this thread interprets.
    fn region(&self) -> Option<&Region> {
        self.regions.get(REGION.get()?)
    }

    pub fn site(&self, pc: usize) -> Site<'_> {
        Site {
            code: pc,
            construct: self.region().and_then(|it| it.place.as_deref()),
        }
    }

    /// Fills in the line of an access, and words it. Optimised code may have none, or the loop's.
    pub fn locate(&self, pc: usize, finding: &mut Finding) -> String {
        finding.accessed_at = self
            .code_at(pc)
            .and_then(|(start, code)| lines::in_image(&code.image, pc - start));
        if finding.accessed_at.is_none() && finding.construct.is_none() {
            findings::note(Fact::NoNames);
        }
        let at = findings::at(&finding.accessed_at);
        match &finding.construct {
            Some(place) if finding.construct != finding.accessed_at => {
                format!("{at} in the region at {place}")
            }
            _ if at.is_empty() => " by a kernel".into(),
            _ => at,
        }
    }

    /// The number for a load's twins, or 0 if there are no more numbers.
    pub fn number(&mut self, cause: Cause, pc: usize, subject: &Arc<Subject>, offset: i64) -> u16 {
        let short_key = (cause, pc, Arc::as_ptr(subject).addr());
        if let Some((_, number)) = self.latest.filter(|latest| latest.0 == short_key) {
            return number;
        }
        let (key, next) = (
            (cause, pc, subject.variable.clone(), subject.place.clone()),
            self.origins.len() as u16 + FIRST_ORIGIN,
        );
        if next == COMPUTED && !self.numbers.contains_key(&key) {
            findings::note(Fact::TooManyOrigins);
            return 0;
        }
        let region = self.region().cloned().unwrap_or_default();
        let number = *self.numbers.entry(key).or_insert_with(|| {
            self.origins.push(Origin {
                cause,
                subject: Arc::clone(subject),
                offset,
                pc,
                region,
            });
            next
        });
        self.latest = Some((short_key, number));
        number
    }

    pub fn origin(&self, number: u16) -> Option<&Origin> {
        self.origins
            .get((number & !COMPUTED).checked_sub(FIRST_ORIGIN)? as usize)
    }

    /// A twin has made a difference.
    pub fn report_use(&self, number: u16, effect: &str) {
        let Some(&Origin {
            cause,
            ref subject,
            offset,
            pc,
            ref region,
        }) = self.origin(number)
        else {
            return;
        };
        let rule = match cause {
            Cause::Outside => Rule::Overrun,
            Cause::Unwritten => Rule::UnwrittenRead,
            // The host may be refilling its buffer for the next region.
            Cause::Stale if region.is_nowait => Rule::StaleInNowait,
            Cause::Stale => Rule::StaleOnDevice,
        };
        findings::report(
            rule,
            subject,
            Site {
                code: pc,
                construct: region.place.as_deref(),
            },
            |finding| {
                finding.offset = Some(offset);
                let at = self.locate(pc, finding);
                match cause {
                    Cause::Outside => (
                        format!(
                            "is read {}{at}, and the value {effect}",
                            distance(offset, subject.size)
                        ),
                        OVERRUN_REMEDY,
                    ),
                    Cause::Unwritten => (
                        format!(
                            "is read at byte {offset}{at} before anything has written the device's copy, and the value {effect}"
                        ),
                        "Map it `to` or `tofrom`, or give it a value on the device first.",
                    ),
                    Cause::Stale => (
                        format!(
                            "is read at byte {offset}{at} after the host has changed only its own copy, and the old value {effect}"
                        ),
                        "Add `target update to` after the host's change.",
                    ),
                }
            },
        );
    }
}
