//! Compiles bitcode in a child process. So the library needs no LLVM until it meets some, and a
//! module that crashes the compiler takes nothing with it.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::Command;
use std::sync::LazyLock;

use super::Bitcode;
use crate::error::error;
use crate::process::nameless_file;
use crate::process::thread::Uncancellable;
use crate::{Error, Result, environment};

/// For a module that does not say.
const USUAL_RELEASE: u32 = 22;
/// How many releases before and after a module's own are looked for.
const RELEASES_AROUND: u32 = 10;
const MAX_MESSAGE_BYTES: u64 = 1500;

static LEVEL: LazyLock<u64> = LazyLock::new(|| {
    let level = |text: &str| environment::number(text).filter(|&level| level <= 3);
    environment::parse("LIBOMPTARGET_JIT_OPT_LEVEL", "0 to 3", level).unwrap_or(3)
});

/// How a device has bitcode made into an image: a tool that reads stdin and writes stdout.
#[derive(Clone, PartialEq)]
pub struct Compiler {
    tool: &'static str,
    arguments: Vec<String>,
}

impl Compiler {
    /// Makes a shared object.
    pub fn linker(flags: &[&str]) -> Self {
        let level = format!("--lto-O{}", *LEVEL);
        Self::new("ld.lld", &["-shared", &level, "/dev/stdin"], flags)
    }

    /// Makes assembly text.
    pub fn back_end(flags: &[&str]) -> Self {
        let level = format!("-O{}", *LEVEL);
        let own = ["-S", &level, "-fno-crash-diagnostics", "-x", "ir", "-"];
        Self::new("clang", &own, flags)
    }

    fn new(tool: &'static str, own: &[&str], flags: &[&str]) -> Self {
        let all = flags.iter().chain(own).chain(&["-o", "-"]);
        let arguments = all.map(|&it| it.to_owned()).collect();
        Self { tool, arguments }
    }

    /// The module's own release first, then those that can read it. An older one may, or says why not.
    fn names(&self, release: u32) -> impl Iterator<Item = String> {
        let named = |release| format!("{}-{release}", self.tool);
        let newer = release..=release.saturating_add(RELEASES_AROUND);
        let older = (release.saturating_sub(RELEASES_AROUND)..release).rev();
        (newer.map(named).chain([self.tool.to_owned()])).chain(older.map(named))
    }

    pub fn compile(&self, module: &[u8], bitcode: &Bitcode) -> Result<Vec<u8>> {
        let _uncancellable = Uncancellable::new();
        let (tool, release) = (self.tool, bitcode.release.unwrap_or(USUAL_RELEASE));
        let refused = |cause| error!(HostIo, "cannot run {tool} on the bitcode: {cause}");
        let streams = Streams::new(module).map_err(refused)?;
        for name in self.names(release) {
            match self.run(&name, &streams) {
                Err(cause) if is_absent(&cause) => {}
                outcome => return outcome.map_err(refused)?,
            }
        }
        Err(error!(
            HostToolNotFound,
            "the image is LLVM bitcode, and compiling it takes {tool}-{release}, a later one or \
             {tool}, but PATH has none that can be run"
        ))
    }

    fn run(&self, name: &str, streams: &Streams) -> io::Result<Result<Vec<u8>>> {
        let mut child = Command::new(name)
            .args(&self.arguments)
            // A tool that watches the program is not meant for the compiler.
            .env_remove("LD_PRELOAD")
            .stdin(streams.input.try_clone()?)
            .stdout(streams.output.try_clone()?)
            .stderr(streams.errors.try_clone()?)
            .spawn()?;
        // There is no status if the program ignores SIGCHLD, or collects every child itself.
        let failure = child.wait().ok().filter(|status| !status.success());
        let image = contents(&streams.output, u64::MAX)?;
        let words = contents(&streams.errors, MAX_MESSAGE_BYTES)?;
        let words = String::from_utf8_lossy(&words);
        Ok(match failure {
            Some(status) => Err(explain(name, &format!(" ({status})"), &words)),
            None if image.is_empty() || words.contains("error: ") => Err(explain(name, "", &words)),
            None => Ok(image),
        })
    }
}

/// A folder on PATH that may not be searched gives the second kind.
fn is_absent(cause: &io::Error) -> bool {
    [io::ErrorKind::NotFound, io::ErrorKind::PermissionDenied].contains(&cause.kind())
}

fn explain(name: &str, status: &str, words: &str) -> Error {
    let words = words.trim();
    match words.contains("error: undefined ") {
        _ if words.is_empty() => error!(
            CompileFailure,
            "{name} made no image of the bitcode, and gave no reason{status}"
        ),
        true => error!(LinkFailure, "{name} cannot link the bitcode: {words:?}"),
        false => error!(
            CompileFailure,
            "{name} cannot compile the bitcode{status}: {words:?}"
        ),
    }
}

/// Files rather than pipes, so that neither side can block the other or raise SIGPIPE.
struct Streams {
    input: File,
    output: File,
    errors: File,
}

impl Streams {
    fn new(module: &[u8]) -> io::Result<Self> {
        let mut input = nameless_file()?;
        input.write_all(module)?;
        input.rewind()?;
        Ok(Self {
            input,
            output: nameless_file()?,
            errors: nameless_file()?,
        })
    }
}

fn contents(mut file: &File, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(most).read_to_end(&mut bytes).map(|_| bytes)
}
