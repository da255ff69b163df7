//! Compares every declaration with AMD's headers.

use hsa_sys::{CONSTANTS, FUNCTIONS, STRUCTS};
use testing::{Headers, Result, need_file};

const PRELUDE: &str = "
#include <hsa/hsa_ext_amd.h>
typedef void (*QueueErrorCallback)(hsa_status_t, hsa_queue_t *, void *);
typedef void *(*Allocator)(size_t);
#define Visitor(item) hsa_status_t (*)(item, void *)
";

fn headers() -> Result<Headers> {
    need_file("/usr/include/hsa/hsa_ext_amd.h")?;
    Ok(Headers(PRELUDE.into()))
}

fn constants_have_the_headers_values() -> Result<()> {
    headers()?.assert_values(CONSTANTS);
    Ok(())
}

fn structs_have_the_headers_layout() -> Result<()> {
    headers()?.assert_layouts(STRUCTS);
    Ok(())
}

fn functions_have_the_headers_prototypes() -> Result<()> {
    headers()?.assert_prototypes(FUNCTIONS);
    Ok(())
}

testing::main!(
    constants_have_the_headers_values,
    structs_have_the_headers_layout,
    functions_have_the_headers_prototypes
);
