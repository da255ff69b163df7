//! One GPU, and the resources that its streams share.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use cuda_sys::*;

use super::channel::Channel;
use super::clock::Clock;
use super::context::Context;
use super::driver::{cuda, output};
use super::function::Entry;
use super::memory::Unused;
use super::module::CudaModule;
use super::pins::Pins;
use super::stream::CudaStream;
use crate::backend::settings::{HEAP_BYTES, HEAP_VARIABLE, STACK_BYTES, STACK_VARIABLE};
use crate::backend::staging::StagingPools;
use crate::backend::{
    Address, AnyStream, Device, Endpoint, Fit, Gpu, Kernel, MemoryFault, MemoryKind, Module,
    Properties,
};
use crate::image::{NvidiaImage, Processor};
use crate::profile::Activity;
use crate::sync::Mutex;
use crate::{Error, Result};

pub struct CudaGpu {
    pub context: Arc<Context>,
    pub staging: StagingPools,
    pub clock: Clock,
    /// By function, so that a launch need not carry its name.
    pub kernel_names: Mutex<HashMap<CUfunction, String>>,
    pub properties: Properties,
    pub processor: Processor,
    /// Whether managed memory can be told to move while kernels run.
    pub can_prefetch: bool,
    reaches_pageable_memory: bool,
    /// Every GPU of the platform, and whether this one has been let into its memory.
    peers: Vec<(Arc<Context>, OnceLock<bool>)>,
    pins: Arc<Pins>,
    has_limits: AtomicBool,
}

impl CudaGpu {
    pub fn new(contexts: &[Arc<Context>], ordinal: usize, pins: &Arc<Pins>) -> Result<Self> {
        let context = &contexts[ordinal];
        let peer = |context| (Arc::clone(context), OnceLock::new());
        Ok(Self {
            context: Arc::clone(context),
            staging: StagingPools::new(Arc::clone(context) as _),
            clock: Clock::new(),
            kernel_names: Mutex::default(),
            properties: context.properties()?,
            processor: context.processor()?,
            can_prefetch: context.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? != 0,
            reaches_pageable_memory: context
                .attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)?
                != 0,
            peers: contexts.iter().map(peer).collect(),
            pins: Arc::clone(pins),
            has_limits: AtomicBool::new(false),
        })
    }

    /// Gives a stream a copy. The context is current, and the addresses vouch for their ranges.
    #[inline]
    pub fn copy(&self, channel: &Channel, to: Address, from: Address, size: usize) -> Result<()> {
        let mut done = 0;
        while done < size {
            let (to, from) = (to.offset(done), from.offset(done));
            let piece = self
                .pins
                .unbroken(to, self.pins.unbroken(from, size - done));
            // SAFETY: the addresses vouch for their ranges, and the stream is alive.
            unsafe {
                cuda!(
                    self.context,
                    cuMemcpyAsync(to.on_device(), from.on_device(), piece, channel.stream)
                )?
            };
            channel.count_call();
            done += piece;
        }
        Ok(())
    }

    /// The driver stages pageable memory itself, overlapped with the transfer.
    pub fn copy_and_wait(&self, to: Address, from: Address, size: usize) -> Result<()> {
        let _current = self.context.enter()?;
        let channel = Channel::new(&self.context)?;
        let copied = self.copy(&channel, to, from, size);
        // SAFETY: the stream is alive.
        let wait = || unsafe { cuda!(self.context, cuStreamSynchronize(channel.stream)) };
        copied.and(self.context.beside_captures(wait))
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
            unsafe { cuda!(self.context, cuCtxSetLimit(limit, bytes as usize)) }.map_err(|e| {
                Error::new(e.kind(), format_args!("{name}={bytes} was refused: {e}"))
            })?;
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

impl Device for CudaGpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Address> {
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

    fn check_image(self: Arc<Self>, image: &[u8]) -> Result<Fit> {
        let image = NvidiaImage::parse(image)?;
        image.check(self.processor)?;
        match image.machine_code_for() {
            Some(processor) if processor == self.processor => return Ok(Fit::Exact),
            Some(_) => {}
            // Only the driver can tell whether PTX compiles, and that is not worth a context.
            None if self.context.is_retained() => drop(CudaModule::link(&self, &image)?),
            None => {}
        }
        Ok(Fit::Compatible)
    }

    fn link(self: Arc<Self>, image: &[u8]) -> Result<Box<dyn Module>> {
        let image = NvidiaImage::parse(image)?;
        self.set_limits()?;
        Ok(Box::new(CudaModule::link(&self, &image)?))
    }

    fn best_group_size(&self, kernel: &Kernel, dynamic_memory: usize) -> Result<usize> {
        let _current = self.context.enter()?;
        let (function, mut groups) = (Entry::of(kernel).function, 0);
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
        let (function, threads) = (Entry::of(kernel).function, threads.cast_signed());
        // SAFETY: the function is alive, and the output is writable.
        let per_unit = output(|groups| unsafe {
            cuda!(
                self.context,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(groups, function, threads, memory)
            )
        })?;
        Ok(per_unit.cast_unsigned() * self.properties.compute_units)
    }

    fn into_gpu(self: Arc<Self>) -> Option<Arc<dyn Gpu>> {
        Some(self)
    }
}

impl Gpu for CudaGpu {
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

    fn catch_up(&self) {
        self.context.release_if_idle();
    }

    fn stream(self: Arc<Self>) -> AnyStream {
        AnyStream::Cuda(Box::new(CudaStream::new(self)))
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

    fn copy_now(
        self: Arc<Self>,
        to: Endpoint,
        from: Endpoint,
        size: usize,
        activity: Option<&Activity>,
    ) -> Result<()> {
        Activity::around(activity, || {
            self.copy_and_wait(to.address, from.address, size)
        })
    }

    fn release_caches(&self) {
        self.staging.clear();
        self.context.release_now();
    }
}
