//! An image loaded onto one GPU.

use std::collections::HashSet;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use cuda_sys::*;

use super::driver::{cuda, is_inherited, output};
use super::function;
use super::gpu::CudaGpu;
use super::memory::Unused;
use super::stream::CudaStream;
use crate::backend::{
    Address, Arguments, Command, Kernel, LaunchSize, MemoryKind, Module, run_now,
};
use crate::error::{ensure, error};
use crate::image::NvidiaImage;
use crate::sync::Mutex;
use crate::{ErrorKind, Result};

const LOG_BYTES: usize = 4096;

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

/// A phase whose kernel and variables have been found.
struct Procedures {
    kernel: Kernel,
    name: &'static str,
    entries: Vec<Address>,
}

pub struct CudaModule {
    gpu: Arc<CudaGpu>,
    handle: CUmodule,
    phases: [Phase; 2],
    is_compressed: bool,
    may_print: bool,
    /// Set once the constructors have run.
    destructors: Option<Procedures>,
    /// Its keys in the GPU's `kernel_names`.
    functions: Mutex<HashSet<CUfunction>>,
}

impl CudaModule {
    /// Loads an image, and runs none of it.
    pub fn link(gpu: &Arc<CudaGpu>, image: &NvidiaImage<'_>) -> Result<Self> {
        let context = &*gpu.context;
        let _current = context.enter()?;
        context.release_if_crowded();
        let (bytes, mut log) = (image.terminated(), [0u8; LOG_BYTES]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(LOG_BYTES - 1),
        ];
        let (start, options, values) = (
            bytes.as_ptr().cast(),
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        );
        // SAFETY: the image lies within the size that its header states, or ends in a zero, and the
        // log has the room that is stated.
        let handle = output(|module| unsafe {
            cuda!(
                context,
                cuModuleLoadDataEx(module, start, 2, options, values)
            )
        });
        let handle = handle.map_err(|cause| match cause.kind() {
            ErrorKind::InvalidBinary => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
                image.refusal(gpu.processor, &cause, &log.to_string_lossy())
            }
            _ => cause,
        })?;
        Ok(Self {
            gpu: Arc::clone(gpu),
            handle,
            phases: ["init", "fini"].map(|name| Phase::new(image, name)),
            is_compressed: image.is_compressed(),
            may_print: image.may_print(),
            destructors: None,
            functions: Mutex::default(),
        })
    }

    fn find(&self, &Phase { name, ref entries }: &Phase) -> Result<Option<Procedures>> {
        let Some(kernel) = if_present(self.kernel(&format!("nvptx$device${name}")))? else {
            return Ok(None);
        };
        Arguments::packed(&[]).check(&kernel)?;
        let (names, mut entries) = (entries, Vec::new());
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
        Ok(Some(Procedures {
            kernel,
            name,
            entries,
        }))
    }

    fn run(&self, phase: &Procedures) -> Result<()> {
        let (gpu, size) = (&self.gpu, 8 * phase.entries.len());
        let table = gpu.context.allocate(MemoryKind::Device, size.max(8))?;
        let run = || {
            for (index, &entry) in phase.entries.iter().enumerate() {
                gpu.copy_and_wait(table.offset(8 * index), entry, 8)?;
            }
            for (bound, value) in [("start", table), ("end", table.offset(size))] {
                let name = format!("__{}_array_{bound}", phase.name);
                if let Some((variable, 8)) = if_present(self.global(&name))? {
                    let value = value.on_device();
                    let from = Address::owned(ptr::from_ref(&value).expose_provenance());
                    gpu.copy_and_wait(variable, from, 8)?;
                }
            }
            let launch = Command::Launch(&phase.kernel, &LaunchSize::ONE, Arguments::packed(&[]));
            run_now(&mut CudaStream::new(Arc::clone(gpu)), &launch)
        };
        let result = run();
        let table = Unused::Block(table, MemoryKind::Device, size.max(8));
        // SAFETY: the table came from this context, and its one kernel has ended.
        unsafe { gpu.context.release(table) };
        result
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
        let function = look_up("kernel", name, |name| unsafe {
            output(|out| {
                cuda!(
                    context,
                    cuModuleGetFunction(out, self.handle, name.as_ptr())
                )
            })
        })?;
        let kernel = function::load(context, &gpu.properties, function, name, self.may_print)?;
        self.functions.lock().insert(function);
        gpu.kernel_names.lock().insert(function, name.to_owned());
        Ok(kernel)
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
        Ok((Address::owned(address as usize), size))
    }

    fn run_constructors(&mut self) -> Result<()> {
        let destructors = self.find(&self.phases[1])?;
        if let Some(constructors) = self.find(&self.phases[0])? {
            self.run(&constructors)?;
        }
        self.destructors = destructors;
        Ok(())
    }

    fn has_destructor_kernel(&self) -> bool {
        self.destructors.is_some()
    }

    fn run_destructors(&mut self) {
        if let Some(destructors) = self.destructors.take() {
            // Nobody is left to tell, and a fault shows in the device's next call.
            self.run(&destructors).ok();
        }
    }

    fn has_kernel_at(&self, address: u64) -> bool {
        self.functions
            .lock()
            .contains(&CUfunction(address as usize))
    }
}

impl Drop for CudaModule {
    fn drop(&mut self) {
        if is_inherited() {
            return;
        }
        for function in self.functions.get_mut().iter() {
            self.gpu.kernel_names.lock().remove(function);
        }
        // SAFETY: the runtime drops a module only after the work that uses it.
        unsafe { self.gpu.context.release(Unused::Module(self.handle)) };
    }
}
