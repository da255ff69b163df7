//! Keeps track of the programs on a device, and finds their kernels.
//!
//! Linking may need the dynamic loader's lock, and a library's constructors and destructors run
//! under that lock. So unloading never waits for a link, and where the device links an image only
//! once, a thread that needs a program links it too instead of waiting.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use offload::observe::openmp::Step;
use offload::process::exit;
use offload::process::fork::Frozen;

use super::kernel::Kernel;
use super::linking::{Linked, Source};
use super::{Device, publish};
use crate::abi::Entry;
use crate::programs::{self, Program};
use crate::report::{Result, fail};

/// How many kernels each thread remembers.
const REMEMBERED: usize = 64;

static IS_EXITING: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Programs {
    stages: HashMap<u64, Stage>,
    /// By key and program. An inline function's region may be in several programs.
    kernels: BTreeMap<(usize, u64), Result<Arc<Kernel>>>,
}

enum Stage {
    /// A thread is reading its descriptor.
    Reading,
    Linking(Arc<Source>),
    Loaded(Linked),
}

#[derive(Clone, Copy)]
struct Recent {
    key: usize,
    device: *const Device,
    generation: u64,
    kernel: *const Kernel,
}

thread_local! {
    /// Spares threads from sharing a lock, or even a reference count.
    static RECENT: [Cell<Option<Recent>>; REMEMBERED] = const { [const { Cell::new(None) }; _] };
}

/// Whether a program that unregisters now does so because the process ends.
pub fn is_exiting() -> bool {
    IS_EXITING.load(Relaxed)
}

/// A program adds the exit handler that unregisters it once it has registered. So only a handler
/// that is added on loading runs before that one.
fn watch_for_exit(program: Program) {
    static NEWEST: AtomicU64 = AtomicU64::new(0);
    if NEWEST.fetch_max(program.id, Relaxed) < program.id {
        exit::add_handler(|| IS_EXITING.store(true, Relaxed));
    }
}

impl Device {
    /// Loads the registered programs. If another thread is loading one, this sees that to its end
    /// only if it has an entry that `is_needed`.
    #[inline]
    pub fn load_programs(&'static self, is_needed: impl Fn(&Entry) -> bool) -> Result {
        let generation = programs::generation();
        if self.loaded_generation.load(Acquire) != generation && self.load_all(&is_needed)? {
            self.loaded_generation.store(generation, Release);
        }
        Ok(())
    }

    /// Returns whether all are loaded.
    #[cold]
    fn load_all(&'static self, is_needed: &dyn Fn(&Entry) -> bool) -> Result<bool> {
        (programs::all().into_iter()).try_fold(true, |all, it| Ok(self.load(it, is_needed)? && all))
    }

    /// Returns false if it is left to another thread.
    fn load(&'static self, program: Program, is_needed: &dyn Fn(&Entry) -> bool) -> Result<bool> {
        let mut programs = self.programs.lock();
        loop {
            match programs.stages.get(&program.id) {
                Some(Stage::Loaded(_)) => return Ok(true),
                // SAFETY: while it has a stage and this lock is held, it cannot be unloaded.
                Some(_) if !unsafe { program.descriptor() }.entries().any(is_needed) => {
                    return Ok(false);
                }
                Some(Stage::Linking(source)) if self.hardware.capabilities().links_once => {
                    let source = Arc::clone(source);
                    drop(programs);
                    self.link_and_commit(program, &source)?;
                    programs = self.programs.lock();
                }
                Some(_) => programs = self.programs_changed.wait(programs),
                None if !programs::is_registered(program) => return Ok(true),
                None => {
                    programs.stages.insert(program.id, Stage::Reading);
                    drop(programs);
                    watch_for_exit(program);
                    // SAFETY: unloading waits for this stage to end.
                    let source = self
                        .read(program.id, unsafe { program.descriptor() })
                        .map(Arc::new);
                    self.set_stage(program, source.clone().ok().map(Stage::Linking));
                    self.link_and_commit(program, &source?)?;
                    programs = self.programs.lock();
                }
            }
        }
    }

    fn set_stage(&self, program: Program, stage: Option<Stage>) {
        let stages = &mut self.programs.lock().stages;
        stages.remove(&program.id);
        stages.extend(stage.map(|stage| (program.id, stage)));
        self.programs_changed.notify_all();
    }

    fn link_and_commit(&'static self, program: Program, source: &Arc<Source>) -> Result {
        let linked = self.link(source);
        // Declared later, so that it is unlocked before an unwanted result is unloaded.
        let programs = &mut *self.programs.lock();
        let stage = programs.stages.get(&program.id);
        if !matches!(stage, Some(Stage::Linking(it)) if Arc::ptr_eq(it, source)) {
            // Another thread has finished first, or has unloaded the program.
            return Ok(());
        }
        programs.stages.remove(&program.id);
        self.programs_changed.notify_all();
        let mut linked = linked?;
        // Another program may have mapped a variable already.
        linked.variables.retain(|it| self.table.insert(it).is_ok());
        let kernels = linked.kernels.iter().cloned();
        programs
            .kernels
            .extend(kernels.map(|(key, kernel)| ((key, program.id), kernel)));
        let has_destructors = linked.code.as_ref().is_some_and(|it| it.has_destructors());
        self.has_destructors.fetch_or(has_destructors, Relaxed);
        programs.stages.insert(program.id, Stage::Loaded(linked));
        Ok(())
    }

    /// The kernel that a host address stands for.
    pub fn find_kernel(&self, key: usize) -> Result<Arc<Kernel>> {
        let programs = self.programs.lock();
        let copies = programs
            .kernels
            .range((key, 0)..=(key, u64::MAX))
            .map(|(_, it)| it);
        let best = copies.min_by_key(|kernel| kernel.is_err());
        best.ok_or_else(|| fail!("the region at {key:#x} is in no registered program"))?
            .clone()
    }

    /// Like [`Device::find_kernel`], and usually takes no lock.
    ///
    /// # Safety
    /// The region's program stays registered while the result is in use.
    #[inline]
    pub unsafe fn kernel(&self, key: usize) -> Result<&Kernel> {
        let (device, generation) = (ptr::from_ref(self), programs::generation());
        RECENT.with(|recent| {
            // Keys are the addresses of single bytes, side by side.
            let slot = &recent[(key + self.number * 17) % REMEMBERED];
            let kernel = match slot.get() {
                Some(it) if (it.key, it.device, it.generation) == (key, device, generation) => {
                    it.kernel
                }
                _ => {
                    let kernel = Arc::as_ptr(&self.find_kernel(key)?);
                    slot.set(Some(Recent {
                        key,
                        device,
                        generation,
                        kernel,
                    }));
                    kernel
                }
            };
            // SAFETY: its program keeps it, and none has gone since it was found.
            Ok(unsafe { &*kernel })
        })
    }

    pub fn run_destructors(&self, program: Program) {
        let code = match self.programs.lock().stages.get(&program.id) {
            Some(Stage::Loaded(linked)) => linked.code.clone(),
            _ => None,
        };
        code.inspect(|code| code.run_destructors());
    }

    pub fn unload(&self, program: Program) {
        let mut programs = self.programs.lock();
        while matches!(programs.stages.get(&program.id), Some(Stage::Reading)) {
            programs = self.programs_changed.wait(programs);
        }
        let stage = programs.stages.remove(&program.id);
        if let Some(Stage::Loaded(linked)) = &stage {
            linked.variables.iter().for_each(|it| self.table.remove(it));
            for (key, _) in &linked.kernels {
                programs.kernels.remove(&(*key, program.id));
            }
        }
        drop(programs);
        self.programs_changed.notify_all();
        if matches!(&stage, Some(Stage::Loaded(linked)) if linked.code.is_some()) {
            publish(self.number, || Step::Unload {
                program: program.id,
            });
        }
    }

    /// The child of a fork starts again on what other threads were loading.
    pub fn freeze_programs(&'static self, frozen: &mut Frozen) {
        frozen.lock(&self.programs, |programs| {
            programs
                .stages
                .retain(|_, stage| matches!(stage, Stage::Loaded(_)));
        });
    }
}
