//! Who may import whom.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use cargo_metadata::{DependencyKind, MetadataCommand};
use proc_macro2::{TokenStream, TokenTree};
use regex_lite::Regex;

use crate::project::{files, read_text};

/// Each part, and those that it may import. They all come later, so there is no cycle.
type Layers = &'static [(&'static str, &'static [&'static str])];

/// The modules of the root crate. Any of them may also import the `PLUMBING`.
const MODULES: Layers = &[
    ("api", &["runtime", "profile", "relay"]),
    ("capi", &["runtime", "profile", "relay", "observe"]),
    ("runtime", &["rpc", "backend", "image", "observe"]),
    ("rpc", &["backend", "image", "observe"]),
    ("backend", &["image", "observe"]),
    ("image", &[]),
    ("profile", &["observe"]),
    ("relay", &["observe"]),
    ("observe", &[]),
];
const PLUMBING: &[&str] = &[
    "environment",
    "error",
    "Error",
    "ErrorKind",
    "Reason",
    "Result",
    "process",
    "stderr",
];

/// A folder, the name that leads to it in a path, and its modules. Each may import only later ones.
const FOLDERS: &[(&str, &str, &str)] = &[
    (
        "src/runtime",
        "runtime",
        "tests lifecycle platform exit kernel program loading transfer memory queue device epoch",
    ),
    // The star is the contract.
    ("src/backend", "backend", "fake list amdgpu cuda host *"),
    (
        "crates/omptarget/src",
        "crate",
        "exports advice info ompt construct devices device programs mapping hardware libomp settings report \
         loader abi",
    ),
];

/// The only places that may name a vendor. The last has the name of an LLVM feature.
const VENDOR_PLACES: &[&str] = &[
    "src/backend/amdgpu",
    "src/backend/cuda",
    "src/backend/host",
    "src/backend/list.rs",
    "src/backend/mod.rs",
    "src/capi/platform.rs",
    "crates/omptarget/src/exports/unsupported.rs",
];

const CRATES: Layers = &[
    ("conformance", &[]),
    ("xtask", &["runner", "testing"]),
    ("runner", &[]),
    ("testing", &["binding"]),
    ("offload-cli", &["offload"]),
    ("offload-preload", &[]),
    ("offload-check", &[]),
    ("abi-22", &["offload", "apigen"]),
    ("abi-23", &["offload", "apigen"]),
    ("omptarget-22", &["offload", "apigen"]),
    ("omptarget-23", &["offload", "apigen"]),
    ("offload", &["cuda-sys", "hsa-sys", "apigen"]),
    ("cuda-sys", &["binding"]),
    ("hsa-sys", &["binding"]),
    ("binding", &[]),
    ("apigen", &[]),
];

/// What the OpenMP library may take from the root crate, apart from the `PLUMBING`.
const OPENMP_IMPORTS: &[&str] = &["runtime", "observe", "profile", "relay"];
const DRIVER_BINDINGS: [&str; 2] = ["cuda_sys", "hsa_sys"];

fn allowed_in(layers: Layers, part: &str) -> Result<&'static [&'static str]> {
    let place = layers.iter().position(|(name, _)| *name == part);
    let place = place.with_context(|| format!("{part} has no layer in {}", file!()))?;
    let (allowed, lower) = (layers[place].1, &layers[place + 1..]);
    let is_lower = |import: &&str| lower.iter().any(|(name, _)| name == import);
    ensure!(
        allowed.iter().all(is_lower),
        "{part} may import only what is listed after it in {}",
        file!()
    );
    Ok(allowed)
}

fn none(mistakes: Vec<String>) -> Result<()> {
    ensure!(mistakes.is_empty(), "{}", mistakes.join("\n"));
    Ok(())
}

pub fn modules() -> Result<()> {
    let mut mistakes = Vec::new();
    let mut check = |file: &Path, imports: BTreeSet<String>, allowed: &[&str]| {
        let wrong = imports
            .iter()
            .filter(|name| !allowed.contains(&name.as_str()) && !PLUMBING.contains(&name.as_str()));
        mistakes.extend(wrong.map(|name| format!("{} imports `{name}`", file.display())));
    };
    for file in files("src/**/*.rs")? {
        let path = module_path(&file);
        let Some(module) = path.first().map(String::as_str) else {
            continue;
        };
        let mut allowed = vec![module];
        if !PLUMBING.contains(&module) {
            allowed.extend(allowed_in(MODULES, module)?);
        }
        if module == "backend" {
            allowed.extend(DRIVER_BINDINGS);
        }
        let imports = imports(&read_text(&file)?, "crate", Some(path.len()))?;
        check(&file, imports, &allowed);
    }
    for file in files("crates/omptarget/src/**/*.rs")? {
        let imports = imports(&read_text(&file)?, "offload", None)?;
        check(&file, imports, OPENMP_IMPORTS);
    }
    none(mistakes)
}

pub fn inside_folders() -> Result<()> {
    let mut mistakes = Vec::new();
    for &(folder, root, order) in FOLDERS {
        let order: Vec<_> = order.split(' ').collect();
        let place = |name: &str| order.iter().position(|&it| it == name || it == "*");
        for file in files(&format!("{folder}/**/*.rs"))? {
            let path = module_path(&Path::new(root).join(file.strip_prefix(folder)?));
            let Some(module) = path.first().filter(|it| *it != "tests") else {
                continue;
            };
            let own =
                place(module).with_context(|| format!("{module} has no place in {}", file!()))?;
            let imports = imports(&read_text(&file)?, root, Some(path.len()))?;
            let is_wrong = |name: &&String| {
                // A second `super` leaves the folder.
                *name != "super" && place(name).is_none_or(|place| place < own)
            };
            let wrong = imports.iter().filter(is_wrong);
            mistakes.extend(wrong.map(|name| format!("{} imports `{name}`", file.display())));
        }
    }
    none(mistakes)
}

/// `src/a/b.rs` and `src/a/b/mod.rs` are both `a`, `b`.
fn module_path(file: &Path) -> Vec<String> {
    let file = file.with_extension("");
    let names = file.iter().skip(1).map(|name| name.display().to_string());
    names
        .filter(|name| name != "mod" && name != "lib")
        .collect()
}

/// The first name of each path that starts at `root`, or that climbs there with `super` from a
/// module at this depth; and any driver binding. Tokens are searched, so macros hide nothing.
fn imports(source: &str, root: &str, depth: Option<usize>) -> Result<BTreeSet<String>> {
    let tokens = source.parse().map_err(|cause| anyhow!("{cause}"))?;
    let mut found = BTreeSet::new();
    search(tokens, root, depth, &mut found);
    Ok(found)
}

fn search(tokens: TokenStream, root: &str, depth: Option<usize>, found: &mut BTreeSet<String>) {
    let tokens = Vec::from_iter(tokens);
    let is = |index: usize, text: &str| match tokens.get(index) {
        None | Some(TokenTree::Group(_)) => false,
        Some(token) => token.to_string() == text,
    };
    let is_segment = |index, name| is(index, name) && is(index + 1, ":") && is(index + 2, ":");
    for (index, token) in tokens.iter().enumerate() {
        let supers = (0..).take_while(|step| is_segment(index + 3 * step, "super"));
        let supers = supers.count();
        if let TokenTree::Group(group) = token {
            let is_module = index >= 2 && is(index - 2, "mod");
            let depth = depth.map(|depth| depth + usize::from(is_module));
            search(group.stream(), root, depth, found);
        } else if is_segment(index, root) {
            found.extend(tokens.get(index + 3).into_iter().flat_map(first_names));
        } else if Some(supers) == depth {
            let next = tokens.get(index + 3 * supers);
            found.extend(next.into_iter().flat_map(first_names));
        } else if DRIVER_BINDINGS.iter().any(|name| is(index, name)) {
            found.insert(token.to_string());
        }
    }
}

/// `a` for `a`, and `a` and `c` for `{a::b, c}`.
fn first_names(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(group) = token else {
        return vec![token.to_string()];
    };
    let tokens = Vec::from_iter(group.stream());
    let paths = tokens.split(|token| token.to_string() == ",");
    paths
        .filter_map(<[_]>::first)
        .flat_map(first_names)
        .collect()
}

pub fn crates() -> Result<()> {
    let mut mistakes = Vec::new();
    for package in MetadataCommand::new().no_deps().exec()?.packages {
        let allowed = allowed_in(CRATES, &package.name)?;
        let wrong = package.dependencies.iter().filter(|dependency| {
            dependency.path.is_some()
                && dependency.kind != DependencyKind::Development
                && !allowed.contains(&dependency.name.as_str())
        });
        mistakes.extend(wrong.map(|it| format!("{} depends on {}", package.name, it.name)));
    }
    none(mistakes)
}

/// The `offload` command is left out: its `--sim` puts a simulator on a program's search path.
/// So is the checker that it preloads, which takes a simulator's hooks.
pub fn no_simulator() -> Result<()> {
    let patterns = ["src/**/*.rs", "crates/*/src/**/*.rs", "include/**/*.h*"];
    no_mention(
        r"simulat|(\b|_)sim(\b|_)|(hsa|cuda)sim",
        &patterns,
        &["crates/cli", "crates/check"],
    )
}

pub fn no_vendor() -> Result<()> {
    let patterns = ["src/**/*.rs", "crates/omptarget/src/**/*.rs"];
    no_mention(
        r"\bamd|nvidia|cuda|\bhsa|\brocm|\bptx",
        &patterns,
        VENDOR_PLACES,
    )
}

fn no_mention(words: &str, patterns: &[&str], except: &[&str]) -> Result<()> {
    let (mention, mut mistakes) = (Regex::new(&format!("(?i){words}"))?, Vec::new());
    for pattern in patterns {
        let is_checked = |file: &PathBuf| !except.iter().any(|it| file.starts_with(it));
        for file in files(pattern)?.into_iter().filter(is_checked) {
            for (number, line) in (1..).zip(read_text(&file)?.lines()) {
                if mention.is_match(line) {
                    mistakes.push(format!("{}:{number}: {}", file.display(), line.trim()));
                }
            }
        }
    }
    none(mistakes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_way_to_name_another_module() -> Result<()> {
        let source = r#"
            //! [`crate::comment`]
            use crate::{a::{inner, other}, b as renamed, {c}};
            use crate::*;
            use super::sibling;
            use super::super::d;
            pub(crate) fn f() { println!("crate::text {}", crate::e::VALUE); hsa_sys::call(); }
            macro_rules! m { () => { $crate::f::g() } }
            mod tests { use super::super::nearby; use super::super::super::g; }
        "#;
        let expected = ["*", "a", "b", "c", "d", "e", "f", "g", "hsa_sys"];
        assert_eq!(Vec::from_iter(imports(source, "crate", Some(2))?), expected);
        Ok(())
    }

    #[test]
    fn refuses_a_table_with_a_cycle_or_without_the_part() {
        const CYCLE: Layers = &[("upper", &["lower"]), ("lower", &["upper"])];
        assert_eq!(allowed_in(CYCLE, "upper").unwrap(), ["lower"]);
        assert!(allowed_in(CYCLE, "lower").is_err());
        assert!(allowed_in(CYCLE, "unlisted").is_err());
    }
}
