//! Generates the Rust side of the C boundary from `api/`.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=api");
    match apigen::Api::load(Path::new("api")) {
        Ok(api) => fs::write(Path::new(&env::var("OUT_DIR")?).join("capi.rs"), api.rust())?,
        Err(mistake) => println!("cargo::error={mistake}"),
    }
    Ok(())
}
