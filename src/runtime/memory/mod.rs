//! Allocation, registration, copies and fills.

pub(super) mod address_space;
mod allocation;
mod cache;
mod copy;
mod fill;
mod location;
mod registration;

pub(super) use address_space::{add_devices, add_global, forget};
pub(super) use allocation::free_all;
pub use allocation::{Allocation, find_allocation, free};
pub(super) use cache::BlockCache;
pub use copy::copy;
pub use fill::fill;
pub(super) use registration::Registrations;
