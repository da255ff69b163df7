//! The loads, stores and faults of interpreted kernels.

use std::ops::Range;

use crate::blocks::{Block, Blocks, Kind, Subject};
use crate::kernels::{CURRENT, Cause, Kernels, OVERRUN_REMEDY, distance};
use crate::record::Rule;
use crate::shadow::{CHUNK_BYTES, Shadow};
use crate::tags::{CLEAN, STALE, UNWRITTEN};
use crate::watcher::{Accesses, FRESH_BYTE};
use crate::{Checker, findings, heap};

/// How far an access may be from the host's pointer that is blamed for it.
const POINTER_REACH: usize = 1 << 30;

fn verb(is_store: bool) -> &'static str {
    if is_store { "written" } else { "read" }
}

/// Calls `visit` for each run of accesses that go to one block, with their indices.
fn by_block(
    blocks: &mut Blocks,
    addresses: &[usize],
    mut visit: impl FnMut(&mut Block, Range<usize>),
) {
    let mut start = 0;
    while let Some(&address) = addresses.get(start) {
        let mut length = 1;
        if let Some(block) = blocks.near(address) {
            length = addresses[start..]
                .iter()
                .take_while(|it| block.reach.contains(it))
                .count();
            visit(block, start..start + length);
        }
        start += length;
    }
}

impl Block {
    fn offset(&self, address: usize) -> i64 {
        address as i64 - self.range.start as i64
    }

    fn offsets(&self, address: usize, size: usize) -> Option<Range<usize>> {
        let start = address.checked_sub(self.range.start)?;
        (start + size <= self.range.len()).then_some(start..start + size)
    }

    /// Whether the accesses span a short range that is inside the block and clean, as most do.
    fn is_clean(&mut self, addresses: &[usize], size: usize, kernel: u64) -> bool {
        let (lowest, highest) = (addresses.iter())
            .fold((usize::MAX, 0), |(lowest, highest), &it| {
                (lowest.min(it), highest.max(it))
            });
        self.offsets(lowest, highest - lowest + size)
            .is_some_and(|span| {
                let is_clean =
                    |shadow: &mut Shadow| span.len() <= CHUNK_BYTES && shadow.touch(&span, kernel);
                self.shadow.as_mut().is_none_or(is_clean)
            })
    }

    /// Of the byte that lies farthest out.
    fn farthest(&self, address: usize, size: usize) -> i64 {
        self.offset(if address < self.range.start {
            address
        } else {
            address + size - 1
        })
    }

    fn report_overrun(&self, kernels: &Kernels, pc: usize, offset: i64, is_store: bool) {
        findings::report(Rule::Overrun, &self.subject, kernels.site(pc), |finding| {
            finding.offset = Some(offset);
            (
                format!(
                    "is {} {}{}",
                    verb(is_store),
                    distance(offset, self.range.len()),
                    kernels.locate(pc, finding)
                ),
                OVERRUN_REMEDY,
            )
        });
    }

    /// Reports an access by a kernel with this number, if the block was gone when that was launched.
    fn is_gone(
        &self,
        kernels: &Kernels,
        kernel: u64,
        pc: usize,
        address: usize,
        is_store: bool,
    ) -> bool {
        let Some(ending) = self
            .ending
            .as_ref()
            .filter(|ending| kernel > ending.after_kernel)
        else {
            return false;
        };
        findings::report(
            Rule::UseAfterFree,
            &self.subject,
            kernels.site(pc),
            |finding| {
                let (offset, at) = (
                    *finding.offset.insert(self.offset(address)),
                    kernels.locate(pc, finding),
                );
                let (when, remedy) = match self.subject.kind {
                    Kind::Mapping => (
                        "its mapping has ended",
                        "Keep it mapped for as long as its device address is used.",
                    ),
                    _ => (
                        "it was freed",
                        "Free it after the last launch that uses it.",
                    ),
                };
                (
                    format!(
                        "is {} at byte {offset}{at} after {when}{}",
                        verb(is_store),
                        findings::at(&ending.place)
                    ),
                    remedy,
                )
            },
        );
        true
    }
}

impl Checker {
    pub fn load(&mut self, accesses: &mut Accesses) {
        let (kernels, kernel) = (&mut self.kernels, CURRENT.get());
        let (pc, size, addresses) = (accesses.pc, accesses.size, accesses.addresses);
        by_block(&mut self.blocks, addresses, |block, indices| {
            if block.is_gone(kernels, kernel, pc, addresses[indices.start], false) {
                return;
            }
            if let Some(shadow) = &mut block.shadow {
                shadow.unread_result.take_if(|writer| *writer != kernel);
            }
            if block.is_clean(&addresses[indices.clone()], size, kernel) {
                return;
            }
            for index in indices {
                let address = addresses[index];
                let offsets = block.offsets(address, size);
                if offsets.is_some_and(|it| {
                    block
                        .shadow
                        .as_mut()
                        .is_none_or(|shadow| shadow.touch(&it, kernel))
                }) {
                    continue;
                }
                for (at, byte_address) in (index * size..).zip(address..address + size) {
                    // Of the value that the byte is most likely part of.
                    let value_start = byte_address - (byte_address - address) % size.min(8);
                    let (real, offset) = (accesses.bytes[at], block.offset(value_start).max(0));
                    let mut number =
                        |cause, offset| kernels.number(cause, pc, &block.subject, offset);
                    let (origin, twin) = match (block.offsets(byte_address, 1), &block.shadow) {
                        (None, _) if block.subject.kind == Kind::Declared => continue,
                        // A wide load may take in bytes that it never uses.
                        (None, _) => (number(Cause::Outside, block.farthest(address, size)), !real),
                        (Some(_), None) => continue,
                        (Some(Range { start, .. }), Some(shadow)) => {
                            match (shadow.tag(start), shadow.twins[start]) {
                                (UNWRITTEN, _) if real == FRESH_BYTE => {
                                    (number(Cause::Unwritten, offset), 0)
                                }
                                (STALE, twin) if twin != real => {
                                    (number(Cause::Stale, offset), twin)
                                }
                                (CLEAN | UNWRITTEN | STALE, _) => continue,
                                known => known,
                            }
                        }
                    };
                    accesses.set_twin(at, origin, twin);
                }
            }
        });
    }

    pub fn store(&mut self, accesses: &Accesses) {
        let (kernels, kernel, mut written) = (&self.kernels, CURRENT.get(), Vec::new());
        let (pc, size, addresses) = (accesses.pc, accesses.size, accesses.addresses);
        by_block(&mut self.blocks, addresses, |block, indices| {
            if block.is_gone(kernels, kernel, pc, addresses[indices.start], true) {
                return;
            }
            if accesses.has_twins() && block.ending.is_none() {
                block
                    .shadow
                    .get_or_insert_with(|| Shadow::new(block.range.len(), CLEAN, None));
            }
            if block
                .shadow
                .as_ref()
                .is_some_and(|shadow| shadow.host.is_some() && shadow.newly_written.is_none())
            {
                written.push(block.allocation.start);
            }
            if let Some(shadow) = block
                .shadow
                .as_mut()
                .filter(|it| it.unread_result != Some(kernel))
            {
                shadow.written_at = kernels.site(pc).construct.map(String::from);
            }
            let own = &addresses[indices.clone()];
            if !accesses.has_twins()
                && own.windows(2).all(|pair| pair[0] + size == pair[1])
                && own.len() * size <= CHUNK_BYTES
                && let Some(span) = block.offsets(own[0], own.len() * size)
            {
                if let Some(shadow) = &mut block.shadow {
                    let bytes = &accesses.bytes[indices.start * size..indices.end * size];
                    shadow.store(span.start, bytes, kernel);
                }
                return;
            }
            if let Some(shadow) = &block.shadow {
                (own.iter()).for_each(|it| shadow.prefetch(it.wrapping_sub(block.range.start)));
            }
            let is_result = block.subject.kind != Kind::Runtime;
            for index in indices {
                let Some(offsets) = block.offsets(addresses[index], size) else {
                    if block.subject.kind != Kind::Declared {
                        block.report_overrun(
                            kernels,
                            pc,
                            block.farthest(addresses[index], size),
                            true,
                        );
                        // Its red zone would tell the same again.
                        block.port.take_if(|_| block.subject.kind == Kind::Plain);
                    }
                    continue;
                };
                let Some(shadow) = &mut block.shadow else {
                    continue;
                };
                if !accesses.has_twins() {
                    shadow.store(
                        offsets.start,
                        &accesses.bytes[index * size..][..size],
                        kernel,
                    );
                    continue;
                }
                shadow.touch(&offsets, kernel);
                let mut outside = None;
                for (at, offset) in (index * size..).zip(offsets.clone()) {
                    let (origin, twin) = accesses.twin(at);
                    let is_outside = is_result
                        && kernels
                            .origin(origin)
                            .is_some_and(|it| it.cause == Cause::Outside);
                    outside = outside.or(is_outside.then_some(origin));
                    shadow.set(
                        offset,
                        if is_outside { CLEAN } else { origin },
                        if is_outside { accesses.bytes[at] } else { twin },
                    );
                }
                outside.inspect(|&origin| kernels.report_use(origin, "is stored"));
                shadow.note_written(
                    offsets.start,
                    &accesses.bytes[index * size..][..size],
                    kernel,
                );
            }
        });
        self.blocks.written.extend(written);
    }

    pub fn fault(&mut self, pc: usize, address: usize, is_store: bool) {
        let kernels = &self.kernels;
        if let Some(block) = self.blocks.near(address) {
            // The memory has gone, so no kernel can have had a right to it.
            block
                .ending
                .iter_mut()
                .for_each(|ending| ending.after_kernel = 0);
            if !block.is_gone(kernels, CURRENT.get(), pc, address, is_store) {
                block.report_overrun(kernels, pc, block.offset(address), is_store);
            }
            return;
        }
        let mut departed = self.blocks.departed.iter();
        if heap::block_at(address).is_none()
            && let Some(block) = departed.find(|it| it.range.contains(&address))
            && block.is_gone(kernels, CURRENT.get(), pc, address, is_store)
        {
            return;
        }
        let lowest = heap::block_at(address)
            .map_or(address.saturating_sub(POINTER_REACH), |block| {
                block.range.start
            });
        let is_near = |pointer: &usize| (lowest..=address).contains(pointer);
        let passed = self
            .constructs
            .values()
            .flat_map(|construct| &construct.unmapped_pointers);
        let passed = passed
            .filter(|(pointer, _)| is_near(pointer))
            .max_by_key(|(pointer, _)| pointer);
        let holders = self.blocks.all.values().filter_map(|block| {
            let host = block.shadow.as_ref()?.host.as_ref()?;
            let words = host
                .snapshot
                .as_chunks()
                .0
                .iter()
                .map(|&word| usize::from_ne_bytes(word));
            Some((
                words.filter(|word| *word > 0 && is_near(word)).max()?,
                &*block.subject,
            ))
        });
        let holder = holders
            .max_by_key(|&(pointer, _)| pointer)
            .filter(|held| passed.is_none_or(|it| held.0 > it.0));
        let variable = passed.and_then(|(_, variable)| variable.clone());
        let unmapped = Subject {
            kind: Kind::Unmapped,
            variable,
            size: 0,
            place: None,
        };
        findings::report(
            Rule::UnmappedPointer,
            holder.map_or(&unmapped, |it| it.1),
            kernels.site(pc),
            |finding| {
                let (verb, at) = (verb(is_store), kernels.locate(pc, finding));
                finding.offset = holder
                    .map(|it| it.0)
                    .or(passed.map(|it| it.0))
                    .map(|pointer| (address - pointer) as i64);
                match holder {
                    Some(_) => (
                        format!(
                            "holds a pointer that has no counterpart on the device, and what it points to is {verb}{at}"
                        ),
                        "Map what the member points to as well, as in `map(s, s.p[0:n])`.",
                    ),
                    None => (
                        format!(
                            "is {verb}{at} through the address {address:#x}, which has no counterpart on the device"
                        ),
                        match self.openmp_transfer {
                            Some(_) => {
                                "Map what the pointer points to, as in `map(p[0:n])`, or pass device memory."
                            }
                            None => {
                                "Pass memory that is allocated or registered, and check the index."
                            }
                        },
                    ),
                }
            },
        );
    }
}
