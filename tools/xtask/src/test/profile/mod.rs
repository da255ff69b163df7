//! The profiler, as users meet it: the scenarios of `conformance/profile/` run with its variables
//! set, and their stderr and traces are checked here.

mod files;
mod lines;
mod rows;
mod run;
mod trace;

use anyhow::Result;

use super::Context;
use super::outcome::Outcome;
use crate::gpu::Gpu;
use crate::install::Abi;
use run::{Device, Scenarios, Setup};

/// A test's name, where it runs, and its body.
type Test = (&'static str, Reach, fn(&Setup) -> Result<()>);

#[derive(Clone, Copy)]
enum Reach {
    /// Both ABIs on both devices.
    Everywhere,
    /// One ABI on each device.
    EachDevice,
    /// ABI 23 on the simulated GPU.
    Once,
}

impl Reach {
    fn includes(self, abi: Abi, device: Device) -> bool {
        match (abi, device) {
            (Abi::V23, Device::Gpu) => true,
            (Abi::V22, Device::Host) => !matches!(self, Self::Once),
            _ => matches!(self, Self::Everywhere),
        }
    }
}

pub fn all(context: &Context, outcome: &mut Outcome) -> Result<()> {
    let gpu = Gpu::simulated_amd(context.project)?;
    for abi in Abi::ALL {
        let scenarios = Scenarios::build(context.project, &context.library(abi)?, &gpu)?;
        for device in [Device::Gpu, Device::Host] {
            for (name, reach, test) in [lines::TESTS, rows::TESTS, files::TESTS].concat() {
                if reach.includes(abi, device) {
                    let name = format!("{name} (ABI {} on {})", abi.number(), device.argument());
                    outcome.check(&name, test(&scenarios.on(device)));
                }
            }
        }
    }
    Ok(())
}

/// Fails, showing both, unless they are equal.
#[track_caller]
fn same<A, B>(actual: A, expected: B) -> Result<()>
where
    A: PartialEq<B> + std::fmt::Debug,
    B: std::fmt::Debug,
{
    let place = std::panic::Location::caller();
    anyhow::ensure!(
        actual == expected,
        "{place}: expected {expected:?}, but got {actual:?}"
    );
    Ok(())
}
