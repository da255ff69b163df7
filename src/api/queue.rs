//! Enqueueing work.

use std::ffi::c_void;
use std::ops::Range;
use std::{fmt, ptr};

use bytemuck::Pod;

use super::arguments::MAX_ARGUMENTS;
use super::storage::{Access, in_order};
use super::{Arguments, Buffer, Device, Event, Grid, Kernel, ProfilingEvent};
use crate::error::{ensure, error};
use crate::{Result, runtime};

/// Runs work on one device, in order. Dropping it does not wait, and its work still runs.
///
/// A call that is refused leaves the queue as it was. If work fails later, so does everything after
/// it, on this queue and on those that wait for it.
pub struct Queue {
    inner: runtime::Queue,
    device: Device,
}

impl Queue {
    /// Cheap: a queue takes device resources only while it has work.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            inner: runtime::Queue::new(device.inner)?,
            device: device.clone(),
        })
    }

    /// The device that runs its work.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Enqueues a kernel. Each [`Argument`](crate::Argument) is copied before this returns. The
    /// [crate's example](crate) shows a launch.
    ///
    /// # Safety
    /// The kernel is sound to run on this grid with these arguments. In particular:
    /// - each argument has the type of its parameter;
    /// - it stays inside its buffers, leaves them initialised, and writes only those given as
    ///   `&mut`;
    /// - any other buffer that it touches is declared with [`Uses`](crate::Uses), or else the caller
    ///   keeps all conflicting uses away until the kernel has finished.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the grid is empty or too large, or
    /// the number or sizes of the arguments differ from the kernel's.
    /// [`InvalidDevice`](crate::ErrorKind::InvalidDevice) if the kernel or a buffer belongs to
    /// another device.
    pub unsafe fn launch<A: Arguments>(
        &self,
        kernel: &Kernel,
        grid: Grid,
        mut arguments: A,
    ) -> Result<()> {
        let mut list = arguments.list();
        let accesses = &mut list.accesses[..A::COUNT];
        self.refuse_foreign_buffers(kernel, accesses)?;

        let (mut pointers, mut sizes) = ([ptr::null(); MAX_ARGUMENTS], [0; MAX_ARGUMENTS]);
        let mut count = 0;
        for value in list.values[..A::COUNT].iter().flatten() {
            (pointers[count], sizes[count]) = (value.bytes().as_ptr().cast(), value.bytes().len());
            count += 1;
        }
        kernel.refuse_long_values(&sizes[..count])?;
        // SAFETY: each pointer and its size describe one slice, which `list` keeps borrowed.
        let values = unsafe { runtime::Arguments::separate(&pointers[..count], &sizes[..count]) };
        // SAFETY: the caller's promise.
        in_order(&self.inner, accesses, || unsafe {
            kernel.inner.launch(Some(&self.inner), &grid.0, values)
        })
    }

    fn refuse_foreign_buffers(&self, kernel: &Kernel, all: &[Option<Access<'_>>]) -> Result<()> {
        for (index, access) in all.iter().enumerate() {
            let is_here = |access: &Access<'_>| access.storage().device == self.device;
            ensure!(
                access.as_ref().is_none_or(is_here),
                InvalidDevice,
                "argument {index} of kernel {:?} is a buffer of another device than the queue's",
                kernel.name
            );
        }
        Ok(())
    }

    /// Enqueues a copy between buffers of equal length, on any devices.
    ///
    /// If one belongs to another platform than the queue's, or both are host memory, the call may
    /// wait for the queue's earlier work, though never for a host function.
    ///
    /// # Errors
    /// [`InvalidSize`](crate::ErrorKind::InvalidSize) if the lengths differ.
    pub fn copy<T: Pod>(&self, to: &mut Buffer<T>, from: &Buffer<T>) -> Result<()> {
        ensure!(
            to.len() == from.len(),
            InvalidSize,
            "cannot copy a buffer of {} elements to one of {}",
            from.len(),
            to.len()
        );
        self.copy_range(to, 0, from, 0..from.len())
    }

    /// Like [`Queue::copy`], for the elements in `range`, which arrive from index `start` on.
    ///
    /// ```
    /// # use offload::{Buffer, Device, Queue};
    /// # let device = Device::host();
    /// # let queue = Queue::new(&device)?;
    /// let from = Buffer::from_slice(&device, &[1, 2, 3])?;
    /// let mut to = Buffer::zeroed(&device, 5)?;
    /// queue.copy_range(&mut to, 0, &from, 1..3)?;
    /// queue.fill_range(&mut to, 3..5, 9)?;
    /// assert_eq!(to.to_vec()?, [2, 3, 0, 9, 9]);
    /// # Ok::<(), offload::Error>(())
    /// ```
    pub fn copy_range<T: Pod>(
        &self,
        to: &mut Buffer<T>,
        start: usize,
        from: &Buffer<T>,
        range: Range<usize>,
    ) -> Result<()> {
        let count = length(&range)?;
        let (target, source) = (to.locate(start, count)?, from.locate(range.start, count)?);
        let (target_device, source_device) = (to.device().inner, from.device().inner);
        let (queue, size) = (&self.inner, count * size_of::<T>());
        let accesses = [Access::Write(&mut to.storage), Access::Read(&from.storage)];
        // SAFETY: both ranges lie in buffers, whose conflicting uses `in_order` keeps away.
        in_order(queue, &mut accesses.map(Some), || unsafe {
            runtime::copy(
                Some(queue),
                target,
                target_device,
                source,
                source_device,
                size,
            )
        })
    }

    /// Enqueues setting every element of a buffer, on any device, to `value`.
    pub fn fill<T: Pod>(&self, buffer: &mut Buffer<T>, value: T) -> Result<()> {
        self.fill_range(buffer, 0..buffer.len(), value)
    }

    /// Like [`Queue::fill`], for the elements in `range`.
    pub fn fill_range<T: Pod>(
        &self,
        buffer: &mut Buffer<T>,
        range: Range<usize>,
        value: T,
    ) -> Result<()> {
        let count = length(&range)?;
        let (target, size) = (buffer.locate(range.start, count)?, count * size_of::<T>());
        let (queue, pattern) = (&self.inner, bytemuck::bytes_of(&value));
        if size == 0 {
            return queue.check();
        }
        let access = Access::Write(&mut buffer.storage);
        // SAFETY: the range lies in the buffer, whose other uses `in_order` keeps away.
        in_order(queue, &mut [Some(access)], || unsafe {
            runtime::fill(Some(queue), target, pattern, size)
        })
    }

    /// Hints that the queue's later work will use a buffer of
    /// [managed](crate::MemoryKind::Managed) memory. For any other it does nothing.
    pub fn prefetch<T: Pod>(&self, buffer: &Buffer<T>) -> Result<()> {
        self.inner
            .prefetch(buffer.storage.address, buffer.len() * size_of::<T>(), false)
    }

    /// Like [`Queue::prefetch`], for a buffer that the host will use next.
    pub fn prefetch_to_host<T: Pod>(&self, buffer: &Buffer<T>) -> Result<()> {
        self.inner
            .prefetch(buffer.storage.address, buffer.len() * size_of::<T>(), true)
    }

    /// Calls `borrower` with the driver's stream behind the queue, on this thread and with the
    /// device's context current. What it enqueues there is one piece of the queue's work, which
    /// uses the buffers in `uses` as a launch would. It must not keep or destroy the stream.
    ///
    /// The call first waits for the queue's host functions, but not for the device.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the device's queues are not streams of its
    /// driver.
    pub fn lend_stream<A: Arguments, T>(
        &self,
        mut uses: A,
        borrower: impl FnOnce(*mut c_void) -> T,
    ) -> Result<T> {
        let lend = || (self.inner).lend_for(|it| borrower(ptr::with_exposed_provenance_mut(it)));
        in_order(&self.inner, &mut uses.list().accesses[..A::COUNT], lend)
    }

    /// Enqueues a host function, which runs on another thread, after earlier work and before later
    /// work.
    ///
    /// It may block, and it may use or drop anything of this crate's. A wait for work that cannot
    /// start before the function returns is refused with an error. A panic fails the queue.
    ///
    /// ```
    /// # use offload::{Buffer, Device, Queue};
    /// # let queue = Queue::new(&Device::host())?;
    /// let mut buffer = Buffer::zeroed(queue.device(), 2)?;
    /// let (sender, results) = std::sync::mpsc::channel();
    /// queue.fill(&mut buffer, 4)?;
    /// queue.call(move || sender.send(buffer.to_vec()).unwrap())?;
    /// assert_eq!(results.recv()??, [4, 4]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// It can outlive its caller, so it cannot borrow:
    ///
    /// ```compile_fail,E0373
    /// # use offload::{Buffer, Device, Queue};
    /// # let queue = Queue::new(&Device::host())?;
    /// let buffer = Buffer::<u8>::zeroed(queue.device(), 2)?;
    /// queue.call(|| drop(buffer.to_vec()))?;
    /// # Ok::<(), offload::Error>(())
    /// ```
    pub fn call(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        self.inner.call(function)
    }

    /// Marks the work enqueued so far, at no cost to the device.
    #[must_use]
    pub fn event(&self) -> Event {
        Event(self.inner.event())
    }

    /// Marks the work enqueued so far, and has the device note when it ends.
    pub fn profiling_event(&self) -> Result<ProfilingEvent> {
        Ok(ProfilingEvent(Event(self.inner.profiling_event()?)))
    }

    /// Holds later work back until an event of any device is complete. The caller does not wait.
    /// Uses of a [`Buffer`] are ordered without this.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.inner.wait_for(&event.0)
    }

    /// Waits for all the work enqueued so far.
    ///
    /// # Errors
    /// The error of the first work that failed, or
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) in a host function that the work is
    /// waiting for.
    pub fn sync(&self) -> Result<()> {
        self.inner.sync()
    }
}

fn length(range: &Range<usize>) -> Result<usize> {
    let length = range.end.checked_sub(range.start);
    length.ok_or_else(|| error!(InvalidSize, "the range {range:?} ends before it starts"))
}

impl fmt::Debug for Queue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Queue")
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}
