//! Loaded images, and their variables.

use std::sync::Arc;

use super::loading::Linked;
use super::queue::active::{self, Epoch};
use super::{Address, Device, Kernel, memory};
use crate::backend::Module;
use crate::image::Image;
use crate::sync::Mutex;
use crate::{Result, rpc};

/// An image loaded onto a device. It is unloaded once it, its kernels and its variables have been
/// dropped, and no pending work can use it.
pub struct Program(Arc<Loaded>);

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
    pub fn load(device: &Arc<Device>, image: &[u8]) -> Result<Self> {
        Self::load_prepared(device, &device.prepare(image)?)
    }

    /// Likewise, for an image from that device's [`Device::prepare`].
    pub fn load_prepared(device: &Arc<Device>, image: &Image<'_>) -> Result<Self> {
        Ok(Self(Arc::new(Loaded {
            device: Arc::clone(device),
            linked: Some(Linked::load(device, image)?),
            since: Epoch::begin(),
            globals: Mutex::default(),
        })))
    }

    fn module(&self) -> &dyn Module {
        &*self.0.linked().module
    }

    /// Finds a kernel by its name in the image.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel::new(
            Arc::clone(&self.0),
            self.module().kernel(name)?,
        ))
    }

    /// Finds a variable by its name in the image.
    pub fn global(&self, name: &str) -> Result<Global> {
        let (address, size) = self.module().global(name)?;
        if memory::add_global(&self.0.device, address, size, Arc::downgrade(&self.0)) {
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
    fn linked(&self) -> &Linked {
        self.linked.as_ref().expect("it is not being dropped")
    }

    /// What serves its kernels, if they can call the host.
    pub fn rpc(&self) -> Option<&rpc::Service> {
        self.linked().rpc.as_ref()
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.globals.get_mut().drain(..).for_each(memory::forget);
        let Some(mut linked) = self.linked.take() else {
            return;
        };
        // On the host, each pending launch or copy that uses the program holds a reference to it.
        if self.device.gpu.is_none() {
            return;
        }
        let users = active::work_since(self.since);
        // Callers expect destructors to have run when this returns.
        if linked.has_destructors_to_run() && users.finish_launches_from(&*linked.module) {
            linked.run_destructors();
        }
        users.keep_alive(linked);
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
        if self.program.device.gpu.is_none() {
            active::work_since(self.program.since).keep_alive(self);
        }
    }
}
