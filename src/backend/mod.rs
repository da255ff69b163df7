//! What a kind of device must provide.
//!
//! A backend validates nothing and orders nothing across queues: the runtime has done both, and
//! hands it only work that can finish without the host.

mod amdgpu;
mod any_stream;
mod arguments;
mod backoff;
mod cuda;
mod fork;
mod habits;
pub(crate) mod host;
mod kernel;
mod memory;
mod properties;
mod settings;
mod staging;
mod stream;
pub mod trouble;

use std::sync::Arc;

pub use any_stream::AnyStream;
pub(crate) use any_stream::with_stream;
pub use arguments::{Arguments, SavedArguments};
pub use backoff::Backoff;
pub use kernel::{Entry, Kernel, LaunchSize};
pub use memory::{Address, Endpoint, MemoryFault, MemoryKind, NATURAL_ALIGNMENT, Place};
pub use properties::Properties;
pub use stream::{
    Command, Fence, MAX_UPLOAD_BYTES, Progress, Stream, Submission, Timestamp, run_now,
};

use crate::Result;
use crate::image::Machine;
use crate::profile::Activity;

/// A kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendKind {
    /// AMD GPUs, through the HSA runtime.
    Amdgpu,
    /// NVIDIA GPUs.
    Cuda,
    /// The CPU that runs the program.
    Host,
}

/// One entry of [`BACKENDS`].
pub struct Backend {
    pub kind: BackendKind,
    pub name: &'static str,
    /// What its images are built for.
    pub machine: Machine,
    /// Opens the driver and finds its devices.
    pub start: fn() -> Result<Vec<Arc<dyn Device>>>,
}

/// Every backend, in the order in which devices are listed.
pub static BACKENDS: [Backend; 3] = [
    Backend {
        kind: BackendKind::Amdgpu,
        name: "AMDGPU",
        machine: Machine::AMDGPU,
        start: amdgpu::start,
    },
    Backend {
        kind: BackendKind::Cuda,
        name: "CUDA",
        machine: Machine::CUDA,
        start: cuda::start,
    },
    Backend {
        kind: BackendKind::Host,
        name: "Host",
        machine: Machine::HOST,
        start: host::start,
    },
];

/// How well an image suits a device that can run it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It was built for a family of processors, or for an earlier one.
    Compatible,
    Exact,
}

/// Any device.
pub trait Device: Send + Sync {
    fn properties(&self) -> &Properties;

    /// The largest launch along each dimension, in the unit of `max_grid_dimensions`.
    fn grid_limit(&self) -> [u32; 3] {
        self.properties().max_grid_dimensions
    }

    /// Returns memory aligned to [`NATURAL_ALIGNMENT`].
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Address>;

    /// Device memory for a kernel that waits for it. So this must not wait for kernels.
    fn allocate_beside_kernels(&self, size: usize) -> Result<Address> {
        self.allocate(MemoryKind::Device, size)
    }

    /// # Safety
    /// `block` came from [`Device::allocate`] with this kind and size, and nothing uses it any more.
    unsafe fn free(&self, block: Address, kind: MemoryKind, size: usize);

    /// Fails unless the image is whole and built for this device. It takes no device resource.
    fn check_image(self: Arc<Self>, image: &[u8]) -> Result<Fit>;

    /// Puts an image on the device. Only the host runs any of its code now.
    fn link(self: Arc<Self>, image: &[u8]) -> Result<Box<dyn Module>>;

    /// The group size that keeps the most threads of `kernel` running at once.
    fn best_group_size(&self, kernel: &Kernel, dynamic_memory: usize) -> Result<usize>;

    /// How many groups of a cooperative launch can run at once: none where there is no such thing.
    fn resident_groups(&self, _: &Kernel, _threads: u32, _dynamic_memory: usize) -> Result<u32> {
        Ok(0)
    }

    /// `None` for the host, whose work the runtime does itself.
    fn into_gpu(self: Arc<Self>) -> Option<Arc<dyn Gpu>>;
}

/// A device with its own memory, that works while the host does something else.
pub trait Gpu: Send + Sync {
    /// Fails if the device is lost, or belongs to the parent of a fork.
    fn check(&self) -> Result<()>;

    /// The memory fault that it was lost to, if it was one.
    fn memory_fault(&self) -> Option<MemoryFault>;

    /// Makes it the calling thread's device in the eyes of other users of its driver.
    fn make_current(&self) -> Result<()> {
        Ok(())
    }

    /// Does what had to wait for the GPU to be idle, if it is. The caller holds no lock.
    fn catch_up(&self) {}

    /// Cheap: a stream takes device resources only when it is given work.
    fn stream(self: Arc<Self>) -> AnyStream;

    /// Whether this GPU can copy straight to and from another of its platform.
    fn reaches(&self, ordinal: usize) -> bool;

    /// Whether memory that the runtime did not allocate belongs to this GPU.
    fn owns(&self, address: Address) -> bool;

    /// Whether the GPU can use such memory, whoever owns it.
    fn can_access(&self, address: Address) -> bool;

    /// Whether the GPU could write to such host memory, under any address.
    fn may_write(&self, address: Address) -> bool;

    /// Whether it is managed memory that can move, whoever allocated it.
    fn is_managed(&self, _: Address) -> bool {
        false
    }

    /// Pins host memory and returns the address under which the GPU sees it.
    fn pin(&self, address: Address, size: usize) -> Result<Address>;

    /// Undoes one [`Gpu::pin`] of the same host range.
    fn unpin(&self, address: Address, size: usize);

    /// Copies and waits. At most one end is pageable, and the GPU reaches the other.
    fn copy_now(
        self: Arc<Self>,
        to: Endpoint,
        from: Endpoint,
        size: usize,
        activity: Option<&Activity>,
    ) -> Result<()>;

    /// Gives pooled memory back to the driver.
    fn release_caches(&self);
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

    /// Runs the kernel that constructs its variables, if it has one, and waits.
    fn run_constructors(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether [`Module::run_destructors`] has a kernel left to run.
    fn has_destructor_kernel(&self) -> bool {
        false
    }

    /// Does nothing unless the constructors have run. None of its kernels may be running.
    fn run_destructors(&mut self) {}

    /// Whether the code of one of its kernels is at this address.
    fn has_kernel_at(&self, _address: u64) -> bool {
        false
    }
}
