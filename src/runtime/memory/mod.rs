//! Allocating and registering memory, and knowing what lies at an address.

pub(super) mod address_space;
mod allocation;
mod block;
mod owned;
mod registration;

pub(super) use address_space::{add_devices, add_global, forget};
pub(super) use allocation::free_all;
pub use allocation::{Allocation, find_allocation, free};
pub use owned::Memory;

use crate::process::fork::Participant;
use crate::process::lock::Rank;

pub(super) static FORK: [Participant; 2] = [
    Participant {
        rank: Rank::Registrations,
        freeze: |frozen| {
            let devices = address_space::lock().devices();
            for device in devices {
                frozen.lock_in(device, |it| &it.registrations.ranges, |_, _| {});
            }
        },
    },
    Participant {
        rank: Rank::Leaf,
        freeze: |frozen| {
            for device in frozen.lock(&address_space::SPACE, |_| {}).devices() {
                frozen.lock_in(device, |it| &it.kernel_names, |_, _| {});
            }
        },
    },
];
