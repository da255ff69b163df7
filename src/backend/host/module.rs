//! A loaded shared object, and the kernels and variables in it.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Arc;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::grid::{GridKernel, GroupFunction};
use super::kernel::{DESCRIPTOR_PREFIX, DESCRIPTOR_VERSION, Descriptor, Function, LongDescriptor};
use super::memory_file::MemoryFile;
use super::{MAX_GROUP_SIZE, parse};
use crate::Result;
use crate::backend::{Address, Kernel, Module};
use crate::error::{ensure, error};
use crate::image::{Export, Image, Signature};

pub struct SharedObject {
    // Dropped before the file.
    library: Library,
    _file: Arc<MemoryFile>,
    /// `dlsym` also finds what the image's dependencies define, and knows no sizes.
    exports: HashMap<String, Export>,
    cores: u32,
}

impl SharedObject {
    /// # Safety
    /// The image's constructors are sound to run.
    pub unsafe fn load(image: &Image<'_>, cores: u32) -> Result<Self> {
        let elf = parse(image.bytes())?;
        let exports = elf.exports()?;
        // Each program has its own variables, so none may be unique in the process.
        let patches = elf.unique_symbols()?;
        let cannot_store = |cause| error!(HostIo, "cannot store the image for loading: {cause}");
        // The dynamic loader loads a file once, however many threads open it.
        let file =
            image.shared(|| MemoryFile::new(image.bytes(), &patches).map_err(cannot_store))?;
        // SAFETY: the caller's promise.
        let library = unsafe { Library::open(Some(&file.path), RTLD_NOW | RTLD_LOCAL) };
        file.remove_name();
        let library =
            library.map_err(|cause| error!(InvalidBinary, "cannot load the image: {cause}"))?;
        Ok(Self {
            library,
            _file: file,
            exports,
            cores,
        })
    }

    /// # Safety
    /// `T` is a pointer to what the symbol stands for.
    unsafe fn symbol<T: Copy>(&self, name: &str) -> Result<T> {
        // SAFETY: the caller's promise.
        let symbol = unsafe { self.library.get::<T>(name.as_bytes()) };
        symbol
            .map(|symbol| *symbol)
            .map_err(|cause| error!(NotFound, "{cause}"))
    }

    fn described_kernel(
        &self,
        name: &str,
        symbol: &str,
        size: usize,
    ) -> Result<(Function, Signature)> {
        // SAFETY: `kernel.h` defines symbols with this prefix, and the caller saw its size.
        let descriptor = unsafe { &*self.symbol::<*const Descriptor>(symbol)? };
        ensure!(
            descriptor.version == DESCRIPTOR_VERSION,
            InvalidBinary,
            "kernel {name:?} was built with version {} of kernel.h; this library reads version \
             {DESCRIPTOR_VERSION}",
            descriptor.version
        );
        let parameters = (0..descriptor.parameter_count as usize)
            // SAFETY: the descriptor lists this many parameters.
            .map(|index| unsafe { descriptor.parameters.add(index).read() });
        let signature = Signature::new(name, parameters.collect())?;
        let function = if size >= size_of::<LongDescriptor>() {
            // SAFETY: the symbol is large enough to be the longer kind.
            GroupFunction::Try(unsafe {
                (*self.symbol::<*const LongDescriptor>(symbol)?).try_group
            })
        } else {
            GroupFunction::Run(descriptor.run_group)
        };
        let grid = GridKernel::new(function, self.cores);
        Ok((Function::Grid(grid), signature))
    }
}

impl Module for SharedObject {
    fn kernel(&self, name: &str) -> Result<Kernel> {
        let descriptor = format!("{DESCRIPTOR_PREFIX}{name}");
        let (function, signature) = match (self.exports.get(&descriptor), self.exports.get(name)) {
            (Some(&Export::Variable { size }), _) if size >= size_of::<Descriptor>() => {
                let (function, signature) = self.described_kernel(name, &descriptor, size)?;
                (function, Some(signature))
            }
            // SAFETY: the API requires a host kernel to have this type.
            (_, Some(Export::Function)) => (Function::Plain(unsafe { self.symbol(name)? }), None),
            _ => return Err(error!(NotFound, "the program has no kernel {name:?}")),
        };
        let function = Box::new(function);
        Ok(Kernel {
            id: (&raw const *function).addr() as u64,
            name: name.to_owned(),
            signature,
            max_group_size: MAX_GROUP_SIZE,
            group_memory: 0,
            needs_scratch: false,
            host_buffers: Default::default(),
            registers: None,
            native: function,
        })
    }

    fn global(&self, name: &str) -> Result<(Address, usize)> {
        let Some(&Export::Variable { size }) = self.exports.get(name) else {
            return Err(error!(NotFound, "the program has no variable {name:?}"));
        };
        // SAFETY: any variable's address is a `void *`.
        let address = unsafe { self.symbol::<*mut c_void>(name)? };
        Ok((Address::new(address.expose_provenance()), size))
    }
}
