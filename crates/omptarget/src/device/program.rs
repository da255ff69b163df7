//! Loads registered programs onto a device.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use offload::runtime::{self, MemoryKind};

use super::environment::{self, KernelEnvironment};
use super::kernel::Kernel;
use super::storage::Storage;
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
    /// Those that some thread is loading, without the lock.
    loading: Vec<u64>,
    kernels: Kernels,
}

/// Unloads when dropped.
#[derive(Default)]
struct Loaded {
    /// By key, until they are moved to [`Programs::kernels`].
    kernels: Vec<(usize, Result<Arc<Kernel>>)>,
    variables: Vec<Arc<Mapping>>,
    indirect_table: Option<Storage>,
    code: Option<runtime::Program>,
}

impl Device {
    /// Loads the registered programs. If another thread is loading one, this waits for it only if
    /// it has an entry that `is_needed`.
    #[inline]
    pub fn load_programs(&'static self, is_needed: impl Fn(&Entry) -> bool) -> Result {
        let generation = registry::generation();
        if self.loaded_generation.load(Acquire) != generation
            && self.load_new_programs(&is_needed)?
        {
            self.loaded_generation.store(generation, Release);
        }
        Ok(())
    }

    /// Returns whether all are loaded.
    #[cold]
    fn load_new_programs(&'static self, is_needed: &dyn Fn(&Entry) -> bool) -> Result<bool> {
        let mut are_all_loaded = true;
        for program in registry::programs() {
            let mut programs = self.programs.lock();
            // Its descriptor lasts as long as it is being loaded, since unloading waits for that.
            while programs.loading.contains(&program.id)
                && program.descriptor.entries().any(is_needed)
            {
                programs = self.program_loaded.wait(programs);
            }
            if programs.loading.contains(&program.id) {
                are_all_loaded = false;
            } else if !programs.loaded.contains_key(&program.id) && registry::is_registered(program)
            {
                programs.loading.push(program.id);
                drop(programs);
                self.finish_loading(program, self.load(program))?;
            }
        }
        Ok(are_all_loaded)
    }

    fn finish_loading(&self, program: Program, loaded: Result<Loaded>) -> Result {
        let mut programs = self.programs.lock();
        programs.loading.retain(|&id| id != program.id);
        self.program_loaded.notify_all();
        let mut loaded = loaded?;
        for (key, kernel) in loaded.kernels.drain(..) {
            programs
                .kernels
                .entry(key)
                .or_default()
                .push((program.id, kernel));
        }
        programs.loaded.insert(program.id, loaded);
        Ok(())
    }

    fn load(&'static self, program: Program) -> Result<Loaded> {
        let (mut loaded, entries) = (Loaded::default(), || program.descriptor.entries());
        self.make_current();
        let mut image = match self.choose_image(program) {
            Ok(image) => self.hardware.prepare(image)?,
            // The program's other parts may still run here.
            Err(reason) => {
                let regions = entries().filter(|entry| matches!(entry.kind(), EntryKind::Kernel));
                loaded
                    .kernels
                    .extend(regions.map(|entry| (entry.address, Err(reason.clone()))));
                return Ok(loaded);
            }
        };
        if self.is_host() {
            image.bind_import("omp_get_device_num", self.own_number_routine())?;
        }
        let code = runtime::Program::load_prepared(self.hardware, &image)?;
        let environments = image.variables_ending_in("_kernel_environment")?;
        let (mut session, mut indirect) = (Session::new(self), Vec::new());
        for entry in entries() {
            let symbol = entry.symbol();
            match entry.kind() {
                EntryKind::Kernel => {
                    let environment = environments
                        .get(&*symbol)
                        .map(|bytes| KernelEnvironment::read(bytes));
                    let kernel = code.kernel(&symbol).map_err(Failure::from);
                    let kernel =
                        kernel.map(|code| Arc::new(Kernel::new(self, &symbol, code, environment)));
                    loaded.kernels.push((entry.address, kernel));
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
        let to = global.address().get();
        self.tell_upload(to, contents.as_ptr().addr(), contents.len(), None);
        session.upload_owned(to, contents)?;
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
    pub fn kernel(&self, key: usize) -> Result<Arc<Kernel>> {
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
        while programs.loading.contains(&program.id) {
            programs = self.program_loaded.wait(programs);
        }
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
