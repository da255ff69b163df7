//! The kernels with which a stream copies and fills in its own hardware queue.

use std::sync::{Arc, OnceLock};

use hsa_sys::*;

use super::dispatch::Dispatch;
use super::driver::{Driver, is_inherited};
use super::executable::{AlignedImage, Executable};
use super::health::runtime_is_sound;
use super::image::{CodeObject, Target};
use crate::backend::{Address, LaunchSize, Pattern};
use crate::image::Bundle;
use crate::process::Backoff;
use crate::process::errand::Errand;
use crate::process::lock::{Mutex, Rank};
use crate::{Result, environment};

/// One code object for each of the processors.
const BUNDLE: &[u8] = include_bytes!("kernels.bundle");
const PROCESSORS: &str = include_str!("processors.txt");

const SWITCH: &str = "OFFLOAD_AMDGPU_TRANSFER_KERNELS";

// These two are as in kernels.c.
const GROUP_SIZE: u32 = 64;
const VECTOR_BYTES: usize = 16;
/// Enough to keep the GPU's memory busy.
const GROUPS_PER_UNIT: u32 = 16;
/// Enough to keep the link to the host busy, while other queues' kernels have the rest of the GPU.
const GROUPS_FOR_HOST_MEMORY: u32 = 128;

/// What a kernel is to do.
#[derive(Clone, Copy)]
pub enum Transfer {
    Copy { from: Address, uses_host: bool },
    Fill(Pattern),
}

pub struct Loaded {
    copy: Dispatch,
    fill: Dispatch,
    most_groups: u32,
    _executable: Executable,
}

impl Loaded {
    fn new(driver: Arc<Driver>, agent: hsa_agent_t, target: &Target, units: u32) -> Result<Self> {
        let bundle = Bundle::open(BUNDLE)?;
        let fits = |part| Some((CodeObject::parse(part).ok()?, part));
        let mut parts = bundle.parts().filter_map(fits);
        let part = parts.find(|(code, _)| code.target.runs_on(target));
        let (code, bytes) = part.expect("each listed processor has one");
        let executable = Executable::load(driver, agent, AlignedImage::new(bytes))?;
        let kernel = |name: &str| -> Result<_> {
            let info = code.kernels[name].clone()?;
            Ok(Dispatch::new(executable.kernel_object(name)?, info))
        };
        Ok(Self {
            copy: kernel("copy")?,
            fill: kernel("fill")?,
            most_groups: units.saturating_mul(GROUPS_PER_UNIT).max(1),
            _executable: executable,
        })
    }

    /// The kernel, its size and its arguments.
    pub fn launch(
        &self,
        transfer: Transfer,
        to: Address,
        size: usize,
    ) -> (&Dispatch, LaunchSize, [usize; 4]) {
        let (kernel, source, most_groups) = match transfer {
            Transfer::Copy {
                from,
                uses_host: true,
            } => (&self.copy, from.get(), GROUPS_FOR_HOST_MEMORY),
            Transfer::Copy { from, .. } => (&self.copy, from.get(), self.most_groups),
            Transfer::Fill(pattern) => (&self.fill, pattern.word() as usize, self.most_groups),
        };
        let groups = size.div_ceil(GROUP_SIZE as usize * VECTOR_BYTES);
        let groups = groups.min(most_groups as usize) as u32;
        let shape = LaunchSize {
            groups: [groups, 1, 1],
            group_size: [GROUP_SIZE, 1, 1],
            ..LaunchSize::ONE
        };
        let threads = (groups * GROUP_SIZE) as usize;
        (kernel, shape, [to.get(), source, size, threads])
    }
}

/// One GPU's kernels, which are loaded with its first program, or when they are first needed.
pub struct TransferKernels {
    loaded: OnceLock<Loaded>,
    loading: Mutex<Option<Errand<Result<Loaded>>>>,
    load: Arc<dyn Fn() -> Result<Loaded> + Send + Sync>,
}

impl TransferKernels {
    /// `None` if there are none for this processor, or the user wants none.
    pub fn new(
        driver: &Arc<Driver>,
        agent: hsa_agent_t,
        target: &Target,
        compute_units: u32,
    ) -> Option<Self> {
        (PROCESSORS.split_whitespace()).find(|&name| name == target.processor)?;
        if environment::parse(SWITCH, "on or off", environment::switch) == Some(false) {
            return None;
        }
        let (driver, target) = (Arc::clone(driver), target.clone());
        Some(Self {
            loaded: OnceLock::new(),
            loading: Mutex::ranked(Rank::DriverCalls, None),
            load: Arc::new(move || Loaded::new(Arc::clone(&driver), agent, &target, compute_units)),
        })
    }

    /// `None` while they are being loaded. The caller holds its queue's lock, so this never waits.
    pub fn get(&self) -> Result<Option<&Loaded>> {
        if self.loaded.get().is_none() {
            self.go_on_loading()?;
        }
        Ok(self.loaded.get())
    }

    /// Gives up quietly after a memory fault, which the caller's next step will report.
    pub fn load_now(&self) -> Result<()> {
        let mut backoff = Backoff::new();
        while runtime_is_sound() && self.get()?.is_none() {
            backoff.pause();
        }
        Ok(())
    }

    #[cold]
    fn go_on_loading(&self) -> Result<()> {
        let mut loading = self.loading.lock();
        if self.loaded.get().is_none() {
            let load = Arc::clone(&self.load);
            let errand =
                loading.get_or_insert_with(|| Errand::start(c"offload-load", move || load()));
            if let Some(result) = errand.wait_while(|| false) {
                *loading = None;
                let loaded = result?;
                self.loaded.get_or_init(|| loaded);
            }
        }
        Ok(())
    }
}

impl Drop for TransferKernels {
    fn drop(&mut self) {
        match self.loading.get_mut().take() {
            Some(errand) if is_inherited() => std::mem::forget(errand),
            Some(mut errand) => drop(errand.wait_while(runtime_is_sound)),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_listed_processor_has_both_kernels_without_scratch_or_hidden_arguments() {
        let bundle = Bundle::open(BUNDLE).unwrap();
        let objects: Vec<_> = bundle.parts().map(CodeObject::parse).collect();
        for name in PROCESSORS.split_whitespace() {
            let is_for_it = |code: &&CodeObject| code.target.runs_on(&Target::parse(name));
            let code = objects.iter().flatten().find(is_for_it).expect(name);
            for kernel in ["copy", "fill"] {
                let info = code.kernels[kernel].as_ref().unwrap();
                assert_eq!(
                    (info.argument_bytes, info.private_memory),
                    (32, 0),
                    "{name}"
                );
                assert_eq!(info.max_group_size, GROUP_SIZE, "{name}");
            }
        }
    }
}
