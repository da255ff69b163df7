//! Turns the API description (`api/*.ron`, whose language is in `model.rs`) into the C headers,
//! their reference and the Rust side of the C boundary.

mod api;
mod api_header;
mod check;
mod failures;
mod model;
mod print_header;
mod reference;
mod rust;
mod source;
mod text;

use std::path::PathBuf;
use std::{env, fs};

pub use api::Api;
pub use model::Abi;
pub use source::Mistake;

/// The version node of every export.
const SYMBOL_VERSION: &str = "VERS1.0";

/// The directory of an ABI's headers, from the root of the repository.
pub fn header_directory(abi: Abi) -> PathBuf {
    if abi == Abi::PRIMARY {
        "include/offload".into()
    } else {
        format!("include/offload-{abi}").into()
    }
}

impl Api {
    /// The path and text of every header that the repository holds.
    pub fn headers(&self) -> Vec<(PathBuf, String)> {
        let of_abi = |abi| {
            [
                (
                    header_directory(abi).join("OffloadAPI.h"),
                    self.api_header(abi),
                ),
                (
                    header_directory(abi).join("OffloadPrint.hpp"),
                    self.print_header(abi),
                ),
            ]
        };
        Abi::ALL.into_iter().flat_map(of_abi).collect()
    }
}

/// For the build script of an ABI's shared library: gives it LLVM's soname and symbol version.
pub fn link_shared_library(abi: u32) -> Result<(), Box<dyn std::error::Error>> {
    link_as(&format!("libLLVMOffload.so.{}.1", Abi::try_from(abi)?))
}

/// Like [`link_shared_library`], for any of our libraries.
pub fn link_as(soname: &str) -> Result<(), Box<dyn std::error::Error>> {
    let map = PathBuf::from(env::var("OUT_DIR")?).join("versions.map");
    // The exports name the node themselves; listing them here would leave them unversioned.
    fs::write(&map, format!("{SYMBOL_VERSION} {{ }};\n"))?;
    println!("cargo::rerun-if-changed=build.rs");
    println!(
        "cargo::rustc-cdylib-link-arg=-Wl,--version-script={}",
        map.display()
    );
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname}");
    // Results and runtime threads outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    Ok(())
}
