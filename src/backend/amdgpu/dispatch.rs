//! Builds packets, and the arguments that a dispatch packet points to.

use hsa_sys::*;

use super::lane::Packet;
use crate::backend::settings::STACK_BYTES;
use crate::backend::staging::GRAIN;
use crate::backend::{Address, Arguments, LaunchSize};
use crate::image::{CodeObject, KernelInfo};

/// Stack bytes per thread for a kernel whose need cannot be known: one that recurses or calls
/// through pointers.
const DEFAULT_STACK_BYTES: u64 = 16 << 10;
/// The driver fails the whole queue for a packet that asks for more.
const MAX_STACK_BYTES: u64 = 262_128;

/// The start of the hidden arguments. The rest of them stays zero.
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
    assert!(size_of::<HiddenArguments>() == CodeObject::HIDDEN_ARGUMENT_BYTES);
};

/// Whether a packet may start before the earlier ones of its lane have finished.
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

#[inline(always)]
fn dimensions(size: &LaunchSize) -> u16 {
    let is_used = |axis: usize| size.groups[axis] | size.group_size[axis] != 1;
    if is_used(2) {
        3
    } else {
        1 + u16::from(is_used(1))
    }
}

/// A loaded kernel.
pub struct Entry {
    /// The address of its descriptor.
    pub(super) object: u64,
    pub(super) info: KernelInfo,
    /// Whole grains, with room to align the arguments further.
    pub(super) argument_room: usize,
    /// Whether there are hidden arguments, or the alignment is stricter than a grain.
    has_extras: bool,
    private_memory: u32,
}

impl Entry {
    pub(super) fn new(object: u64, info: KernelInfo) -> Self {
        let hidden_end = info
            .hidden_offset
            .map(|start| start + size_of::<HiddenArguments>());
        let stack = if info.dynamic_stack {
            STACK_BYTES.map_or(DEFAULT_STACK_BYTES, |bytes| bytes.min(MAX_STACK_BYTES)) as u32
        } else {
            0
        };
        Self {
            object,
            // Even a kernel without arguments gets a valid address.
            argument_room: hidden_end
                .unwrap_or(info.signature.size())
                .max(1)
                .next_multiple_of(GRAIN)
                + info.argument_alignment.saturating_sub(GRAIN),
            has_extras: hidden_end.is_some() || info.argument_alignment > GRAIN,
            private_memory: info.private_memory.max(stack),
            info,
        }
    }

    /// Returns where they start.
    ///
    /// # Safety
    /// `room` is staging memory of the entry's size, and `arguments` fit its signature.
    #[inline(always)]
    pub(super) unsafe fn write_arguments(
        &self,
        room: Address,
        size: &LaunchSize,
        arguments: &Arguments<'_>,
    ) -> Address {
        let start = match self.has_extras {
            // SAFETY: the caller's promise.
            true => unsafe { self.write_hidden(room, size) },
            false => room,
        };
        // SAFETY: the caller's promise.
        unsafe { arguments.write(&self.info.signature, start.as_ptr().cast()) };
        start
    }

    /// # Safety
    /// `room` is staging memory of the entry's size.
    #[inline(always)]
    unsafe fn write_hidden(&self, room: Address, size: &LaunchSize) -> Address {
        let spare = self.info.argument_alignment - 1;
        let start = Address::owned((room.get() + spare) & !spare);
        let block = start.as_ptr().cast::<u8>();
        if let Some(offset) = self.info.hidden_offset {
            let hidden = HiddenArguments {
                groups: size.groups,
                group_size: size.group_size.map(|threads| threads as u16),
                remainders_and_offsets: [0; _],
                dimensions: dimensions(size),
                device_services: [0; _],
                dynamic_memory: size.dynamic_memory as u32,
                unused: [0; _],
            };
            // SAFETY: the argument size includes them, and the offset is a multiple of 8.
            unsafe { block.add(offset).cast::<HiddenArguments>().write(hidden) };
        }
        start
    }

    /// `size` has been checked against the device's limits, so nothing here overflows.
    #[inline(always)]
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
