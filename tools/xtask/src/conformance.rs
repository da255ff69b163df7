//! Running the conformance suite on whatever GPU there is, and keeping the report.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::gpu::Gpu;
use crate::install::{Abi, Prefix};
use crate::packages;
use crate::process::CommandExt;
use crate::project::Project;
use crate::suite::{Suite, add_kernels};

pub fn run(project: &Project, suite_args: &[String], invoked_in: &Path) -> Result<()> {
    packages::require(crate::suite::NEEDS)?;
    eprintln!("Building the library and the suite");
    let library = Prefix::stage(project)?.library(Abi::V23);
    let asked = named_device(suite_args);
    let vendor = asked.filter(|device| ["amdgpu", "cuda"].contains(device));
    let mut real = Gpu::real(project, &library)?;
    let is_suitable = |gpu: &Gpu| vendor.is_none_or(|vendor| vendor == gpu.backend());
    let gpu = match real.iter().position(is_suitable) {
        Some(index) => real.remove(index),
        None => Gpu::stand_in(project, vendor.unwrap_or("amdgpu"))?,
    };
    let mut suite = Suite::build(project, &library, &gpu)?.command(&[]);
    for other in &real {
        add_kernels(project, other)?;
    }
    if asked.is_none() {
        suite.args(["--device", gpu.backend()]);
    }
    suite.args(suite_args).current_dir(invoked_in);

    let path = project.target().join("conformance-report.txt");
    let mut report = File::create(&path)?;
    let mut record = |line: &str| {
        println!("{line}");
        Ok(writeln!(report, "{line}")?)
    };
    let (version, abi) = (env!("CARGO_PKG_VERSION"), library.abi.number());
    let arguments = suite_args.join(" ");
    record(format!("liboffload {version}, ABI {abi}: conformance {arguments}").trim_end())?;
    record(&gpu.to_string())?;
    let status = suite.for_each_line(record)?;
    eprintln!("The report is in {}", path.display());
    ensure!(status.success(), "the suite ended with {status}");
    Ok(())
}

/// As the suite reads it: in either spelling, and the last one counts.
fn named_device(args: &[String]) -> Option<&str> {
    let value = |index: usize| match args[index].as_str() {
        "--device" => args.get(index + 1).map(String::as_str),
        other => other.strip_prefix("--device="),
    };
    (0..args.len()).rev().find_map(value)
}

#[cfg(test)]
mod tests {
    use super::named_device;

    #[test]
    fn the_device_is_found_however_it_is_spelled() {
        for (line, device) in [
            ("--light --device cuda", Some("cuda")),
            ("--device=cuda --light", Some("cuda")),
            ("--device cuda --device=host", Some("host")),
            ("--filter device.", None),
        ] {
            let args: Vec<_> = line.split(' ').map(String::from).collect();
            assert_eq!(named_device(&args), device, "{line}");
        }
    }
}
