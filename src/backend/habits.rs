//! Where drivers differ in ways that the runtime has to know.

use super::BackendKind;

pub struct Habits {
    /// A position can be waited for alone only if [`super::Command::Mark`] follows it.
    pub needs_marks: bool,
    /// It takes [`super::Command::Fill`].
    pub fills: bool,
    /// Managed memory moves to whoever touches it, and it takes [`super::Command::Prefetch`].
    pub moves_managed_memory: bool,
    /// The driver finishes a copy to pageable memory before it returns, and programs rely on that.
    /// It does the same with a copy from host to host.
    pub blocks_on_downloads: bool,
    /// A pin keeps its pages when the program unmaps them, and then stands for whatever is mapped
    /// there next.
    pub pins_go_stale: bool,
    /// Frees are put off until [`super::Gpu::catch_up`].
    pub puts_off_frees: bool,
    /// The limits of a launch count groups, not threads.
    pub limits_groups: bool,
    /// The driver shuts down in an exit handler of its own, and then answers no question.
    pub ends_at_exit: bool,
}

impl BackendKind {
    #[inline]
    pub(crate) fn habits(self) -> Habits {
        let is_cuda = self == Self::Cuda;
        Habits {
            needs_marks: is_cuda,
            fills: is_cuda,
            moves_managed_memory: is_cuda,
            blocks_on_downloads: is_cuda,
            pins_go_stale: is_cuda,
            puts_off_frees: is_cuda,
            limits_groups: is_cuda,
            ends_at_exit: is_cuda,
        }
    }
}
