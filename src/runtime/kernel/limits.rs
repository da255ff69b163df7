//! What launches a kernel and its device allow.

use super::Kernel;
use crate::error::ensure;
use crate::runtime::{Arguments, Device, LaunchSize};
use crate::{Result, backend};

/// The largest launch of one kernel on its device.
pub struct Limits {
    threads: u64,
    group: [u32; 3],
    /// Threads, or groups where the device counts those.
    grid: [u64; 3],
    /// A group of this many threads fits whatever its shape, if its third dimension does.
    any_shape: u64,
    /// This many such groups fit along the first dimension, and along the other two.
    any_groups: [u32; 2],
    pub dynamic_memory: u64,
}

impl Limits {
    pub const NONE: Self = Self {
        threads: u64::MAX,
        group: [u32::MAX; 3],
        any_shape: u64::MAX,
        any_groups: [u32::MAX; 2],
        grid: [u64::MAX; 3],
        dynamic_memory: u64::MAX,
    };

    pub fn new(device: &Device, code: &backend::Kernel) -> Self {
        let (properties, threads) = (device.properties(), code.max_group_size);
        let (group, grid) = (properties.max_group_dimensions, device.grid_limit());
        let any_shape = threads.min(group[0]).min(group[1]);
        let unit = if device.kind().habits().limits_groups {
            1
        } else {
            threads.max(1)
        };
        Self {
            threads: threads.into(),
            group,
            grid: grid.map(u64::from),
            any_shape: any_shape.into(),
            any_groups: [grid[0] / unit, grid[1].min(grid[2]) / unit],
            dynamic_memory: properties
                .group_memory_size
                .saturating_sub(code.group_memory.into()),
        }
    }

    /// A quick test that most launches pass. Zeros wrap round, and fail it.
    #[inline(always)]
    pub fn surely_allow(&self, size: &LaunchSize) -> bool {
        let [x, y, z] = size.groups.map(|groups| groups.wrapping_sub(1));
        x < self.any_groups[0]
            && (y | z) < self.any_groups[1]
            && size.group_threads().wrapping_sub(1) < self.any_shape
            && size.group_size[2] <= self.group[2]
            && size.dynamic_memory as u64 <= self.dynamic_memory
            && !size.cooperative
    }
}

impl Kernel {
    /// The most groups that a cooperative launch of this size may have.
    pub fn max_cooperative_groups(&self, size: &LaunchSize) -> Result<u32> {
        let device = self.device();
        ensure!(
            device.properties().cooperative_launch,
            Unsupported,
            "{} does not support cooperative launches",
            device.properties().name
        );
        let one_group = LaunchSize {
            groups: [1; 3],
            cooperative: false,
            ..*size
        };
        self.check_size_slowly(&one_group)?;
        let threads = size.group_threads() as u32;
        device
            .backend
            .resident_groups(&self.code, threads, size.dynamic_memory)
    }

    pub(super) fn check_memory(&self, dynamic_memory: usize) -> Result<()> {
        ensure!(
            dynamic_memory as u64 <= self.limits.dynamic_memory,
            InvalidArgument,
            "kernel {:?} was given {dynamic_memory} bytes of dynamic group memory on top of its \
             own {}, but the device has {}",
            self.code.name,
            self.code.group_memory,
            self.device().properties().group_memory_size
        );
        Ok(())
    }

    pub(super) fn check(&self, size: &LaunchSize, arguments: &Arguments<'_>) -> Result<()> {
        if !self.limits.surely_allow(size) {
            self.check_size_slowly(size)?;
        }
        arguments.check(&self.code)
    }

    #[cold]
    fn check_size_slowly(&self, size: &LaunchSize) -> Result<()> {
        let (name, limits, threads) = (&self.code.name, &self.limits, size.group_threads());
        let LaunchSize {
            groups, group_size, ..
        } = size;
        ensure!(
            !groups.contains(&0) && !group_size.contains(&0),
            InvalidArgument,
            "kernel {name:?} was given {groups:?} groups of {group_size:?} threads; each number \
             must be at least 1, not 0"
        );
        ensure!(
            threads <= limits.threads,
            InvalidArgument,
            "kernel {name:?} allows {} threads in a group, but was given {threads}",
            limits.threads
        );
        let limits_groups = self.device().kind().habits().limits_groups;
        let axis_fits = |axis: usize| {
            let unit = if limits_groups { 1 } else { group_size[axis] };
            group_size[axis] <= limits.group[axis]
                && u64::from(groups[axis]) * u64::from(unit) <= limits.grid[axis]
        };
        ensure!(
            (0..3).all(axis_fits),
            InvalidArgument,
            "kernel {name:?} was given {groups:?} groups of {group_size:?} threads, but the device \
             allows {:?} threads in a group and {:?} {}",
            limits.group,
            limits.grid,
            if limits_groups { "groups" } else { "in all" }
        );
        if size.cooperative {
            let (given, limit) = (size.group_count(), self.max_cooperative_groups(size)?);
            ensure!(
                given <= limit.into(),
                InvalidArgument,
                "a cooperative launch of kernel {name:?} was given {given} groups, but only {limit} \
                 of that size can run at once"
            );
        }
        self.check_memory(size.dynamic_memory)
    }
}
