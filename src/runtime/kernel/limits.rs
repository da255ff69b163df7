//! What launches a kernel and its device allow.

use super::Kernel;
use crate::backend::{self, GridUnit, LaunchSize};
use crate::error::{ensure, error};
use crate::runtime::device::Device;
use crate::{Error, Result};

/// The largest launch of one kernel on its device.
pub struct Limits {
    threads: u64,
    group_size: [u32; 3],
    groups: [u32; 3],
    /// Threads along each dimension of the whole launch.
    extent: [u64; 3],
    /// With no more groups than this along any dimension, no other limit on them is reached.
    few_groups: u32,
    /// A group of no more threads than this fits along the first two dimensions.
    few_threads: u64,
    pub dynamic_memory: u64,
}

enum Excess {
    Shape,
    Threads,
    Memory,
}

impl Limits {
    pub fn new(device: &Device, code: &backend::Kernel) -> Self {
        let none = Self {
            threads: u64::MAX,
            group_size: [u32::MAX; 3],
            groups: [u32::MAX; 3],
            extent: [u64::MAX; 3],
            few_groups: u32::MAX,
            few_threads: u64::MAX,
            dynamic_memory: u64::MAX,
        };
        if code.signature.is_none() {
            return none;
        }
        let (properties, grid) = (device.properties(), device.capabilities.grid_limit);
        let narrowest = grid.into_iter().min().unwrap_or(0);
        let [x, y, _] = properties.max_group_dimensions;
        Self {
            few_threads: code.max_group_size.min(x).min(y).into(),
            few_groups: match device.capabilities.grid_unit {
                GridUnit::Threads => narrowest / code.max_group_size.max(1),
                GridUnit::Groups => narrowest,
            },
            threads: code.max_group_size.into(),
            group_size: properties.max_group_dimensions,
            groups: grid,
            extent: match device.capabilities.grid_unit {
                GridUnit::Threads => grid.map(u64::from),
                GridUnit::Groups => none.extent,
            },
            dynamic_memory: (properties.group_memory_size).saturating_sub(code.group_memory.into()),
        }
    }

    /// A quick test that nearly every launch passes, and none that is too large.
    #[inline]
    fn clearly_allow(&self, size: &LaunchSize) -> bool {
        let ([x, y, z], [width, height, depth]) = (size.groups, size.group_size);
        let threads = (u64::from(width) * u64::from(height)).checked_mul(depth.into());
        // A 0 wraps round, and so does not fit.
        (x.wrapping_sub(1) | y.wrapping_sub(1) | z.wrapping_sub(1)) < self.few_groups
            && threads.is_some_and(|threads| threads.wrapping_sub(1) < self.few_threads)
            && depth <= self.group_size[2]
            && size.dynamic_memory as u64 <= self.dynamic_memory
    }

    fn excess(&self, size: &LaunchSize) -> Option<Excess> {
        let fits = |axis: usize| {
            let (groups, threads) = (size.groups[axis], size.group_size[axis]);
            (1..=self.groups[axis]).contains(&groups)
                && (1..=self.group_size[axis]).contains(&threads)
                && u64::from(groups) * u64::from(threads) <= self.extent[axis]
        };
        if size.group_threads() > self.threads {
            Some(Excess::Threads)
        } else if !(0..3).all(fits) {
            Some(Excess::Shape)
        } else {
            (size.dynamic_memory as u64 > self.dynamic_memory).then_some(Excess::Memory)
        }
    }
}

impl Kernel {
    #[inline]
    pub(super) fn check_size(&self, size: &LaunchSize) -> Result<()> {
        match self.limits.clearly_allow(size) && !size.cooperative {
            true => Ok(()),
            false => self.check_each_limit(size),
        }
    }

    #[cold]
    fn check_each_limit(&self, size: &LaunchSize) -> Result<()> {
        match self.limits.excess(size) {
            Some(excess) => Err(self.explain(excess, size)),
            None if size.cooperative => self.check_cooperative(size),
            None => Ok(()),
        }
    }

    /// The most groups that a cooperative launch of this size may have.
    pub fn max_cooperative_groups(&self, size: &LaunchSize) -> Result<u32> {
        let device = self.device();
        ensure!(
            device.properties().cooperative_launch,
            Unsupported,
            "{} does not support cooperative launches",
            device.properties().name
        );
        self.check_size(&LaunchSize {
            groups: [1; 3],
            cooperative: false,
            ..*size
        })?;
        let threads = size.group_threads() as u32;
        (device.backend).resident_groups(&self.code, threads, size.dynamic_memory)
    }

    fn check_cooperative(&self, size: &LaunchSize) -> Result<()> {
        let (given, limit) = (size.group_count(), self.max_cooperative_groups(size)?);
        ensure!(
            given <= limit.into(),
            InvalidArgument,
            "a cooperative launch of kernel {:?} was given {given} groups, but only {limit} of that \
             size can run at once",
            self.code.name
        );
        Ok(())
    }

    fn explain(&self, excess: Excess, size: &LaunchSize) -> Error {
        let (name, limits) = (&self.code.name, &self.limits);
        let (groups, group_size) = (size.groups, size.group_size);
        let given =
            format!("kernel {name:?} was given {groups:?} groups of {group_size:?} threads");
        match excess {
            _ if groups.contains(&0) || group_size.contains(&0) => {
                error!(
                    InvalidArgument,
                    "{given}; each number must be at least 1, not 0"
                )
            }
            Excess::Threads => error!(
                InvalidArgument,
                "kernel {name:?} allows {} threads in a group, but was given {}",
                limits.threads,
                size.group_threads()
            ),
            Excess::Shape => error!(
                InvalidArgument,
                "{given}, but the device allows {:?} threads in a group and {:?} {}",
                limits.group_size,
                limits.groups,
                match self.device.capabilities.grid_unit {
                    GridUnit::Groups => "groups",
                    GridUnit::Threads => "in all",
                }
            ),
            Excess::Memory => error!(
                InvalidArgument,
                "kernel {name:?} was given {} bytes of dynamic group memory on top of its own {}, \
                 but the device has {}",
                size.dynamic_memory,
                self.code.group_memory,
                self.device.properties().group_memory_size
            ),
        }
    }
}
