//! What is known of each byte of a block. It takes five bytes for each, or six without the
//! interpreter.
//!
//! A byte's twin is the value that it would have if host and device shared one memory.

use std::ops::Range;

use crate::heap::{self, HostBlock};

/// A byte's tag is one of these, or else the origin of its twin.
pub const CLEAN: u16 = 0;
pub const UNWRITTEN: u16 = 1;
/// The host has changed its own copy.
pub const STALE: u16 = 2;
pub const FIRST_ORIGIN: u16 = 3;

/// A kernel has written it since it was last copied.
pub const WRITTEN: u8 = 1;
/// It belongs to an attached pointer, which differs from the host's by design.
pub const ATTACHED: u8 = 2;
/// [`Shadow::device`] does not know its value.
pub const UNREAD: u8 = 4;

pub const CHUNK_BYTES: usize = 4096;

#[derive(Clone, Default)]
struct Chunk {
    /// How many of its bytes are not clean.
    tagged: u32,
    /// The last kernel for which the host's bytes were compared.
    compared_for: u64,
}

pub struct Host {
    pub start: usize,
    /// Its bytes when they were last seen. They stop where the heap's block does.
    pub snapshot: Vec<u8>,
    pub block: Option<HostBlock>,
}

pub struct Shadow {
    tags: Vec<u16>,
    pub twins: Vec<u8>,
    pub flags: Vec<u8>,
    /// Whether any byte has ever been flagged as written.
    has_results: bool,
    chunks: Vec<Chunk>,
    pub host: Option<Host>,
    /// Without the interpreter: the device's bytes when they were last seen.
    pub device: Vec<u8>,
    /// While there are any, the host's bytes change by themselves.
    pub downloads: usize,
    /// The last kernel that wrote it, unless something has read it since.
    pub unread_result: Option<u64>,
    /// What kernels have written since it was last looked at, and where the latest of them is.
    pub newly_written: Option<Range<usize>>,
    pub written_at: Option<String>,
}

/// Does not fault, and does not set off a watchpoint.
pub fn read_host(address: usize, bytes: &mut [u8]) -> bool {
    let local = libc::iovec {
        iov_base: bytes.as_mut_ptr().cast(),
        iov_len: bytes.len(),
    };
    let remote = libc::iovec {
        iov_base: std::ptr::without_provenance_mut(address),
        iov_len: bytes.len(),
    };
    // SAFETY: the system writes only to `bytes`.
    let read = unsafe {
        libc::syscall(
            libc::SYS_process_vm_readv,
            libc::getpid(),
            &local,
            1usize,
            &remote,
            1usize,
            0usize,
        )
    };
    read == bytes.len() as i64
}

impl Host {
    pub fn new(start: usize, size: usize) -> Self {
        let block = heap::block_at(start);
        let mut snapshot = vec![
            0;
            block
                .as_ref()
                .map_or(size, |block| size.min(block.range.end - start))
        ];
        if !read_host(start, &mut snapshot) {
            snapshot = Vec::new();
        }
        Self {
            start,
            snapshot,
            block,
        }
    }

    pub fn is_live(&self) -> bool {
        self.block.as_ref().is_none_or(HostBlock::is_live)
    }
}

impl Shadow {
    pub fn new(size: usize, tag: u16, host: Option<Host>) -> Self {
        let tagged = |start: usize| {
            if tag == CLEAN {
                0
            } else {
                CHUNK_BYTES.min(size - start) as u32
            }
        };
        Self {
            tags: vec![tag; size],
            twins: vec![0; size],
            flags: vec![0; size],
            has_results: false,
            chunks: (0..size)
                .step_by(CHUNK_BYTES)
                .map(|start| Chunk {
                    tagged: tagged(start),
                    compared_for: 0,
                })
                .collect(),
            host,
            device: Vec::new(),
            downloads: 0,
            unread_result: None,
            newly_written: None,
            written_at: None,
        }
    }

    pub fn tags(&self) -> &[u16] {
        &self.tags
    }

    #[inline]
    pub fn set(&mut self, offset: usize, tag: u16, twin: u8) {
        let tagged = &mut self.chunks[offset / CHUNK_BYTES].tagged;
        *tagged = *tagged + u32::from(tag != CLEAN) - u32::from(self.tags[offset] != CLEAN);
        (self.tags[offset], self.twins[offset]) = (tag, twin);
    }

    /// Takes in the host's changes, once for each kernel. Returns whether the bytes, of which there
    /// are at most a chunk's, are all clean.
    #[inline]
    pub fn touch(&mut self, offsets: &Range<usize>, kernel: u64) -> bool {
        let (first, last) = (offsets.start / CHUNK_BYTES, (offsets.end - 1) / CHUNK_BYTES);
        if self.chunks[first].compared_for < kernel || self.chunks[last].compared_for < kernel {
            self.chunks[first..=last]
                .iter_mut()
                .for_each(|chunk| chunk.compared_for = kernel);
            self.compare_host(first * CHUNK_BYTES..(last + 1) * CHUNK_BYTES);
        }
        self.chunks[first].tagged + self.chunks[last].tagged == 0
            || self.tags[offsets.clone()].iter().all(|&tag| tag == CLEAN)
    }

    /// Calls `visit` for each byte of the host's that has changed, with its offset and value.
    pub fn host_changes(
        &mut self,
        offsets: Range<usize>,
        mut visit: impl FnMut(&mut Self, usize, u8),
    ) {
        let Some(mut host) = self.host.take_if(|host| host.is_live()) else {
            return;
        };
        let (mut buffer, end) = ([0; CHUNK_BYTES], offsets.end.min(host.snapshot.len()));
        for start in (offsets.start..end).step_by(CHUNK_BYTES) {
            let known = &mut host.snapshot[start..end.min(start + CHUNK_BYTES)];
            let now = &mut buffer[..known.len()];
            if read_host(host.start + start, now) && now != known {
                for (offset, (&now, &known)) in (start..).zip(now.iter().zip(&*known)) {
                    if now != known && self.flags[offset] & ATTACHED == 0 {
                        visit(self, offset, now);
                    }
                }
                known.copy_from_slice(now);
            }
        }
        self.host = Some(host);
    }

    pub fn compare_host(&mut self, offsets: Range<usize>) {
        if self.downloads == 0 {
            self.host_changes(offsets, |shadow, offset, value| {
                shadow.set(offset, STALE, value);
                shadow.flags[offset] &= !WRITTEN;
            });
        }
    }

    /// After a copy or a fill, which gives the bytes the values that the program wants.
    pub fn overwrite(&mut self, offsets: Range<usize>) {
        self.host_changes(offsets.clone(), |_, _, _| {});
        self.clean(offsets, |_| true);
    }

    /// Forgets kernels' writes, and the tags that are `unwanted`.
    pub fn clean(&mut self, offsets: Range<usize>, unwanted: impl Fn(u16) -> bool) {
        if self.has_results {
            self.flags[offsets.clone()]
                .iter_mut()
                .for_each(|flags| *flags &= !WRITTEN);
        }
        for index in offsets.start / CHUNK_BYTES..offsets.end.div_ceil(CHUNK_BYTES) {
            let part =
                offsets.start.max(index * CHUNK_BYTES)..offsets.end.min((index + 1) * CHUNK_BYTES);
            if self.chunks[index].tagged > 0 {
                let mut cleaned = 0;
                for tag in &mut self.tags[part] {
                    cleaned += u32::from(*tag != CLEAN && unwanted(*tag));
                    *tag = if unwanted(*tag) { CLEAN } else { *tag };
                }
                self.chunks[index].tagged -= cleaned;
            }
        }
    }

    /// The tags of those chunks in a range that have any.
    pub fn tags_in(&self, offsets: Range<usize>) -> impl Iterator<Item = u16> {
        let chunks = offsets.start / CHUNK_BYTES..offsets.end.div_ceil(CHUNK_BYTES);
        chunks
            .filter(|&index| self.chunks[index].tagged > 0)
            .flat_map(move |index| {
                let part = offsets.start.max(index * CHUNK_BYTES)
                    ..offsets.end.min((index + 1) * CHUNK_BYTES);
                self.tags[part].iter().copied()
            })
    }

    pub fn note_written(&mut self, offsets: Range<usize>, kernel: u64) {
        self.flags[offsets.clone()]
            .iter_mut()
            .for_each(|flags| *flags |= WRITTEN);
        let all = self.newly_written.take().unwrap_or(offsets.clone());
        self.newly_written = Some(all.start.min(offsets.start)..all.end.max(offsets.end));
        (self.unread_result, self.has_results) = (Some(kernel), true);
    }

    /// The host's value, if a kernel has given the device's byte another.
    pub fn outdated_on_host(&self, offset: usize) -> Option<u8> {
        let &value = self.host.as_ref()?.snapshot.get(offset)?;
        let is_result =
            self.flags[offset] & (WRITTEN | ATTACHED) == WRITTEN && self.tags[offset] == CLEAN;
        (is_result && self.twins[offset] != value).then_some(value)
    }
}
