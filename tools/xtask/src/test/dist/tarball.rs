//! The tarball, which is an installation that has been moved.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Check, Setup};
use crate::compile::Compiler;
use crate::dist::{NOTICES, binaries};
use crate::extras::{DOC_DIR, VERSION, ZSH_DIR};
use crate::install::{Library, write};
use crate::process::CommandExt;
use crate::project::read_text;

pub const CHECKS: &[Check] = &[
    ("tarball: a pkg-config build times a kernel", pkg_config),
    ("tarball: a CMake build times a kernel", cmake),
    ("tarball: CMake gets only a version it asks for", versions),
    ("tarball: an LLVM 22 OpenMP binary is profiled", openmp),
    ("tarball: binaries link to libc and libgcc alone", needs),
    ("tarball: the licence and the notices are there", notices),
    ("tarball: the manual is there", manual),
    ("tarball: man finds the command's pages", man_pages),
    ("tarball: shells complete the command", completions),
];

/// The files of Debian's libc6 and libgcc-s1 that a binary may link to.
const SYSTEM_LIBRARIES: [&str; 4] = ["libc.so.", "libm.so.", "ld-linux", "libgcc_s.so."];

fn pkg_config(setup: &Setup) -> Result<()> {
    let examples = setup.prefix.join(DOC_DIR).join("examples");
    let program = setup.build_with_pkg_config(&setup.prefix.join("lib/pkgconfig"), &examples)?;
    setup.times_a_kernel_from_c(&program, &setup.prefix)
}

fn cmake(setup: &Setup) -> Result<()> {
    let examples = setup.prefix.join(DOC_DIR).join("examples");
    let program = setup.build_with_cmake(&setup.prefix, &examples)?;
    setup.times_a_kernel_from_c(&program, &setup.prefix)
}

fn versions(setup: &Setup) -> Result<()> {
    for (request, is_found) in [
        (String::new(), true),
        (format!("{VERSION} EXACT"), true),
        (format!("0.0.1...{VERSION}"), true),
        (format!("0.0.1...<{VERSION}"), false),
        ("0.0.1...0.0.2".into(), false),
        ("999".into(), false),
    ] {
        let project = format!(
            "cmake_minimum_required(VERSION 3.19)
            project(versions NONE)
            find_package(Offload {request} QUIET NO_DEFAULT_PATH PATHS \"{}\")
            message(STATUS found=${{Offload_FOUND}})",
            setup.prefix.display()
        );
        write(&setup.user.path("versions/CMakeLists.txt"), &project)?;
        let printed = setup.read("cmake", ["-S", "versions", "-B", "versions/build"])?;
        let expected = format!("found={}", u8::from(is_found));
        ensure!(printed.contains(&expected), "`{request}` gave\n{printed}");
    }
    Ok(())
}

fn openmp(setup: &Setup) -> Result<()> {
    let compiler = Compiler::openmp_on_host();
    let source = Path::new("examples/needless_copy.c");
    let program = compiler
        .step(source, setup.user.path("needless_copy"), &[])
        .build()?;
    setup.loads(&program, &Library::llvm().openmp_file())?;

    let report = setup.profile(&setup.prefix.join("bin/offload"), &[], &[&program])?;
    // LLVM's own library would time no kernel.
    let counts = [0, 1].map(|index| report["kernels"][index]["count"].as_u64());
    ensure!(counts == [Some(10); 2], "the report is {report:#}");
    Ok(())
}

fn needs(setup: &Setup) -> Result<()> {
    for binary in binaries(&setup.prefix)? {
        let section = setup.read("readelf", ["--dynamic".as_ref(), binary.as_path()])?;
        let name = binary.display();
        ensure!(section.contains("[libc.so."), "{name} has\n{section}");
        for entry in section.lines() {
            let is_system = |library| entry.contains(&format!("[{library}"));
            let is_foreign =
                entry.contains("(NEEDED)") && !SYSTEM_LIBRARIES.into_iter().any(is_system);
            ensure!(!is_foreign && !entry.contains("PATH)"), "{name}: {entry}");
        }
    }
    Ok(())
}

fn notices(setup: &Setup) -> Result<()> {
    let doc = setup.prefix.join(DOC_DIR);
    ensure!(read_text(doc.join("LICENSE"))? == read_text("LICENSE")?);
    let notices = read_text(doc.join(NOTICES))?;
    // One crate each of the runtime, the OpenMP library and the command, and a sentence of MIT's.
    for text in ["libloading", "smallvec", "clap_builder", "hereby granted"] {
        ensure!(notices.contains(text), "the notices lack {text}");
    }
    ensure!(!notices.contains("loom"), "they list what only tests use");
    Ok(())
}

fn manual(setup: &Setup) -> Result<()> {
    for page in ["README.md", "docs/getting-started.md", "docs/api.md"] {
        let shipped = read_text(setup.prefix.join(DOC_DIR).join(page))?;
        ensure!(shipped == read_text(page)?, "{page} differs");
    }
    Ok(())
}

fn man_pages(setup: &Setup) -> Result<()> {
    for (page, text) in [("offload", "LD_LIBRARY_PATH"), ("offload-run", "--sim")] {
        let mut man = setup.user.command("man");
        man.env("MANPATH", setup.prefix.join("share/man"));
        let shown = man.args(["--no-hyphenation", page]).read()?;
        ensure!(shown.contains(text), "{page}(1) is\n{shown}");
    }
    Ok(())
}

fn completions(setup: &Setup) -> Result<()> {
    let script = r#"source "$0"; COMP_WORDS=(offload profile --ht); COMP_CWORD=2
        _offload offload --ht profile; echo "${COMPREPLY[@]}""#;
    let file = setup
        .prefix
        .join("share/bash-completion/completions/offload");
    let offered = setup.read("bash", ["-c".as_ref(), script.as_ref(), file.as_path()])?;
    ensure!(offered == "--html\n", "bash offers {offered}");
    for (file, text) in [
        (&*format!("{ZSH_DIR}/_offload"), "#compdef offload"),
        ("share/fish/vendor_completions.d/offload.fish", "-l html"),
    ] {
        let script = read_text(setup.prefix.join(file))?;
        ensure!(script.contains(text), "{file} lacks {text}");
    }
    Ok(())
}
