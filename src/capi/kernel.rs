//! Serves `api/kernel.ron`.

use std::sync::Arc;

use super::adapters::LaunchOptions;
use super::c::{ol_dimensions_t, ol_kernel_launch_size_args_t as Shape};
use super::handle::Handle;
use super::objects::{Device, Queue, Symbol};
use crate::error::{ensure, error};
use crate::runtime::{Arguments, Kernel, LaunchSize};
use crate::{Error, Result};

/// # Safety
/// As `OffloadAPI.h` describes.
#[inline]
pub unsafe fn launch_packed(
    queue: Option<Handle<Queue>>,
    device: Handle<Device>,
    kernel: Handle<Symbol>,
    arguments: &[u8],
    shape: Shape,
) -> Result<()> {
    let (options, arguments) = (LaunchOptions::NONE, Arguments::packed(arguments));
    // SAFETY: the caller's promise.
    unsafe { launch(queue, device, kernel, shape, options, arguments) }
}

/// # Safety
/// As `OffloadAPI.h` describes.
#[inline(always)]
pub unsafe fn launch(
    queue: Option<Handle<Queue>>,
    device: Handle<Device>,
    kernel: Handle<Symbol>,
    shape: Shape,
    options: LaunchOptions,
    arguments: Arguments<'_>,
) -> Result<()> {
    let Some(queue) = queue else {
        std::hint::cold_path();
        return with_kernel(device, kernel, move |kernel| {
            let size = launch_size(shape, options.cooperative()?);
            // SAFETY: the caller's promise.
            unsafe { kernel.launch(None, &size, arguments) }
        });
    };
    let queue = queue.get()?;
    // A device outlives its queues, so an equal handle needs no look-up.
    if queue.device != device {
        return Err(not_the_queues_device(device));
    }
    let symbol = kernel.get()?;
    let (kernel, size) = (
        as_kernel(&symbol)?,
        launch_size(shape, options.cooperative()?),
    );
    // SAFETY: the caller's promise.
    unsafe { kernel.launch(Some(&queue.inner), &size, arguments) }
}

pub fn best_group_size(
    device: Handle<Device>,
    kernel: Handle<Symbol>,
    dynamic_memory: usize,
) -> Result<usize> {
    with_kernel(device, kernel, |kernel| {
        kernel.best_group_size(dynamic_memory)
    })
}

pub fn max_cooperative_groups(
    device: Handle<Device>,
    kernel: Handle<Symbol>,
    shape: Shape,
) -> Result<u32> {
    let mut size = launch_size(shape, true);
    size.group_size[shape.Dimensions.clamp(1, 3)..].fill(1);
    with_kernel(device, kernel, |kernel| {
        kernel.max_cooperative_groups(&size)
    })
}

/// Uses a kernel, which must have been loaded onto `device`.
#[inline(never)]
fn with_kernel<T>(
    device: Handle<Device>,
    kernel: Handle<Symbol>,
    work: impl FnOnce(&Kernel) -> Result<T>,
) -> Result<T> {
    let (device, symbol) = (device.get()?, kernel.get()?);
    let kernel = as_kernel(&symbol)?;
    ensure!(
        Arc::ptr_eq(kernel.device(), &device.inner),
        InvalidDevice,
        "the kernel was loaded onto device {}, not {}",
        kernel.device().properties().uid,
        device.inner.properties().uid
    );
    work(kernel)
}

#[inline]
fn as_kernel(symbol: &Symbol) -> Result<&Kernel> {
    match symbol {
        Symbol::Kernel(kernel) => Ok(kernel),
        Symbol::Global(_) => Err(error!(
            SymbolKind,
            "the symbol is a global variable, not a kernel"
        )),
    }
}

#[inline]
fn launch_size(shape: Shape, cooperative: bool) -> LaunchSize {
    let axes = |ol_dimensions_t { x, y, z }| [x, y, z];
    LaunchSize {
        groups: axes(shape.NumGroups),
        group_size: axes(shape.GroupSize),
        dynamic_memory: shape.DynSharedMemory,
        cooperative,
    }
}

#[cold]
fn not_the_queues_device(device: Handle<Device>) -> Error {
    match device.get() {
        Ok(device) => {
            let uid = &device.inner.properties().uid;
            error!(
                InvalidDevice,
                "the queue belongs to another device than {uid}"
            )
        }
        Err(stale) => stale,
    }
}
