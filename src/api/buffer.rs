//! Typed memory, and the host's access to it.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::{any, fmt, slice};

use bytemuck::Pod;

use super::storage::Storage;
use super::{Device, MemoryKind};
use crate::Result;
use crate::error::{ensure, error};
use crate::runtime::{self, Address};

/// An array in a device's memory, whose elements are [plain data](Pod) and always initialised.
///
/// Work reads a buffer through `&` and writes it through `&mut`. Uses take effect in the order of
/// those borrows, whichever queues and threads they are on: a read waits for the last write, and a
/// write for all earlier uses. The methods here wait on the calling thread, and those of a
/// [`Queue`](crate::Queue) make the queue wait.
///
/// Dropping a buffer never waits. Its memory is reused only after pending work has finished. If
/// work that writes a buffer fails, so does every later use of that buffer.
///
/// ```
/// use offload::{Buffer, Device, Queue};
///
/// let device = Device::host();
/// let (first, second) = (Queue::new(&device)?, Queue::new(&device)?);
/// let mut sevens = Buffer::zeroed(&device, 3)?;
/// let mut copy = Buffer::from_slice(&device, &[1, 2, 3])?;
///
/// first.fill(&mut sevens, 7)?;
/// second.copy(&mut copy, &sevens)?; // Runs after the fill.
/// drop(sevens); // The copy still has it.
/// assert_eq!(copy.to_vec()?, [7, 7, 7]); // Waits for the copy.
/// # Ok::<(), offload::Error>(())
/// ```
///
/// A type that has invalid values, padding or references cannot be an element:
///
/// ```compile_fail,E0277
/// # use offload::{Buffer, Device};
/// let flags = Buffer::from_slice(&Device::host(), &[true]);
/// ```
pub struct Buffer<T> {
    pub(super) storage: Storage,
    len: usize,
    /// Invariant, so that the type of the elements never changes.
    elements: PhantomData<fn(T) -> T>,
}

impl<T: Pod> Buffer<T> {
    /// Allocates `len` elements of device memory, with every byte 0.
    ///
    /// # Errors
    /// [`OutOfResources`](crate::ErrorKind::OutOfResources) if there is not that much.
    pub fn zeroed(device: &Device, len: usize) -> Result<Self> {
        Self::zeroed_in(device, MemoryKind::Device, len)
    }

    /// Like [`Buffer::zeroed`], for any kind of memory.
    ///
    /// [`Queue::copy`](crate::Queue::copy) to or from [`MemoryKind::Host`] is how a transfer
    /// overlaps with other work.
    pub fn zeroed_in(device: &Device, kind: MemoryKind, len: usize) -> Result<Self> {
        let buffer = Self::uninitialized(device, kind, len)?;
        // SAFETY: the buffer has this size, and nothing else has it yet.
        unsafe { runtime::fill(None, buffer.storage.address, &[0], len * size_of::<T>()) }?;
        Ok(buffer)
    }

    /// Allocates device memory that holds a copy of `values`.
    pub fn from_slice(device: &Device, values: &[T]) -> Result<Self> {
        let mut buffer = Self::uninitialized(device, MemoryKind::Device, values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }

    /// Pins a vector where it lies, without a copy. The buffer is then like one of
    /// [`MemoryKind::Host`].
    ///
    /// ```
    /// # use offload::{Buffer, Device, Queue};
    /// # let queue = Queue::new(&Device::host())?;
    /// let samples = vec![1, 2, 3];
    /// let place = samples.as_ptr();
    /// let mut buffer = Buffer::register(queue.device(), samples)?;
    /// queue.fill_range(&mut buffer, 0..1, 9)?;
    /// assert_eq!(buffer.as_slice()?, [9, 2, 3]);
    /// assert_eq!(buffer.as_slice()?.as_ptr(), place);
    /// # Ok::<(), offload::Error>(())
    /// ```
    pub fn register(device: &Device, mut values: Vec<T>) -> Result<Self>
    where
        T: Send + Sync,
    {
        let (address, len) = (Address::of(values.as_mut_ptr()), values.len());
        let storage = Storage::register(device, address, len * size_of::<T>(), Box::new(values))?;
        Ok(Self::new(storage, len))
    }

    fn uninitialized(device: &Device, kind: MemoryKind, len: usize) -> Result<Self> {
        let layout = Layout::array::<T>(len).map_err(|_| too_large::<T>(len))?;
        Ok(Self::new(Storage::allocate(device, kind, layout)?, len))
    }

    /// `storage` has room for `len` elements.
    pub(super) fn new(storage: Storage, len: usize) -> Self {
        Self {
            storage,
            len,
            elements: PhantomData,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// Where kernels find the first element. The host cannot dereference a GPU's device memory, and no work
    /// is ordered against uses of the pointer unless a launch declares them with
    /// [`Uses`](crate::Uses).
    pub fn as_ptr(&self) -> *mut T {
        self.storage.address_for_kernels.as_ptr().cast()
    }

    /// Waits for the last write, and returns a copy of all the elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let values = bytemuck::try_zeroed_vec(self.len);
        let mut values = values.map_err(|()| too_large::<T>(self.len))?;
        self.read(0, &mut values)?;
        Ok(values)
    }

    /// Waits for the last write, and fills `values` with the elements from index `start` on.
    ///
    /// # Errors
    /// [`InvalidSize`](crate::ErrorKind::InvalidSize) if the buffer ends before that.
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        let (from, size) = (self.locate(start, values.len())?, size_of_val(values));
        self.storage.finish_writes()?;
        let to = Address::of(values.as_mut_ptr());
        let (host, device) = (Device::host().inner, self.device().inner);
        // SAFETY: a copy without a queue is over when it returns, so within the borrow.
        unsafe { runtime::copy(None, to, host, from, device, size) }
    }

    /// Waits for all pending uses, and replaces the elements from index `start` on.
    ///
    /// ```
    /// # use offload::{Buffer, Device};
    /// let mut buffer = Buffer::zeroed(&Device::host(), 4)?;
    /// buffer.write(1, &[5, 6])?;
    /// let mut tail = [9; 2];
    /// buffer.read(2, &mut tail)?;
    /// assert_eq!(tail, [6, 0]);
    /// # Ok::<(), offload::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidSize`](crate::ErrorKind::InvalidSize) if the values do not fit.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let (to, size) = (self.locate(start, values.len())?, size_of_val(values));
        self.storage.finish_uses()?;
        let from = Address::of(values.as_ptr());
        let (host, device) = (Device::host().inner, self.device().inner);
        // SAFETY: a copy without a queue is over when it returns, so within the borrow.
        unsafe { runtime::copy(None, to, device, from, host, size) }
    }

    /// Waits for the last write, and lends the elements without copying them.
    ///
    /// No work can write them while the slice is in use:
    ///
    /// ```compile_fail,E0502
    /// # use offload::{Buffer, Device, MemoryKind, Queue};
    /// # let queue = Queue::new(&Device::host())?;
    /// let mut buffer = Buffer::zeroed_in(queue.device(), MemoryKind::Host, 4)?;
    /// let values = buffer.as_slice()?;
    /// queue.fill(&mut buffer, 1)?;
    /// assert_eq!(values[0], 0);
    /// # Ok::<(), offload::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for [`MemoryKind::Device`], on the host too.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.check_host_access()?;
        self.storage.finish_writes()?;
        // SAFETY: this is aligned and initialised host memory, in which any bytes are a `T`. No
        // write is pending, and a new one needs `&mut self`.
        Ok(unsafe { slice::from_raw_parts(self.storage.address.as_ptr().cast(), self.len) })
    }

    /// Waits for all pending uses, and lends the elements for writing. Fails as
    /// [`Buffer::as_slice`] does.
    ///
    /// ```
    /// # use offload::{Buffer, Device, MemoryKind};
    /// let mut staging = Buffer::zeroed_in(&Device::host(), MemoryKind::Host, 2)?;
    /// staging.as_mut_slice()?[1] = 0.5;
    /// assert_eq!(staging.as_slice()?, [0.0, 0.5]);
    /// # Ok::<(), offload::Error>(())
    /// ```
    ///
    /// No work can read them while the slice is in use:
    ///
    /// ```compile_fail,E0502
    /// # use offload::{Buffer, Device, MemoryKind, Queue};
    /// # let queue = Queue::new(&Device::host())?;
    /// # let mut staging = Buffer::zeroed_in(queue.device(), MemoryKind::Host, 2)?;
    /// # let mut target = Buffer::zeroed(queue.device(), 2)?;
    /// let values = staging.as_mut_slice()?;
    /// queue.copy(&mut target, &staging)?;
    /// values[0] = 1;
    /// # Ok::<(), offload::Error>(())
    /// ```
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.check_host_access()?;
        self.storage.finish_uses()?;
        // SAFETY: as in `as_slice`. No use is pending, and a new one needs a borrow of `self`.
        Ok(unsafe { slice::from_raw_parts_mut(self.storage.address.as_ptr().cast(), self.len) })
    }

    fn check_host_access(&self) -> Result<()> {
        ensure!(
            self.storage.kind != MemoryKind::Device,
            Unsupported,
            "device memory cannot be lent to the host; copy it, or allocate host or managed memory"
        );
        Ok(())
    }

    /// The address of `count` elements from index `start` on, if the buffer has them.
    pub(super) fn locate(&self, start: usize, count: usize) -> Result<Address> {
        ensure!(
            start <= self.len && count <= self.len - start,
            InvalidSize,
            "{count} elements from index {start} run past the end of a buffer of {}",
            self.len
        );
        Ok(self.storage.address.offset(start * size_of::<T>()))
    }
}

fn too_large<T>(len: usize) -> crate::Error {
    let name = any::type_name::<T>();
    error!(
        OutOfResources,
        "there is no room for {len} elements of type {name}"
    )
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Buffer")
            .field("element", &any::type_name::<T>())
            .field("len", &self.len)
            .field("kind", &self.storage.kind)
            .field("device", &self.storage.device)
            .finish_non_exhaustive()
    }
}
