//! Where devices differ in ways that the layers above have to know. Each device states its own.

use std::ffi::CStr;

#[derive(Clone)]
pub struct Capabilities {
    /// It works while the host does something else. A device without streams runs each command on
    /// the thread that asks, which for a queue is a worker.
    pub has_streams: bool,
    /// The host cannot dereference its device memory.
    pub has_own_memory: bool,
    /// It reaches all of the host's memory, as fast as its own, so OpenMP need not copy.
    pub prefers_zero_copy: bool,
    /// The strictest alignment that [`super::Device::allocate`] can be asked for.
    pub max_alignment: usize,
    /// A position can be waited for alone only if a [`super::Command::Checkpoint`] follows it.
    pub needs_checkpoints: bool,
    /// A copy behind an unfinished kernel takes a kernel of its own.
    pub copies_behind_kernels_by_kernel: bool,
    /// The sizes of pattern that [`super::Command::Fill`] takes.
    pub fill_patterns: &'static [usize],
    /// Managed memory moves to whoever touches it.
    pub moves_managed_memory: bool,
    /// The vendor's own API has finished a copy to pageable memory when it returns, and has read a
    /// pageable source, whatever the stream holds. Programs rely on both.
    pub uses_pageable_memory_at_once: bool,
    /// A pin keeps its pages when the program unmaps them, and then stands for whatever is mapped
    /// there next.
    pub pins_outlive_mappings: bool,
    /// Freeing may wait for running kernels, so it is put off until
    /// [`super::Device::release_deferred`].
    pub defers_frees: bool,
    /// Threads that link one [`crate::image::Image`] get one copy of it, constructed once.
    pub links_once: bool,
    /// The largest launch along each dimension.
    pub grid_limit: [u32; 3],
    pub grid_unit: GridUnit,
    /// What LLVM gives an OpenMP region that asks for nothing.
    pub default_groups: u32,
    pub default_group_size: u32,
    /// What LLVM's C API gives as the device's name.
    pub listed_name: String,
    /// How such a device comes to reach ordinary host memory.
    pub pageable_access_advice: &'static str,
    pub interop: Interop,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GridUnit {
    Threads,
    Groups,
}

/// What other libraries can share with it. Numbers and names are from OpenMP's additional
/// definitions.
#[derive(Clone, Copy)]
pub struct Interop {
    pub vendor: (usize, &'static CStr),
    pub foreign_runtime: Option<(usize, &'static CStr)>,
    /// The driver's handle for it.
    pub device: Option<usize>,
    /// Whether each stream is one of the driver's, to which they can add work.
    pub has_native_streams: bool,
}
