//! Kernels, and the shape of a launch.

use std::any::Any;

use crate::image::Signature;
use crate::observe::openmp::Registers;

/// How many threads a launch starts, and what they share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchSize {
    /// Groups along each dimension.
    pub groups: [u32; 3],
    /// Threads along each dimension of a group.
    pub group_size: [u32; 3],
    /// Bytes of group memory on top of the kernel's own.
    pub dynamic_memory: usize,
    /// Whether all groups must run at once.
    pub cooperative: bool,
}

impl LaunchSize {
    /// A single thread.
    pub const ONE: Self = Self {
        groups: [1; 3],
        group_size: [1; 3],
        dynamic_memory: 0,
        cooperative: false,
    };

    #[inline]
    pub(crate) fn group_count(&self) -> u64 {
        product(self.groups)
    }

    #[inline]
    pub(crate) fn group_threads(&self) -> u64 {
        product(self.group_size)
    }
}

/// A count that saturates would take centuries to reach.
#[inline]
fn product([x, y, z]: [u32; 3]) -> u64 {
    (u64::from(x) * u64::from(y)).saturating_mul(z.into())
}

/// Tells a kernel from the others that its device has loaded.
pub type KernelId = u64;

/// The buffers through which HIP's and OpenCL's device library reaches the host: whether a kernel
/// has each, or its address.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HostBuffers<T> {
    pub hostcall: T,
    pub printf: T,
}

/// A kernel of a loaded module.
pub struct Kernel {
    pub id: KernelId,
    pub name: String,
    /// `None` for a plain host function, which takes any arguments and ignores the launch size.
    pub signature: Option<Signature>,
    pub max_group_size: u32,
    /// Bytes of group memory that the kernel declares itself.
    pub group_memory: u32,
    /// Whether the driver has to find device memory for its threads' stacks.
    pub needs_scratch: bool,
    pub host_buffers: HostBuffers<bool>,
    /// If its image tells.
    pub registers: Option<Registers>,
    /// What its backend needs in order to start it.
    pub(super) native: Box<dyn Any + Send + Sync>,
}

impl Kernel {
    /// # Safety
    /// `T` is what the kernel's backend stores there.
    #[inline]
    pub(super) unsafe fn native<T: Any>(&self) -> &T {
        debug_assert!(self.native.is::<T>());
        // SAFETY: the caller's promise.
        unsafe { &*(&raw const *self.native).cast() }
    }
}
