//! Compares every declaration with NVIDIA's `cuda.h`.

use cuda_sys::*;
use testing::{Headers, Result, need_file};

/// Where `cargo xtask test` puts it.
const FETCHED: &str = concat!(
    env!("CARGO_TARGET_TMPDIR"),
    "/../xtask/downloads/cuda-header"
);

fn headers() -> Result<Headers> {
    let header = std::env::var("CUDA_INCLUDE_DIR").unwrap_or(FETCHED.into()) + "/cuda.h";
    need_file(&header)?;
    Ok(Headers(format!(
        "#include \"{header}\"\n#define QUOTE(x) #x\n#define SYMBOL(x) QUOTE(x)"
    )))
}

fn constants_have_the_headers_values() -> Result<()> {
    headers()?.assert_values(CONSTANTS);
    headers()?.assert([format!("CU_DEVICE_CPU == {CU_DEVICE_CPU}")].into_iter());
    Ok(())
}

fn types_have_the_headers_layout() -> Result<()> {
    headers()?.assert_layouts(STRUCTS);
    let handles = HANDLES.iter().map(|name| (*name, size_of::<CUstream>()));
    let integers = [
        ("CUresult", size_of::<CUresult>()),
        ("CUdevice", size_of::<CUdevice>()),
        ("CUdeviceptr", size_of::<CUdeviceptr>()),
    ];
    let sizes = handles.chain(integers);
    headers()?.assert(sizes.map(|(name, size)| format!("sizeof({name}) == {size}")));
    Ok(())
}

fn functions_have_the_headers_prototypes() -> Result<()> {
    headers()?.assert_prototypes(FUNCTIONS);
    Ok(())
}

/// The driver also exports older functions under the plain names, with 32-bit sizes.
fn functions_are_the_versions_that_the_header_picks() -> Result<()> {
    // Only from CUDA 13 on does the header pick the version that tells MIG instances apart.
    let picked = FUNCTIONS
        .iter()
        .filter(|it| it.name != "cuDeviceGetUuid_v2");
    headers()?.assert(picked.map(|function| {
        let (symbol, name) = (function.name, function.name.trim_end_matches("_v2"));
        format!("__builtin_strcmp(SYMBOL({name}), \"{symbol}\") == 0")
    }));
    Ok(())
}

testing::main!(
    constants_have_the_headers_values,
    types_have_the_headers_layout,
    functions_have_the_headers_prototypes,
    functions_are_the_versions_that_the_header_picks
);
