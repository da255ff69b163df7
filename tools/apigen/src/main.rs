//! Keeps the committed headers and reference in step with the API description.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use apigen::{Abi, Api};

const USAGE: &str =
    "usage: apigen                  rewrite the headers under include/, and docs/api.md
       apigen --check          fail if they are stale
       apigen --exports ABI    print the names that ABI 22 or 23 exports";

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let api = Api::load(&root.join("api"))?;
    let mut generated = api.headers();
    generated.push(("docs/api.md".into(), api.reference()));
    let stale = generated.into_iter().filter(|(path, text)| {
        !fs::read_to_string(root.join(path)).is_ok_and(|committed| committed == *text)
    });
    match arguments {
        [] => {
            for (path, text) in stale {
                fs::write(root.join(&path), text)
                    .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
                println!("wrote {}", path.display());
            }
        }
        ["--check"] => {
            let paths: Vec<_> = stale.map(|(path, _)| path.display().to_string()).collect();
            if !paths.is_empty() {
                return Err(
                    format!("stale: {}; run `cargo run -p apigen`", paths.join(", ")).into(),
                );
            }
        }
        ["--exports", abi] => {
            let abi = Abi::try_from(abi.parse::<u32>().map_err(|_| USAGE)?)?;
            println!("{}", api.exports(abi).join("\n"));
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
}
