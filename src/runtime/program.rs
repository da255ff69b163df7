//! Loaded images, and their variables.

use std::sync::Arc;

use super::queue::active::{self, Epoch};
use super::{Address, Device, Kernel, memory};
use crate::Result;
use crate::backend::Module;
use crate::sync::Mutex;

/// An image loaded onto a device. It is unloaded once it, its kernels and its variables have been
/// dropped, and no pending work can use it.
pub struct Program(Arc<Loaded>);

pub struct Loaded {
    pub device: Arc<Device>,
    /// `None` only while being dropped.
    module: Option<Box<dyn Module>>,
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
        device.check()?;
        let module = device.retry_after_reclaiming(|| Arc::clone(&device.backend).load(image))?;
        Ok(Self(Arc::new(Loaded {
            device: Arc::clone(device),
            module: Some(module),
            since: Epoch::begin(),
            globals: Mutex::default(),
        })))
    }

    fn module(&self) -> &dyn Module {
        self.0.module.as_deref().expect("it is not being dropped")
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

impl Drop for Loaded {
    fn drop(&mut self) {
        self.globals.get_mut().drain(..).for_each(memory::forget);
        let Some(mut module) = self.module.take() else {
            return;
        };
        // On the host, each pending launch or copy that uses the program holds a reference to it.
        if self.device.gpu.is_none() {
            return;
        }
        let users = active::work_since(self.since);
        // Callers expect destructors to have run when this returns.
        if module.has_destructor_kernel()
            && self.device.check().is_ok()
            && users.finish_launches_from(&*module)
        {
            module.run_destructors();
        }
        users.keep_alive(module);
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
