//! One GPU, and the resources that its streams share.

use std::sync::{Arc, Weak};

use hsa_sys::*;

use super::agents::{self, GpuAgent, Topology};
use super::clock::Clock;
use super::dispatch::Dispatch;
use super::driver::{Driver, FORK, is_inherited};
use super::hardware_queue::HardwareQueues;
use super::health::{Fault, Health};
use super::image::{CodeObject, KernelInfo, Target};
use super::memory::ArgumentMemory;
use super::module::AmdModule;
use super::occupancy::ComputeUnit;
use super::signal::SignalPool;
use super::stream::AmdStream;
use super::transfer;
use super::transfer_kernels::TransferKernels;
use crate::backend::staging::StagingPools;
use crate::backend::{
    Address, Capabilities, Command, Device, Fit, GridUnit, Interop, Kernel, MemoryFault,
    MemoryKind, Module, NATURAL_ALIGNMENT, Properties, Stream,
};
use crate::error::{ensure, error};
use crate::image::{Bitcode, Compiler, Image};
use crate::observe::Usage;
use crate::process::lock::Mutex;
use crate::{Error, Reason, Result, environment};

pub struct AmdGpu {
    // Dropped first, so that no packet names what follows.
    pub queues: HardwareQueues,
    /// What unfinished work held when the GPU was lost. A copy engine may still look at it.
    abandoned: Mutex<Vec<Box<dyn Send>>>,
    pub transfer_kernels: Option<TransferKernels>,
    pub signals: SignalPool,
    pub staging: StagingPools,
    pub clock: Clock,
    pub properties: Properties,
    pub agent: hsa_agent_t,
    pub topology: Arc<Topology>,
    pub driver: Arc<Driver>,
    ordinal: usize,
    targets: Vec<Target>,
    health: Arc<Health>,
    this: Weak<Self>,
}

impl AmdGpu {
    pub fn new(
        driver: &Arc<Driver>,
        topology: &Arc<Topology>,
        ordinal: usize,
    ) -> Result<Arc<Self>> {
        let agent = topology.gpus[ordinal].handle;
        let signals = SignalPool::new(driver);
        let health = Health::new(agent, signals.busy_test());
        let properties = agents::properties(driver, &topology.gpus[ordinal], ordinal)?;
        let targets = driver.targets(agent)?;
        Ok(Arc::new_cyclic(|this| Self {
            queues: HardwareQueues::new(driver, agent, &health),
            abandoned: Mutex::default(),
            transfer_kernels: TransferKernels::new(
                driver,
                agent,
                &targets[0],
                properties.compute_units,
            ),
            signals,
            staging: StagingPools::new(Arc::new(ArgumentMemory(
                Arc::clone(driver),
                topology.gpus[ordinal].argument_memory.clone(),
            ))),
            clock: Clock::new(driver, agent),
            properties,
            agent,
            topology: Arc::clone(topology),
            driver: Arc::clone(driver),
            ordinal,
            targets,
            health,
            this: Weak::clone(this),
        }))
    }

    #[inline]
    pub fn home(&self) -> &GpuAgent {
        &self.topology.gpus[self.ordinal]
    }

    pub fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is borrowed")
    }

    /// Keeps the resources of work that will never finish, until the GPU is released.
    pub fn abandon(&self, resources: impl Send + 'static) {
        if !is_inherited() {
            self.abandoned.lock().push(Box::new(resources));
        }
    }

    /// Whether its copy engines still run, as they do after a fault of a packet.
    pub fn can_still_copy(&self) -> bool {
        !is_inherited() && !self.health.is_halted()
    }

    #[cold]
    fn lost(&self, fault: &Fault) -> Error {
        self.health.notice();
        self.queues.stop();
        let (name, ordinal) = (&self.properties.name, self.ordinal);
        Error::from(Reason::DeviceLost {
            device: format!("GPU {ordinal} ({name})"),
            fault: fault.describe(&self.driver),
        })
    }

    fn parse(&self, image: &[u8]) -> Result<CodeObject> {
        let code = CodeObject::parse(image)?;
        let (built_for, device) = (&code.target, &self.targets[0]);
        ensure!(
            self.targets.iter().any(|target| built_for.runs_on(target)),
            InvalidBinary,
            "the image targets {built_for} but the device is {device}; \
             rebuild it with --offload-arch={device}"
        );
        ensure!(
            code.suits_old_runtimes || !self.driver.is_old,
            InvalidBinary,
            "the image is stripped or has no metadata, and this ROCm is too old to load it so"
        );
        Ok(code)
    }

    fn compute_unit(&self) -> Result<ComputeUnit<'_>> {
        Ok(ComputeUnit {
            processor: &self.targets[0].processor,
            waves: self.properties.waves_per_unit,
            simds: (self.driver).agent_info(self.agent, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU)?,
            group_memory: self.properties.group_memory_size,
        })
    }

    fn pointer_info(&self, address: Address) -> Option<hsa_amd_pointer_info_t> {
        self.check().ok()?;
        self.driver.pointer_info(address)
    }
}

fn info_of(kernel: &Kernel) -> &KernelInfo {
    let dispatch: Option<&Dispatch> = kernel.native.downcast_ref();
    &dispatch.expect("it is of this device").info
}

impl Device for AmdGpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn capabilities(&self) -> Capabilities {
        let per_unit = environment::parse("LIBOMPTARGET_AMDGPU_TEAMS_PER_CU", "a number", |text| {
            u32::try_from(environment::number(text)?).ok()
        });
        let per_unit = per_unit.filter(|&teams| teams > 0).unwrap_or(4);
        let is_told =
            environment::parse("OMPX_APU_MAPS", "on or off", environment::switch) == Some(true);
        Capabilities {
            has_streams: true,
            has_own_memory: true,
            prefers_zero_copy: self.targets[0].xnack == Some(true)
                && (is_told || self.driver.is_apu(self.agent)),
            max_alignment: NATURAL_ALIGNMENT,
            needs_checkpoints: false,
            copies_behind_kernels_by_kernel: self.transfer_kernels.is_some(),
            fill_patterns: match self.transfer_kernels {
                Some(_) => &[1, 2, 4],
                None => &[],
            },
            moves_managed_memory: false,
            uses_pageable_memory_at_once: false,
            pins_outlive_mappings: false,
            defers_frees: false,
            links_once: false,
            // What a packet holds. Recent runtimes report less, to match CUDA's count of groups.
            grid_limit: [u32::MAX; 3],
            grid_unit: GridUnit::Threads,
            default_groups: self.properties.compute_units.saturating_mul(per_unit),
            default_group_size: 256,
            listed_name: self.properties.name.clone(),
            pageable_access_advice: "an AMD GPU needs xnack (HSA_XNACK=1)",
            interop: Interop {
                vendor: (1, c"amd"),
                foreign_runtime: Some((7, c"hsa")),
                device: Some(self.agent.handle as usize),
                has_native_streams: false,
            },
        }
    }

    fn allocate(&self, kind: MemoryKind, size: usize, _: usize) -> Result<Address> {
        let pool = match kind {
            MemoryKind::Device => &self.home().memory,
            MemoryKind::Host | MemoryKind::Managed => &self.home().shared_memory,
        };
        self.driver.allocate(pool, size)
    }

    unsafe fn free(&self, block: Address, _: MemoryKind, _: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.driver.free(block) };
    }

    fn check_image(&self, image: &[u8]) -> Result<Fit> {
        Ok(match self.parse(image)?.target.runs_on(&self.targets[0]) {
            true => Fit::Exact,
            false => Fit::Compatible,
        })
    }

    /// Each function is compiled for the processor that it names, whatever the linker is told.
    fn compiler(&self, bitcode: &Bitcode) -> Result<Compiler> {
        let named = &bitcode.processors;
        let mut own = self.targets.iter().map(|target| &target.processor);
        let Some(processor) = own.find(|&it| named.is_empty() || named.contains(it)) else {
            let device = &self.targets[0].processor;
            return Err(error!(
                InvalidBinary,
                "the bitcode targets {named:?} but the device is {device}; \
                 rebuild it with --offload-arch={device}"
            ));
        };
        let processor = format!("-plugin-opt=mcpu={processor}");
        Ok(Compiler::linker(&["--no-undefined", &processor]))
    }

    unsafe fn link(&self, image: &Image<'_>) -> Result<Box<dyn Module>> {
        let code = self.parse(image.bytes())?;
        // With the first program, rather than at some moment of its steady work.
        (self.transfer_kernels.iter()).try_for_each(TransferKernels::load_now)?;
        Ok(Box::new(AmdModule::link(
            self.shared(),
            code,
            image.bytes(),
        )?))
    }

    fn best_group_size(&self, kernel: &Kernel, dynamic_memory: usize) -> Result<usize> {
        let (unit, info) = (self.compute_unit()?, info_of(kernel));
        Ok(unit.best_group_size(info, dynamic_memory as u64, kernel.max_group_size) as usize)
    }

    fn usage(&self, kernel: &Kernel, threads: u32, dynamic_memory: usize) -> Result<Usage> {
        let (unit, info) = (self.compute_unit()?, info_of(kernel));
        let group_waves = threads.div_ceil(info.wave_size);
        let waves = unit.resident_waves(info, dynamic_memory as u64, group_waves);
        Ok(Usage {
            registers: Some(info.registers.vector),
            // Scalar registers spill into vector ones, which costs little.
            spilled_registers: Some(info.registers.vector_spills),
            scratch_bytes: Some(info.private_memory),
            scalar_registers: Some(info.registers.scalar),
            group_memory_bytes: Some(u64::from(info.group_memory) + dynamic_memory as u64),
            occupancy: Some(waves as f32 / unit.waves as f32),
        })
    }

    fn check(&self) -> Result<()> {
        FORK.check()?;
        self.health
            .fault()
            .map_or(Ok(()), |fault| Err(self.lost(fault)))
    }

    fn memory_fault(&self) -> Option<MemoryFault> {
        let &Fault::Memory { address } = self.health.fault()? else {
            return None;
        };
        let address = Some(Address::new(address as usize));
        Some(MemoryFault { address })
    }

    fn stream(&self) -> Option<Box<dyn Stream>> {
        Some(Box::new(AmdStream::new(self.shared())))
    }

    fn reaches(&self, ordinal: usize) -> bool {
        self.topology.gpus[ordinal]
            .memory
            .users
            .contains(&self.agent)
    }

    fn owns(&self, address: Address) -> bool {
        self.pointer_info(address)
            .is_some_and(|info| info.agentOwner == self.agent)
    }

    fn can_access(&self, address: Address) -> bool {
        // With xnack the GPU faults pages in, as the CPU does.
        (self.targets[0].xnack == Some(true) && address.is_mapped())
            // Locked memory is also found by its host address, which the GPU cannot use.
            || self.pointer_info(address).is_some_and(|info| {
                address.get().wrapping_sub(info.agentBaseAddress) < info.sizeInBytes
            })
    }

    fn may_write(&self, address: Address) -> bool {
        self.targets[0].xnack == Some(true) || self.pointer_info(address).is_some()
    }

    fn pin(&self, address: Address, size: usize) -> Result<Address> {
        self.driver.pin(self.agent, address, size)
    }

    fn unpin(&self, address: Address, _: usize) {
        self.driver.unpin(address);
    }

    unsafe fn run(&self, command: &Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { transfer::run(self, command) }
    }

    fn release_caches(&self) {
        self.staging.clear();
    }
}
