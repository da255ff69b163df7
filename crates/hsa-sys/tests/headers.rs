//! Compares every declaration with AMD's headers, by having a C compiler assert it.

use std::io::Write;
use std::process::{Command, Stdio};

use hsa_sys::declared::{CONSTANTS, FUNCTIONS, STRUCTS};

/// C treats an enumeration without negative values as compatible with `uint32_t`.
const RUST_TYPES_IN_C: &str = "
#include <hsa/hsa_ext_amd.h>
typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t i64;
typedef size_t usize;
typedef char c_char;
typedef int c_int;
typedef void c_void;
typedef void (*QueueErrorCallback)(hsa_status_t, hsa_queue_t *, void *);
typedef void *(*Allocator)(size_t);
";

fn c_type(rust: &str) -> String {
    let rust = rust.trim();
    if let Some(pointee) = rust.strip_prefix("*mut") {
        format!("{} *", c_type(pointee))
    } else if let Some(pointee) = rust.strip_prefix("*const") {
        format!("{} const *", c_type(pointee))
    } else if let Some(item) = rust.strip_prefix("Visitor<") {
        format!("hsa_status_t (*)({}, void *)", item.trim_end_matches('>'))
    } else {
        rust.replace("()", "void")
    }
}

fn assert_in_c(conditions: impl Iterator<Item = String>) {
    let assertions: String = conditions
        .map(|condition| format!("_Static_assert({condition}, \"{condition}\");\n"))
        .collect();
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-xc", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = compiler.stdin.take().unwrap();
    write!(input, "{RUST_TYPES_IN_C}{assertions}").unwrap();
    drop(input);
    assert!(compiler.wait().unwrap().success());
}

#[test]
fn constants_have_the_headers_values() {
    let conditions = CONSTANTS.iter();
    assert_in_c(conditions.map(|(name, value)| format!("{name} == {value}")));
}

#[test]
fn structs_have_the_headers_layout() {
    assert_in_c(STRUCTS.iter().flat_map(|declared| {
        let name = declared.name;
        let fields = declared.fields.iter().map(move |(field, offset, size)| {
            let field = field.trim_start_matches("r#");
            format!(
                "offsetof({name}, {field}) == {offset} && sizeof((({name} *)0)->{field}) == {size}"
            )
        });
        fields.chain([format!("sizeof({name}) == {}", declared.size)])
    }));
}

#[test]
fn functions_have_the_headers_prototypes() {
    assert_in_c(FUNCTIONS.iter().map(|function| {
        let parameters: Vec<_> = function.parameters.iter().map(|p| c_type(p)).collect();
        let parameters = if parameters.is_empty() {
            "void".to_owned()
        } else {
            parameters.join(", ")
        };
        format!(
            "__builtin_types_compatible_p(__typeof__({}), {} ({parameters}))",
            function.name,
            c_type(function.result),
        )
    }));
}
