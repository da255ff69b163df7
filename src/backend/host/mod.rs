//! The CPU as a device. Its memory is ordinary memory and its images are shared objects.

mod call;
mod float_mode;
mod grid;
mod helpers;
mod kernel;
mod memory_file;
mod module;
mod properties;

use std::sync::Arc;

use super::{
    Address, Backend, Capabilities, Command, Device, Fit, GridUnit, Interop, Kernel, MemoryKind,
    Module, Properties,
};
use crate::error::ensure;
use crate::image::{Bitcode, Compiler, Elf, Image, Linkage, Machine};
use crate::observe::Operation;
use crate::{Result, process};

const MAX_GROUP_SIZE: u32 = 1024;
const MALLOC_ALIGNMENT: usize = 16;

pub static BACKEND: Backend = Backend {
    name: "Host",
    is_host: true,
    description: "this machine's CPU",
    recognises: |image| Machine::of(image) == Some(Machine::HOST),
    architectures: &[std::env::consts::ARCH],
    start: || {
        helpers::FORK.register();
        let properties = properties::read();
        Ok(vec![Arc::new(Host { properties })])
    },
    stop: helpers::stop,
    ends_at_exit: false,
};

struct Host {
    properties: Properties,
}

fn parse(image: &[u8]) -> Result<Elf<'_>> {
    Elf::parse(image, Machine::HOST, Linkage::Shared)
}

/// Whether AddressSanitizer, Valgrind or the like has replaced `malloc`. Only those grant not a
/// byte more than was asked for.
fn is_heap_checked() -> bool {
    // SAFETY: the block is new, and is freed once.
    unsafe {
        let block = std::hint::black_box(libc::malloc(1));
        let granted = libc::malloc_usable_size(block);
        libc::free(block);
        granted == 1
    }
}

impl Device for Host {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_streams: false,
            has_own_memory: false,
            prefers_zero_copy: false,
            // `malloc` with padding is several times quicker than `memalign`, but would hide an
            // overrun from a tool that checks the heap.
            max_alignment: match is_heap_checked() {
                true => 1 << 20,
                false => MALLOC_ALIGNMENT,
            },
            needs_checkpoints: false,
            copies_behind_kernels_by_kernel: false,
            fill_patterns: &[],
            moves_managed_memory: false,
            uses_pageable_memory_at_once: false,
            pins_outlive_mappings: false,
            defers_frees: false,
            links_once: true,
            grid_limit: self.properties.max_grid_dimensions,
            grid_unit: GridUnit::Threads,
            default_groups: 1,
            default_group_size: 1,
            listed_name: self.properties.name.clone(),
            pageable_access_advice: "",
            interop: Interop {
                vendor: (0, c"unknown"),
                foreign_runtime: None,
                device: None,
                has_native_streams: false,
            },
        }
    }

    fn allocate(&self, _: MemoryKind, size: usize, alignment: usize) -> Result<Address> {
        // SAFETY: any size may be asked for, and the alignment is a power of two.
        let block = unsafe {
            match size as u64 > self.properties.memory_size {
                // Overcommit would grant more than there is, and the process would die on using it.
                true => std::ptr::null_mut(),
                false if alignment <= MALLOC_ALIGNMENT => libc::malloc(size),
                false => libc::memalign(alignment, size),
            }
        };
        ensure!(
            !block.is_null(),
            OutOfResources,
            "the system has too little memory"
        );
        Ok(Address::of(block))
    }

    unsafe fn free(&self, block: Address, _: MemoryKind, _: usize) {
        // SAFETY: the caller passes an unused block from `allocate`.
        unsafe { libc::free(block.as_ptr()) };
    }

    fn check_image(&self, image: &[u8]) -> Result<Fit> {
        parse(image)?.exports()?;
        Ok(Fit::Exact)
    }

    fn compiler(&self, _: &Bitcode) -> Result<Compiler> {
        Ok(Compiler::linker(&["-Bsymbolic"]))
    }

    unsafe fn link(&self, image: &Image<'_>) -> Result<Box<dyn Module>> {
        let cores = self.properties.compute_units;
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe {
            module::SharedObject::load(image, cores)
        }?))
    }

    fn best_group_size(&self, kernel: &Kernel, _: usize) -> Result<usize> {
        // A group is one loop, so the longest has the least overhead.
        Ok(kernel.max_group_size as usize)
    }

    unsafe fn run(&self, command: &Command<'_>) -> Result<()> {
        let (command, operation) = command.untimed();
        Operation::around(operation, || match *command {
            // SAFETY: the caller's promise.
            Command::Launch(kernel, size, arguments) => unsafe {
                kernel::run(kernel, size, arguments)
            },
            Command::Timestamp(time) => time.get_or_init(|| Ok(process::now())).clone().map(drop),
            // The runtime itself copies and fills whatever the host can dereference.
            _ => Err(command.refusal()),
        })
    }
}
