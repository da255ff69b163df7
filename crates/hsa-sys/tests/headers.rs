//! Compares every declaration with AMD's headers.

use binding::Headers;
use hsa_sys::{CONSTANTS, FUNCTIONS, STRUCTS};

const PRELUDE: &str = "
#include <hsa/hsa_ext_amd.h>
typedef void (*QueueErrorCallback)(hsa_status_t, hsa_queue_t *, void *);
typedef void *(*Allocator)(size_t);
#define Visitor(item) hsa_status_t (*)(item, void *)
";

#[test]
fn constants_have_the_headers_values() {
    Headers(PRELUDE.into()).assert_values(CONSTANTS);
}

#[test]
fn structs_have_the_headers_layout() {
    Headers(PRELUDE.into()).assert_layouts(STRUCTS);
}

#[test]
fn functions_have_the_headers_prototypes() {
    Headers(PRELUDE.into()).assert_prototypes(FUNCTIONS);
}
