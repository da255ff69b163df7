//! Routines that copy and fill.

use std::ffi::c_int;
use std::slice;
use std::sync::Arc;

use offload::runtime::{self, Queue};

use super::{FAILURE, SUCCESS, device_in_use, named_device, status};
use crate::device::address;
use crate::hardware;
use crate::libomp::{self, Dependence};
use crate::report::{Result, Topic, fail, traced};

const MAX_DIMENSIONS: usize = 256;

/// One end of a copy.
#[derive(Clone, Copy)]
struct End {
    start: usize,
    number: c_int,
}

impl End {
    fn hardware(self, routine: &str) -> Result<&'static Arc<runtime::Device>> {
        let device = device_in_use(routine, self.number);
        if self.start == 0 {
            return Err(fail!("a pointer is null"));
        }
        Ok(device.map_or(hardware::host(), |device| device.hardware))
    }
}

fn copy(to: End, to_offset: usize, from: End, from_offset: usize, size: usize) -> c_int {
    const ROUTINE: &str = "omp_target_memcpy";
    let copy = || {
        let (target, source) = (
            address(to.start.wrapping_add(to_offset)),
            address(from.start.wrapping_add(from_offset)),
        );
        if Topic::Copies.is_wanted() {
            match [to, from].map(|end| named_device(ROUTINE, end.number)) {
                [Some(device), None] => device.tell_upload(target.get(), source.get(), size, None),
                [None, Some(device)] => {
                    device.tell_download(target.get(), source.get(), size, None)
                }
                _ => {}
            }
        }
        Ok(runtime::copy(
            None,
            target,
            to.hardware(ROUTINE)?,
            source,
            from.hardware(ROUTINE)?,
            size,
        )?)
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
    /// Each array is null or has `dimensions` entries.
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
        let queue = Queue::new(if to.kind() == runtime::BackendKind::Host {
            from
        } else {
            to
        })?;
        let (row, outer) = self.volume.split_last().expect("it has a dimension");
        let mut position = vec![0; self.volume.len()];
        let copied = (0..outer.iter().product()).try_for_each(|mut number: usize| {
            for (step, length) in position.iter_mut().zip(outer).rev() {
                (*step, number) = (number % length, number / length);
            }
            runtime::copy(
                Some(&queue),
                address(self.to.at(&position, self.element)),
                to,
                address(self.from.at(&position, self.element)),
                from,
                row.saturating_mul(self.element),
            )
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

fn fill(to: End, value: c_int, size: usize) {
    const ROUTINE: &str = "omp_target_memset";
    let fill = || {
        to.hardware(ROUTINE)?;
        Ok(runtime::fill(
            None,
            address(to.start),
            &[value as u8],
            size,
        )?)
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

export! {
    fn omp_target_memcpy(to: usize, from: usize, size: usize, to_offset: usize, from_offset: usize, to_device: c_int, from_device: c_int) -> c_int {
        copy(End { start: to, number: to_device }, to_offset, End { start: from, number: from_device }, from_offset, size)
    }

    fn omp_target_memcpy_async(
        to: usize, from: usize, size: usize, to_offset: usize, from_offset: usize, to_device: c_int, from_device: c_int,
        count: c_int, objects: *const *const Dependence,
    ) -> c_int {
        if size > 0 && (to == 0 || from == 0) {
            return status("omp_target_memcpy_async", Err(fail!("a pointer is null")));
        }
        let (to, from) = (End { start: to, number: to_device }, End { start: from, number: from_device });
        // SAFETY: OpenMP requires it of the program.
        libomp::spawn(unsafe { dependences(count, objects) }, move || _ = copy(to, to_offset, from, from_offset, size));
        SUCCESS
    }

    fn omp_target_memcpy_rect(
        to: usize, from: usize, element: usize, dimensions: c_int, volume: *const usize, to_offsets: *const usize,
        from_offsets: *const usize, to_extents: *const usize, from_extents: *const usize, to_device: c_int, from_device: c_int,
    ) -> c_int {
        if to == 0 && from == 0 {
            return MAX_DIMENSIONS as c_int;
        }
        let (to, from) = (End { start: to, number: to_device }, End { start: from, number: from_device });
        // SAFETY: OpenMP requires it of the program.
        let copy = unsafe { RectangularCopy::new(to, from, element, dimensions, [volume, to_offsets, from_offsets, to_extents, from_extents]) };
        copy.map_or_else(|failure| status(RectangularCopy::ROUTINE, Err(failure)), |copy| copy.run_traced())
    }

    fn omp_target_memcpy_rect_async(
        to: usize, from: usize, element: usize, dimensions: c_int, volume: *const usize, to_offsets: *const usize,
        from_offsets: *const usize, to_extents: *const usize, from_extents: *const usize, to_device: c_int, from_device: c_int,
        count: c_int, objects: *const *const Dependence,
    ) -> c_int {
        match (to, from) {
            (0, 0) => return MAX_DIMENSIONS as c_int,
            (0, _) | (_, 0) => return FAILURE,
            _ => {}
        }
        let (to, from) = (End { start: to, number: to_device }, End { start: from, number: from_device });
        // SAFETY: OpenMP requires it of the program.
        let (copy, dependences) = unsafe {
            (RectangularCopy::new(to, from, element, dimensions, [volume, to_offsets, from_offsets, to_extents, from_extents]), dependences(count, objects))
        };
        status(RectangularCopy::ROUTINE, copy.map(|copy| libomp::spawn(dependences, move || _ = copy.run_traced())))
    }

    fn omp_target_memset(to: usize, value: c_int, size: usize, device: c_int) -> usize {
        fill(End { start: to, number: device }, value, size);
        to
    }

    fn omp_target_memset_async(to: usize, value: c_int, size: usize, device: c_int, count: c_int, objects: *const *const Dependence) -> usize {
        // SAFETY: OpenMP requires it of the program.
        libomp::spawn(unsafe { dependences(count, objects) }, move || fill(End { start: to, number: device }, value, size));
        to
    }
}
