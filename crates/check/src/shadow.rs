//! What is known of each byte of a block. Of its tables, only the snapshot is always written.
//!
//! A byte's twin is the value that it would have if host and device shared one memory.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use crate::bits::Bits;
use crate::heap::{self, HostBlock};
use crate::tags::{CLEAN, STALE, Tags};

/// It belongs to an attached pointer, which differs from the host's by design.
pub const ATTACHED: u8 = 1;
/// [`Shadow::device`] does not know its value.
pub const UNREAD: u8 = 2;

pub const CHUNK_BYTES: usize = 4096;
/// How many are read from the host at once.
const CHUNKS_PER_READ: usize = 16;

#[derive(Clone)]
struct Chunk {
    tags: Tags,
    /// The last kernel for which the host's bytes were compared.
    compared_for: u64,
}

pub struct Host {
    pub start: usize,
    /// Its bytes when they were last seen. They stop where the heap's block does.
    pub snapshot: Vec<u8>,
    pub block: Option<HostBlock>,
    /// No construct has begun or ended since the snapshot, so only a race could have outdated it.
    pub is_fresh: bool,
}

pub struct Shadow {
    /// They count only where the tag is [`STALE`] or an origin.
    pub twins: Vec<u8>,
    pub flags: Vec<u8>,
    /// Those to which a kernel has given another value than the host's, since they were last copied.
    results: Bits,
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
    pub was_copied_out: bool,
    /// The result that was last given to a watchpoint.
    pub watched: Option<usize>,
}

/// Does not fault, and does not set off a watchpoint.
pub fn read_host(address: usize, bytes: &mut [u8]) -> bool {
    // The child of a fork is not checked.
    static PROCESS: LazyLock<u32> = LazyLock::new(std::process::id);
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
            *PROCESS,
            &local,
            1usize,
            &remote,
            1usize,
            0usize,
        )
    };
    read == bytes.len() as i64
}

/// The chunks that a range reaches, each with its part of the range.
#[inline]
fn parts(offsets: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let indices = offsets.start / CHUNK_BYTES..offsets.end.div_ceil(CHUNK_BYTES);
    let parts = indices.map(move |index| {
        let start = index * CHUNK_BYTES;
        let end = CHUNK_BYTES.min(offsets.end - start);
        (index, offsets.start.saturating_sub(start)..end)
    });
    parts.filter(|(_, part)| !part.is_empty())
}

/// Faulting in a large snapshot page by page takes as long as a kernel's pass over it.
fn prefer_huge_pages(bytes: &mut [u8]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE_BYTES);
    if let Some(aligned) = bytes
        .get_mut(skipped..)
        .filter(|it| it.len() >= HUGE_PAGE_BYTES)
    {
        let length = aligned.len() - aligned.len() % HUGE_PAGE_BYTES;
        // SAFETY: the pages are within `bytes`, and the advice changes none of them.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), length, libc::MADV_HUGEPAGE) };
    }
}

impl Host {
    pub fn new(start: usize, size: usize) -> Self {
        let block = heap::block_at(start);
        let length = block
            .as_ref()
            .map_or(size, |block| size.min(block.range.end - start));
        let mut snapshot = vec![0; length];
        prefer_huge_pages(&mut snapshot);
        if !read_host(start, &mut snapshot) {
            snapshot = Vec::new();
        }
        Self {
            start,
            snapshot,
            block,
            is_fresh: true,
        }
    }

    pub fn is_live(&self) -> bool {
        self.block.as_ref().is_none_or(HostBlock::is_live)
    }
}

impl Shadow {
    pub fn new(size: usize, tag: u16, host: Option<Host>) -> Self {
        let chunk = Chunk {
            tags: Tags::Same(tag),
            compared_for: 0,
        };
        Self {
            twins: vec![0; size],
            flags: vec![0; size],
            results: Bits::new(size),
            chunks: vec![chunk; size.div_ceil(CHUNK_BYTES)],
            host,
            device: Vec::new(),
            downloads: 0,
            unread_result: None,
            newly_written: None,
            written_at: None,
            was_copied_out: false,
            watched: None,
        }
    }

    #[inline]
    pub fn tag(&self, offset: usize) -> u16 {
        (self.chunks[offset / CHUNK_BYTES].tags).get(offset % CHUNK_BYTES)
    }

    /// Each tag in a range, at least once.
    pub fn tags_in(&self, offsets: Range<usize>) -> impl Iterator<Item = u16> {
        parts(offsets).flat_map(|(index, part)| self.chunks[index].tags.among(part).iter().copied())
    }

    #[inline]
    pub fn change_tags(&mut self, offsets: Range<usize>, change: impl Fn(u16) -> u16) {
        for (index, part) in parts(offsets) {
            let size = CHUNK_BYTES.min(self.twins.len() - index * CHUNK_BYTES);
            self.chunks[index].tags.change(size, part, &change);
        }
    }

    #[inline]
    pub fn set(&mut self, offset: usize, tag: u16, twin: u8) {
        self.change_tags(offset..offset + 1, |_| tag);
        self.twins[offset] = twin;
    }

    /// Takes in the host's changes, once for each kernel. Returns whether the bytes, of which there
    /// are at most a chunk's, are all clean.
    #[inline(always)]
    pub fn touch(&mut self, offsets: &Range<usize>, kernel: u64) -> bool {
        let is_ready = |offset: usize| {
            let chunk = &self.chunks[offset / CHUNK_BYTES];
            chunk.compared_for >= kernel && chunk.tags.is_clean()
        };
        is_ready(offsets.start) && is_ready(offsets.end - 1) || self.touch_slowly(offsets, kernel)
    }

    fn touch_slowly(&mut self, offsets: &Range<usize>, kernel: u64) -> bool {
        for index in [offsets.start, offsets.end - 1].map(|offset| offset / CHUNK_BYTES) {
            if self.chunks[index].compared_for < kernel {
                self.compare_from(index, kernel);
            }
        }
        self.tags_in(offsets.clone()).all(|tag| tag == CLEAN)
    }

    /// Reads ahead for a kernel that has come from the chunk before.
    #[cold]
    fn compare_from(&mut self, first: usize, kernel: u64) {
        let is_streaming = first > 0 && self.chunks[first - 1].compared_for == kernel;
        let ahead = self.chunks[first..].iter_mut();
        let count = (ahead.take(if is_streaming { CHUNKS_PER_READ } else { 1 }))
            .take_while(|chunk| chunk.compared_for < kernel)
            .map(|chunk| chunk.compared_for = kernel)
            .count();
        self.compare_host(first * CHUNK_BYTES..(first + count) * CHUNK_BYTES);
    }

    /// Calls `visit` for each byte of the host's that has changed, with its offset and value. A
    /// break skips the rest of that chunk's.
    pub fn host_changes(
        &mut self,
        offsets: Range<usize>,
        mut visit: impl FnMut(&mut Self, usize, u8) -> ControlFlow<()>,
    ) {
        let Some(mut host) = self.host.take_if(|host| host.is_live()) else {
            return;
        };
        let offsets = offsets.start..offsets.end.min(host.snapshot.len());
        let (mut buffer, mut read) = (
            vec![0; offsets.len().min(CHUNKS_PER_READ * CHUNK_BYTES)],
            0..0,
        );
        for (index, part) in parts(offsets.clone()) {
            let part = index * CHUNK_BYTES + part.start..index * CHUNK_BYTES + part.end;
            if part.end > read.end {
                // The program may have unmapped some of the pages since.
                let ends = [offsets.end.min(part.start + buffer.len()), part.end];
                let is_read = |&end: &usize| {
                    read_host(host.start + part.start, &mut buffer[..end - part.start])
                };
                let Some(end) = ends.into_iter().find(is_read) else {
                    continue;
                };
                read = part.start..end;
            }
            let now = &buffer[part.start - read.start..][..part.len()];
            let known = &mut host.snapshot[part.clone()];
            if now != known {
                let _ = (part.zip(now).zip(&*known)).try_for_each(|((offset, &now), &known)| {
                    match now != known && self.flags[offset] & ATTACHED == 0 {
                        true => visit(self, offset, now),
                        false => ControlFlow::Continue(()),
                    }
                });
                known.copy_from_slice(now);
            }
        }
        self.host = Some(host);
    }

    fn is_fresh(&self) -> bool {
        self.host.as_ref().is_some_and(|host| host.is_fresh)
    }

    pub fn compare_host(&mut self, offsets: Range<usize>) {
        if self.downloads == 0 && !self.is_fresh() {
            self.host_changes(offsets, |shadow, offset, value| {
                shadow.set(offset, STALE, value);
                shadow.results.clear(offset..offset + 1);
                ControlFlow::Continue(())
            });
        }
    }

    /// Takes in what a download has brought. Returns the first byte that it has changed, and the
    /// first that the host had changed itself, each with its offset.
    pub fn take_download(&mut self, offsets: Range<usize>) -> [Option<(usize, u8)>; 2] {
        let (mut changed, mut overwritten) = (None, None);
        self.host_changes(offsets.clone(), |shadow, offset, value| {
            changed = changed.or(Some((offset, value)));
            overwritten = overwritten.or((shadow.tag(offset) == STALE).then_some((offset, value)));
            match shadow.chunks[offset / CHUNK_BYTES].tags {
                Tags::Mixed { .. } if overwritten.is_none() => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        });
        self.clean(offsets, |tag| tag == STALE);
        [changed, overwritten]
    }

    /// After a copy or a fill, which gives the bytes the values that the program wants.
    pub fn overwrite(&mut self, offsets: Range<usize>) {
        if !self.is_fresh() {
            self.host_changes(offsets.clone(), |_, _, _| ControlFlow::Break(()));
        }
        self.clean(offsets, |_| true);
    }

    /// Forgets kernels' writes, and the tags that are `unwanted`.
    fn clean(&mut self, offsets: Range<usize>, unwanted: impl Fn(u16) -> bool) {
        self.results.clear(offsets.clone());
        self.change_tags(offsets, |tag| if unwanted(tag) { CLEAN } else { tag });
    }

    /// Lets the cache misses of scattered stores overlap.
    #[inline]
    pub fn prefetch(&self, offset: usize) {
        if let Some(byte) = self.host.as_ref().and_then(|it| it.snapshot.get(offset)) {
            // SAFETY: every x86-64 processor has SSE.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(byte).cast()) };
        }
    }

    /// A kernel stores at most a chunk's bytes, none of which has a twin.
    #[inline(always)]
    pub fn store(&mut self, start: usize, bytes: &[u8], kernel: u64) {
        let offsets = start..start + bytes.len();
        if !self.touch(&offsets, kernel) {
            self.change_tags(offsets.clone(), |_| CLEAN);
        }
        self.note_written(start, bytes, kernel);
    }

    #[inline(always)]
    pub fn note_written(&mut self, start: usize, bytes: &[u8], kernel: u64) {
        let on_host = self.host.as_ref().and_then(|it| it.snapshot.get(start..));
        let on_host = on_host.unwrap_or_default();
        let known = bytes.len().min(on_host.len());
        (self.results).mark_differences(start, &bytes[..known], &on_host[..known]);
        let all = self.newly_written.take().unwrap_or(start..start);
        self.newly_written = Some(all.start.min(start)..all.end.max(start + bytes.len()));
        self.unread_result = Some(kernel);
    }

    /// The first byte in a range that a kernel has changed on the device alone, with the host's value.
    pub fn outdated_on_host(&self, offsets: Range<usize>) -> Option<(usize, u8)> {
        let is_result =
            |&offset: &usize| self.flags[offset] & ATTACHED == 0 && self.tag(offset) == CLEAN;
        let offset = self.results.ones(offsets).find(is_result)?;
        Some((offset, self.host.as_ref()?.snapshot[offset]))
    }
}
