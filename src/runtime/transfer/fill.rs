//! Fills memory with a pattern of any size.
//!
//! A GPU gets a few repeats uploaded, and doubles them with copies. That keeps queue order without
//! the host, and needs no kernel of ours. A driver that can repeat a short pattern does so itself.

use std::sync::Arc;

use super::location::Location;
use crate::Result;
use crate::backend::{Address, Command, Endpoint, MAX_UPLOAD_BYTES, Pattern, Place};
use crate::error::ensure;
use crate::observe::{self, Kind, Operation, Topics};
use crate::runtime::device::Device;
use crate::runtime::memory::address_space;
use crate::runtime::queue::Queue;

/// How many bytes of repeats are made on the host.
const SEED_BYTES: usize = 2048;
/// How much the host copies at a time: little enough to stay in its cache.
const HOST_STRIDE_BYTES: usize = 64 << 10;

/// Repeats `pattern` over `size` bytes: in queue order, or without a queue before returning. The
/// pattern is read before this returns.
///
/// # Safety
/// As for the target of a copy.
pub unsafe fn fill(queue: Option<&Queue>, to: Address, pattern: &[u8], size: usize) -> Result<()> {
    ensure!(
        !pattern.is_empty(),
        InvalidSize,
        "the pattern is empty: its size is 0"
    );
    ensure!(
        size.is_multiple_of(pattern.len()),
        InvalidSize,
        "{size} bytes are no multiple of the pattern's {}",
        pattern.len()
    );
    if size == 0 {
        return queue.map_or(Ok(()), Queue::check);
    }
    let mut owner = None;
    let to = locate(to, size, queue.map(Queue::device), &mut owner)?;
    let operation = observe::wants(Topics::OTHER_WORK)
        .then(|| observe(queue, &to, size))
        .flatten();
    let Some(queue) = queue else {
        // SAFETY: the caller's promise.
        return unsafe { fill_now(&to, pattern, size, operation.as_ref()) };
    };
    match to
        .seen_from(queue.device(), size)
        .filter(|end| end.place == Place::Device)
    {
        // SAFETY: the caller's promise.
        Some(to) => unsafe { enqueue_on_device(queue, to, pattern, size, operation.as_ref()) },
        None => {
            let (saved, pattern) = (to.save(), pattern.to_vec());
            // SAFETY: the caller's promise.
            let work =
                move || unsafe { fill_now(&saved.get(), &pattern, size, operation.as_ref()) };
            queue.write_on_host(&to, size, work)
        }
    }
}

#[cold]
fn observe(queue: Option<&Queue>, to: &Location<'_>, size: usize) -> Option<Operation> {
    let kind = Kind::Fill {
        to: to.address.get(),
        bytes: size as u64,
    };
    if let Some(queue) = queue {
        return queue.observe(kind);
    }
    // Host memory counts for the host device or, if that has not started, for any.
    let host = || {
        let devices = address_space::lock().devices();
        devices.into_iter().min_by_key(|device| !device.is_host())
    };
    Operation::submit(to.remote.cloned().or_else(host)?.label, None, kind)
}

/// No device is named for a fill, so drivers are asked about memory that the runtime does not know.
fn locate<'a>(
    address: Address,
    size: usize,
    likely: Option<&'a Arc<Device>>,
    other: &'a mut Option<Arc<Device>>,
) -> Result<Location<'a>> {
    if let Some(region) = address_space::check_range(address, size)? {
        return Location::known(address, &region, likely, other);
    }
    let devices = address_space::lock().devices();
    *other = devices
        .into_iter()
        .find(|device| device.backend.owns(address));
    // Some drivers do not take pageable memory, even where kernels can reach it.
    let accesses = |device: &&Arc<Device>| {
        device.capabilities.has_own_memory
            && device.can_access(address)
            && device.backend.may_write(address)
    };
    let remote = other.as_ref().or_else(|| likely.filter(accesses));
    ensure!(
        remote.is_some() || (address.is_mapped() && address.offset(size - 1).is_mapped()),
        InvalidArgument,
        "the {size} bytes at {address:?} are not memory of the host or of a device; have they been freed?"
    );
    Ok(Location::foreign(address, remote))
}

/// The copies, as target offset and size, that spread the first `filled` bytes over `size`.
fn spread(mut filled: usize, size: usize, longest: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut stride = filled;
    std::iter::from_fn(move || {
        let copy = (filled, stride.min(size - filled));
        filled += copy.1;
        if filled <= longest {
            stride = filled;
        }
        (copy.1 > 0).then_some(copy)
    })
}

fn seed(pattern: &[u8], size: usize) -> Vec<u8> {
    pattern.repeat((size.min(SEED_BYTES) / pattern.len()).max(1))
}

/// # Safety
/// As for [`fill`].
unsafe fn enqueue_on_device(
    queue: &Queue,
    to: Endpoint,
    pattern: &[u8],
    size: usize,
    operation: Option<&Operation>,
) -> Result<()> {
    if queue
        .device()
        .capabilities
        .fill_patterns
        .contains(&pattern.len())
        && to.address.get().is_multiple_of(pattern.len())
        && let Some(pattern) = Pattern::of(pattern)
    {
        let to = to.address;
        // SAFETY: the caller's promise.
        return unsafe {
            queue.write_on_device(to, &Command::Fill { to, pattern, size }, operation)
        };
    }
    let seed = seed(pattern, size);
    let part = |offset: usize, length: usize| operation?.part(offset == 0, offset + length == size);
    for (index, piece) in seed.chunks(MAX_UPLOAD_BYTES).enumerate() {
        let offset = index * MAX_UPLOAD_BYTES;
        let (to, part) = (to.address.offset(offset), part(offset, piece.len()));
        // SAFETY: the caller's promise, and the seed is no longer than the range.
        unsafe { queue.write_on_device(to, &Command::Upload(to, piece), part.as_ref()) }?;
    }
    // SAFETY: the caller's promise, and no copy passes the range's end.
    spread(seed.len(), size, usize::MAX).try_for_each(|(offset, length)| unsafe {
        queue.copy_on_device(to.offset(offset), to, length, part(offset, length).as_ref())
    })
}

/// # Safety
/// As for [`fill`].
unsafe fn fill_now(
    to: &Location<'_>,
    pattern: &[u8],
    size: usize,
    operation: Option<&Operation>,
) -> Result<()> {
    if let Some(device) = to.remote
        && let Some(to) = to.seen_from(device, size)
    {
        let queue = Queue::new(device)?;
        // SAFETY: the caller's promise.
        let enqueued = unsafe { enqueue_on_device(&queue, to, pattern, size, operation) };
        return enqueued.and(queue.sync());
    }
    let (start, seed) = (to.address.as_ptr().cast::<u8>(), seed(pattern, size));
    // SAFETY: the caller's promise, the host can dereference it, and no copy passes their end.
    Operation::around(operation, || unsafe {
        start.copy_from_nonoverlapping(seed.as_ptr(), seed.len());
        for (offset, size) in spread(seed.len(), size, HOST_STRIDE_BYTES) {
            start.add(offset).copy_from_nonoverlapping(start, size);
        }
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::spread;

    #[test]
    fn copies_double_up_to_the_longest_and_start_on_whole_patterns() {
        let copies: Vec<_> = spread(3, 51, 12).collect();
        assert_eq!(
            copies,
            [(3, 3), (6, 6), (12, 12), (24, 12), (36, 12), (48, 3)]
        );
        assert_eq!(spread(8, 8, 12).count(), 0);
    }
}
