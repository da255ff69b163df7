//! The conformance suite, always over the simulators.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use runner::STRICT;
use runner::cases::Runner;
use testing::Lacking;

use super::cases::{self, Expectations, Subject};
use super::{Context, Group, SIMULATED_GPU};
use crate::gpu::Gpu;
use crate::install::{Abi, Library};
use crate::packages::{self, LLVM_OFFLOAD, VALGRIND};
use crate::process::CommandExt;
use crate::project::read_text;
use crate::rocr::{self, Rocr};
use crate::suite::{self, Suite};

const GPUS: [&str; 2] = ["amdgpu", "cuda"];
/// The tests that are about what kernels compute.
const KERNEL_TESTS: &[&str] = &["grid.", "launch.", "program.", "libc.output"];
/// The tests that are about when work happens.
const ORDERING_TESTS: &[&str] = &["event.", "timing.", "queue.", "vendors"];
/// The tests that use both vendors' GPUs at once. Beside each other, the rest run only light.
const MIXED_TESTS: &[&str] = &["vendors", "sweep."];
/// Those, and the one that needs a vendor to be absent.
const NOT_LIGHT_AND_MIXED: &[&str] = &["vendors", "sweep.", "a_driver_is_missing"];
/// The tests that reach most of the CUDA backend.
const CUDA_VALGRIND_TESTS: &str = "context.none,cubin.,fault.,program.,property.,rpc.serves";
const VARIANTS: [(&str, &str); 6] = [
    ("amdgpu", "gfx90a-O0"),
    ("amdgpu", "gfx90a-v4"),
    ("amdgpu", "gfx90a-v5"),
    ("amdgpu", suite::CLANG_23_VARIANT),
    ("cuda", "ptx-sm_70"),
    ("cuda", "fatbin-sm_90"),
];
/// The tests that are about what a GPU's driver does.
const DRIVER_TESTS: &[&str] = &["copy.", "fill.", "fault.", "memory.", "runtime.", "stack"];
/// Those that meet what an old runtime does differently.
const OLD_RUNTIME_TESTS: &[&str] = &[
    "copy.",
    "fault.",
    "lifecycle.",
    "runtime.",
    "exit_handler",
    "launch.provides",
    "timing.is_",
];
/// LLVM's failures in these need their full size.
const NOT_LIGHT_ON_LLVM: &[&str] = &["scale.", "queue.chain_of", "queue.held_accepts"];
/// Other machines than the simulated kernel driver's default one.
const MACHINES: [(&str, &[(&str, &str)]); 3] = [
    (
        "old_firmware",
        &[
            ("HSA_SIM_SVM", "off"),
            ("HSA_SIM_EXCEPTIONS", "off"),
            ("HSA_SIM_DRIVER_VERSION", "13"),
        ],
    ),
    (
        "server",
        &[
            ("HSA_SIM_XGMI", "on"),
            ("HSA_SIM_LARGE_BAR", "on"),
            ("HSA_SIM_NUMA_NODES", "2"),
            ("HSA_SIM_SEED", "1"),
        ],
    ),
    (
        "apu",
        &[
            ("HSA_SIM_APU", "on"),
            ("HSA_SIM_WAVE_FAULTS", "off"),
            ("HSA_ENABLE_SDMA", "0"),
        ],
    ),
];
const SEEDS: u32 = 3;
/// The suite has a limit for each test, which is below this.
const SECONDS: u32 = 900;
const VALGRIND_ERROR: &str = "valgrind-error";

/// One way to run the suite.
#[derive(Clone, Copy)]
struct Run {
    abi: Abi,
    device: &'static str,
    subject: Subject,
    /// The runtime and its driver's settings, in place of the simulated HSA runtime.
    rocr: Option<(Rocr, &'static [(&'static str, &'static str)])>,
    is_light: bool,
    variant: Option<&'static str>,
    seed: Option<u32>,
    /// Parts of names. None stands for all.
    only: &'static [&'static str],
    except: &'static [&'static str],
}

impl Run {
    fn new(abi: Abi, device: &'static str, subject: Subject) -> Self {
        Self {
            abi,
            device,
            subject,
            rocr: None,
            is_light: false,
            variant: None,
            seed: None,
            only: &[],
            except: &[],
        }
    }

    fn light(self, only: &'static [&'static str]) -> Self {
        Self {
            is_light: true,
            only,
            ..self
        }
    }

    fn build(self, context: &Context) -> Result<Suite> {
        let project = context.project;
        let library = match self.subject {
            Subject::Llvm => packages::need(&[LLVM_OFFLOAD]).map(|()| Library::llvm())?,
            _ => context.library(self.abi)?,
        };
        let gpu = packages::need(SIMULATED_GPU).and_then(|()| match (self.subject, self.device) {
            _ if let Some((rocr, _)) = self.rocr => Ok(rocr.stack(project)?.gpu()),
            (Subject::OursWithBothVendors, _) => Gpu::simulated_pair(project),
            (_, "cuda") => Gpu::simulated_nvidia(project),
            _ => Gpu::simulated_amd(project),
        });
        if self.variant == Some(suite::CLANG_23_VARIANT) {
            suite::build_with_clang_23(project)?;
        }
        match gpu {
            Err(error) if error.is::<Lacking>() && self.device == "host" => {
                Suite::build_for_host(project, &library)
            }
            gpu => Suite::build(project, &library, &gpu?),
        }
    }

    fn named(self, name: String) -> Group {
        Group::new(name, move |context, prefix| {
            let suite = self.build(context)?;
            // What LLVM leaks is not ours to test.
            let mut runner = Runner::new(suite.search_path, self.subject != Subject::Llvm);
            runner.seconds = SECONDS;
            runner.options = vec!["--kernels".into(), suite.kernels.into()];
            let options = [
                Some(format!("--device={}", self.device)),
                self.is_light.then(|| "--light".into()),
                self.variant.map(|name| format!("--variant={name}")),
            ];
            (runner.options).extend(options.into_iter().flatten().map(Into::into));
            if let Some(seed) = self.seed {
                let setting = |name: &str| (name.into(), seed.to_string());
                (runner.settings).extend(["HSA_SIM_SEED", "CUDA_SIM_SEED"].map(setting));
            }
            let mut listed_as = self.device;
            if let Some((rocr, machine)) = self.rocr {
                runner
                    .settings
                    .extend(rocr.stack(context.project)?.settings);
                let setting = |&(name, value): &(&str, &str)| (name.into(), value.into());
                runner.settings.extend(machine.iter().map(setting));
                listed_as = rocr::LISTED_AS;
            }
            let is_in = |name: &str, parts: &[&str]| parts.iter().any(|part| name.contains(part));
            let expectations = Expectations::read("suite", listed_as, self.subject)?;
            cases::trials(prefix, runner, &[suite.program], expectations, |name| {
                (self.only.is_empty() || is_in(name, self.only)) && !is_in(name, self.except)
            })
        })
    }
}

/// The ABIs share what the long loops and large sizes test, so only one runs at full size.
pub fn basic(at_full_size: Abi) -> Vec<Group> {
    let mut groups = Vec::new();
    for (abi, subject) in [(Abi::V23, Subject::Pinned), (Abi::V22, Subject::Ours)] {
        for device in ["host", "amdgpu", "cuda"] {
            let name = format!("suite::abi{}::{device}", abi.number());
            let mut run = Run::new(abi, device, subject);
            run.is_light = abi != at_full_size;
            groups.push(run.named(name));
        }
    }
    groups
}

pub fn extended() -> Vec<Group> {
    let mut groups = Vec::new();
    for abi in Abi::ALL {
        let number = abi.number();
        for device in GPUS {
            let mut run = Run::new(abi, device, Subject::OursWithBothVendors);
            let mut light = run.light(&[]);
            (run.only, light.except) = (MIXED_TESTS, NOT_LIGHT_AND_MIXED);
            groups.push(run.named(format!("mixed::abi{number}::{device}")));
            groups.push(light.named(format!("mixed::light::abi{number}::{device}")));
        }
        for (device, variant) in VARIANTS {
            let mut run = Run::new(abi, device, Subject::Ours).light(KERNEL_TESTS);
            run.variant = Some(variant);
            if variant.starts_with("ptx") {
                // The start of a text can be a whole program.
                run.except = &["truncated_images"];
            }
            groups.push(run.named(format!("variants::abi{number}::{variant}")));
        }
    }
    for device in GPUS {
        for seed in 1..=SEEDS {
            let run = Run::new(Abi::V23, device, Subject::OursWithBothVendors);
            let mut run = run.light(ORDERING_TESTS);
            run.seed = Some(seed);
            groups.push(run.named(format!("seeds::{seed}::{device}")));
        }
        let mut run = Run::new(Abi::V22, device, Subject::Llvm);
        if device == "cuda" {
            // LLVM passes these, but they take a minute.
            run.except = &["32_bits"];
        }
        groups.push(run.named(format!("llvm::suite::{device}")));
    }
    groups
}

pub fn on_rocr() -> Vec<Group> {
    let on = |rocr, machine, abi, subject| Run {
        rocr: Some((rocr, machine)),
        ..Run::new(abi, "amdgpu", subject)
    };
    let recent = |abi, subject| on(Rocr::Recent, &[], abi, subject);
    let mut llvm = recent(Abi::V22, Subject::Llvm).light(&[]);
    llvm.except = NOT_LIGHT_ON_LLVM;
    let mut groups = vec![
        recent(Abi::V23, Subject::Pinned).named("rocr::suite::abi23".into()),
        recent(Abi::V22, Subject::Ours)
            .light(&[])
            .named("rocr::suite::abi22".into()),
        llvm.named("rocr::llvm::suite".into()),
    ];
    for (name, machine) in MACHINES {
        let run = on(Rocr::Recent, machine, Abi::V23, Subject::Ours).light(DRIVER_TESTS);
        groups.push(run.named(format!("rocr::machines::{name}")));
    }
    let mut old = on(Rocr::Debians, &[], Abi::V23, Subject::Ours).light(OLD_RUNTIME_TESTS);
    // It cannot say which is nearest.
    old.except = &["numa_node"];
    old.variant = Some("gfx90a-v5");
    groups.push(old.named("rocr::debian".into()));
    groups
}

/// Each is a whole run under the suite's own runner, since Valgrind is slow to start.
pub fn valgrind() -> Vec<Group> {
    let group = |(abi, device)| {
        Group::single(&format!("valgrind::{device}"), move |context| {
            packages::need(&[VALGRIND])?;
            let suite = Run::new(abi, device, Subject::Ours).build(context)?;
            under_valgrind(&suite, device)
        })
    };
    [(Abi::V23, "amdgpu"), (Abi::V22, "host"), (Abi::V23, "cuda")]
        .map(group)
        .into()
}

fn under_valgrind(suite: &Suite, device: &str) -> Result<()> {
    // Reports go to files, since not every process that a test starts has its status checked.
    let reports = tempfile::tempdir()?;
    let mut command = suite.command(&[
        "valgrind",
        "--quiet",
        "--fair-sched=yes",
        "--trace-children=yes",
        "--read-inline-info=no",
        "--leak-check=full",
        "--show-leak-kinds=definite,indirect",
        "--errors-for-leak-kinds=definite,indirect",
        "--error-exitcode=99",
        &format!("--error-markers={VALGRIND_ERROR}"),
        &format!("--log-file={}/%p", reports.path().display()),
    ]);
    command.args(["--device", device, "--light", "--time-scale", "20"]);
    if device == "cuda" {
        command.args(["--filter", CUDA_VALGRIND_TESTS]);
    }
    let output = command.envs(STRICT).output()?;
    are_clean(reports.path())?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let is_remarkable = |line: &&str| !line.starts_with("ok ") && !line.starts_with("n/a ");
    let remarks: Vec<_> = printed.lines().filter(is_remarkable).collect();
    ensure!(
        output.status.success(),
        "`{}` printed\n{}",
        command.shell_line(),
        remarks.join("\n")
    );
    Ok(())
}

fn are_clean(dir: &Path) -> Result<()> {
    let reports = fs::read_dir(dir)?.map(|entry| read_text(entry?.path()));
    let reports = reports.collect::<Result<Vec<_>>>()?;
    ensure!(!reports.is_empty(), "Valgrind saw no process");
    let errors: Vec<_> = reports
        .iter()
        .flat_map(|report| report.split(VALGRIND_ERROR).skip(1))
        .collect();
    ensure!(
        errors.is_empty(),
        "Valgrind found {} errors. The first:{}",
        errors.len(),
        errors[0]
    );
    Ok(())
}
