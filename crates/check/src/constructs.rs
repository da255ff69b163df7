//! Follows what the runtime says of constructs, mappings and allocations.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use crate::abi::{Bytes, Interface, Message};
use crate::blocks::{Ending, Kind, Subject};
use crate::findings::{self, Site};
use crate::host_reads::{self, Wrong};
use crate::kernels::Region;
use crate::record::{Fact, Rule};
use crate::shadow::{ATTACHED, Host, Shadow, UNREAD};
use crate::tags::{CLEAN, UNWRITTEN};
use crate::transfers::{Download, check_length};
use crate::{Checker, lines};

const POINTER_BYTES: usize = size_of::<usize>();
const MAX_NAMED: usize = 3;

/// A construct or a routine that is under way.
#[derive(Default)]
pub struct Construct {
    has_begun: bool,
    place: Option<String>,
    /// The addresses of the mappings that it names.
    uses: BTreeSet<usize>,
    pub unmapped_pointers: Vec<(usize, Option<String>)>,
    downloads: Vec<Download>,
    /// The device and the size that `omp_target_alloc` was given.
    request: Option<(usize, usize)>,
}

fn line_of(place: Bytes) -> Option<String> {
    let place = place.text()?;
    let (file, line) = place.rsplit_once(':')?.0.rsplit_once(':')?;
    Some(lines::short(file, line))
}

/// Clang names the item for a pointer that has no clause `p[:0]`.
fn name_of(variable: Bytes) -> Option<String> {
    variable
        .text()
        .map(|name| name.trim_end_matches("[:0]").into())
}

impl Checker {
    pub fn follow(&mut self, key: u64, message: &Message) {
        let mut construct = self.constructs.remove(&key).unwrap_or_default();
        self.follow_in(&mut construct, message);
        if construct.has_begun || construct.request.is_some() {
            self.constructs.insert(key, construct);
        }
    }

    fn follow_in(&mut self, construct: &mut Construct, message: &Message) {
        match *message {
            Message::Start(interface) => {
                match interface {
                    Interface::OpenMp(transfer) => self.openmp_transfer = Some(transfer),
                    Interface::Offload(transfer) => self.zone_transfer = Some(transfer),
                }
                findings::note(Fact::Started);
            }
            Message::Program { size } => self.kernels.claim_code(size),
            // Another library may get the addresses of its variables.
            Message::Unload => host_reads::revise(|watch| watch.subject.kind != Kind::Declared),
            Message::Allocate {
                address,
                size,
                is_on_gpu,
            } => {
                let kind = if construct.has_begun {
                    Kind::Runtime
                } else {
                    Kind::Plain
                };
                let is_guarded = kind == Kind::Plain
                    && construct.request.is_none()
                    && !self.blocks.simulated.contains(&address);
                let block = self.blocks.add(
                    address..address + size,
                    Subject {
                        kind,
                        variable: None,
                        size,
                        place: None,
                    },
                    is_on_gpu,
                );
                if let Some(transfer) = self.zone_transfer.filter(|_| is_guarded) {
                    block.guard(transfer);
                }
            }
            Message::Free { address } => self.free(address),
            Message::Launch => {
                self.kernels.submitted += 1;
                findings::note(Fact::Launch);
            }
            Message::Copy { to, from, size } => self.copy(to, Some(from), size),
            Message::Fill { to, size } => self.copy(to, None, size),
            Message::Begin { place } if !construct.has_begun => {
                (construct.has_begun, construct.place) = (true, line_of(place));
                findings::note(Fact::OpenMp);
                self.blocks.age_snapshots();
                host_reads::pause();
            }
            Message::End if construct.has_begun => self.end(&mut mem::take(construct)),
            Message::Begin { .. } | Message::End => {}
            Message::Map {
                device,
                address,
                host,
                size,
                variable,
                is_copied,
            } => {
                let subject = Subject {
                    kind: Kind::Mapping,
                    variable: name_of(variable),
                    size,
                    place: construct.place.clone(),
                };
                if !is_copied {
                    check_length(
                        Rule::AllocTooLong,
                        &subject,
                        host,
                        size,
                        construct.place.as_deref(),
                    );
                }
                self.narrow(device, address, subject, Some(host));
                self.blocks.fresh.push(address);
            }
            Message::Declare {
                address,
                host,
                variable,
                value,
            } => self.declare(address, host, variable.text(), value.get()),
            Message::Use { address } => _ = construct.uses.insert(address),
            Message::Release { address } => self.release(construct, address),
            Message::Attach { address } => {
                if let Some((block, offsets)) = self.blocks.holding(address, POINTER_BYTES) {
                    (block
                        .shadow
                        .iter_mut()
                        .flat_map(|it| &mut it.flags[offsets.clone()]))
                    .for_each(|flags| *flags |= ATTACHED);
                }
            }
            Message::Pass { host, variable } => {
                construct.unmapped_pointers.push((host, name_of(variable)))
            }
            Message::Absent { variable } => {
                report_absent(name_of(variable), construct.place.as_deref())
            }
            Message::Transfer {
                address,
                host,
                size,
                is_upload,
            } => {
                construct.downloads.extend(self.transfer(
                    address,
                    host,
                    size,
                    is_upload,
                    construct.place.as_deref(),
                ));
            }
            Message::Kernel { symbol, is_nowait } => {
                let place = construct.place.clone();
                (self.kernels).introduce(symbol.get(), Region { place, is_nowait });
                self.before_kernel(construct);
            }
            Message::Ran => self.after_kernel(construct),
            Message::Ask { device, size } => construct.request = Some((device, size)),
            Message::Done { address } => {
                if let Some((device, size)) = construct.request.take() {
                    self.narrow(
                        device,
                        address,
                        Subject {
                            kind: Kind::Routine,
                            variable: None,
                            size,
                            place: None,
                        },
                        None,
                    );
                }
            }
            Message::Exit => self.exit(),
        }
    }

    /// Says which part of a new block is the program's.
    fn narrow(&mut self, device: usize, address: usize, subject: Subject, host: Option<usize>) {
        let is_simulated = self.blocks.simulated.contains(&address);
        let Some((block, _)) = self.blocks.holding(address, subject.size) else {
            return;
        };
        let size = subject.size;
        (block.range, block.subject) = (address..address + size, Arc::new(subject));
        if is_simulated || host.is_some() {
            block.shadow = Some(Shadow::new(
                size,
                UNWRITTEN,
                host.map(|start| Host::new(start, size)),
            ));
        }
        if !is_simulated {
            block.port = self.openmp_transfer.map(|it| (it, device));
            block.fill_zones();
            if let Some(shadow) = &mut block.shadow {
                (shadow.device, shadow.flags) = (vec![0; size], vec![UNREAD; size]);
            }
            block.compare_device();
        }
    }

    fn declare(&mut self, address: usize, host: usize, variable: Option<String>, value: &[u8]) {
        let size = value.len();
        if !self.blocks.simulated.contains(&address) || size == 0 {
            return;
        }
        // The host may have changed its copy before the image was loaded.
        let host = Host {
            start: host,
            snapshot: value.into(),
            block: None,
            is_fresh: false,
        };
        let mut shadow = Shadow::new(size, CLEAN, Some(host));
        for (word, flags) in value
            .as_chunks()
            .0
            .iter()
            .zip(shadow.flags.chunks_mut(POINTER_BYTES))
        {
            if self.blocks.simulated.contains(&usize::from_ne_bytes(*word)) {
                flags.fill(ATTACHED);
            }
        }
        let subject = Subject {
            kind: Kind::Declared,
            variable,
            size,
            place: None,
        };
        self.blocks
            .add(address..address + size, subject, true)
            .shadow = Some(shadow);
    }

    fn before_kernel(&mut self, construct: &Construct) {
        for &address in &construct.uses {
            if let Some(block) = self
                .blocks
                .near(address)
                .filter(|block| block.port.is_some())
                && let Some(shadow) = &mut block.shadow
            {
                shadow.compare_host(0..block.range.len());
                shadow.unread_result = None;
            }
        }
    }

    fn after_kernel(&mut self, construct: &Construct) {
        let mut addresses = construct.uses.clone();
        // A kernel can reach those through an attached pointer.
        host_reads::revise(|watch| {
            addresses.extend((watch.wrong == Wrong::NewerOnDevice).then_some(watch.block));
            true
        });
        let keys: BTreeSet<_> = addresses
            .iter()
            .filter_map(|&address| self.blocks.key_near(address))
            .collect();
        for key in keys {
            if let Some(block) = self
                .blocks
                .all
                .get_mut(&key)
                .filter(|block| block.port.is_some())
            {
                findings::note(Fact::UnseenKernel);
                block.check_zones(construct.place.as_deref());
                block.compare_device();
                let shadow = block
                    .shadow
                    .as_mut()
                    .filter(|it| it.newly_written.is_some());
                shadow
                    .into_iter()
                    .for_each(|it| it.written_at.clone_from(&construct.place));
                self.blocks.written.insert(key);
            }
        }
    }

    fn finish_downloads(&mut self, construct: &mut Construct) {
        for download in mem::take(&mut construct.downloads) {
            self.arrive(&download, construct.place.as_deref());
        }
    }

    /// Watches the first byte of each block for which a kernel has left the host's copy behind.
    fn watch_results(&mut self) {
        for key in mem::take(&mut self.blocks.written) {
            let Some(block) = self.blocks.all.get_mut(&key) else {
                continue;
            };
            if let Some(offsets) = block.shadow.as_mut().and_then(|it| it.newly_written.take()) {
                block.watch_first_result(offsets);
            }
        }
        host_reads::revise(|watch| {
            let shadow = self
                .blocks
                .near(watch.block)
                .and_then(|block| block.shadow.as_ref());
            watch.wrong != Wrong::NewerOnDevice
                || shadow.is_some_and(|it| {
                    it.outdated_on_host(watch.offset..watch.offset + 1)
                        .is_some()
                })
        });
    }

    fn end(&mut self, construct: &mut Construct) {
        self.finish_downloads(construct);
        self.watch_results();
        self.blocks.age_snapshots();
        host_reads::resume();
    }

    fn release(&mut self, construct: &mut Construct, address: usize) {
        self.finish_downloads(construct);
        if construct.has_begun {
            self.watch_results();
        }
        let Some((block, _)) = self.blocks.holding(address, 1) else {
            return;
        };
        block.check_zones(None);
        block.ending = Some(Ending {
            place: construct.place.clone(),
            after_kernel: self.kernels.started,
        });
        let was_used = block
            .shadow
            .as_ref()
            .is_some_and(|it| it.unread_result.is_none() && !it.was_copied_out);
        host_reads::revise(|watch| {
            if watch.block == address && watch.wrong == Wrong::NewerOnDevice {
                watch.wrong = if was_used {
                    Wrong::UsedOnDevice
                } else {
                    Wrong::LostOnDevice
                };
            }
            true
        });
        let Some(shadow) = block.shadow.take().filter(|it| it.unread_result.is_some()) else {
            return;
        };
        if let Some((offset, _)) = shadow.outdated_on_host(0..block.range.len()) {
            let site = Site {
                code: 0,
                construct: shadow.written_at.as_deref(),
            };
            findings::report(Rule::LostResult, &block.subject, site, |finding| {
                finding.offset = Some(offset as i64);
                let at = findings::at(&finding.construct);
                (
                    format!(
                        "is written by the region{at}, but no later kernel or copy reads the result"
                    ),
                    "If the host needs it, map it `from` or `tofrom`.",
                )
            });
        }
    }

    fn free(&mut self, address: usize) {
        let Some(block) = self
            .blocks
            .all
            .get_mut(&address)
            .filter(|_| self.blocks.simulated.contains(&address))
        else {
            return self.blocks.remove(address);
        };
        // While an earlier launch has yet to start, only a fault tells it from a later one.
        let after_kernel = if self.kernels.started == self.kernels.submitted {
            self.kernels.started
        } else {
            u64::MAX
        };
        block.ending.get_or_insert(Ending {
            place: None,
            after_kernel,
        });
        block.shadow = None;
    }

    fn exit(&mut self) {
        if mem::replace(&mut self.has_exited, true) {
            return;
        }
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for block in self
            .blocks
            .all
            .values()
            .filter(|block| block.ending.is_none())
        {
            block.check_zones(None);
            if block.subject.kind == Kind::Mapping {
                by_place
                    .entry(&block.subject.place)
                    .or_default()
                    .push(&block.subject);
            }
        }
        for mut subjects in by_place.into_values() {
            subjects.sort_by_key(|subject| &subject.variable);
            findings::report(
                Rule::LeftMapped,
                subjects[0],
                Site {
                    code: 0,
                    construct: None,
                },
                |_| {
                    let names: BTreeSet<_> = subjects[1..]
                        .iter()
                        .filter_map(|it| it.variable.as_deref())
                        .collect();
                    let names: String = names
                        .iter()
                        .take(MAX_NAMED)
                        .map(|name| format!(" `{name}`"))
                        .collect();
                    let others = match subjects.len() - 1 {
                        0 => String::new(),
                        count => format!(
                            ", with {count} more from there{}{names}",
                            if names.is_empty() { "" } else { ":" }
                        ),
                    };
                    (
                        format!("is still mapped at exit{others}"),
                        "Add `target exit data`, unless that is meant.",
                    )
                },
            );
        }
    }
}

fn report_absent(variable: Option<String>, construct: Option<&str>) {
    let subject = Subject {
        kind: Kind::Unmapped,
        variable,
        size: 0,
        place: None,
    };
    findings::report(
        Rule::NotMapped,
        &subject,
        Site { code: 0, construct },
        |finding| {
            (
                format!(
                    "is not mapped, so the construct{} does not copy it",
                    findings::at(&finding.construct)
                ),
                "Map it first, and check the bounds of the section.",
            )
        },
    );
}
