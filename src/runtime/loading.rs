//! The steps from a caller's bytes to code that can run: classify, prepare, link, attach services
//! and run constructors. None of them holds a lock that a launch takes.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use super::device::Device;
use super::queue::poller;
use crate::backend::list::BACKENDS;
use crate::backend::{
    self, Address, Arguments, Command, Endpoint, Fit, HostBuffers, KernelId, LaunchSize, Module,
    Place,
};
use crate::error::{ensure, error};
use crate::image::{Bitcode, Bundle, Format, Image};
use crate::observe::{self, Event, Id, Topics};
use crate::process::lock::Mutex;
use crate::process::thread::Uncancellable;
use crate::{Error, ErrorKind, Result, rpc};

/// How many of a bundle's parts an error explains.
const MAX_REASONS: usize = 4;

impl Device {
    /// Succeeds if the image is whole and built for this device, and else says why not.
    pub fn check_image(&self, image: &[u8]) -> Result<()> {
        match Format::of(image)? {
            Format::Bundle => self.best_part(&Bundle::open(image)?).map(drop),
            _ => self.fit(image).map(drop),
        }
    }

    /// Takes this device's code out of whatever holds it, and compiles it if it is bitcode.
    pub fn prepare<'a>(&self, image: &'a [u8]) -> Result<Image<'a>> {
        let code = match Format::of(image)? {
            Format::Bundle => {
                let bundle = Bundle::open(image)?;
                let best = self.best_part(&bundle)?;
                bundle.into_part(best)
            }
            _ => self.check_platform(image).map(|()| Cow::Borrowed(image))?,
        };
        Ok(Image::new(match Bitcode::read(&code) {
            Some(bitcode) => {
                let compiler = self.backend.compiler(&bitcode)?;
                compiler.compile_once(&code, &bitcode)?.into()
            }
            None => code,
        }))
    }

    fn fit(&self, image: &[u8]) -> Result<Fit> {
        let _uncancellable = Uncancellable::new();
        self.check_platform(image)?;
        let Some(bitcode) = Bitcode::read(image) else {
            return self.backend.check_image(image);
        };
        ensure!(
            bitcode.is_whole && bitcode.triple.is_some(),
            InvalidBinary,
            "the bitcode is truncated or corrupt"
        );
        self.backend.compiler(&bitcode).map(|_| Fit::Uncompiled)
    }

    /// Refuses an image that is plainly for another kind of device.
    fn check_platform(&self, image: &[u8]) -> Result<()> {
        if self.platform.is_target_of(image) {
            return Ok(());
        }
        let owner = BACKENDS.iter().find(|backend| backend.is_target_of(image));
        let triple = || Some(format!("{:?}", Bitcode::read(image)?.triple?));
        match owner.map(|it| it.description.to_owned()).or_else(triple) {
            Some(target) => Err(error!(
                InvalidBinary,
                "the image is for {target}, but the device is {}", self.platform.description
            )),
            None => Ok(()),
        }
    }

    /// The index of the first among the parts that fit best.
    fn best_part(&self, bundle: &Bundle<'_>) -> Result<usize> {
        let (mut fitting, mut refusals) = (Vec::new(), Vec::new());
        for (index, part) in bundle.parts().enumerate() {
            match self.fit(part) {
                Ok(fit) => fitting.push((Reverse(fit), index)),
                Err(refusal) if refusals.len() < MAX_REASONS => refusals.push(refusal),
                Err(_) => {}
            }
        }
        let best = fitting.into_iter().min().map(|(_, index)| index);
        best.ok_or_else(|| no_part_fits(&refusals))
    }
}

fn no_part_fits(refusals: &[Error]) -> Error {
    let reasons: String = refusals.iter().map(|it| format!("; {it}")).collect();
    error!(
        InvalidBinary,
        "no image in the offload bundle suits the device{reasons}"
    )
}

/// An image on a device, with the services that its code uses. Dropping it runs its destructors
/// and unloads it.
pub struct Linked {
    /// Until they have run.
    destructors: Mutex<Option<Arc<backend::Kernel>>>,
    pub module: Box<dyn Module>,
    /// If its kernels can call the host.
    pub rpc: Option<Arc<rpc::Service>>,
    /// Those that have been looked up.
    kernels: Mutex<HashSet<KernelId>>,
    id: Id,
    device: OnceUnloaded,
}

/// Is dropped after the module.
struct OnceUnloaded(Arc<Device>);

impl Drop for OnceUnloaded {
    fn drop(&mut self) {
        poller::follow_deferred_frees(&self.0);
    }
}

impl Linked {
    /// # Safety
    /// The image's constructors and destructors are sound to run.
    pub unsafe fn load(device: &Arc<Device>, image: &Image<'_>) -> Result<Self> {
        let _uncancellable = Uncancellable::new();
        device.check()?;
        // SAFETY: the caller's promise.
        let mut module = device.retry_after_reclaiming(|| unsafe { device.backend.link(image) })?;
        let rpc = attach_rpc(device, &*module)?.map(Arc::new);
        let lifetime = module.lifetime_kernels()?;
        let mut linked = Self {
            destructors: Mutex::default(),
            module,
            rpc,
            kernels: Mutex::default(),
            id: Id::next(),
            device: OnceUnloaded(Arc::clone(device)),
        };
        if observe::wants(Topics::PROGRAMS) {
            let (device, program, image) = (device.label, linked.id, image.bytes());
            observe::publish(&Event::Load {
                device,
                program,
                image,
            });
        }
        if let Some(constructors) = lifetime.constructors {
            linked.run_alone(&Arc::new(constructors))?;
        }
        *linked.destructors.get_mut() = lifetime.destructors.map(Arc::new);
        Ok(linked)
    }

    /// For the constructors and the destructors.
    fn run_alone(&self, kernel: &Arc<backend::Kernel>) -> Result<()> {
        let arguments = Arguments::packed(&[]);
        arguments.check(kernel)?;
        let launch = Command::Launch(kernel, &LaunchSize::ONE, arguments);
        // SAFETY: the promise of `load`. Every kernel can have one thread, and `self` is loaded.
        unsafe { self.device.0.run(&launch, self.rpc.as_deref()) }
    }

    pub fn kernel(&self, name: &str) -> Result<backend::Kernel> {
        let _uncancellable = Uncancellable::new();
        let kernel = self.module.kernel(name)?;
        self.kernels.lock().insert(kernel.id);
        (self.device.0.kernel_names.lock()).insert(kernel.id, name.to_owned());
        Ok(kernel)
    }

    pub fn has_kernel(&self, id: KernelId) -> bool {
        self.kernels.lock().contains(&id)
    }

    pub fn has_destructors_to_run(&self) -> bool {
        self.device.0.check().is_ok() && self.destructors.lock().is_some()
    }

    /// None of its kernels may be running.
    pub fn run_destructors(&self) {
        let destructors = self
            .device
            .0
            .check()
            .ok()
            .and_then(|()| self.destructors.lock().take());
        // Nobody is left to tell, and a fault shows in the device's next call.
        destructors.map(|kernel| self.run_alone(&kernel));
    }
}

impl Drop for Linked {
    fn drop(&mut self) {
        self.run_destructors();
        let (device, program) = (&self.device.0, self.id);
        for id in self.kernels.get_mut().iter() {
            device.kernel_names.lock().remove(id);
        }
        if observe::wants(Topics::PROGRAMS) {
            let device = device.label;
            observe::publish(&Event::Unload { device, program });
        }
    }
}

fn attach_rpc(device: &Device, module: &dyn Module) -> Result<Option<rpc::Service>> {
    // Code that runs on the host can call it directly.
    if device.is_host() {
        return Ok(None);
    }
    let variable = match module.global(rpc::CLIENT_VARIABLE) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        found => Some(found?),
    };
    if variable.is_none() && module.host_buffers() == HostBuffers::default() {
        return Ok(None);
    }
    let (shared, size) = (
        (&device.rpc_callbacks, &device.hostcall),
        variable.map(|it| it.1),
    );
    let (service, client) = device.retry_after_reclaiming(|| {
        rpc::Service::new(&device.backend, shared, module, size, device.platform)
    })?;
    if let Some((variable, size)) = variable {
        let to = Endpoint::new(variable, Place::Device);
        let from = Endpoint::new(Address::of(client.as_ptr()), Place::Pageable);
        // SAFETY: the client was made for the variable's size.
        unsafe { device.run(&Command::Copy { to, from, size }, None) }?;
    }
    Ok(Some(service))
}
