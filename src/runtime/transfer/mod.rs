//! Copies and fills.

mod copy;
mod fill;
mod host_writes;
mod location;
mod plan;

pub use copy::copy;
pub(crate) use copy::copy_red_zone;
pub use fill::fill;
pub(super) use host_writes::FORK;
