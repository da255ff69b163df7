//! The facts that every backend reports.

/// What a device says about itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Properties {
    /// The name that images are built for, such as `gfx90a`.
    pub name: String,
    /// The name it is sold under.
    pub product_name: String,
    /// Tells it from every other device of the machine.
    pub uid: String,
    /// Who makes it.
    pub vendor: String,
    /// The driver's version, in the vendor's format.
    pub driver_version: String,
    /// The vendor's PCI id.
    pub vendor_id: u32,
    /// The most threads in a group.
    pub max_group_size: u32,
    /// The most threads along each dimension of a group.
    pub max_group_dimensions: [u32; 3],
    /// The most threads in a launch.
    pub max_grid_size: u32,
    /// The most threads along each dimension of a launch, or the most groups where the
    /// driver counts those.
    pub max_grid_dimensions: [u32; 3],
    /// Compute units, or CPU cores.
    pub compute_units: u32,
    /// Threads that run in step.
    pub wave_size: u32,
    /// The most waves that a compute unit holds at once.
    pub waves_per_unit: u32,
    /// The rate of the steady clock that kernels can read.
    pub kernel_clock_hz: u64,
    /// The highest core clock, or 0 if it is not known.
    pub clock_mhz: u32,
    /// The highest memory clock, or 0 if it is not known.
    pub memory_clock_mhz: u32,
    /// The width of a pointer.
    pub address_bits: u32,
    /// Bytes of device memory.
    pub memory_size: u64,
    /// Bytes of memory that one group can share.
    pub group_memory_size: u64,
    /// Whether the groups of a launch can wait for each other.
    pub cooperative_launch: bool,
}
