//! The runtime's threads, and what happens to them when the process exits or forks.

pub mod exit;
pub mod fork;
pub mod workers;
