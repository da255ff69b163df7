//! The profiler, as users meet it: the scenarios of `conformance/profile/` run with its variables
//! set, and their stderr and traces are checked here.

mod files;
mod lines;
mod rows;
mod run;
mod trace;

use std::sync::Arc;

use anyhow::Result;

use super::{Group, SIMULATED_GPU};
use crate::gpu::Gpu;
use crate::install::Abi;
use crate::packages;
use crate::rocr::Rocr;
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

pub fn groups() -> Vec<Group> {
    let named = |abi: Abi, device: Device| {
        let name = format!("profile::abi{}::{}", abi.number(), device.argument());
        group(name, abi, device, None)
    };
    let both = |abi| [Device::Gpu, Device::Host].map(|device| named(abi, device));
    Abi::ALL.into_iter().flat_map(both).collect()
}

pub fn on_rocr() -> Vec<Group> {
    let name = "rocr::profile".into();
    vec![group(name, Abi::V23, Device::Gpu, Some(Rocr::Recent))]
}

fn group(name: String, abi: Abi, device: Device, rocr: Option<Rocr>) -> Group {
    Group::new(name, move |context, prefix| {
        packages::need(SIMULATED_GPU)?;
        let project = context.project;
        let (gpu, settings) = match rocr.map(|it| it.stack(project)).transpose()? {
            Some(stack) => (stack.gpu(), stack.settings),
            None => (Gpu::simulated_amd(project)?, Vec::new()),
        };
        let library = context.library(abi)?;
        let scenarios = Arc::new(Scenarios::build(project, &library, &gpu, settings)?);
        let trial = |(name, _, test): Test| {
            let words = name.split(|c: char| !c.is_alphanumeric());
            let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
            let (name, scenarios) = (words.join("_"), Arc::clone(&scenarios));
            testing::test(format!("{prefix}{name}"), move || {
                test(&scenarios.on(device))
            })
        };
        let tests = [lines::TESTS, rows::TESTS, files::TESTS].concat();
        let tests = tests.into_iter().filter(|it| it.1.includes(abi, device));
        Ok(tests.map(trial).collect())
    })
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
