//! Backends, their devices, and the images that those load.

use std::sync::Arc;

use super::{
    Address, Capabilities, Command, HostBuffers, Kernel, MemoryFault, MemoryKind, Properties,
    Stream,
};
use crate::Result;
use crate::error::error;
use crate::image::{Bitcode, Compiler, Image};
use crate::observe::Usage;

/// A kind of device.
pub struct Backend {
    pub name: &'static str,
    pub is_host: bool,
    /// One of its devices, in words that follow "the image is for".
    pub description: &'static str,
    /// Whether an image starts like those that it loads. The image need not be whole.
    pub recognises: fn(&[u8]) -> bool,
    /// How the triples of its bitcode start.
    pub architectures: &'static [&'static str],
    /// Opens the driver and finds its devices.
    pub start: fn() -> Result<Vec<Arc<dyn Device>>>,
    /// Ends the threads that it has started, when the library shuts down.
    pub stop: fn(),
    /// The driver shuts down in an exit handler of its own, and then answers no question.
    pub ends_at_exit: bool,
}

impl Backend {
    /// Whether an image or a module of bitcode is meant for its devices.
    pub fn is_target_of(&self, image: &[u8]) -> bool {
        match Bitcode::read(image) {
            Some(bitcode) => bitcode.is_for(self.architectures),
            None => (self.recognises)(image),
        }
    }
}

impl PartialEq for Backend {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// How well an image suits a device that can run it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It is bitcode, and has to be compiled first.
    Uncompiled,
    /// It was built for a family of processors, or for an earlier one.
    Compatible,
    Exact,
}

/// The defaults suit a device that shares the host's memory, and cannot be lost.
pub trait Device: Send + Sync {
    fn properties(&self) -> &Properties;

    fn capabilities(&self) -> Capabilities;

    /// Fails if the device is lost, or belongs to the parent of a fork.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The memory fault that it was lost to, if it was one.
    fn memory_fault(&self) -> Option<MemoryFault> {
        None
    }

    /// Makes it the calling thread's device in the eyes of other users of its driver.
    fn make_current(&self) -> Result<()> {
        Ok(())
    }

    /// Likewise, but only while `work` runs. It is not called if this fails.
    fn while_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        work();
        Ok(())
    }

    /// The driver's handle for the context that holds its memory, if it has such a thing.
    fn native_context(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    /// `alignment` is at most [`Capabilities::max_alignment`].
    fn allocate(&self, kind: MemoryKind, size: usize, alignment: usize) -> Result<Address>;

    /// Device memory for a kernel that waits for it. So this must not wait for kernels.
    fn allocate_beside_kernels(&self, size: usize) -> Result<Address> {
        self.allocate(MemoryKind::Device, size, 1)
    }

    /// # Safety
    /// `block` came from [`Device::allocate`] with this kind and size, and nothing uses it any more.
    unsafe fn free(&self, block: Address, kind: MemoryKind, size: usize);

    /// Does the frees that were put off, if the device is idle. Returns whether any are left. The
    /// caller holds no lock.
    fn release_deferred(&self) -> bool {
        false
    }

    /// Gives pooled memory back to the driver, and may wait for the device to do so.
    fn release_caches(&self) {}

    /// Whether it can copy straight to and from another device of its platform.
    fn reaches(&self, _ordinal: usize) -> bool {
        false
    }

    /// Whether memory that the runtime did not allocate is this device's own.
    fn owns(&self, _: Address) -> bool {
        false
    }

    /// Whether it can use such memory, whoever owns it.
    fn can_access(&self, _: Address) -> bool {
        true
    }

    /// Whether its work could write to such host memory, under any address.
    fn may_write(&self, _: Address) -> bool {
        true
    }

    /// Whether it is managed memory that can move, whoever allocated it.
    fn is_managed(&self, _: Address) -> bool {
        false
    }

    /// Pins host memory, and returns the address under which the device sees it. This may wait for
    /// the device, so the caller holds no lock.
    fn pin(&self, address: Address, _size: usize) -> Result<Address> {
        Ok(address)
    }

    /// Undoes one [`Device::pin`] of the same host range.
    fn unpin(&self, _: Address, _size: usize) {}

    /// Fails unless the image is whole and built for this device. It takes no device resource.
    fn check_image(&self, image: &[u8]) -> Result<Fit>;

    /// What makes an image of a module for its backend. Fails if that could not run here.
    fn compiler(&self, _: &Bitcode) -> Result<Compiler> {
        Err(error!(Unsupported, "the device cannot run bitcode"))
    }

    /// Puts an image on the device.
    ///
    /// # Safety
    /// The image is trusted: a device may run its constructors now.
    unsafe fn link(&self, image: &Image<'_>) -> Result<Box<dyn Module>>;

    /// The group size that keeps the most threads of one of its kernels running at once.
    fn best_group_size(&self, kernel: &Kernel, dynamic_memory: usize) -> Result<usize>;

    /// What one of its kernels takes in groups of this size, which has been checked.
    fn usage(&self, _: &Kernel, _threads: u32, _dynamic_memory: usize) -> Result<Usage> {
        Ok(Usage::default())
    }

    /// How many groups of a cooperative launch can run at once: none where there is no such thing.
    fn resident_groups(&self, _: &Kernel, _threads: u32, _dynamic_memory: usize) -> Result<u32> {
        Ok(0)
    }

    /// `None` without [`Capabilities::has_streams`]. Cheap: a stream takes device resources only
    /// when it is given work.
    fn stream(&self) -> Option<Box<dyn Stream>> {
        None
    }

    /// Runs one command outside any queue, and waits. One end of a copy may be pageable.
    ///
    /// # Safety
    /// As for [`Stream::submit`].
    unsafe fn run(&self, command: &Command<'_>) -> Result<()>;
}

/// The kernels that construct and destroy an image's variables. Each takes one thread and no
/// arguments.
#[derive(Default)]
pub struct LifetimeKernels {
    pub constructors: Option<Kernel>,
    pub destructors: Option<Kernel>,
}

/// A linked image. Dropping it unloads it.
pub trait Module: Send + Sync {
    /// The kernel may be launched only while this module lives.
    fn kernel(&self, name: &str) -> Result<Kernel>;

    /// A variable's address and size.
    fn global(&self, name: &str) -> Result<(Address, usize)>;

    /// How many lanes the waves of its kernels have, where images can choose.
    fn wave_size(&self) -> Option<u32> {
        None
    }

    /// The buffers that any of its kernels has.
    fn host_buffers(&self) -> HostBuffers<bool> {
        HostBuffers::default()
    }

    /// The formats that records in a printf buffer refer to, as its compiler wrote them.
    fn print_formats(&self) -> &[Vec<u8>] {
        &[]
    }

    /// Readies them to be launched. There are none where linking and unloading do that work.
    fn lifetime_kernels(&mut self) -> Result<LifetimeKernels> {
        Ok(LifetimeKernels::default())
    }
}
