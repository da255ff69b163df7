//! Routines that copy and fill.

use std::ffi::c_int;
use std::slice;
use std::sync::Arc;

use offload::observe::Direction;
use offload::observe::openmp::Action;
use offload::runtime::{self, Address, Queue};

use super::{FAILURE, SUCCESS, device_in_use, named_device, status};
use crate::device::{Started, is_observed};
use crate::hardware;
use crate::libomp::{self, Dependence};
use crate::report::{Result, fail, traced};

const MAX_DIMENSIONS: usize = 256;

/// One end of a copy.
#[derive(Clone, Copy)]
struct End {
    start: usize,
    number: c_int,
}

impl End {
    fn new(start: usize, number: c_int) -> Self {
        Self { start, number }
    }

    fn at(self, address: Address) -> Self {
        Self::new(address.get(), self.number)
    }

    fn hardware(self, routine: &str) -> Result<&'static Arc<runtime::Device>> {
        let device = device_in_use(routine, self.number);
        if self.start == 0 {
            return Err(fail!("a pointer is null"));
        }
        Ok(device.map_or(hardware::host(), |device| &device.hardware))
    }
}

/// Both numbers are known to be good. Subscribers hear nothing of a copy within the host.
#[cold]
fn start_copy(to: End, from: End, size: usize) -> Option<Started> {
    let on_host = |end: End| end.start..end.start.saturating_add(size);
    match [to, from].map(|end| named_device("", end.number)) {
        [Some(it), None] => it.start_copy(
            Direction::HostToDevice,
            &on_host(from),
            to.start,
            None,
            None,
        ),
        [None, Some(it)] => it.start_copy(
            Direction::DeviceToHost,
            &on_host(to),
            from.start,
            None,
            None,
        ),
        [Some(target), Some(source)] => source.start(|| Action::CopyAcross {
            from: from.start,
            to_device: target.number,
            to: to.start,
            size,
        }),
        [None, None] => None,
    }
}

/// # Safety
/// Both ranges are valid.
unsafe fn copy(to: End, to_offset: usize, from: End, from_offset: usize, size: usize) -> c_int {
    const ROUTINE: &str = "omp_target_memcpy";
    let copy = || {
        let (target, source) = (
            Address::new(to.start.wrapping_add(to_offset)),
            Address::new(from.start.wrapping_add(from_offset)),
        );
        let (to_device, from_device) = (to.hardware(ROUTINE)?, from.hardware(ROUTINE)?);
        let _started = is_observed().then(|| start_copy(to.at(target), from.at(source), size));
        // SAFETY: the caller's promise.
        Ok(unsafe { runtime::copy(None, target, to_device, source, from_device, size) }?)
    };
    let detail = || format!("dst_dev={};src_dev={};size={size}", to.number, from.number);
    if size == 0 {
        SUCCESS
    } else {
        status(ROUTINE, traced(ROUTINE, detail, copy))
    }
}

/// A block of a many-dimensional array.
struct Block {
    end: End,
    offsets: Vec<usize>,
    extents: Vec<usize>,
}

impl Block {
    /// The address of the element at `position` within the block.
    fn at(&self, position: &[usize], element: usize) -> usize {
        let axes = self.extents.iter().zip(&self.offsets).zip(position);
        let index = axes.fold(0usize, |index, ((extent, offset), step)| {
            index.wrapping_mul(*extent).wrapping_add(offset + step)
        });
        self.end.start.wrapping_add(index.wrapping_mul(element))
    }

    fn holds(&self, volume: &[usize]) -> bool {
        let mut axes = self.extents.iter().zip(&self.offsets).zip(volume);
        // The outermost extent plays no part in any address, so programs are careless with it.
        axes.by_ref().next();
        axes.all(|((extent, offset), length)| {
            offset
                .checked_add(*length)
                .is_some_and(|end| end <= *extent)
        })
    }
}

struct RectangularCopy {
    to: Block,
    from: Block,
    volume: Vec<usize>,
    element: usize,
}

impl RectangularCopy {
    const ROUTINE: &str = "omp_target_memcpy_rect";

    /// `arrays` are the volume, both offsets and both extents, in the routine's order.
    ///
    /// # Safety
    /// Each array is null or has `dimensions` entries, and the blocks are valid while it runs.
    unsafe fn new(
        to: End,
        from: End,
        element: usize,
        dimensions: c_int,
        arrays: [*const usize; 5],
    ) -> Result<Self> {
        if !(1..=MAX_DIMENSIONS as c_int).contains(&dimensions)
            || element == 0
            || arrays.iter().any(|array| array.is_null())
        {
            return Err(fail!(
                "it needs 1 to {MAX_DIMENSIONS} dimensions, an element size and all five arrays"
            ));
        }
        // SAFETY: the caller's promise.
        let [volume, to_offsets, from_offsets, to_extents, from_extents] = arrays
            .map(|array| unsafe { slice::from_raw_parts(array, dimensions as usize) }.to_vec());
        let to = Block {
            end: to,
            offsets: to_offsets,
            extents: to_extents,
        };
        let from = Block {
            end: from,
            offsets: from_offsets,
            extents: from_extents,
        };
        if !to.holds(&volume) || !from.holds(&volume) {
            return Err(fail!(
                "the volume {volume:?} does not fit its arrays at those offsets"
            ));
        }
        Ok(Self {
            to,
            from,
            volume,
            element,
        })
    }

    fn run(&self) -> Result {
        let (to, from) = (
            self.to.end.hardware(Self::ROUTINE)?,
            self.from.end.hardware(Self::ROUTINE)?,
        );
        if self.volume.contains(&0) {
            return Ok(());
        }
        let queue = Queue::new(if to.is_host() { from } else { to })?;
        let (row, outer) = self.volume.split_last().expect("it has a dimension");
        // Each position is worked out from the row's number. Counting it up instead needs a
        // `fill(0)` of this vector, which fat LTO has been seen to drop as redundant.
        let mut position = vec![0; self.volume.len()];
        let copied = (0..outer.iter().product()).try_for_each(|mut number: usize| {
            for (step, length) in position.iter_mut().zip(outer).rev() {
                (*step, number) = (number % length, number / length);
            }
            let [target, source] =
                [&self.to, &self.from].map(|it| Address::new(it.at(&position, self.element)));
            let size = row.saturating_mul(self.element);
            let ends = (self.to.end.at(target), self.from.end.at(source));
            // Outside a construct, an action is over when subscribers hear that it is done.
            let started = is_observed().then(|| start_copy(ends.0, ends.1, size));
            let queue = started.is_none().then_some(&queue);
            // SAFETY: the promise of `new`, and the queue is synced below.
            unsafe { runtime::copy(queue, target, to, source, from, size) }
        });
        Ok(copied.and(queue.sync())?)
    }

    fn run_traced(&self) -> c_int {
        status(
            Self::ROUTINE,
            traced(Self::ROUTINE, String::new, || self.run()),
        )
    }
}

/// # Safety
/// The range is valid.
unsafe fn fill(to: End, value: c_int, size: usize) {
    const ROUTINE: &str = "omp_target_memset";
    let fill = || {
        to.hardware(ROUTINE)?;
        let action = || Action::Fill {
            address: to.start,
            size,
        };
        let _started = named_device(ROUTINE, to.number).and_then(|it| it.start(action));
        // SAFETY: the caller's promise.
        Ok(unsafe { runtime::fill(None, Address::new(to.start), &[value as u8], size) }?)
    };
    if size > 0 {
        status(ROUTINE, traced(ROUTINE, String::new, fill));
    }
}

/// # Safety
/// `objects` has `count` dependence objects.
unsafe fn dependences(count: c_int, objects: *const *const Dependence) -> Vec<Dependence> {
    let count = if objects.is_null() {
        0
    } else {
        count.max(0) as usize
    };
    // SAFETY: the caller's promise.
    (0..count)
        .map(|index| unsafe { **objects.add(index) })
        .collect()
}

export!(
    fn omp_target_memcpy(
        to: usize,
        from: usize,
        size: usize,
        to_offset: usize,
        from_offset: usize,
        to_device: c_int,
        from_device: c_int,
    ) -> c_int {
        let (to, from) = (End::new(to, to_device), End::new(from, from_device));
        // SAFETY: OpenMP requires it of the program.
        unsafe { copy(to, to_offset, from, from_offset, size) }
    }

    fn omp_target_memcpy_async(
        to: usize,
        from: usize,
        size: usize,
        to_offset: usize,
        from_offset: usize,
        to_device: c_int,
        from_device: c_int,
        count: c_int,
        objects: *const *const Dependence,
    ) -> c_int {
        if size > 0 && (to == 0 || from == 0) {
            return status("omp_target_memcpy_async", Err(fail!("a pointer is null")));
        }
        let (to, from) = (End::new(to, to_device), End::new(from, from_device));
        // SAFETY: OpenMP requires it of the program.
        unsafe {
            let work = move || _ = copy(to, to_offset, from, from_offset, size);
            libomp::spawn(dependences(count, objects), work);
        }
        SUCCESS
    }

    fn omp_target_memcpy_rect(
        to: usize,
        from: usize,
        element: usize,
        dimensions: c_int,
        volume: *const usize,
        to_offsets: *const usize,
        from_offsets: *const usize,
        to_extents: *const usize,
        from_extents: *const usize,
        to_device: c_int,
        from_device: c_int,
    ) -> c_int {
        if to == 0 && from == 0 {
            return MAX_DIMENSIONS as c_int;
        }
        let (to, from) = (End::new(to, to_device), End::new(from, from_device));
        let arrays = [volume, to_offsets, from_offsets, to_extents, from_extents];
        // SAFETY: OpenMP requires it of the program.
        match unsafe { RectangularCopy::new(to, from, element, dimensions, arrays) } {
            Ok(copy) => copy.run_traced(),
            Err(failure) => status(RectangularCopy::ROUTINE, Err(failure)),
        }
    }

    fn omp_target_memcpy_rect_async(
        to: usize,
        from: usize,
        element: usize,
        dimensions: c_int,
        volume: *const usize,
        to_offsets: *const usize,
        from_offsets: *const usize,
        to_extents: *const usize,
        from_extents: *const usize,
        to_device: c_int,
        from_device: c_int,
        count: c_int,
        objects: *const *const Dependence,
    ) -> c_int {
        match (to, from) {
            (0, 0) => return MAX_DIMENSIONS as c_int,
            (0, _) | (_, 0) => return FAILURE,
            _ => {}
        }
        let (to, from) = (End::new(to, to_device), End::new(from, from_device));
        let arrays = [volume, to_offsets, from_offsets, to_extents, from_extents];
        // SAFETY: OpenMP requires it of the program.
        let (copy, after) = unsafe {
            let copy = RectangularCopy::new(to, from, element, dimensions, arrays);
            (copy, dependences(count, objects))
        };
        let spawned = copy.map(|copy| libomp::spawn(after, move || _ = copy.run_traced()));
        status(RectangularCopy::ROUTINE, spawned)
    }

    fn omp_target_memset(to: usize, value: c_int, size: usize, device: c_int) -> usize {
        // SAFETY: OpenMP requires it of the program.
        unsafe { fill(End::new(to, device), value, size) };
        to
    }

    fn omp_target_memset_async(
        to: usize,
        value: c_int,
        size: usize,
        device: c_int,
        count: c_int,
        objects: *const *const Dependence,
    ) -> usize {
        // SAFETY: OpenMP requires it of the program.
        unsafe {
            let work = move || fill(End::new(to, device), value, size);
            libomp::spawn(dependences(count, objects), work);
        }
        to
    }
);
