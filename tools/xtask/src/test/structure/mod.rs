//! Checks on the shape of the source, rather than on what it does.

mod layers;
mod surface;

use anyhow::Result;

use super::Context;
use super::checks::Checks;

pub fn all(context: &Context, checks: &mut Checks) -> Result<()> {
    checks.check("modules import one way", layers::modules());
    checks.check("so do the parts of a module", layers::inside_folders());
    checks.check("only backends name a vendor", layers::no_vendor());
    checks.check("crates depend one way", layers::crates());
    checks.check("no library names a simulator", layers::no_simulator());
    checks.check("cargo doc has no warnings", surface::document());
    checks.check(
        "the Rust API is the recorded one",
        surface::compare(context.project),
    );
    Ok(())
}
