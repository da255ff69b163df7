//! The steps from a caller's bytes to code that can run: classify, prepare, link, attach services
//! and run constructors. None of them holds a lock that a launch takes.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use super::{Address, Device};
use crate::backend::{Endpoint, Gpu, Module, Place};
use crate::error::error;
use crate::image::{Bundle, Format, Image};
use crate::{Error, ErrorKind, Result, rpc};

/// How many of a bundle's parts an error explains.
const MAX_REASONS: usize = 4;

impl Device {
    /// Succeeds if the image is whole and built for this device, and else says why not.
    pub fn check_image(&self, image: &[u8]) -> Result<()> {
        match Format::of(image)? {
            Format::Bundle => self.best_part(&Bundle::open(image)?).map(drop),
            _ => Arc::clone(&self.backend).check_image(image).map(drop),
        }
    }

    /// Takes this device's code out of whatever holds it.
    pub fn prepare<'a>(&self, image: &'a [u8]) -> Result<Image<'a>> {
        Ok(Image::new(match Format::of(image)? {
            Format::Bundle => {
                let bundle = Bundle::open(image)?;
                let best = self.best_part(&bundle)?;
                bundle.into_part(best)
            }
            _ => Cow::Borrowed(image),
        }))
    }

    /// The index of the first among the parts that fit best.
    fn best_part(&self, bundle: &Bundle<'_>) -> Result<usize> {
        let (mut fitting, mut refusals) = (Vec::new(), Vec::new());
        for (index, part) in bundle.parts().enumerate() {
            match Arc::clone(&self.backend).check_image(part) {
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
    let text = "no image in the offload bundle suits the device";
    match refusals
        .iter()
        .any(|it| it.kind() == ErrorKind::Unsupported)
    {
        true => error!(Unsupported, "{text}{reasons}"),
        false => error!(InvalidBinary, "{text}{reasons}"),
    }
}

/// An image on a device, with the services that its code uses. Dropping it runs its destructors
/// and unloads it.
pub struct Linked {
    pub module: Box<dyn Module>,
    /// If its kernels can call the host.
    pub rpc: Option<rpc::Service>,
    gpu: Option<Arc<dyn Gpu>>,
}

impl Linked {
    pub fn load(device: &Device, image: &Image<'_>) -> Result<Self> {
        device.check()?;
        let link = || Arc::clone(&device.backend).link(image.bytes());
        let mut module = device.retry_after_reclaiming(link)?;
        let rpc = attach_rpc(device, &*module)?;
        rpc::Service::serve(rpc.as_ref(), || module.run_constructors())?;
        let gpu = device.gpu.clone();
        Ok(Self { module, rpc, gpu })
    }

    pub fn has_destructors_to_run(&self) -> bool {
        self.module.has_destructor_kernel()
            && self.gpu.as_ref().is_some_and(|it| it.check().is_ok())
    }

    /// None of its kernels may be running.
    pub fn run_destructors(&mut self) {
        if self.has_destructors_to_run() {
            let run = || {
                self.module.run_destructors();
                Ok(())
            };
            // Without a thread for the server they could hang, and nobody is left to tell.
            rpc::Service::serve(self.rpc.as_ref(), run).ok();
        }
    }
}

impl Drop for Linked {
    fn drop(&mut self) {
        self.run_destructors();
    }
}

fn attach_rpc(device: &Device, module: &dyn Module) -> Result<Option<rpc::Service>> {
    let Some(gpu) = &device.gpu else {
        return Ok(None);
    };
    let (variable, size) = match module.global(rpc::CLIENT_VARIABLE) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    let lanes = module.wave_size().unwrap_or(device.properties().wave_size);
    let (service, client) = device.retry_after_reclaiming(|| {
        rpc::Service::new(
            &device.backend,
            &device.rpc_callbacks,
            size,
            lanes,
            device.kind(),
        )
    })?;
    let source = Address::owned(client.as_ptr().expose_provenance());
    let (to, from) = (
        Endpoint::new(variable, Place::Device),
        Endpoint::new(source, Place::Pageable),
    );
    Arc::clone(gpu).copy_now(to, from, size, None)?;
    Ok(Some(service))
}
