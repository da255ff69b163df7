//! Finding the GPU, and saying what it is.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fmt, fs};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Backend {
    Cuda,
    Amdgpu,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Amdgpu => "amdgpu",
        }
    }
}

pub struct Gpu {
    pub backend: Backend,
    pub is_simulated: bool,
    processor: String,
    product: String,
    driver: String,
}

/// The GPU, with the process that found it and keeps its driver loaded.
pub struct Survey {
    pub gpu: Gpu,
    process: Child,
}

impl Survey {
    pub fn take(survey: &mut Command, wanted: Option<Backend>) -> Result<Self> {
        let process = survey.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.context("cannot start the bundle's `survey` program")?;
        let lines = BufReader::new(process.stdout.take().context("no output")?).lines();
        let mut gpus = lines
            .map_while(|line| Gpu::parse(&line.ok()?))
            .collect::<Vec<_>>()
            .into_iter();
        if let Some(gpu) = gpus.find(|gpu| wanted.is_none_or(|it| it == gpu.backend)) {
            return Ok(Self { gpu, process });
        }
        match process.wait()? {
            status if !status.success() => bail!("listing the GPUs ended with {status}"),
            _ if wanted.is_some() => bail!("the simulated driver gave no GPU; check its settings"),
            _ => bail!(
                "No GPU was found, so nothing was run. That takes a working libcuda.so.1 or \
                 libhsa-runtime64.so.1. To try the bundle without one, add `--simulate cuda` or \
                 `--simulate amdgpu`."
            ),
        }
    }
}

impl Drop for Survey {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.process.wait().ok();
    }
}

impl Gpu {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.split('\t').collect();
        let [backend, kind, processor, product, driver] = fields[..] else {
            return None;
        };
        Some(Self {
            backend: Backend::from_str(backend, false).ok()?,
            is_simulated: kind != "real",
            processor: processor.into(),
            product: product.into(),
            driver: driver.into(),
        })
    }

    /// The best of the files in `dir`, each of which is named after a processor.
    pub fn choose_image(&self, dir: &Path) -> Result<PathBuf> {
        let names = fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().display().to_string()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        names.sort();
        let processor = &self.processor;
        let best = names.iter().rfind(|name| runs_on(name, processor));
        best.map(|name| dir.join(name)).with_context(|| {
            format!(
                "this bundle is for {}; make one with `cargo xtask bundle --gpus {processor}`",
                names.join(", ")
            )
        })
    }

    /// What the results do and do not show.
    pub fn verdict(&self) -> String {
        if self.is_simulated {
            "**This ran on a simulator, not on a GPU. It shows nothing about hardware.**".into()
        } else {
            format!("This ran on hardware: {}.", self.product)
        }
    }
}

/// A cubin also runs on the later minor versions of its architecture.
fn runs_on(image: &str, processor: &str) -> bool {
    let version = |name: &str| name.strip_prefix("sm_")?.parse::<u32>().ok();
    match version(image).zip(version(processor)) {
        Some((built, actual)) => built / 10 == actual / 10 && built <= actual,
        None => image == processor,
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let field = |path: &str, start: &str| {
            let text = fs::read_to_string(path).ok()?;
            let rest = text.lines().find_map(|line| line.strip_prefix(start))?;
            Some(rest.trim_start_matches([':', '\t', ' ']).to_owned())
        };
        let note = if self.is_simulated { ", simulated" } else { "" };
        writeln!(f, "{}\n", self.verdict())?;
        writeln!(f, "- Card: {}, {}{note}", self.product, self.processor)?;
        write!(f, "- Driver: {} {}{note}", self.backend.name(), self.driver)?;
        let is_nvidia = !self.is_simulated && self.backend == Backend::Cuda;
        let module = field("/proc/driver/nvidia/version", "NVRM version");
        for (name, value) in [
            ("Kernel module", module.filter(|_| is_nvidia)),
            ("Processor", field("/proc/cpuinfo", "model name")),
            ("Linux", field("/proc/sys/kernel/osrelease", "")),
        ] {
            value.map_or(Ok(()), |value| write!(f, "\n- {name}: {value}"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_image_that_runs_is_chosen() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["sm_80", "sm_86", "sm_100", "gfx90a"] {
            fs::write(dir.path().join(name), "").unwrap();
        }
        let choose = |processor: &str| {
            let gpu = Gpu::parse(&format!("cuda\treal\t{processor}\tA card\t12.9")).unwrap();
            gpu.choose_image(dir.path())
        };
        for (processor, image) in [
            ("sm_80", "sm_80"),
            ("sm_89", "sm_86"),
            ("sm_103", "sm_100"),
            ("gfx90a", "gfx90a"),
        ] {
            assert_eq!(choose(processor).unwrap(), dir.path().join(image));
        }
        assert!(
            choose("sm_90")
                .unwrap_err()
                .to_string()
                .ends_with("--gpus sm_90`")
        );
        assert!(choose("gfx906").is_err());
    }
}
