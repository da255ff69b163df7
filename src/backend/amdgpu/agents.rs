//! Finds the GPUs, their memory pools and their properties.

use hsa_sys::*;

use super::driver::{Attribute, Driver, MAX_ATTRIBUTE_BYTES, collect, hsa, query};
use super::image::Target;
use crate::Result;
use crate::backend::Properties;
use crate::error::{ensure, error};

const AMD_VENDOR_ID: u32 = 0x1022;
/// What a GPU without a UUID reports.
const NO_UUID: &str = "GPU-XX";

// SAFETY, for each call below: the handles came from this driver, and `query` and `collect` pass
// the room and the visitor that the functions need.
impl Driver {
    pub fn agent_info<T: Attribute>(&self, agent: hsa_agent_t, attribute: u32) -> Result<T> {
        // SAFETY: see above.
        query(|value| unsafe { hsa!(self, hsa_agent_get_info(agent, attribute, value)) })
    }

    fn pool_info<T: Attribute>(&self, pool: hsa_amd_memory_pool_t, attribute: u32) -> Result<T> {
        // SAFETY: see above.
        query(|value| unsafe { hsa!(self, hsa_amd_memory_pool_get_info(pool, attribute, value)) })
    }

    fn isa_info<T: Attribute>(&self, isa: hsa_isa_t, attribute: u32) -> Result<T> {
        // SAFETY: see above.
        query(|value| unsafe { hsa!(self, hsa_isa_get_info_alt(isa, attribute, value)) })
    }

    fn may_access(&self, agent: hsa_agent_t, pool: hsa_amd_memory_pool_t) -> Result<bool> {
        let attribute = HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS;
        // SAFETY: see above.
        let access: u32 = query(|value| unsafe {
            hsa!(
                self,
                hsa_amd_agent_memory_pool_get_info(agent, pool, attribute, value)
            )
        })?;
        Ok(access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
    }

    /// The first of an agent's pools in `segment` that, if global, allocates and has `flag`.
    fn find_pool(
        &self,
        agent: hsa_agent_t,
        segment: u32,
        flag: u32,
    ) -> Result<Option<hsa_amd_memory_pool_t>> {
        // SAFETY: see above.
        let pools = collect(|visit, data| unsafe {
            hsa!(self, hsa_amd_agent_iterate_memory_pools(agent, visit, data))
        })?;
        for pool in pools {
            let number = |attribute| self.pool_info::<u32>(pool, attribute);
            if number(HSA_AMD_MEMORY_POOL_INFO_SEGMENT)? == segment
                && (segment != HSA_AMD_SEGMENT_GLOBAL
                    || number(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)? & flag != 0
                        && number(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)? != 0)
            {
                return Ok(Some(pool));
            }
        }
        Ok(None)
    }

    /// Whether its memory is the host's.
    pub fn is_apu(&self, gpu: hsa_agent_t) -> bool {
        let flags = self.agent_info::<u64>(gpu, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES);
        flags.is_ok_and(|flags| flags >> HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU & 1 != 0)
    }

    /// What a GPU can run: its own processor first, then any generic one.
    pub fn targets(&self, agent: hsa_agent_t) -> Result<Vec<Target>> {
        // SAFETY: see above.
        let isas = collect(|visit, data| unsafe {
            hsa!(self, hsa_agent_iterate_isas(agent, visit, data))
        })?;
        ensure!(!isas.is_empty(), Unknown, "a GPU has no instruction set");
        let read = |isa| {
            let length: u32 = self.isa_info(isa, HSA_ISA_INFO_NAME_LENGTH)?;
            let fits = (length as usize) < MAX_ATTRIBUTE_BYTES;
            ensure!(fits, Unknown, "a GPU's ISA name has {length} bytes");
            Ok(Target::parse(
                &self.isa_info::<String>(isa, HSA_ISA_INFO_NAME)?,
            ))
        };
        isas.into_iter().map(read).collect()
    }
}

/// A memory pool, and the GPUs that are let into each block taken from it.
#[derive(Clone)]
pub struct Pool {
    pub handle: hsa_amd_memory_pool_t,
    pub users: Vec<hsa_agent_t>,
}

pub struct GpuAgent {
    pub handle: hsa_agent_t,
    pub memory: Pool,
    /// The nearest NUMA node that has memory.
    pub cpu: hsa_agent_t,
    /// Memory there that GPUs read and write coherently.
    pub shared_memory: Pool,
    /// Memory there that may hold kernel arguments.
    pub argument_memory: Pool,
}

pub struct Topology {
    pub gpus: Vec<GpuAgent>,
}

impl Topology {
    pub fn read(driver: &Driver) -> Result<Self> {
        // SAFETY: `collect` passes a visitor and its data.
        let agents =
            collect(|visit, data| unsafe { hsa!(driver, hsa_iterate_agents(visit, data)) })?;
        let (mut cpus, mut gpus) = (Vec::new(), Vec::new());
        for agent in agents {
            let number = |attribute| driver.agent_info::<u32>(agent, attribute);
            let runs_kernels = number(HSA_AGENT_INFO_FEATURE)? & HSA_AGENT_FEATURE_KERNEL_DISPATCH;
            match number(HSA_AGENT_INFO_DEVICE)? {
                HSA_DEVICE_TYPE_CPU => cpus.push(agent),
                HSA_DEVICE_TYPE_GPU if runs_kernels != 0 => gpus.push(agent),
                _ => {}
            }
        }
        ensure!(!gpus.is_empty(), NotFound, "the HSA runtime lists no GPU");

        // A NUMA node may have cores but no memory, so any of `owners` will do.
        let pool = |owners: &[hsa_agent_t], flag| {
            for &owner in owners {
                if let Some(handle) = driver.find_pool(owner, HSA_AMD_SEGMENT_GLOBAL, flag)? {
                    let mut users = Vec::new();
                    for &gpu in &gpus {
                        users.extend(driver.may_access(gpu, handle)?.then_some(gpu));
                    }
                    return Ok((owner, Pool { handle, users }));
                }
            }
            Err(error!(
                Unknown,
                "the HSA runtime has no memory pool with flag {flag}"
            ))
        };
        let gpus = gpus.iter().map(|&gpu| {
            let (handle, memory) = pool(&[gpu], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED)?;
            // An old runtime cannot say.
            let nearest = driver.agent_info(gpu, HSA_AMD_AGENT_INFO_NEAREST_CPU).ok();
            let mut cpus = cpus.clone();
            cpus.sort_by_key(|cpu| Some(cpu.handle) != nearest);
            let (cpu, argument_memory) = pool(&cpus, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT)?;
            let (_, shared_memory) = pool(&cpus, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED)?;
            Ok(GpuAgent {
                handle,
                memory,
                cpu,
                shared_memory,
                argument_memory,
            })
        });
        Ok(Self {
            gpus: gpus.collect::<Result<_>>()?,
        })
    }
}

/// For a runtime that is too old to say.
fn usual_kernel_clock_hz(processor: &str) -> u64 {
    match processor.starts_with("gfx90") {
        true => 25_000_000,
        false => 100_000_000,
    }
}

pub fn properties(driver: &Driver, gpu: &GpuAgent, ordinal: usize) -> Result<Properties> {
    let text = |attribute| driver.agent_info::<String>(gpu.handle, attribute);
    let number = |attribute| driver.agent_info::<u32>(gpu.handle, attribute);
    let version = |attribute| driver.system_info::<u16>(attribute);
    let size = |pool| driver.pool_info::<u64>(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE);
    let group_pool = driver.find_pool(gpu.handle, HSA_AMD_SEGMENT_GROUP, 0)?;
    let group_dimensions: [u16; 3] =
        driver.agent_info(gpu.handle, HSA_AGENT_INFO_WORKGROUP_MAX_DIM)?;
    Ok(Properties {
        name: text(HSA_AGENT_INFO_NAME)?,
        product_name: text(HSA_AMD_AGENT_INFO_PRODUCT_NAME)?,
        uid: match text(HSA_AMD_AGENT_INFO_UUID)?.as_str() {
            NO_UUID => format!("AMDGPU-{ordinal}"),
            uuid => format!("AMDGPU-{uuid}"),
        },
        vendor: text(HSA_AGENT_INFO_VENDOR_NAME)?,
        driver_version: format!(
            "{}.{}",
            version(HSA_SYSTEM_INFO_VERSION_MAJOR)?,
            version(HSA_SYSTEM_INFO_VERSION_MINOR)?
        ),
        vendor_id: AMD_VENDOR_ID,
        max_group_size: number(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE)?,
        max_group_dimensions: group_dimensions.map(u32::from),
        max_grid_size: number(HSA_AGENT_INFO_GRID_MAX_SIZE)?,
        max_grid_dimensions: driver.agent_info(gpu.handle, HSA_AGENT_INFO_GRID_MAX_DIM)?,
        compute_units: number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
        wave_size: number(HSA_AGENT_INFO_WAVEFRONT_SIZE)?,
        waves_per_unit: number(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU)?,
        kernel_clock_hz: driver
            .agent_info(gpu.handle, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY)
            .unwrap_or(usual_kernel_clock_hz(&text(HSA_AGENT_INFO_NAME)?)),
        clock_mhz: number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY)?,
        memory_clock_mhz: number(HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY)?,
        address_bits: 64,
        memory_size: size(gpu.memory.handle)?,
        group_memory_size: group_pool.map_or(Ok(0), size)?,
        cooperative_launch: false,
    })
}
