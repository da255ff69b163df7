//! Fills memory with a pattern of any size.
//!
//! A GPU gets a few repeats uploaded, and doubles them with copies. That keeps queue order without
//! the host, and needs no kernel of ours. A driver that can repeat a short pattern does so itself.

use std::borrow::Cow;
use std::sync::Arc;

use super::address_space;
use super::location::{Location, check_range};
use crate::Result;
use crate::backend::{Command, Endpoint, MAX_UPLOAD_BYTES, Place};
use crate::error::ensure;
use crate::profile::{self, Activity, Kind};
use crate::runtime::queue::{DeviceWork, Step};
use crate::runtime::{Address, Device, Queue};

/// How many bytes of repeats are made on the host.
const SEED_BYTES: usize = 2048;
/// How much the host copies at a time: little enough to stay in its cache.
const HOST_STRIDE_BYTES: usize = 64 << 10;

/// Repeats `pattern` over `size` bytes: in queue order, or without a queue before returning. The
/// pattern is read before this returns.
pub fn fill(queue: Option<&Queue>, to: Address, pattern: &[u8], size: usize) -> Result<()> {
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
        return queue.map_or(Ok(()), |queue| queue.timeline.check());
    }
    let to = locate(to, size, queue.map(Queue::device))?;
    let kind = || Kind::Fill { bytes: size as u64 };
    let Some(queue) = queue else {
        let activity = profile::is_tracing()
            .then(|| to.device()?.activity(kind))
            .flatten();
        return fill_now(&to, pattern, size, activity.as_ref());
    };
    let activity = queue.activity(kind);
    match to
        .seen_from(queue.device(), size)
        .filter(|end| end.place == Place::Device)
    {
        Some(to) => enqueue_on_gpu(queue, to, pattern, size, activity.as_ref()),
        None => {
            let (to, pattern) = (to.into_owned(), pattern.to_vec());
            queue.run_on_host(move || fill_now(&to, &pattern, size, activity.as_ref()))
        }
    }
}

impl Location<'_> {
    /// The GPU that it is on, or else the host device. If that has not started, any device.
    fn device(&self) -> Option<Arc<Device>> {
        let host = || {
            address_space::lock()
                .devices()
                .into_iter()
                .min_by_key(|device| device.gpu.is_some())
        };
        self.gpu.as_deref().cloned().or_else(host)
    }
}

/// No device is named for a fill, so drivers are asked about memory that the runtime does not know.
fn locate(address: Address, size: usize, likely: Option<&Arc<Device>>) -> Result<Location<'_>> {
    if let Some(region) = check_range(address, size)? {
        return Location::known(address, &region, likely);
    }
    let devices = address_space::lock().devices();
    let owns = |device: &&Arc<Device>| device.gpu.as_ref().is_some_and(|gpu| gpu.owns(address));
    // CUDA's driver is not given pageable memory, even where kernels can reach that.
    let accesses = |device: &&Arc<Device>| {
        device
            .gpu
            .as_ref()
            .is_some_and(|gpu| gpu.can_access(address) && gpu.may_write(address))
    };
    let gpu = devices
        .iter()
        .find(owns)
        .or(likely.filter(accesses))
        .cloned();
    ensure!(
        gpu.is_some() || (address.is_mapped() && address.offset(size - 1).is_mapped()),
        InvalidArgument,
        "the {size} bytes at {address:?} are not memory of the host or of a device; have they been freed?"
    );
    Ok(Location::foreign(address, gpu.map(Cow::Owned)))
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

fn enqueue_on_gpu(
    queue: &Queue,
    to: Endpoint,
    pattern: &[u8],
    size: usize,
    activity: Option<&Activity>,
) -> Result<()> {
    if queue.device().kind().habits().fills
        && matches!(pattern.len(), 1 | 2 | 4)
        && to.address.get().is_multiple_of(pattern.len())
    {
        let to = to.address;
        let step = || {
            let pattern = pattern.to_vec();
            Step::device(DeviceWork::Fill { to, pattern, size }, activity)
        };
        return queue
            .timeline
            .enqueue(&Command::Fill { to, pattern, size }.timed(activity), step);
    }
    let seed = seed(pattern, size);
    let part = |offset: usize, length: usize| activity?.part(offset == 0, offset + length == size);
    for (index, piece) in seed.chunks(MAX_UPLOAD_BYTES).enumerate() {
        let offset = index * MAX_UPLOAD_BYTES;
        let (address, part) = (to.address.offset(offset), part(offset, piece.len()));
        let step = || Step::device(DeviceWork::Upload(address, piece.to_vec()), part.as_ref());
        queue
            .timeline
            .enqueue(&Command::Upload(address, piece).timed(part.as_ref()), step)?;
    }
    spread(seed.len(), size, usize::MAX).try_for_each(|(offset, length)| {
        queue.copy_on_gpu(to.offset(offset), to, length, part(offset, length).as_ref())
    })
}

fn fill_now(
    to: &Location<'_>,
    pattern: &[u8],
    size: usize,
    activity: Option<&Activity>,
) -> Result<()> {
    let on_gpu = to
        .gpu
        .as_ref()
        .and_then(|device| Some((device, to.seen_from(device, size)?)));
    if let Some((device, to)) = on_gpu {
        let queue = Queue::new(device)?;
        let enqueued = enqueue_on_gpu(&queue, to, pattern, size, activity);
        return enqueued.and(queue.sync());
    }
    let (start, seed) = (to.address.as_ptr().cast::<u8>(), seed(pattern, size));
    // SAFETY: the address vouches for `size` bytes of host memory, and no copy passes their end.
    Activity::around(activity, || unsafe {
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
