//! The real headers, against compilers, cbindgen, and the headers of Debian's LLVM 22.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use apigen::{Abi, Api, header_directory};
use testing::{Result, need_file, need_program};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const LLVM: &str = "/usr/lib/llvm-22";
const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-pedantic"];
const ABI_22: Abi = Abi::ALL[0];

fn api() -> Api {
    Api::load(&Path::new(ROOT).join("api")).unwrap()
}

fn our_headers(abi: Abi) -> PathBuf {
    Path::new(ROOT).join(header_directory(abi))
}

fn llvm_headers() -> PathBuf {
    Path::new(LLVM).join("include/offload")
}

fn output_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The API's declarations in a header, as clang spells them once it has parsed them.
fn declarations(header: &Path) -> BTreeSet<String> {
    let mut clang = Command::new("clang-22");
    let printed = output_of(
        clang
            .args(["-xc++", "-fsyntax-only", "-Xclang", "-ast-print"])
            .arg(header),
    );
    let mut all = BTreeSet::new();
    let (mut current, mut depth) = (String::new(), 0);
    for line in printed
        .lines()
        .map(str::trim)
        .filter(|line| !["extern \"C\" {", "}"].contains(line))
    {
        current += &line.replace("struct ", "");
        depth += line.matches('{').count();
        depth -= line.matches('}').count().min(depth);
        if depth == 0 {
            all.insert(std::mem::take(&mut current));
        }
    }
    all.retain(|declaration| declaration.contains("ol_") && !declaration.contains("__"));
    all
}

fn assert_same(left: &BTreeSet<String>, right: &BTreeSet<String>) {
    let differences: Vec<_> = left.symmetric_difference(right).collect();
    assert!(
        differences.is_empty(),
        "only one side has: {differences:#?}"
    );
}

fn committed_headers_are_current() -> Result<()> {
    output_of(Command::new(env!("CARGO_BIN_EXE_apigen")).arg("--check"));
    Ok(())
}

fn each_header_compiles_alone() -> Result<()> {
    need_program("clang-22")?;
    let builds = [
        ("OffloadAPI.h", "-xc", "-std=c99"),
        ("OffloadAPI.h", "-xc++", "-std=c++17"),
        ("OffloadPrint.hpp", "-xc++", "-std=c++17"),
    ];
    for abi in Abi::ALL {
        for compiler in ["gcc", "clang-22"] {
            for (header, language, standard) in builds {
                let mut command = Command::new(compiler);
                command
                    .args(STRICT)
                    .args(["-fsyntax-only", standard, "-include"]);
                output_of(
                    command
                        .arg(our_headers(abi).join(header))
                        .args([language, "/dev/null"]),
                );
            }
        }
    }
    Ok(())
}

fn abi_22_declares_what_llvm_22_does() -> Result<()> {
    need_program("clang-22")?;
    need_file(llvm_headers())?;
    let ours = declarations(&our_headers(ABI_22).join("OffloadAPI.h"));
    assert_same(&ours, &declarations(&llvm_headers().join("OffloadAPI.h")));
    for part in [
        "olMemcpyWithCodeLoc(",
        "OL_ERRC_SYMBOL_KIND = 24",
        "size_t *pFillSize;",
    ] {
        assert!(
            ours.iter().any(|declaration| declaration.contains(part)),
            "{part} was not compared"
        );
    }
    Ok(())
}

fn abi_22_exports_what_llvm_22_does() -> Result<()> {
    need_file(llvm_headers())?;
    let library = Path::new(LLVM).join("lib/libLLVMOffload.so.22.1");
    let listed = output_of(
        Command::new("nm")
            .args(["-D", "--defined-only", "-j"])
            .arg(library),
    );
    let theirs = listed
        .lines()
        .filter_map(|line| line.strip_suffix("@@VERS1.0"));
    let ours = output_of(Command::new(env!("CARGO_BIN_EXE_apigen")).args(["--exports", "22"]));
    assert_same(
        &ours.lines().map(Into::into).collect(),
        &theirs.map(Into::into).collect(),
    );
    Ok(())
}

fn cbindgen_finds_the_header_in_the_rust() -> Result<()> {
    need_program("clang-22")?;
    let (api, directory) = (api(), tempfile::tempdir().unwrap());
    let (rust, header) = (
        directory.path().join("exports.rs"),
        directory.path().join("exports.h"),
    );
    for abi in Abi::ALL {
        fs::write(&rust, api.rust_c_types() + &api.rust_exports(abi)).unwrap();
        let config = cbindgen::Config {
            language: cbindgen::Language::C,
            usize_is_size_t: true,
            no_includes: true,
            sys_includes: vec!["stddef.h".into(), "stdint.h".into()],
            ..Default::default()
        };
        let builder = cbindgen::Builder::new().with_config(config).with_src(&rust);
        builder.generate().unwrap().write_to_file(&header);

        let ours = our_headers(abi).join(match api.extension_header(abi) {
            Some(_) => "OffloadExtensions.h",
            None => "OffloadAPI.h",
        });
        let [mut found, mut declared] = [&header, &ours].map(|path| declarations(path));
        // Enumerations are integers in Rust, and no export takes a context or a `*_params_t`.
        let skipped = ["typedef enum", "typedef uint32_t", "_params_t", "_context_"];
        for side in [&mut found, &mut declared] {
            side.retain(|declaration| !skipped.iter().any(|part| declaration.contains(part)));
            side.retain(|declaration| !declaration.ends_with("_impl_t;"));
        }
        assert_same(&found, &declared);
        let prototypes = found
            .iter()
            .filter(|each| each.starts_with("ol_result_t ol"));
        assert_eq!(prototypes.count(), api.exports(abi).len());
    }
    Ok(())
}

fn the_print_header_prints_what_llvms_does() -> Result<()> {
    need_file(llvm_headers())?;
    need_file(format!("{LLVM}/include/llvm/Support"))?;
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("print");
    let printed = |headers: PathBuf, options: &[String]| {
        let mut compiler = testing::cpp_compiler();
        compiler
            .args(["-std=c++17", "tests/print.cpp", "-I"])
            .arg(headers)
            .args(options);
        output_of(compiler.arg("-o").arg(&program));
        // The addresses of variables differ from run to run; made-up ones are short.
        let text = output_of(&mut Command::new(&program));
        let words = text.split("0x").map(|rest| {
            let after = rest.trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
            if rest.len() - after.len() > 4 {
                after
            } else {
                rest
            }
        });
        words.collect::<Vec<_>>().join("0x")
    };
    let with_llvm = [
        format!("-isystem{LLVM}/include"),
        format!("{LLVM}/lib/libLLVM.so"),
    ];
    let expected = printed(llvm_headers(), &with_llvm);
    assert_eq!(printed(our_headers(ABI_22), &with_llvm), expected);
    assert_eq!(
        printed(our_headers(ABI_22), &["-DOL_PRINT_WITHOUT_LLVM".into()]),
        expected
    );
    Ok(())
}

testing::main!(
    committed_headers_are_current,
    each_header_compiles_alone,
    abi_22_declares_what_llvm_22_does,
    abi_22_exports_what_llvm_22_does,
    cbindgen_finds_the_header_in_the_rust,
    the_print_header_prints_what_llvms_does
);
