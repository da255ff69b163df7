//! Compiling C for the host and for GPUs: in parallel, and only what is out of date.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;
use rayon::prelude::*;

use crate::process::CommandExt;
use crate::project::create_dir;

const WARNINGS: [&str; 3] = ["-Wall", "-Wextra", "-Werror"];

/// A compiler with its flags.
#[derive(Clone)]
pub struct Compiler {
    program: OsString,
    flags: Vec<OsString>,
}

/// One run of a compiler, which makes one file.
pub struct Step {
    command: Command,
    output: PathBuf,
    /// What a link or a tool reads. The compiler lists the inputs of any other step in a file.
    inputs: Option<Vec<PathBuf>>,
    earlier: Vec<Step>,
}

impl Compiler {
    pub fn host() -> Self {
        static FOUND: LazyLock<Compiler> = LazyLock::new(|| Compiler::of(testing::c_compiler()));
        FOUND.clone().flags(["-std=gnu11", "-O2", "-g"])
    }

    pub fn host_cpp() -> Self {
        Self::of(testing::cpp_compiler())
    }

    fn of(command: Command) -> Self {
        // A wrapper such as ccache takes the compiler's name first.
        let flags = command.get_args().chain(WARNINGS.map(OsStr::new));
        Self {
            program: command.get_program().into(),
            flags: flags.map(Into::into).collect(),
        }
    }

    /// For a processor such as `gfx90a` or `gfx90a:xnack+`.
    pub fn amdgpu(processor: &str) -> Self {
        Self::amdgpu_with("clang-22", processor)
    }

    pub fn amdgpu_with(clang: impl Into<OsString>, processor: &str) -> Self {
        Self::new(clang)
            .flags(["--target=amdgcn-amd-amdhsa", &format!("-mcpu={processor}")])
            .flags(["-nogpulib", "-nostdlib", "-ffreestanding", "-O2"])
    }

    /// For a GPU in this machine: ROCm 5 loads no code object newer than version 5.
    pub fn real_amdgpu(processor: &str) -> Self {
        Self::amdgpu(processor).flags(["-mcode-object-version=5"])
    }

    /// Makes PTX text for a processor such as `sm_90`. `Nvptx` makes the other kinds of image.
    pub fn nvptx(processor: &str) -> Self {
        // PTX 7.8 reaches sm_90 and loads on drivers from CUDA 11.8; three digits take a newer one.
        let is_newer = processor.matches(char::is_numeric).count() > 2;
        let ptx = if is_newer { "+ptx88" } else { "+ptx78" };
        Self::new("clang-22")
            .flags([
                "--target=nvptx64-nvidia-cuda",
                &format!("-march={processor}"),
            ])
            .flags([format!("--cuda-feature={ptx}")])
            .flags(["-nogpulib", "-ffreestanding", "-O2", "-S"])
    }

    /// For OpenMP programs whose regions run on the host device.
    pub fn openmp_on_host() -> Self {
        Self::new("clang-22").flags(["-g", "-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"])
    }

    pub fn new(program: impl Into<OsString>) -> Self {
        let program = program.into();
        let flags = WARNINGS.map(OsString::from).into();
        Self { program, flags }
    }

    pub fn flags(mut self, flags: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    pub fn shared(self) -> Self {
        self.flags(["-shared", "-fPIC"])
    }

    pub fn include(self, dir: impl AsRef<Path>) -> Self {
        self.flags([Path::new("-I"), dir.as_ref()])
    }

    pub fn library_dir(self, dir: &Path) -> Self {
        self.flags([Path::new("-L"), dir])
    }

    /// The step that turns one source into `output`.
    pub fn step(&self, source: &Path, output: PathBuf, after_source: &[&str]) -> Step {
        let mut command = self.command(&output);
        command.args(["-MMD", "-MF"]).arg(note(&output, "d"));
        command.arg(source).args(after_source);
        Step {
            command,
            output,
            inputs: None,
            earlier: Vec::new(),
        }
    }

    /// For a source that includes nothing, in a mode of the compiler that lists no inputs.
    pub fn step_without_headers(&self, source: &Path, output: PathBuf) -> Step {
        let mut command = self.command(&output);
        command.arg(source);
        Step::reading(vec![source.into()], command, output)
    }

    /// Compiles each source on its own, and links them into `output`.
    pub fn link(
        &self,
        sources: &[PathBuf],
        output: PathBuf,
        libraries: &[&str],
    ) -> Result<PathBuf> {
        let objects = self.objects(sources, &note(&output, "objects"))?;
        self.link_objects(objects, output, libraries)
    }

    pub fn objects(&self, sources: &[PathBuf], dir: &Path) -> Result<Vec<PathBuf>> {
        let step =
            |source: &PathBuf| self.step(source, dir.join(source).with_extension("o"), &["-c"]);
        build(sources.iter().map(step).collect())
    }

    pub fn link_objects(
        &self,
        objects: Vec<PathBuf>,
        output: PathBuf,
        libraries: &[&str],
    ) -> Result<PathBuf> {
        let mut command = self.command(&output);
        command.args(&objects).args(libraries);
        Step::reading(objects, command, output).build()
    }

    fn command(&self, output: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.flags).arg("-o").arg(output);
        command
    }
}

/// Builds steps that do not depend on each other, and returns their outputs.
pub fn build(steps: Vec<Step>) -> Result<Vec<PathBuf>> {
    steps.into_par_iter().map(Step::build).collect()
}

impl Step {
    /// The step whose `command` makes `output` from the outputs of `earlier`.
    pub fn after(earlier: Vec<Self>, command: Command, output: PathBuf) -> Self {
        Self {
            command,
            output,
            inputs: Some(earlier.iter().map(|step| step.output.clone()).collect()),
            earlier,
        }
    }

    /// The step whose `command` makes `output` from files that exist.
    pub fn reading(inputs: Vec<PathBuf>, command: Command, output: PathBuf) -> Self {
        Self {
            command,
            output,
            inputs: Some(inputs),
            earlier: Vec::new(),
        }
    }

    pub fn output(&self) -> &Path {
        &self.output
    }

    pub fn build(mut self) -> Result<PathBuf> {
        build(std::mem::take(&mut self.earlier))?;
        if self.is_current() != Some(true) {
            let stamp = note(&self.output, "command");
            create_dir(stamp.parent().unwrap_or(&stamp))?;
            // Emptied first, so that an interrupted step is never taken for a finished one.
            fs::write(&stamp, "")?;
            self.command.read()?;
            fs::write(&stamp, self.command.shell_line())?;
        }
        Ok(self.output)
    }

    fn is_current(&self) -> Option<bool> {
        let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let built = modified(&self.output)?;
        let built_by = fs::read_to_string(note(&self.output, "command")).ok()?;
        let inputs = self.inputs.clone().or_else(|| self.listed_inputs())?;
        let is_older = |input: &PathBuf| modified(input).is_some_and(|time| time <= built);
        Some(built_by == self.command.shell_line() && inputs.iter().all(is_older))
    }

    fn listed_inputs(&self) -> Option<Vec<PathBuf>> {
        let rule = fs::read_to_string(note(&self.output, "d")).ok()?;
        let (_, inputs) = rule.split_once(": ")?;
        let inputs = shlex::split(&inputs.replace("\\\n", " "))?;
        Some(inputs.into_iter().map(PathBuf::from).collect())
    }
}

/// Where we keep something about how `output` was built, out of sight of those who list outputs.
pub fn note(output: &Path, kind: &str) -> PathBuf {
    let name = output.file_name().unwrap_or_default().display();
    output.with_file_name(format!(".build/{name}.{kind}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rebuilds_when_a_header_or_a_flag_changes_and_not_otherwise() -> Result<()> {
        let dir = tempfile::Builder::new().prefix("with space").tempdir()?;
        let (source, header) = (dir.path().join("main.c"), dir.path().join("value.h"));
        fs::write(
            &source,
            "#include \"value.h\"\nint main(void) { return A + B; }",
        )?;
        fs::write(&header, "#define A 1")?;
        let build_with = |flag: &str| {
            let compiler = Compiler::host().flags([flag]);
            let program = compiler
                .step(&source, dir.path().join("main"), &[])
                .build()?;
            let built = program.metadata()?.modified()?;
            anyhow::Ok((Command::new(program).status()?.code(), built))
        };

        let first = build_with("-DB=10")?;
        assert_eq!(first.0, Some(11));
        assert_eq!(build_with("-DB=10")?, first);
        assert_eq!(build_with("-DB=20")?.0, Some(21));
        fs::write(&header, "#define A 2")?;
        // File times are too coarse to order two writes this close together.
        let header = fs::File::options().write(true).open(&header)?;
        header.set_modified(std::time::SystemTime::now())?;
        assert_eq!(build_with("-DB=20")?.0, Some(22));
        Ok(())
    }

    #[test]
    fn a_warning_fails_the_build() -> Result<()> {
        let dir = tempfile::tempdir()?;
        let source = dir.path().join("main.c");
        fs::write(&source, "int main(void) { int unused; }")?;
        let step = Compiler::host().step(&source, dir.path().join("main"), &[]);
        assert!(step.build().is_err());
        Ok(())
    }
}
