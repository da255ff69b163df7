//! One `target`, `target data`, `target enter data`, `target exit data` or `target update`.

mod acquire;
mod context;
mod enter;
mod errors;
mod events;
mod exit;
mod item;
pub mod nowait;
mod pointers;
mod region;
mod strided;
mod update;

use offload::observe::openmp::Directive;

use context::Construct;
pub use context::location;
pub use errors::give_up;
pub use events::publish_lookup;
pub use item::{Components, push_component};
pub use region::run_region;

use crate::abi::MapArrays;
use crate::device::Device;
use crate::report::{Result, Site};

/// Runs a construct that has no kernel.
///
/// # Safety
/// As for [`item::read`].
#[inline]
pub unsafe fn run_data(
    site: Site<'_>,
    device: &'static Device,
    (directive, is_nowait): (Directive, bool),
    maps: &MapArrays,
    count: usize,
) -> Result {
    let construct = &mut Construct::new(site, None, device);
    // SAFETY: the caller's promise.
    unsafe { construct.begin((directive, is_nowait), maps, count, |_| true)? };
    match directive {
        Directive::EnterData => {
            construct.enter(|_| Ok(()))?;
            // SAFETY: the caller's promise.
            unsafe { construct.return_addresses(maps) };
            construct.synchronize()?;
        }
        Directive::ExitData => {
            construct.find_for_exit()?;
            construct.exit()?;
        }
        _ => {
            construct.update(maps.sizes)?;
            construct.synchronize()?;
        }
    }
    construct.publish_end();
    Ok(())
}
