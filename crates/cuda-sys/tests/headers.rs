//! Compares every declaration with NVIDIA's `cuda.h`.

use binding::Headers;
use cuda_sys::*;

fn headers() -> Headers {
    let dir = std::env::var("CUDA_INCLUDE_DIR")
        .expect("run `cargo xtask test rust`, or set CUDA_INCLUDE_DIR to where cuda.h is");
    Headers(format!(
        "#include \"{dir}/cuda.h\"\n#define QUOTE(x) #x\n#define SYMBOL(x) QUOTE(x)"
    ))
}

#[test]
fn constants_have_the_headers_values() {
    headers().assert_values(CONSTANTS);
    headers().assert([format!("CU_DEVICE_CPU == {CU_DEVICE_CPU}")].into_iter());
}

#[test]
fn types_have_the_headers_layout() {
    headers().assert_layouts(STRUCTS);
    let handles = HANDLES.iter().map(|name| (*name, size_of::<CUstream>()));
    let integers = [
        ("CUresult", size_of::<CUresult>()),
        ("CUdevice", size_of::<CUdevice>()),
        ("CUdeviceptr", size_of::<CUdeviceptr>()),
    ];
    let sizes = handles.chain(integers);
    headers().assert(sizes.map(|(name, size)| format!("sizeof({name}) == {size}")));
}

#[test]
fn functions_have_the_headers_prototypes() {
    headers().assert_prototypes(FUNCTIONS);
}

/// The driver also exports older functions under the plain names, with 32-bit sizes.
#[test]
fn functions_are_the_versions_that_the_header_picks() {
    headers().assert(FUNCTIONS.iter().map(|function| {
        let (symbol, name) = (function.name, function.name.trim_end_matches("_v2"));
        format!("__builtin_strcmp(SYMBOL({name}), \"{symbol}\") == 0")
    }));
}
