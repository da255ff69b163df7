//! The link arguments of our shared libraries, for their build scripts.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use crate::{Abi, SYMBOL_VERSION};

/// Gives an ABI's shared library LLVM's soname and symbol version.
pub fn link_shared_library(abi: u32) -> Result<(), Box<dyn Error>> {
    link_as(&format!("libLLVMOffload.so.{}.1", Abi::try_from(abi)?))
}

/// Likewise for the OpenMP library, whose code finds the number in `LLVM_RELEASE`.
pub fn link_as_libomptarget(release: u32) -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-env=LLVM_RELEASE={release}");
    link_as(&format!("libomptarget.so.{release}.1"))
}

fn link_as(soname: &str) -> Result<(), Box<dyn Error>> {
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
