//! The shape of a launch.

use crate::runtime::LaunchSize;

/// How many threads a launch starts, and how they are grouped. The launch checks it against the
/// kernel's and the device's limits.
///
/// ```
/// use offload::Grid;
///
/// let covering = Grid::linear(1000_u32.div_ceil(256), 256);
/// assert_eq!(covering, Grid::new([4, 1, 1], [256, 1, 1]));
/// let tiles = Grid::new([8, 8, 1], [16, 16, 1]).with_dynamic_memory(1024);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid(pub(super) LaunchSize);

impl Grid {
    /// The number of groups, and of threads in each group, along three dimensions.
    pub const fn new(groups: [u32; 3], group_size: [u32; 3]) -> Self {
        Self(LaunchSize {
            groups,
            group_size,
            ..LaunchSize::ONE
        })
    }

    /// The same along one dimension.
    pub const fn linear(groups: u32, group_size: u32) -> Self {
        Self::new([groups, 1, 1], [group_size, 1, 1])
    }

    /// Gives each group this many bytes, which a kernel finds at `ol_dynamic_memory()`.
    #[must_use]
    pub const fn with_dynamic_memory(mut self, bytes: usize) -> Self {
        self.0.dynamic_memory = bytes;
        self
    }

    /// Has all groups run at once, so that they can wait for each other.
    /// [`Kernel::max_cooperative_groups`](crate::Kernel::max_cooperative_groups) says how many can.
    #[must_use]
    pub const fn cooperative(mut self) -> Self {
        self.0.cooperative = true;
        self
    }
}
