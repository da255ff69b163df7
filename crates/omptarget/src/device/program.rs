//! Loads registered programs onto a device.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use offload::image::{Elf, Machine};
use offload::runtime::{self, BackendKind, MemoryKind};

use super::environment::{self, KernelEnvironment};
use super::kernel::Kernel;
use super::storage::{Storage, address};
use super::{Device, Session};
use crate::abi::{Entry, EntryKind, POINTER_BYTES};
use crate::mapping::Mapping;
use crate::registry::{self, Program};
use crate::report::{Failure, Result, fail};

/// By the host address that stands for each, with the program that it is from.
type Kernels = HashMap<usize, Vec<(u64, Result<Arc<Kernel>>)>>;

#[derive(Default)]
pub struct Programs {
    loaded: HashMap<u64, Loaded>,
    kernels: Kernels,
}

/// Unloads when dropped.
#[derive(Default)]
struct Loaded {
    variables: Vec<Arc<Mapping>>,
    indirect_table: Option<Storage>,
    code: Option<runtime::Program>,
}

impl Device {
    #[inline]
    pub fn load_programs(&'static self) -> Result {
        let generation = registry::generation();
        if self.loaded_generation.load(Acquire) != generation {
            self.load_new_programs()?;
            self.loaded_generation.store(generation, Release);
        }
        Ok(())
    }

    #[cold]
    fn load_new_programs(&'static self) -> Result {
        let on_stack = 0u8;
        // On NVIDIA's GPUs a program may require it and then share only managed memory.
        if registry::shares_memory()
            && self.hardware.kind() == BackendKind::Amdgpu
            && !self
                .hardware
                .can_access(address((&raw const on_stack).addr()))
        {
            let name = &self.hardware.properties().name;
            return Err(fail!(
                "the program requires unified shared memory, which {name} has only with xnack on; set HSA_XNACK=1"
            ));
        }
        let mut programs = self.programs.lock();
        for program in registry::programs() {
            if !programs.loaded.contains_key(&program.id) {
                let loaded = self.load(program, &mut programs.kernels)?;
                programs.loaded.insert(program.id, loaded);
            }
        }
        Ok(())
    }

    fn load(&'static self, program: Program, kernels: &mut Kernels) -> Result<Loaded> {
        let mut add_kernel = |entry: &Entry, kernel| {
            kernels
                .entry(entry.address)
                .or_default()
                .push((program.id, kernel))
        };
        let entries = || program.descriptor.entries();
        let image = match self.choose_image(program) {
            Ok(image) => image,
            // The program's other parts may still run here.
            Err(reason) => {
                let regions = entries().filter(|entry| matches!(entry.kind(), EntryKind::Kernel));
                regions.for_each(|entry| add_kernel(entry, Err(reason.clone())));
                return Ok(Loaded::default());
            }
        };
        let code = runtime::Program::load(self.hardware, image)?;
        let machine = Machine::of(image).expect("the image has been loaded");
        let environments =
            Elf::parse(image, machine)?.variables_ending_in("_kernel_environment")?;
        let (mut loaded, mut session, mut indirect) =
            (Loaded::default(), Session::new(self), Vec::new());
        for entry in entries() {
            let symbol = entry.symbol();
            match entry.kind() {
                EntryKind::Kernel => {
                    let environment = environments
                        .get(&*symbol)
                        .map(|bytes| KernelEnvironment::read(bytes));
                    let kernel = code.kernel(&symbol).map_err(Failure::from);
                    add_kernel(
                        entry,
                        kernel.map(|code| Arc::new(Kernel::new(self, &symbol, code, environment))),
                    );
                }
                EntryKind::Variable => {
                    loaded
                        .variables
                        .extend(self.map_variable(&mut session, &code, entry)?)
                }
                EntryKind::Indirect { is_vtable } => {
                    let pairs = self.indirect_addresses(&mut session, &code, entry, is_vtable)?;
                    // Function pointers that a region captures are translated like any other.
                    let mapping = pairs.first().map(|&[host, device]| {
                        Mapping::permanent(host..host + 1, device, Some(&symbol))
                    });
                    loaded
                        .variables
                        .extend(mapping.filter(|mapping| self.table.insert(mapping).is_ok()));
                    indirect.extend(pairs);
                }
                EntryKind::Requires { .. } => {}
            }
        }
        if let Ok(global) = code.global("__omp_rtl_device_environment") {
            loaded.indirect_table = self.write_environment(&mut session, &global, indirect)?;
        }
        session.finish()?;
        loaded.code = Some(code);
        Ok(loaded)
    }

    /// Fills in what the device runtime knows of this device. Returns the table of indirect calls
    /// that it now points to.
    fn write_environment(
        &'static self,
        session: &mut Session,
        global: &runtime::Global,
        mut indirect: Vec<[usize; 2]>,
    ) -> Result<Option<Storage>> {
        indirect.sort_unstable();
        indirect.dedup();
        let mut table = None;
        if !indirect.is_empty() {
            let words = indirect.as_flattened().iter();
            let bytes: Vec<_> = words.flat_map(|word| word.to_ne_bytes()).collect();
            let storage = table.insert(Storage::new(self, MemoryKind::Device, bytes.len())?);
            session.upload_owned(storage.start, bytes)?;
        }
        let table_start = table.as_ref().map_or(0, |storage| storage.start);
        let mut contents = environment::device(self, table_start, indirect.len());
        contents.truncate(global.size());
        session.upload_owned(global.address().get(), contents)?;
        Ok(table)
    }

    fn choose_image(&self, program: Program) -> Result<&'static [u8]> {
        let mut reasons = String::new();
        for image in program.descriptor.images() {
            match self.hardware.check_image(image) {
                Ok(()) => return Ok(image),
                Err(reason) => reasons += &format!("; {reason}"),
            }
        }
        Err(fail!(
            "this part of the program was not built for device {}{reasons}",
            self.number
        ))
    }

    /// `None` if the image has dropped it, or another program has mapped it already.
    fn map_variable(
        &self,
        session: &mut Session,
        code: &runtime::Program,
        entry: &Entry,
    ) -> Result<Option<Arc<Mapping>>> {
        let symbol = entry.symbol();
        let Ok(global) = code.global(&symbol) else {
            return Ok(None);
        };
        if global.size() != entry.size {
            return Err(fail!(
                "'{symbol}' has {} bytes on the host but {} on device {}",
                entry.size,
                global.size(),
                self.number
            ));
        }
        let on_device = global.address().get();
        // The device reaches the host's variable through this pointer.
        if registry::shares_memory() && symbol.ends_with("_decl_tgt_ref_ptr") {
            session.upload(on_device, entry.address, entry.size)?;
        }
        let mapping = Mapping::permanent(
            entry.address..entry.address + entry.size,
            on_device,
            Some(&symbol),
        );
        Ok(self.table.insert(&mapping).is_ok().then_some(mapping))
    }

    /// Host and device addresses of a function, or of each slot of a vtable.
    fn indirect_addresses(
        &self,
        session: &mut Session,
        code: &runtime::Program,
        entry: &Entry,
        is_vtable: bool,
    ) -> Result<Vec<[usize; 2]>> {
        let Ok(global) = code.global(&entry.symbol()) else {
            return Ok(Vec::new());
        };
        let mut value = 0usize;
        let from = global.address().get();
        session.download(
            (&raw mut value).expose_provenance(),
            from,
            POINTER_BYTES,
            Vec::new(),
        )?;
        session.finish()?;
        let slots = if is_vtable {
            entry.size / POINTER_BYTES
        } else {
            1
        };
        Ok((0..slots)
            .map(|slot| {
                [
                    entry.address + slot * POINTER_BYTES,
                    value + slot * POINTER_BYTES,
                ]
            })
            .collect())
    }

    /// The kernel that a host address stands for.
    pub(super) fn kernel(&self, key: usize) -> Result<Arc<Kernel>> {
        let programs = self.programs.lock();
        // An inline function's region may be in several programs.
        let copies = programs.kernels.get(&key).map_or(&[][..], Vec::as_slice);
        let best = copies
            .iter()
            .find(|(_, kernel)| kernel.is_ok())
            .or(copies.first());
        best.ok_or_else(|| fail!("the region at {key:#x} is in no registered program"))?
            .1
            .clone()
    }

    pub fn unload(&self, program: Program) {
        let mut programs = self.programs.lock();
        let Some(loaded) = programs.loaded.remove(&program.id) else {
            return;
        };
        let mut kernels = Vec::new();
        for entry in program.descriptor.entries() {
            if let Some(copies) = programs.kernels.get_mut(&entry.address) {
                kernels.extend(copies.extract_if(.., |(owner, _)| *owner == program.id));
                if copies.is_empty() {
                    programs.kernels.remove(&entry.address);
                }
            }
        }
        drop(programs);
        loaded
            .variables
            .iter()
            .for_each(|variable| self.table.remove(variable));
    }
}
