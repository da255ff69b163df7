//! What an OMPT tool is told, compared with what LLVM's library tells it.

use std::path::Path;

use anyhow::Result;
use regex_lite::Regex;

use super::messages::agree;
use super::{Context, Group, build, runner};
use crate::install::{Abi, Library};
use crate::openmp::programs::Device;
use crate::openmp::toolchain::Libomp;
use crate::process::{CommandExt, wrapped};

pub fn group(device: Device) -> Group {
    Group::new(
        format!("llvm::tool::{}", device.name()),
        move |context, prefix| {
            let llvm = Library::llvm();
            let program =
                build(context, Abi::V22, device, &llvm)?.standalone("logged", "", [&[]; 2])?;
            // Built now, since the tests run at the same time.
            runner(context, &context.library(Abi::V22)?, false)?;
            let mut trials = Vec::new();
            for libomp in [Libomp::V19, Libomp::V22, Libomp::V23] {
                let dir = libomp.dir(context.project)?;
                for form in ["emi", "old"] {
                    let name = format!("{prefix}{form}_form_on_libomp{}", libomp as u32);
                    let (program, dir) = (program.clone(), dir.clone());
                    trials.push(testing::test(name, move || {
                        let log = |library| log(context, &program, (library, &dir), form);
                        let (llvm, ours) = (Library::llvm(), context.library(Abi::V22)?);
                        agree(&log(&llvm)?, &log(&ours)?, "submit 3")
                    }));
                }
            }
            Ok(trials)
        },
    )
}

fn log(
    context: &Context,
    program: &Path,
    (library, libomp): (&Library, &Path),
    form: &str,
) -> Result<String> {
    let mut search_path = runner(context, library, false)?.search_path;
    search_path.insert(0, libomp.into());
    let mut command = wrapped(&["timeout", "20"], program);
    let log = command.load_from(&search_path).env("FORM", form).read()?;
    // In the old form LLVM gives `enter data` no id, which shifts all that follow.
    Ok(match form {
        "old" => Regex::new(", id .*")?.replace_all(&log, "").into(),
        _ => log,
    })
}
