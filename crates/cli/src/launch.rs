//! Starting a program on the libraries that are installed with this command.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fmt, io};

use anyhow::{Context, Result, ensure};

const SEARCH_PATH: &str = "LD_LIBRARY_PATH";
const LIBRARIES: [&str; 2] = ["libLLVMOffload.so.22.1", "libLLVMOffload.so.23.1"];
const SIMULATOR: &str = "libhsa-runtime64.so.1";
const NVIDIA_GPUS: &str = "CUDA_SIM_GPUS";
const NVIDIA_KERNELS: &str = "CUDA_SIM_KERNELS";

#[derive(clap::Args)]
pub struct Launch {
    /// Use a simulated AMD GPU; CUDA_SIM_KERNELS or CUDA_SIM_GPUS adds an NVIDIA one
    #[arg(long)]
    pub sim: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    words: Vec<OsString>,
}

/// Where this command is installed.
pub fn prefix() -> Result<PathBuf> {
    let executable = env::current_exe().context("cannot find this command's own file")?;
    Ok(executable
        .ancestors()
        .nth(2)
        .unwrap_or(Path::new("/"))
        .into())
}

/// Adds one of the installed libraries to `LD_PRELOAD`, and returns its path.
pub fn preload(command: &mut Command, name: &str) -> Result<PathBuf> {
    let library = prefix()?.join("lib").join(name);
    ensure!(
        library.exists(),
        "{} is missing; install again",
        library.display()
    );
    // The loader splits the list at these. It finds a bare name through the search path.
    let is_plain = !library
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .any(|byte| b" :".contains(byte));
    let entry = if is_plain {
        library.as_os_str()
    } else {
        name.as_ref()
    };
    let inherited = |name| env::var_os(name).filter(|value| !value.is_empty());
    let joined = |list: [Option<OsString>; 2]| {
        list.into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(":".as_ref())
    };
    command.env(
        "LD_PRELOAD",
        joined([inherited("LD_PRELOAD"), Some(entry.into())]),
    );
    // A shared AddressSanitizer would otherwise refuse to come second.
    command.env(
        "ASAN_OPTIONS",
        joined([
            Some("verify_asan_link_order=0".into()),
            inherited("ASAN_OPTIONS"),
        ]),
    );
    Ok(library)
}

impl Launch {
    pub fn command(&self) -> Result<Command> {
        let mut dirs = self.library_dirs()?;
        // An empty entry would stand for the working directory.
        let inherited = env::var_os(SEARCH_PATH).filter(|path| !path.is_empty());
        dirs.extend(inherited.iter().flat_map(env::split_paths));
        let search_path = env::join_paths(&dirs)
            .with_context(|| format!("cannot put {} in {SEARCH_PATH}", dirs[0].display()))?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).env(SEARCH_PATH, search_path);
        // It can run no kernel unless it is given some, and a program might pick it.
        let wants_nvidia = env::var_os(NVIDIA_GPUS).or(env::var_os(NVIDIA_KERNELS));
        if self.sim && wants_nvidia.is_none() {
            command.env(NVIDIA_GPUS, "none");
        }
        Ok(command)
    }

    fn library_dirs(&self) -> Result<Vec<PathBuf>> {
        let prefix = prefix()?;
        let lib = prefix.join("lib");
        let prefix = prefix.to_string_lossy();
        let prefix = shlex::try_quote(&prefix)?;
        for library in LIBRARIES {
            ensure!(
                lib.join(library).exists(),
                "{library} is not in {}. `cargo install` does not build the C libraries: use the \
                 command from the .tar.gz or the .deb, or add them by running \
                 `cargo xtask install --prefix {prefix}` in a clone of the source",
                lib.display()
            );
        }
        if !self.sim {
            return Ok(vec![lib]);
        }
        let simulator = lib.join("offload-sim");
        ensure!(
            simulator.join(SIMULATOR).exists(),
            "the simulated GPU is not installed; in the source tree, run \
             `cargo xtask install --with-sim --prefix {prefix}`"
        );
        Ok(vec![simulator, lib])
    }

    /// Returns only on failure. Otherwise our signals and exit status are the program's own.
    pub fn replace_this_process(&self) -> Result<ExitCode> {
        let mut command = self.command()?;
        let cause = command.exec();
        Err(CannotStart::new(&command, cause).into())
    }
}

#[derive(Debug)]
pub struct CannotStart {
    program: OsString,
    cause: io::Error,
}

impl CannotStart {
    pub fn new(command: &Command, cause: io::Error) -> Self {
        let program = command.get_program().into();
        Self { program, cause }
    }

    /// What a shell would give.
    pub fn exit_code(&self) -> ExitCode {
        match self.cause.kind() {
            io::ErrorKind::NotFound => 127.into(),
            _ => 126.into(),
        }
    }
}

impl fmt::Display for CannotStart {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot run {}: {}", self.program.display(), self.cause)
    }
}

impl std::error::Error for CannotStart {}
