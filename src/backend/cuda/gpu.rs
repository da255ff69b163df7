//! One GPU, and the resources that its streams share.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock, Weak};

use cuda_sys::*;

use super::clock::Clock;
use super::context::Context;
use super::driver::{cuda, output};
use super::driver_stream::DriverStream;
use super::function::Function;
use super::image::{NvidiaImage, Processor, ptx_compiler};
use super::memory::Unused;
use super::module::CudaModule;
use super::pins::Pins;
use super::stream::CudaStream;
use crate::Result;
use crate::backend::settings::{HEAP_BYTES, HEAP_VARIABLE, STACK_BYTES, STACK_VARIABLE};
use crate::backend::staging::StagingPools;
use crate::backend::{
    Address, Capabilities, Command, Device, Fit, GridUnit, Interop, Kernel, MemoryFault,
    MemoryKind, Module, NATURAL_ALIGNMENT, Properties, Stream,
};
use crate::image::{Bitcode, Compiler, Image};
use crate::observe::{Operation, Usage};

pub struct CudaGpu {
    pub context: Arc<Context>,
    pub staging: StagingPools,
    pub clock: Clock,
    pub properties: Properties,
    pub processor: Processor,
    /// Whether managed memory can be told to move while kernels run.
    pub can_prefetch: bool,
    reaches_pageable_memory: bool,
    /// Every GPU of the platform, and whether this one has been let into its memory.
    peers: Vec<(Arc<Context>, OnceLock<bool>)>,
    pins: Arc<Pins>,
    has_limits: AtomicBool,
    this: Weak<Self>,
}

impl CudaGpu {
    pub fn new(contexts: &[Arc<Context>], ordinal: usize, pins: &Arc<Pins>) -> Result<Arc<Self>> {
        let context = &contexts[ordinal];
        let peer = |context| (Arc::clone(context), OnceLock::new());
        let (properties, processor) = (context.properties()?, context.processor()?);
        let has = |attribute| context.attribute(attribute).map(|value| value != 0);
        let can_prefetch = has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?;
        let reaches_pageable_memory = has(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)?;
        Ok(Arc::new_cyclic(|this| Self {
            context: Arc::clone(context),
            staging: StagingPools::new(Arc::clone(context) as _),
            clock: Clock::new(),
            properties,
            processor,
            can_prefetch,
            reaches_pageable_memory,
            peers: contexts.iter().map(peer).collect(),
            pins: Arc::clone(pins),
            has_limits: AtomicBool::new(false),
            this: Weak::clone(this),
        }))
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is borrowed")
    }

    /// Gives a stream a copy.
    ///
    /// # Safety
    /// The context is current, and both ranges last until the copy has finished.
    #[inline]
    pub unsafe fn copy(
        &self,
        driver_stream: &DriverStream,
        to: Address,
        from: Address,
        size: usize,
    ) -> Result<()> {
        let mut done = 0;
        while done < size {
            let (to, from) = (to.offset(done), from.offset(done));
            let piece = self
                .pins
                .unbroken(to, self.pins.unbroken(from, size - done));
            // SAFETY: the caller's promise, and the stream is alive.
            unsafe {
                cuda!(
                    self.context,
                    cuMemcpyAsync(
                        to.on_device(),
                        from.on_device(),
                        piece,
                        driver_stream.handle
                    )
                )?
            };
            driver_stream.count_call();
            done += piece;
        }
        Ok(())
    }

    /// The driver stages pageable memory itself, overlapped with the transfer.
    ///
    /// # Safety
    /// Both ranges are valid.
    pub unsafe fn copy_and_wait(&self, to: Address, from: Address, size: usize) -> Result<()> {
        let _current = self.context.enter()?;
        let driver_stream = DriverStream::new(&self.context)?;
        // SAFETY: the caller's promise, and the copy is waited for.
        let copied = unsafe { self.copy(&driver_stream, to, from, size) };
        // SAFETY: the stream is alive.
        let wait = || unsafe { cuda!(self.context, cuStreamSynchronize(driver_stream.handle)) };
        copied.and(self.context.with_relaxed_capture(wait))
    }

    /// Sizes the stack and the heap before the first program, if the user asks for that.
    fn set_limits(&self) -> Result<()> {
        if self.has_limits.load(Acquire) {
            return Ok(());
        }
        let _current = self.context.enter()?;
        for (limit, name, bytes) in [
            (CU_LIMIT_STACK_SIZE, STACK_VARIABLE, *STACK_BYTES),
            (CU_LIMIT_MALLOC_HEAP_SIZE, HEAP_VARIABLE, *HEAP_BYTES),
        ] {
            let Some(bytes) = bytes else { continue };
            // SAFETY: the driver checks both numbers.
            unsafe { cuda!(self.context, cuCtxSetLimit(limit, bytes as usize)) }
                .map_err(|e| e.reworded(format_args!("{name}={bytes} was refused: {e}")))?;
        }
        self.has_limits.store(true, Release);
        Ok(())
    }

    /// Peer access slows the peer's allocations, so it is switched on only when it is needed.
    fn open_peer(&self, peer: &Context) -> Result<bool> {
        let context = &*self.context;
        // SAFETY: the output is writable.
        let is_possible = output(|answer| unsafe {
            cuda!(
                context,
                cuDeviceCanAccessPeer(answer, context.device, peer.device)
            )
        })?;
        if is_possible == 0 {
            return Ok(false);
        }
        let _current = context.enter()?;
        // SAFETY: both contexts are retained.
        let status = unsafe { (context.cuCtxEnablePeerAccess)(peer.handle()?, 0) };
        Ok(status == CUDA_SUCCESS || status == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
    }
}

fn function_of(kernel: &Kernel) -> CUfunction {
    let function: Option<&Function> = kernel.native.downcast_ref();
    function.expect("it is of this device").handle
}

impl Device for CudaGpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_streams: true,
            has_own_memory: true,
            prefers_zero_copy: false,
            max_alignment: NATURAL_ALIGNMENT,
            needs_checkpoints: true,
            copies_behind_kernels_by_kernel: false,
            fill_patterns: &[1, 2, 4],
            moves_managed_memory: true,
            uses_pageable_memory_at_once: true,
            pins_outlive_mappings: true,
            defers_frees: true,
            links_once: false,
            grid_limit: self.properties.max_grid_dimensions,
            grid_unit: GridUnit::Groups,
            default_groups: 3200,
            default_group_size: 128,
            listed_name: self.properties.product_name.clone(),
            pageable_access_advice: "an NVIDIA GPU needs HMM or ATS",
            interop: Interop {
                vendor: (11, c"nvidia"),
                foreign_runtime: Some((1, c"cuda")),
                device: Some(self.context.device as usize),
                has_native_streams: true,
            },
        }
    }

    fn allocate(&self, kind: MemoryKind, size: usize, _: usize) -> Result<Address> {
        let block = self.context.allocate(kind, size)?;
        self.context.release_if_crowded();
        Ok(block)
    }

    fn allocate_beside_kernels(&self, size: usize) -> Result<Address> {
        self.context.allocate(MemoryKind::Device, size)
    }

    unsafe fn free(&self, block: Address, kind: MemoryKind, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.context.release(Unused::Block(block, kind, size)) };
    }

    fn check_image(&self, image: &[u8]) -> Result<Fit> {
        let image = NvidiaImage::parse(image)?;
        image.check(self.processor)?;
        match image.machine_code_for() {
            Some(processor) if processor == self.processor => return Ok(Fit::Exact),
            Some(_) => {}
            // Only the driver can tell whether PTX compiles, and that is not worth a context.
            None if self.context.is_retained() => drop(CudaModule::link(&self.shared(), &image)?),
            None => {}
        }
        Ok(Fit::Compatible)
    }

    fn compiler(&self, bitcode: &Bitcode) -> Result<Compiler> {
        Ok(ptx_compiler(bitcode, self.processor))
    }

    unsafe fn link(&self, image: &Image<'_>) -> Result<Box<dyn Module>> {
        let image = NvidiaImage::parse(image.bytes())?;
        self.set_limits()?;
        Ok(Box::new(CudaModule::link(&self.shared(), &image)?))
    }

    fn best_group_size(&self, kernel: &Kernel, dynamic_memory: usize) -> Result<usize> {
        let _current = self.context.enter()?;
        let (function, mut groups) = (function_of(kernel), 0);
        // SAFETY: the function is alive, and the outputs are writable.
        let size = output(|size| unsafe {
            cuda!(
                self.context,
                cuOccupancyMaxPotentialBlockSize(
                    &mut groups,
                    size,
                    function,
                    None,
                    dynamic_memory,
                    0
                )
            )
        })?;
        Ok(size as usize)
    }

    fn resident_groups(&self, kernel: &Kernel, threads: u32, memory: usize) -> Result<u32> {
        let _current = self.context.enter()?;
        let (function, threads) = (function_of(kernel), threads.cast_signed());
        // SAFETY: the function is alive, and the output is writable.
        let per_unit = output(|groups| unsafe {
            cuda!(
                self.context,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(groups, function, threads, memory)
            )
        })?;
        Ok(per_unit.cast_unsigned() * self.properties.compute_units)
    }

    fn usage(&self, kernel: &Kernel, threads: u32, dynamic_memory: usize) -> Result<Usage> {
        let (device, function) = (&self.properties, function_of(kernel));
        let groups = self.resident_groups(kernel, threads, dynamic_memory)? / device.compute_units;
        let waves = groups * threads.div_ceil(device.wave_size);
        let _current = self.context.enter()?;
        // SAFETY: the function is alive, and the output is writable.
        let attribute = |attribute| unsafe {
            output(|value| cuda!(self.context, cuFuncGetAttribute(value, attribute, function)))
                .map(i32::cast_unsigned)
        };
        Ok(Usage {
            registers: Some(attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)?),
            scratch_bytes: Some(attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?),
            group_memory_bytes: Some(u64::from(kernel.group_memory) + dynamic_memory as u64),
            occupancy: Some(waves as f32 / device.waves_per_unit as f32),
            ..Usage::default()
        })
    }

    fn check(&self) -> Result<()> {
        self.context.check()
    }

    fn memory_fault(&self) -> Option<MemoryFault> {
        let has_one = self.context.fault() == Some(CUDA_ERROR_ILLEGAL_ADDRESS);
        has_one.then_some(MemoryFault { address: None })
    }

    fn make_current(&self) -> Result<()> {
        self.context.leave_current()
    }

    fn native_context(&self) -> Result<Option<usize>> {
        Ok(Some(self.context.handle()?.0))
    }

    fn while_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        self.context.enter().map(|_current| work())
    }

    fn release_deferred(&self) -> bool {
        self.context.release_if_idle()
    }

    fn stream(&self) -> Option<Box<dyn Stream>> {
        Some(Box::new(CudaStream::new(self.shared())))
    }

    fn reaches(&self, ordinal: usize) -> bool {
        let (peer, is_open) = &self.peers[ordinal];
        self.check().is_ok() && *is_open.get_or_init(|| self.open_peer(peer).unwrap_or(false))
    }

    fn owns(&self, address: Address) -> bool {
        // Any context can answer, and making one for this would take long.
        let mut contexts = self.peers.iter().map(|(context, _)| context);
        let asked = contexts.find(|context| context.is_retained() && context.check().is_ok());
        let info = asked.unwrap_or(&self.peers[0].0).pointer_info(address);
        info.is_some_and(|info| info.gpu == Some(self.context.ordinal))
    }

    fn can_access(&self, address: Address) -> bool {
        // To the driver, a block that it has taken back looks like pageable memory.
        self.context.pointer_info(address).is_some()
            || (self.reaches_pageable_memory && address.is_mapped())
    }

    fn may_write(&self, address: Address) -> bool {
        // The driver reads a pageable source at once too, even where kernels reach such memory.
        self.context.pointer_info(address).is_some()
    }

    fn is_managed(&self, address: Address) -> bool {
        let info = self.context.pointer_info(address);
        info.is_some_and(|info| info.is_managed)
    }

    fn pin(&self, address: Address, size: usize) -> Result<Address> {
        self.pins.pin(&self.context, address, size)
    }

    fn unpin(&self, address: Address, size: usize) {
        self.pins.unpin(address, size);
    }

    unsafe fn run(&self, command: &Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match command.untimed() {
                (&Command::Copy { to, from, size }, operation) => {
                    Operation::around(operation, || {
                        self.copy_and_wait(to.address, from.address, size)
                    })
                }
                _ => (&mut CudaStream::new(self.shared()) as &mut dyn Stream).run(command),
            }
        }
    }

    fn release_caches(&self) {
        self.staging.clear();
        self.context.release_now();
    }
}
