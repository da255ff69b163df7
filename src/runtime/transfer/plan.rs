//! Decides when a copy on a queue happens. `docs/architecture.md` has the same as a table.

use crate::backend::{Capabilities, MAX_UPLOAD_BYTES, Place};

/// A pageable copy of this size has finished when the call returns, as programs have come to expect.
pub const LARGE_BYTES: usize = MAX_UPLOAD_BYTES;

/// One end of a copy, as the queue's device sees it.
#[derive(Clone, Copy)]
pub struct Side {
    /// `None` if the device cannot copy there.
    pub place: Option<Place>,
    /// Whether it is best copied by the CPU.
    pub stays_on_host: bool,
    /// Host memory that is no allocation of the device's platform.
    pub is_the_programs: bool,
}

/// Each question may cost a driver call, so it is asked only if the answer matters.
pub trait QueueState {
    fn is_idle(&self) -> bool;
    /// Whether it is known to hold nothing but small uploads, which end soon.
    fn has_only_uploads(&self) -> bool;
    /// Whether waiting for the queue could take as long as some user code likes.
    fn needs_user_code(&self) -> bool;
    /// Whether the source holds already what the copy is meant to read.
    fn is_source_final(&self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plan {
    /// The device copies, in queue order.
    OnDevice,
    /// The source goes into staging memory now, and the device copies from there in queue order.
    Upload,
    /// The source is saved now, and a host step copies from that.
    Snapshot,
    /// The calling thread copies.
    AtOnce,
    /// The calling thread waits for the queue, and then copies.
    AfterSync,
    /// A worker copies, in queue order.
    HostStep,
}

#[inline(always)]
pub fn plan(
    to: Side,
    from: Side,
    size: usize,
    device: &Capabilities,
    queue: &impl QueueState,
) -> Plan {
    use Place::{Device, Pageable, Pinned};

    let (is_small, is_eager) = (size < LARGE_BYTES, device.uses_pageable_memory_at_once);
    let within_host = to.stays_on_host && from.stays_on_host;
    if within_host && queue.is_idle() {
        return Plan::AtOnce;
    }
    match (from.place, to.place) {
        // Such a driver would make the caller wait for this.
        _ if within_host && is_eager => {}
        (Some(Device | Pinned), Some(Device | Pinned)) => return Plan::OnDevice,
        (Some(Pageable), Some(Device | Pinned)) if is_small => {
            return match queue.is_source_final() {
                true => Plan::Upload,
                false => Plan::HostStep,
            };
        }
        _ => {}
    }
    // From here on, the host has to take part.
    if from.is_the_programs && is_small && device.has_streams && queue.is_source_final() {
        return Plan::Snapshot;
    }
    // A host kernel can write any memory, so there a source can be read in time only by waiting.
    let is_done_on_return = (from.is_the_programs && !device.has_streams)
        || (!is_small && (from.is_the_programs || to.is_the_programs))
        || (to.is_the_programs && !from.stays_on_host && (is_eager || queue.has_only_uploads()));
    if is_done_on_return && !queue.needs_user_code() {
        Plan::AfterSync
    } else if is_eager && from.place == Some(Pageable) && queue.is_source_final() {
        Plan::Snapshot
    } else {
        Plan::HostStep
    }
}
