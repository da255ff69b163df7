//! An image loaded onto one GPU.

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Arc;

use cuda_sys::*;

use super::driver::{cuda, output};
use super::function;
use super::gpu::CudaGpu;
use super::image::NvidiaImage;
use super::memory::{CompilerLog, Unused};
use crate::backend::{Address, Kernel, LifetimeKernels, MemoryKind, Module};
use crate::error::{ensure, error};
use crate::{Error, ErrorKind, Result};

/// The constructors or the destructors: a kernel that calls a table of functions. The linker leaves
/// the table to the loader.
struct Phase {
    /// `init` or `fini`.
    name: &'static str,
    /// What may be variables that hold the functions' addresses, in order.
    entries: Vec<String>,
}

impl Phase {
    fn new(image: &NvidiaImage<'_>, name: &'static str) -> Self {
        let entries = image.names_by_priority(&format!("__{name}_array_object_"));
        let entries = entries.into_iter().map(str::to_owned).collect();
        Self { name, entries }
    }
}

pub struct CudaModule {
    gpu: Arc<CudaGpu>,
    /// Its kernels, unlike a plain module's, are launched without making a context current.
    library: CUlibrary,
    /// Taken when it is dropped.
    log: Option<Box<CompilerLog>>,
    /// The library in this GPU's context.
    handle: CUmodule,
    phases: [Phase; 2],
    is_compressed: bool,
    may_print: bool,
    /// The tables of those functions, with their sizes.
    tables: Vec<(Address, usize)>,
}

impl CudaModule {
    /// Loads an image, and runs none of it.
    pub fn link(gpu: &Arc<CudaGpu>, image: &NvidiaImage<'_>) -> Result<Self> {
        let context = &*gpu.context;
        let _current = context.enter()?;
        context.release_if_crowded();
        let (bytes, mut log) = (image.terminated(), CompilerLog::new());
        let (start, options, values) = (
            bytes.as_ptr().cast(),
            log.options.as_mut_ptr(),
            log.values.as_mut_ptr().cast(),
        );
        let (no_options, no_values) = (ptr::null_mut(), ptr::null_mut());
        let refusal = |cause: Error, log: &CompilerLog| match cause.kind() {
            ErrorKind::InvalidBinary => {
                let text = CStr::from_bytes_until_nul(&log.text).unwrap_or_default();
                image.refusal(gpu.processor, &cause, &text.to_string_lossy())
            }
            _ => cause,
        };
        // SAFETY: the image has been checked and ends in a zero, and the log stays with the library.
        let library = output(|out| unsafe {
            cuda!(
                context,
                cuLibraryLoadData(out, start, options, values, 2, no_options, no_values, 0)
            )
        });
        let library = library.map_err(|cause| refusal(cause, &log))?;
        // SAFETY: the library is alive, and the context is current.
        let handle = match output(|out| unsafe { cuda!(context, cuLibraryGetModule(out, library)) })
        {
            Ok(handle) => handle,
            Err(cause) => {
                let error = refusal(cause, &log);
                // SAFETY: nobody has seen it.
                unsafe { context.release(Unused::Library(library, log)) };
                return Err(error);
            }
        };
        Ok(Self {
            gpu: Arc::clone(gpu),
            library,
            log: Some(log),
            handle,
            phases: ["init", "fini"].map(|name| Phase::new(image, name)),
            is_compressed: image.is_compressed(),
            may_print: image.may_print(),
            tables: Vec::new(),
        })
    }

    /// Finds the kernel of one phase, and gives it its table.
    fn prepare(&mut self, phase: usize) -> Result<Option<Kernel>> {
        let Phase {
            name,
            entries: names,
        } = &self.phases[phase];
        let Some(kernel) = if_present(self.kernel(&format!("nvptx$device${name}")))? else {
            return Ok(None);
        };
        let mut entries = Vec::new();
        for entry in names {
            let entry = if_present(self.global(entry))?;
            entries.extend(entry.filter(|(_, size)| *size == 8).map(|entry| entry.0));
        }
        ensure!(
            !entries.is_empty() || !self.is_compressed,
            Unsupported,
            "the image has constructors or destructors, which cannot be found in a compressed \
             fatbin; build it without compression"
        );
        let (gpu, size) = (&self.gpu, 8 * entries.len());
        let table = gpu.context.allocate(MemoryKind::Device, size.max(8))?;
        self.tables.push((table, size.max(8)));
        for (index, &entry) in entries.iter().enumerate() {
            // SAFETY: the entry has 8 bytes, and the table has room for each.
            unsafe { gpu.copy_and_wait(table.offset(8 * index), entry, 8) }?;
        }
        for (bound, value) in [("start", table), ("end", table.offset(size))] {
            if let Some((variable, 8)) =
                if_present(self.global(&format!("__{name}_array_{bound}")))?
            {
                // SAFETY: both have 8 bytes.
                unsafe { gpu.copy_and_wait(variable, Address::of(&value.on_device()), 8) }?;
            }
        }
        Ok(Some(kernel))
    }
}

fn if_present<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// Looks a name up through `find`, and words its absence.
fn look_up<T>(noun: &str, name: &str, find: impl FnOnce(&CStr) -> Result<T>) -> Result<T> {
    let usable = CString::new(name).ok().filter(|name| !name.is_empty());
    let found = usable.map_or(Ok(None), |name| if_present(find(&name)))?;
    found.ok_or_else(|| error!(NotFound, "the program has no {noun} {name:?}"))
}

impl Module for CudaModule {
    fn kernel(&self, name: &str) -> Result<Kernel> {
        let (gpu, context) = (&*self.gpu, &*self.gpu.context);
        let _current = context.enter()?;
        // SAFETY: the module is alive, the name is a C string, and the output is writable.
        let kernel = look_up("kernel", name, |name| unsafe {
            output(|out| {
                cuda!(
                    context,
                    cuLibraryGetKernel(out, self.library, name.as_ptr())
                )
            })
        })?;
        function::load(context, &gpu.properties, kernel, name, self.may_print)
    }

    fn global(&self, name: &str) -> Result<(Address, usize)> {
        let context = &*self.gpu.context;
        let _current = context.enter()?;
        let (mut address, mut size) = (0, 0);
        // SAFETY: the module is alive, the name is a C string, and the outputs are writable.
        look_up("variable", name, |name| unsafe {
            cuda!(
                context,
                cuModuleGetGlobal_v2(&mut address, &mut size, self.handle, name.as_ptr())
            )
        })?;
        Ok((Address::new(address as usize), size))
    }

    fn lifetime_kernels(&mut self) -> Result<LifetimeKernels> {
        Ok(LifetimeKernels {
            constructors: self.prepare(0)?,
            destructors: self.prepare(1)?,
        })
    }
}

impl Drop for CudaModule {
    fn drop(&mut self) {
        let table = |&(table, size)| Unused::Block(table, MemoryKind::Device, size);
        for unused in self.tables.iter().map(table).chain(
            self.log
                .take()
                .map(|log| Unused::Library(self.library, log)),
        ) {
            // SAFETY: the runtime drops a module only after the work that uses it.
            unsafe { self.gpu.context.release(unused) };
        }
    }
}
