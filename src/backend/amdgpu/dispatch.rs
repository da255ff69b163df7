//! Builds packets, and the arguments that a dispatch packet points to.

use hsa_sys::*;

use super::hardware_queue::Packet;
use super::image::{HIDDEN_BLOCK_BYTES, Hidden, KernelInfo};
use crate::backend::settings::STACK_BYTES;
use crate::backend::staging::GRAIN;
use crate::backend::{Address, Arguments, HostBuffers, LaunchSize};

/// Stack bytes per thread for a kernel whose need cannot be known: one that recurses or calls
/// through pointers.
const DEFAULT_STACK_BYTES: u64 = 16 << 10;
/// The driver fails the whole queue for a packet that asks for more.
const MAX_WAVE_SCRATCH_BYTES: u32 = 8191 << 10;

/// For each thread.
pub fn most_private_memory(wave_size: u32) -> u32 {
    MAX_WAVE_SCRATCH_BYTES / wave_size
}

/// The hidden arguments as compilers lay them out. Those that are not named here stay zero.
#[repr(C)]
struct HiddenArguments {
    groups: [u32; 3],
    group_size: [u16; 3],
    remainders_and_offsets: [u16; 23],
    dimensions: u16,
    device_services: [u16; 27],
    dynamic_memory: u32,
    unused: [u32; 33],
}

const _: () = {
    assert!(std::mem::offset_of!(HiddenArguments, dimensions) == 64);
    assert!(std::mem::offset_of!(HiddenArguments, dynamic_memory) == 120);
    assert!(size_of::<HiddenArguments>() == HIDDEN_BLOCK_BYTES);
};

/// Whether a packet may start before the earlier ones of its hardware queue have finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    AtOnce = 0,
    AfterEarlierPackets = 1,
}

#[inline]
fn header(kind: u32, start: Start) -> u16 {
    (kind
        | (start as u32) << HSA_PACKET_HEADER_BARRIER
        | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
        | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE) as u16
}

/// A packet that holds back later ones until `awaited` are done. A zero handle names no signal.
pub fn barrier(start: Start, awaited: [hsa_signal_t; 2], completion: hsa_signal_t) -> Packet {
    let none = hsa_signal_t::default();
    let packet = hsa_barrier_and_packet_t {
        header: header(HSA_PACKET_TYPE_BARRIER_AND, start),
        dep_signal: [awaited[0], awaited[1], none, none, none],
        completion_signal: completion,
        ..Default::default()
    };
    // SAFETY: both are 64 bytes of integers without padding.
    unsafe { std::mem::transmute(packet) }
}

#[inline]
fn dimensions(size: &LaunchSize) -> u16 {
    let is_used = |axis: usize| size.groups[axis] | size.group_size[axis] != 1;
    if is_used(2) {
        3
    } else {
        1 + u16::from(is_used(1))
    }
}

impl HiddenArguments {
    #[inline]
    fn new(size: &LaunchSize) -> Self {
        Self {
            groups: size.groups,
            group_size: size.group_size.map(|threads| threads as u16),
            remainders_and_offsets: [0; _],
            dimensions: dimensions(size),
            device_services: [0; _],
            dynamic_memory: size.dynamic_memory as u32,
            unused: [0; _],
        }
    }
}

/// # Safety
/// There is room for the block.
#[inline]
unsafe fn write_block(at: *mut u8, size: &LaunchSize) {
    let at = at.cast::<HiddenArguments>();
    // SAFETY: the caller's promise.
    unsafe { at.write_unaligned(HiddenArguments::new(size)) };
}

/// What a launch writes besides the caller's arguments.
#[derive(Clone, Copy)]
enum Layout {
    /// Nothing, and a grain is alignment enough.
    Plain,
    /// The compilers' block of hidden arguments, right behind them.
    Compiled { hidden: usize },
    /// Whatever the kernel's metadata asks for.
    General,
}

/// What a loaded kernel's packets are made from.
pub struct Dispatch {
    /// The address of its descriptor.
    pub(super) object: u64,
    pub(super) info: KernelInfo,
    /// The least staging memory that a launch takes.
    least_room: usize,
    /// How much of that is there in order to align the arguments beyond a grain.
    slack: usize,
    layout: Layout,
    private_memory: u32,
}

impl Dispatch {
    pub(super) fn new(object: u64, info: KernelInfo) -> Self {
        let stack = if info.dynamic_stack {
            let asked = STACK_BYTES.unwrap_or(DEFAULT_STACK_BYTES);
            asked.min(most_private_memory(info.wave_size).into()) as u32
        } else {
            0
        };
        let slack = info.argument_alignment.saturating_sub(GRAIN);
        let layout = match info.hidden {
            _ if slack > 0 || !info.signature.is_complete() => Layout::General,
            Hidden::None if info.argument_bytes <= info.signature.size().next_multiple_of(4) => {
                Layout::Plain
            }
            Hidden::Block(hidden) => Layout::Compiled { hidden },
            _ => Layout::General,
        };
        Self {
            object,
            // Even a kernel without arguments gets a valid address.
            least_room: info.argument_bytes.max(1).next_multiple_of(GRAIN) + slack,
            slack,
            layout,
            private_memory: info.private_memory.max(stack),
            info,
        }
    }

    /// The staging memory that a launch needs, in whole grains.
    #[inline]
    pub(super) fn room_for(&self, arguments: &Arguments<'_>) -> usize {
        let given = arguments.size(&self.info.signature);
        if given > self.info.argument_bytes {
            std::hint::cold_path();
            return given.next_multiple_of(GRAIN) + self.slack;
        }
        self.least_room
    }

    /// Returns where they start.
    ///
    /// # Safety
    /// `room` is staging memory of the size that [`Dispatch::room_for`] gave, and `arguments` have been
    /// checked against the kernel's signature.
    #[inline(always)]
    pub(super) unsafe fn write_arguments(
        &self,
        room: Address,
        size: &LaunchSize,
        arguments: &Arguments<'_>,
    ) -> Address {
        let block = room.as_ptr().cast::<u8>();
        // SAFETY: the caller's promise, and the least room includes the hidden arguments.
        unsafe {
            match self.layout {
                Layout::Plain => {}
                Layout::Compiled { hidden } => write_block(block.add(hidden), size),
                Layout::General => return self.write_general(room, size, *arguments),
            }
            arguments.write(&self.info.signature, block);
        }
        room
    }

    /// # Safety
    /// As for [`Dispatch::write_arguments`].
    #[cold]
    unsafe fn write_general(
        &self,
        room: Address,
        size: &LaunchSize,
        arguments: Arguments<'_>,
    ) -> Address {
        let info = &self.info;
        let start = Address::new(room.get().next_multiple_of(info.argument_alignment));
        let block = start.as_ptr().cast::<u8>();
        // SAFETY: the slack covers the alignment, and `argument_bytes` every hidden argument.
        unsafe {
            block.write_bytes(0, info.argument_bytes);
            if let Hidden::Block(offset) = info.hidden {
                write_block(block.add(offset), size);
            }
            arguments.write(&info.signature, block);
            if let Hidden::Scattered(fields) = &info.hidden {
                let values = HiddenArguments::new(size);
                for field in fields {
                    let (place, value) = (field.in_kernel, field.in_block);
                    let to = block.add(place.offset as usize);
                    let from = (&raw const values).cast::<u8>().add(value.offset as usize);
                    to.write_bytes(0, place.size as usize);
                    to.copy_from(from, place.size.min(value.size) as usize);
                }
            }
        }
        start
    }

    /// # Safety
    /// `start` is what [`Dispatch::write_arguments`] has just returned.
    #[cold]
    pub(super) unsafe fn write_host_buffers(&self, start: Address, buffers: &HostBuffers<usize>) {
        for (kind, address) in [
            ("hostcall_buffer", buffers.hostcall),
            ("printf_buffer", buffers.printf),
        ] {
            if let Some(offset) = self.info.hidden.offset_of_address(kind) {
                let place = start.offset(offset).as_ptr().cast::<usize>();
                // SAFETY: the room includes every hidden argument.
                unsafe { place.write_unaligned(address) };
            }
        }
    }

    /// `size` has been checked against the device's limits, so nothing here overflows.
    #[inline]
    pub(super) fn packet(
        &self,
        start: Start,
        size: &LaunchSize,
        arguments: Address,
        completion: hsa_signal_t,
    ) -> Packet {
        let [x, y, z] = size.group_size;
        let packet = hsa_kernel_dispatch_packet_t {
            header: header(HSA_PACKET_TYPE_KERNEL_DISPATCH, start),
            // Unused dimensions are 1, so all three can always count.
            setup: 3,
            workgroup_size_x: x as u16,
            workgroup_size_y: y as u16,
            workgroup_size_z: z as u16,
            grid_size_x: size.groups[0] * x,
            grid_size_y: size.groups[1] * y,
            grid_size_z: size.groups[2] * z,
            private_segment_size: self.private_memory,
            group_segment_size: self.info.group_memory + size.dynamic_memory as u32,
            kernel_object: self.object,
            kernarg_address: arguments.get(),
            completion_signal: completion,
            ..Default::default()
        };
        // SAFETY: both are 64 bytes of integers without padding.
        unsafe { std::mem::transmute(packet) }
    }
}
