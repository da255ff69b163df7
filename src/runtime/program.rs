//! Loaded images, and their variables.

use std::sync::Arc;

use super::device::Device;
use super::epoch::Epoch;
use super::loading::Linked;
use super::memory;
use super::queue::reclaim::{self, Users};
use crate::Result;
use crate::backend::Address;
use crate::image::Image;
use crate::process::lock::Mutex;

/// An image loaded onto a device. It is unloaded once it, its kernels and its variables have been
/// dropped, and no pending work can use it.
pub struct Program(pub(super) Arc<Loaded>);

pub struct Loaded {
    pub device: Arc<Device>,
    /// `None` only while being dropped.
    linked: Option<Linked>,
    since: Epoch,
    /// The variables that the address space knows of.
    globals: Mutex<Vec<Address>>,
}

/// A variable of a program.
pub struct Global {
    program: Arc<Loaded>,
    address: Address,
    size: usize,
}

impl Program {
    /// Copies the image to the device and runs its constructors.
    ///
    /// # Safety
    /// The image is trusted, like a shared library.
    pub unsafe fn load(device: &Arc<Device>, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::load_prepared(device, &device.prepare(image)?) }
    }

    /// Likewise, for an image from that device's [`Device::prepare`].
    ///
    /// # Safety
    /// As for [`Program::load`].
    pub unsafe fn load_prepared(device: &Arc<Device>, image: &Image<'_>) -> Result<Self> {
        Ok(Self(Arc::new(Loaded {
            device: Arc::clone(device),
            // SAFETY: the caller's promise.
            linked: Some(unsafe { Linked::load(device, image) }?),
            since: Epoch::begin(),
            globals: Mutex::default(),
        })))
    }

    /// Whether it has destructors that [`Program::run_destructors`] would run.
    pub fn has_destructors(&self) -> bool {
        self.0.linked().has_destructors_to_run()
    }

    /// Runs now the destructors that unloading would, after its pending kernels. It stays loaded.
    pub fn run_destructors(&self) {
        self.0.run_destructors(self.0.linked());
    }

    /// Finds a variable by its name in the image.
    pub fn global(&self, name: &str) -> Result<Global> {
        let (address, size) = self.0.linked().module.global(name)?;
        if memory::add_global(&self.0.device, address, size, Arc::downgrade(&self.0) as _) {
            self.0.globals.lock().push(address);
        }
        Ok(Global {
            program: Arc::clone(&self.0),
            address,
            size,
        })
    }
}

impl Loaded {
    pub fn linked(&self) -> &Linked {
        self.linked.as_ref().expect("it is not being dropped")
    }

    fn run_destructors(&self, linked: &Linked) {
        if linked.has_destructors_to_run()
            && reclaim::work_since(self.since).finish_launches(|id| linked.has_kernel(id))
        {
            linked.run_destructors();
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.globals.get_mut().drain(..).for_each(memory::forget);
        // Without streams, all pending work that uses the program holds a reference to it.
        if let Some(linked) = self
            .linked
            .take_if(|_| self.device.capabilities.has_streams)
        {
            // Callers expect destructors to have run when this returns.
            self.run_destructors(&linked);
            reclaim::drop_after(Users::DeviceWork, self.since, linked);
        }
    }
}

impl Global {
    /// Its address on the program's device.
    pub fn address(&self) -> Address {
        self.address
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// A host program waits only for its own kernels, but another's may have been given the address.
    pub(crate) fn drop_after_pending_work(self) {
        if !self.program.device.capabilities.has_streams {
            reclaim::drop_after(Users::AllWork, self.program.since, self);
        }
    }
}
