//! Puts one program on a device: its code, its variables and its indirect calls.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use offload::observe::openmp::Step;
use offload::observe::{self, Direction, Topics};
use offload::process::lock::Mutex;
use offload::runtime::{self, Image, MemoryKind};

use super::environment::{self, KernelEnvironment};
use super::kernel::Kernel;
use super::{Device, Session, host_bytes, publish};
use crate::abi::{Descriptor, EntryKind, POINTER_BYTES};
use crate::mapping::{Mapping, Origin, Storage};
use crate::programs;
use crate::report::{Failure, Result, Variable, fail};

/// As many as LLVM has, since programs are tested against that number.
pub const HOST_DEVICES: usize = 4;

/// Follows a kernel's name in that of its environment.
const KERNEL_ENVIRONMENT: &str = "_kernel_environment";

/// A copy of what linking needs of a program, which another thread may unload meanwhile.
pub struct Source {
    /// Fails if the program was not built for the device. Its other parts may still run there.
    image: Result<Image<'static>>,
    symbols: Vec<Symbol>,
    /// What subscribers are told, by the first thread that has loaded the image.
    announcement: Mutex<Option<Step<'static>>>,
}

struct Symbol {
    name: String,
    kind: EntryKind,
    address: usize,
    size: usize,
    /// What the device's copy of a variable has to be set to.
    value: Option<Vec<u8>>,
}

/// Unloads when dropped.
#[derive(Default)]
pub struct Linked {
    /// By the host address that stands for each.
    pub kernels: Vec<(usize, Result<Arc<Kernel>>)>,
    pub variables: Vec<Arc<Mapping>>,
    indirect_table: Option<Storage>,
    pub code: Option<Arc<runtime::Program>>,
}

impl Device {
    pub(super) fn read(&self, id: u64, descriptor: &Descriptor) -> Result<Source> {
        let chosen = self.choose_image(descriptor);
        let announcement = chosen.as_ref().ok().map(|image| Step::Load {
            program: id,
            image: image.as_ptr().addr()..image.as_ptr().addr() + image.len(),
        });
        let mut image = match chosen {
            Ok(image) => Ok(self.hardware.prepare(image)?.into_owned()),
            Err(reason) => Err(reason),
        };
        if let (Ok(image), true) = (&mut image, self.hardware.is_host()) {
            image.bind_import("omp_get_device_num", self.own_number_routine())?;
        }
        let symbols = descriptor.entries().map(|entry| {
            let (name, kind) = (entry.symbol().into_owned(), entry.kind());
            let (address, size) = (entry.address, entry.size);
            // The device reaches the host's variable through this pointer.
            let is_reference = programs::shares_memory() && name.ends_with("_decl_tgt_ref_ptr");
            // SAFETY: the entry is a variable of the program.
            let value =
                is_reference.then(|| unsafe { host_bytes(&(address..address + size)) }.to_vec());
            Symbol {
                name,
                kind,
                address,
                size,
                value,
            }
        });
        Ok(Source {
            image,
            symbols: symbols.collect(),
            announcement: Mutex::new(announcement),
        })
    }

    fn choose_image<'a>(&self, descriptor: &'a Descriptor) -> Result<&'a [u8]> {
        let mut reasons = String::new();
        for image in descriptor.images() {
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

    /// The address of this host device's own `omp_get_device_num`. libomp's knows only the host,
    /// and a region's threads are libomp's, so each device's copy of an image gets its own.
    fn own_number_routine(&self) -> usize {
        static NUMBERS: [AtomicI32; HOST_DEVICES] = [const { AtomicI32::new(0) }; _];
        extern "C" fn number<const ORDINAL: usize>() -> c_int {
            NUMBERS[ORDINAL].load(Relaxed)
        }
        let routines: [extern "C" fn() -> c_int; HOST_DEVICES] =
            [number::<0>, number::<1>, number::<2>, number::<3>];
        let ordinal = self.hardware.label().ordinal;
        NUMBERS[ordinal].store(self.number as c_int, Relaxed);
        routines[ordinal] as usize
    }

    pub(super) fn link(&'static self, source: &Source) -> Result<Linked> {
        let mut linked = Linked::default();
        let regions = source
            .symbols
            .iter()
            .filter(|it| matches!(it.kind, EntryKind::Kernel));
        let image = match &source.image {
            Ok(image) => image,
            Err(reason) => {
                linked
                    .kernels
                    .extend(regions.map(|it| (it.address, Err(reason.clone()))));
                return Ok(linked);
            }
        };
        self.make_current();
        // SAFETY: the image is a part of the program.
        let code = unsafe { runtime::Program::load_prepared(&self.hardware, image) }?;
        let announcement = source.announcement.lock().take();
        announcement
            .into_iter()
            .for_each(|step| publish(self.number, || step));
        let (mut session, mut indirect) = (Session::new(self), Vec::new());
        let environments = image.variables_ending_in(KERNEL_ENVIRONMENT)?;
        for Symbol { name, address, .. } in regions {
            let environment = match &environments {
                Some(all) => all.get(name).map(|bytes| KernelEnvironment::read(bytes)),
                None => (code.global(&format!("{name}{KERNEL_ENVIRONMENT}")).ok())
                    .map(|global| read_variable(&mut session, &global))
                    .transpose()?
                    .map(|bytes| KernelEnvironment::read(&bytes)),
            };
            let kernel = code
                .kernel(name)
                .map(|it| Arc::new(Kernel::new(self, name, it, environment)));
            linked
                .kernels
                .push((*address, kernel.map_err(Failure::from)));
        }
        for symbol in &source.symbols {
            let is_data = matches!(
                symbol.kind,
                EntryKind::Variable | EntryKind::Indirect { .. }
            );
            // The image may have dropped it.
            let Some(Ok(global)) = is_data.then(|| code.global(&symbol.name)) else {
                continue;
            };
            let (size, on_device) = match symbol.kind {
                EntryKind::Indirect { is_vtable } => {
                    let bytes = read_variable(&mut session, &global)?;
                    let target = bytes
                        .first_chunk()
                        .map_or(0, |&it| usize::from_ne_bytes(it));
                    let slots = (0..if is_vtable { symbol.size } else { 1 }).step_by(POINTER_BYTES);
                    indirect.extend(slots.map(|at| [symbol.address + at, target + at]));
                    // Function pointers that a region captures are translated like any other.
                    (1, target)
                }
                _ => (
                    symbol.size,
                    prepare_variable(&mut session, symbol, &global)?,
                ),
            };
            let (host, variable) = (
                symbol.address..symbol.address + size,
                Variable::named(&symbol.name),
            );
            if matches!(symbol.kind, EntryKind::Variable) && observe::wants(Topics::SEPARATE_BLOCKS)
            {
                let value = &read_variable(&mut session, &global)?;
                let name = offload::profile::function_name(&symbol.name);
                publish(self.number, || Step::Declare {
                    host: host.start,
                    address: on_device,
                    variable: Some(&name),
                    value,
                });
            }
            // SAFETY: both sides last until the program is unloaded, which removes the mapping.
            let mapping =
                unsafe { Mapping::new(host, on_device, Origin::Declared, Some(variable)) };
            linked.variables.push(Arc::new(mapping));
        }
        if let Ok(global) = code.global("__omp_rtl_device_environment") {
            linked.indirect_table = write_environment(&mut session, &global, indirect)?;
        }
        session.finish()?;
        linked.code = Some(Arc::new(code));
        Ok(linked)
    }
}

/// Returns its address on the device.
fn prepare_variable(
    session: &mut Session,
    symbol: &Symbol,
    global: &runtime::Global,
) -> Result<usize> {
    let (Symbol { name, size, .. }, on_device) = (symbol, global.address().get());
    if global.size() != *size {
        let (its_size, number) = (global.size(), session.device.number);
        return Err(fail!(
            "'{name}' has {size} bytes on the host but {its_size} on device {number}"
        ));
    }
    if let Some(value) = &symbol.value {
        // SAFETY: the variable is that long.
        unsafe { session.upload_owned(on_device, value.clone()) }?;
    }
    Ok(on_device)
}

fn read_variable(session: &mut Session, global: &runtime::Global) -> Result<Vec<u8>> {
    let mut bytes = vec![0; global.size()];
    let to = bytes.as_mut_ptr().expose_provenance();
    // SAFETY: both have that size, and the session finishes here.
    unsafe { session.download(to, global.address().get(), bytes.len(), Vec::new()) }?;
    session.finish().map(|()| bytes)
}

/// Fills in what the device runtime knows of its device. Returns the table of indirect calls that
/// it now points to.
fn write_environment(
    session: &mut Session,
    global: &runtime::Global,
    mut indirect: Vec<[usize; 2]>,
) -> Result<Option<Storage>> {
    indirect.sort_unstable();
    indirect.dedup();
    let (device, mut table) = (session.device, None);
    if !indirect.is_empty() {
        let words = indirect.as_flattened().iter();
        let bytes: Vec<_> = words.flat_map(|word| word.to_ne_bytes()).collect();
        let storage = table.insert(Storage::new(
            &device.hardware,
            MemoryKind::Device,
            bytes.len(),
        )?);
        // SAFETY: the storage is that long, and the caller keeps it.
        unsafe { session.upload_owned(storage.start, bytes) }?;
    }
    let table_start = table.as_ref().map_or(0, |storage| storage.start);
    let mut contents = environment::device(device, table_start, indirect.len());
    contents.truncate(global.size());
    let (from, to) = (contents.as_ptr().addr(), global.address().get());
    let _started = device.start_copy(
        Direction::HostToDevice,
        &(from..from + contents.len()),
        to,
        None,
        None,
    );
    // SAFETY: the contents are no longer than the variable.
    unsafe { session.upload_owned(to, contents) }?;
    session.finish().map(|()| table)
}
