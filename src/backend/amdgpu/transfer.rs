//! Blocking copies. Pageable memory goes through pinned chunks, and the CPU fills or empties one
//! while the copy engine works on another.

use std::sync::Arc;

use super::gpu::AmdGpu;
use super::stream::AmdStream;
use crate::Result;
use crate::backend::staging::Chunk;
use crate::backend::{Command, Device, Endpoint, MAX_UPLOAD_BYTES, Place, Stream};
use crate::observe::Operation;

/// # Safety
/// As for [`Device::run`].
pub unsafe fn run(gpu: &Arc<AmdGpu>, command: &Command<'_>) -> Result<()> {
    gpu.check()?;
    let mut stream = AmdStream::new(Arc::clone(gpu));
    if let (&Command::Copy { to, from, size }, operation) = command.untimed() {
        let copy = Copy {
            to,
            from,
            size,
            operation,
        };
        match (to.place, from.place) {
            (_, Place::Pageable) => return copy.upload(&mut stream),
            (Place::Pageable, _) => return copy.download(gpu, stream),
            _ => {}
        }
    }
    // SAFETY: the caller's promise.
    unsafe { (&mut stream as &mut dyn Stream).run(command) }
}

/// Made only by [`run`], under its promises.
struct Copy<'a> {
    to: Endpoint,
    from: Endpoint,
    size: usize,
    operation: Option<&'a Operation>,
}

impl Copy<'_> {
    fn submit_piece(
        &self,
        stream: &mut dyn Stream,
        index: usize,
        count: usize,
        command: &Command<'_>,
    ) -> Result<()> {
        let part = self
            .operation
            .and_then(|whole| whole.part(index == 0, index + 1 == count));
        // SAFETY: each piece lies in the copy's ranges or in a chunk, and is waited for.
        unsafe { stream.submit_when_ready(index as u64, &command.timed(part.as_ref())) }
    }

    fn upload(&self, stream: &mut dyn Stream) -> Result<()> {
        // SAFETY: it is a range of host memory that the caller keeps valid.
        let pieces = unsafe { self.from.address.bytes(self.size) }.chunks(MAX_UPLOAD_BYTES);
        let count = pieces.len();
        for (index, piece) in pieces.enumerate() {
            let to = self.to.address.offset(index * MAX_UPLOAD_BYTES);
            self.submit_piece(stream, index, count, &Command::Upload(to, piece))?;
        }
        stream.finish(u64::MAX)
    }

    fn download(&self, gpu: &AmdGpu, mut stream: AmdStream) -> Result<()> {
        let is_small = self.size <= gpu.staging.small.chunk_size;
        let pool = if is_small {
            &gpu.staging.small
        } else {
            &gpu.staging.large
        };
        let count = self.size.div_ceil(pool.chunk_size).min(2);
        let chunks = (0..count)
            .map(|_| pool.take())
            .collect::<Result<Vec<_>>>()?;
        let result = self.download_through(&mut stream, &chunks, pool.chunk_size);
        drop(stream);
        match gpu.check() {
            Ok(()) => chunks.into_iter().for_each(|chunk| pool.give_back(chunk)),
            Err(_) => gpu.abandon(chunks),
        }
        result
    }

    fn download_through(
        &self,
        stream: &mut dyn Stream,
        chunks: &[Chunk],
        chunk_size: usize,
    ) -> Result<()> {
        let piece = |index: usize| {
            let offset = index * chunk_size;
            (
                chunks[index % chunks.len()].address,
                offset,
                chunk_size.min(self.size - offset),
            )
        };
        let count = self.size.div_ceil(chunk_size);
        for index in 0..=count {
            if index < count {
                let (staged, offset, size) = piece(index);
                let (to, from) = (
                    Endpoint::new(staged, Place::Pinned),
                    self.from.offset(offset),
                );
                self.submit_piece(stream, index, count, &Command::Copy { to, from, size })?;
            }
            if let Some(previous) = index.checked_sub(1) {
                stream.finish(previous as u64)?;
                let (staged, offset, size) = piece(previous);
                let to = self.to.address.offset(offset).as_ptr();
                // SAFETY: the chunk holds this piece, and the caller keeps the target valid.
                unsafe { to.copy_from_nonoverlapping(staged.as_ptr(), size) };
            }
        }
        Ok(())
    }
}
