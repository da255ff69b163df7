//! Checks on the shape of the source, rather than on what it does.

mod layers;
mod surface;

use anyhow::Result;

use super::Context;
use super::outcome::Outcome;

pub fn all(context: &Context, outcome: &mut Outcome) -> Result<()> {
    outcome.check("modules import one way", layers::modules());
    outcome.check("crates depend one way", layers::crates());
    outcome.check("no library names a simulator", layers::no_simulator());
    outcome.check("cargo doc has no warnings", surface::document());
    outcome.check(
        "the Rust API is the recorded one",
        surface::compare(context.project),
    );
    Ok(())
}
