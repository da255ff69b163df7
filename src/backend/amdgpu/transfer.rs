//! Blocking copies. Pageable memory goes through pinned chunks, and the CPU fills or empties one
//! while the copy engine works on another.

use std::sync::Arc;

use super::arena::Chunk;
use super::gpu::AmdGpu;
use super::stream::AmdStream;
use crate::Result;
use crate::backend::{Address, Command, Endpoint, Gpu, MAX_UPLOAD_BYTES, Place, Stream, run_now};

pub fn copy_now(gpu: &Arc<AmdGpu>, to: Endpoint, from: Endpoint, size: usize) -> Result<()> {
    gpu.check()?;
    let mut stream = AmdStream::new(Arc::clone(gpu));
    match (to.place, from.place) {
        (_, Place::Pageable) => upload(&mut stream, to.address, from.address, size),
        (Place::Pageable, _) => download(gpu, stream, to.address, from, size),
        _ => run_now(&mut stream, &Command::Copy { to, from, size }),
    }
}

fn upload(stream: &mut dyn Stream, to: Address, from: Address, size: usize) -> Result<()> {
    // SAFETY: the address vouches for this range of host memory.
    let source = unsafe { from.bytes(size) };
    for (index, piece) in source.chunks(MAX_UPLOAD_BYTES).enumerate() {
        let command = Command::Upload(to.offset(index * MAX_UPLOAD_BYTES), piece);
        stream.submit_when_ready(index as u64, &command)?;
    }
    stream.finish(u64::MAX)
}

fn download(
    gpu: &AmdGpu,
    mut stream: AmdStream,
    to: Address,
    from: Endpoint,
    size: usize,
) -> Result<()> {
    let is_small = size <= gpu.small_chunks.chunk_size;
    let pool = if is_small {
        &gpu.small_chunks
    } else {
        &gpu.large_chunks
    };
    let count = size.div_ceil(pool.chunk_size).min(2);
    let chunks = (0..count)
        .map(|_| pool.take())
        .collect::<Result<Vec<_>>>()?;
    let result = download_through(&mut stream, &chunks, pool.chunk_size, to, from, size);
    drop(stream);
    match gpu.check() {
        Ok(()) => chunks.into_iter().for_each(|chunk| pool.give_back(chunk)),
        Err(_) => gpu.abandon(chunks),
    }
    result
}

fn download_through(
    stream: &mut dyn Stream,
    chunks: &[Chunk],
    chunk_size: usize,
    to: Address,
    from: Endpoint,
    size: usize,
) -> Result<()> {
    let piece = |index: usize| {
        let offset = index * chunk_size;
        (
            chunks[index % chunks.len()].address,
            offset,
            chunk_size.min(size - offset),
        )
    };
    let count = size.div_ceil(chunk_size);
    for index in 0..=count {
        if index < count {
            let (staged, offset, size) = piece(index);
            let (to, from) = (Endpoint::new(staged, Place::Pinned), from.offset(offset));
            stream.submit_when_ready(index as u64, &Command::Copy { to, from, size })?;
        }
        if let Some(previous) = index.checked_sub(1) {
            stream.finish(previous as u64)?;
            let (staged, offset, size) = piece(previous);
            // SAFETY: the chunk holds this piece, and `to` vouches for the whole range.
            unsafe {
                to.offset(offset)
                    .as_ptr()
                    .copy_from_nonoverlapping(staged.as_ptr(), size)
            };
        }
    }
    Ok(())
}
