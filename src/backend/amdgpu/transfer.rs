//! Blocking copies. A large range of pageable memory is pinned for the time of its copy. Any other
//! goes through pinned chunks, and the CPU fills or empties one while the copy engine works on another.

use std::ptr;
use std::sync::LazyLock;

use super::driver::hsa;
use super::gpu::AmdGpu;
use super::signal::Signal;
use super::stream::{AmdStream, DRAIN_TIME};
use crate::backend::staging::Chunk;
use crate::backend::{Address, Command, Device, Endpoint, Fence, MAX_UPLOAD_BYTES, Place, Stream};
use crate::observe::Operation;
use crate::process::Patience;
use crate::process::lock::Mutex;
use crate::{Result, environment};

/// From this size up, pinning a range costs less than copying it on the CPU.
static PINNED_COPY_BYTES: LazyLock<u64> = LazyLock::new(|| {
    let name = "LIBOMPTARGET_AMDGPU_MAX_ASYNC_COPY_BYTES";
    environment::parse(name, "a number of bytes", environment::number).unwrap_or(1 << 20)
});
/// Where the ranges start that are pinned for a copy.
static PINNED: Mutex<Vec<Address>> = Mutex::new(Vec::new());

/// # Safety
/// As for [`Device::run`].
pub unsafe fn run(gpu: &AmdGpu, command: &Command<'_>) -> Result<()> {
    gpu.check()?;
    let stream = || AmdStream::new(gpu.shared());
    if let (&Command::Copy { to, from, size }, operation) = command.untimed() {
        let copy = Copy {
            to,
            from,
            size,
            operation,
        };
        let is_quick = size <= gpu.staging.small.chunk_size && gpu.driver.has_copy_engines;
        match (to.place, from.place) {
            (Place::Pageable, Place::Device) if is_quick && operation.is_none() => {
                return copy.download_directly(gpu);
            }
            (_, Place::Pageable) => {
                return match Pin::new(gpu, from.address, size) {
                    Some(pin) => copy.between(to, pin.end, stream()),
                    None => copy.upload(&mut stream()),
                };
            }
            (Place::Pageable, _) => {
                return match Pin::new(gpu, to.address, size) {
                    Some(pin) => copy.between(pin.end, from, stream()),
                    None => copy.download(gpu, stream()),
                };
            }
            _ => {}
        }
    }
    // SAFETY: the caller's promise.
    unsafe { (&mut stream() as &mut dyn Stream).run(command) }
}

/// Pageable memory that is pinned while this lives.
struct Pin<'a> {
    gpu: &'a AmdGpu,
    start: Address,
    end: Endpoint,
}

impl<'a> Pin<'a> {
    /// `None` if the range is better staged, or has to be, as read-only memory does.
    fn new(gpu: &'a AmdGpu, start: Address, size: usize) -> Option<Self> {
        // The runtime tells pins apart by their start alone.
        if (size as u64) < *PINNED_COPY_BYTES || gpu.driver.pointer_info(start).is_some() {
            return None;
        }
        let mut pinned = PINNED.lock();
        (!pinned.contains(&start)).then(|| pinned.push(start))?;
        drop(pinned);
        let address = gpu.driver.lock(gpu.agent, start, size);
        let address = address.inspect_err(|_| Self::forget(start)).ok()?;
        let end = Endpoint::new(address, Place::Pinned);
        Some(Self { gpu, start, end })
    }

    fn forget(start: Address) {
        PINNED.lock().retain(|&it| it != start);
    }
}

impl Drop for Pin<'_> {
    fn drop(&mut self) {
        self.gpu.driver.unlock(self.start);
        Self::forget(self.start);
    }
}

/// Made only by [`run`], under its promises.
struct Copy<'a> {
    to: Endpoint,
    from: Endpoint,
    size: usize,
    operation: Option<&'a Operation>,
}

impl Copy<'_> {
    /// The ends are the copy's own, as the GPU reaches them.
    fn between(&self, to: Endpoint, from: Endpoint, mut stream: AmdStream) -> Result<()> {
        let (size, stream) = (self.size, &mut stream as &mut dyn Stream);
        // SAFETY: the promises of `run`.
        unsafe { stream.run(&Command::Copy { to, from, size }.timed(self.operation)) }
    }

    /// For what fits a small chunk. It saves setting up a stream.
    fn download_directly(&self, gpu: &AmdGpu) -> Result<()> {
        let (chunk, done) = (gpu.staging.small.take()?, gpu.signals.take_one()?);
        let (staged, from) = (chunk.address.as_ptr(), self.from.address.as_ptr());
        let (cpu, size) = (gpu.home().cpu, self.size);
        // SAFETY: the promises of `run`. The chunk and the signal are kept until the copy has ended.
        let started = unsafe {
            (gpu.driver.hsa_signal_silent_store_relaxed)(done.handle, 1);
            hsa!(
                gpu.driver,
                hsa_amd_memory_async_copy(
                    staged,
                    cpu,
                    from,
                    gpu.agent,
                    size,
                    0,
                    ptr::null(),
                    done.handle
                )
            )
        };
        if let Err(error) = started {
            done.force_done();
            return Err(error);
        }
        done.spin();
        if !done.is_done()
            && let Err(error) = await_copy(gpu, &done)
        {
            gpu.abandon((chunk, done));
            return Err(error);
        }
        // SAFETY: the chunk holds the bytes, and the caller keeps the target valid.
        unsafe { (self.to.address.as_ptr()).copy_from_nonoverlapping(staged, size) };
        gpu.staging.small.give_back(chunk);
        gpu.signals.give_back([done].into_iter());
        Ok(())
    }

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

/// A lost GPU's engines get some time, since the program may free the source afterwards.
#[cold]
fn await_copy(gpu: &AmdGpu, done: &Signal) -> Result<()> {
    let patience = Patience::start();
    while !done.is_done() {
        if !gpu.can_still_copy() || patience.elapsed() > DRAIN_TIME {
            gpu.check()?;
        }
        if patience.pause() {
            done.spin();
        }
    }
    Ok(())
}
