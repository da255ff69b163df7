//! The OpenMP programs, on the host device and on the GPU.

use std::path::Path;
use std::sync::Mutex;
use std::{env, fs};

use anyhow::Result;
use rayon::prelude::*;
use runner::cases::{Runner, Verdict};

use crate::Session;
use crate::gpu::Backend;
use crate::report::Report;

/// The groups of a quick run.
const QUICK: [&str; 5] = ["errors.", "grid.", "kernels.", "reductions.", "routines."];

pub fn run(session: &Session, report: &mut Report) -> Result<()> {
    let mut runner = Runner::new(session.search_path.clone(), true);
    if !session.gpu.is_simulated {
        runner.settings.push(only_first_gpu(session.gpu.backend));
    }
    run_on("host", &runner, session, report)?;
    session.image()?;
    run_on(session.gpu.backend.name(), &runner, session, report)
}

/// The cases count on there being one.
fn only_first_gpu(backend: Backend) -> (String, String) {
    let name = match backend {
        Backend::Cuda => "CUDA_VISIBLE_DEVICES",
        Backend::Amdgpu => "ROCR_VISIBLE_DEVICES",
    };
    let visible = env::var(name).unwrap_or("0".into());
    (name.into(), visible.split(',').take(1).collect())
}

fn run_on(device: &str, runner: &Runner, session: &Session, report: &mut Report) -> Result<()> {
    let mut cases = Vec::new();
    for entry in fs::read_dir(session.layout.openmp(device))? {
        let program = entry?.path();
        // The others are libraries.
        if Path::extension(&program).is_none() {
            cases.extend(runner.cases(&program)?);
        }
    }
    let is_quick = |name: &str| QUICK.iter().any(|group| name.starts_with(group));
    cases.retain(|case| {
        session.is_chosen(&case.name) && (!session.options.quick || is_quick(&case.name))
    });
    if cases.is_empty() {
        return Ok(());
    }
    cases.sort_by(|a, b| a.name.cmp(&b.name));

    report.begin(&format!("OpenMP, {device}"))?;
    let report = Mutex::new(report);
    let threads = rayon::ThreadPoolBuilder::new().num_threads(session.jobs());
    threads.build()?.install(|| {
        cases.iter().par_bridge().try_for_each(|case| {
            let verdict = runner.run(case);
            let mut report = report.lock().expect("no thread has panicked");
            match verdict {
                Ok(Verdict::Passed) => report.passed(&case.name),
                Ok(Verdict::NotApplicable(why)) => report.not_run(&case.name, &why),
                Ok(Verdict::Lacks(what)) => report.not_run(&case.name, &format!("needs {what}")),
                Err(error) => report.failed(&case.name, &format!("{error:#}")),
            }
        })
    })
}
