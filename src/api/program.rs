//! Loaded images, and the kernels and variables in them.

use std::{any, fmt};

use bytemuck::Pod;

use super::storage::Storage;
use super::{Buffer, Device, Grid};
use crate::error::ensure;
use crate::{Result, runtime};

/// An image loaded onto a device. It is unloaded once it, its kernels and its variables have been
/// dropped, and no pending work can use it.
///
/// The [crate's example](crate) loads one and launches a kernel.
pub struct Program {
    inner: runtime::Program,
    device: Device,
}

impl Program {
    /// Copies an image to the device and runs its constructors.
    ///
    /// # Safety
    /// The image is trusted, like a shared library: it is well formed, and its constructors and
    /// destructors are sound to run on any thread.
    ///
    /// # Errors
    /// [`InvalidBinary`](crate::ErrorKind::InvalidBinary) if it is built for another device.
    pub unsafe fn load(device: &Device, image: &[u8]) -> Result<Self> {
        Ok(Self {
            // SAFETY: the caller's promise.
            inner: unsafe { runtime::Program::load(device.inner, image) }?,
            device: device.clone(),
        })
    }

    /// Finds a kernel by its name in the image.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel {
            inner: self.inner.kernel(name)?,
            name: name.to_owned(),
        })
    }

    /// Finds a variable by its name in the image, as a buffer of device memory. A launch that uses
    /// the variable says so with [`Uses`](crate::Uses).
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/api/images.rs"));
    /// # fn main() -> offload::Result<()> {
    /// # use offload::{Device, Grid, Program, Queue, Uses};
    /// # let queue = Queue::new(&Device::host())?;
    /// # let image = image(queue.device(), "tests/api/kernels.c");
    /// # let program = unsafe { Program::load(queue.device(), &image) }?;
    /// // OL_GLOBAL uint32_t total = 40;
    /// // OL_KERNEL(add_to_total, (uint32_t, amount)) { total += amount; }
    /// let add = program.kernel("add_to_total")?;
    /// // SAFETY: the variable is writable, any value suits it, and it is looked up once.
    /// let mut total = unsafe { program.global::<u32>("total") }?;
    /// // SAFETY: one thread writes `total` and nothing else.
    /// unsafe { queue.launch(&add, Grid::linear(1, 1), (2_u32, Uses(&mut total))) }?;
    /// assert_eq!(total.to_vec()?, [42]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Safety
    /// The image's code has the variable too, so this is like making a reference from a pointer:
    /// - every byte of it is initialised, and no other buffer for it is in use meanwhile;
    /// - it is not written if it is `const`, nor given a value that the image's destructors cannot
    ///   take.
    ///
    /// # Errors
    /// [`InvalidSize`](crate::ErrorKind::InvalidSize) unless it is a whole number of elements.
    pub unsafe fn global<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let variable = self.inner.global(name)?;
        let (size, each) = (variable.size(), size_of::<T>());
        ensure!(
            each > 0 && size.is_multiple_of(each),
            InvalidSize,
            "variable {name:?} has {size} bytes, but each {} has {each}",
            any::type_name::<T>()
        );
        let storage = Storage::of_variable(&self.device, variable);
        Ok(Buffer::new(storage, size / each))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Program")
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}

/// A function that [`Queue::launch`](crate::Queue::launch) can run. It keeps its program loaded.
pub struct Kernel {
    pub(super) inner: runtime::Kernel,
    pub(super) name: String,
}

impl Kernel {
    /// The most threads in one of its groups.
    pub fn max_group_size(&self) -> u32 {
        self.inner.max_group_size()
    }

    /// The group size that keeps the most threads running at once, if each group has this many
    /// bytes of [dynamic memory](crate::Grid::with_dynamic_memory).
    pub fn best_group_size(&self, dynamic_memory: usize) -> Result<u32> {
        // It is at most `max_group_size`.
        Ok(self.inner.best_group_size(dynamic_memory)? as u32)
    }

    /// The most groups that a [cooperative](Grid::cooperative) launch may have, if they have this
    /// grid's threads and dynamic memory.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the device has no such launches.
    pub fn max_cooperative_groups(&self, grid: Grid) -> Result<u32> {
        self.inner.max_cooperative_groups(&grid.0)
    }

    /// The runtime cuts a value that is too long down to size, as C programs expect. In Rust such a
    /// value is a mistake, and an easy one: `1.0` is an `f64`.
    pub(super) fn refuse_long_values(&self, sizes: &[usize]) -> Result<()> {
        for (index, (parameter, &given)) in self.inner.parameters().iter().zip(sizes).enumerate() {
            ensure!(
                given <= parameter.size as usize,
                InvalidArgument,
                "argument {index} of kernel {:?} has {} bytes, but was given {given}",
                self.name,
                parameter.size
            );
        }
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Kernel")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
