//! Compares declarations with a vendor's headers, by having a C compiler assert them.

use std::io::Write;
use std::process::Stdio;

use binding::{Function, Struct};

/// C treats an enumeration without negative values as compatible with `uint32_t`.
const RUST_TYPES_IN_C: &str = "
#include <stddef.h>
#include <stdint.h>
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t i64;
typedef float f32;
typedef size_t usize;
typedef char c_char;
typedef int c_int;
typedef void c_void;
";

/// C source that includes a vendor's headers, and defines the binding's own type names. Each
/// method panics if the headers disagree.
pub struct Headers(pub String);

impl Headers {
    /// Each condition is a constant expression.
    pub fn assert(&self, conditions: impl Iterator<Item = String>) {
        let assertions: String = conditions
            .map(|condition| format!("_Static_assert({condition}, {condition:?});\n"))
            .collect();
        let mut compiler = crate::c_compiler()
            .args(["-fsyntax-only", "-xc", "-"])
            .stdin(Stdio::piped())
            .spawn()
            .expect("a C compiler");
        let mut input = compiler.stdin.take().expect("it is piped");
        write!(input, "{RUST_TYPES_IN_C}{}\n{assertions}", self.0).expect("the compiler reads");
        drop(input);
        assert!(compiler.wait().is_ok_and(|status| status.success()));
    }

    pub fn assert_values(&self, constants: &[(&str, u32)]) {
        let conditions = constants.iter();
        self.assert(conditions.map(|(name, value)| format!("{name} == {value}")));
    }

    pub fn assert_layouts(&self, structs: &[Struct]) {
        self.assert(structs.iter().flat_map(|declared| {
            let name = declared.name;
            let fields = declared.fields.iter().map(move |(field, offset, size)| {
                let field = field.trim_start_matches("r#");
                format!(
                    "offsetof({name}, {field}) == {offset} && \
                     sizeof((({name} *)0)->{field}) == {size}"
                )
            });
            fields.chain([format!("sizeof({name}) == {}", declared.size)])
        }));
    }

    pub fn assert_prototypes(&self, functions: &[Function]) {
        self.assert(functions.iter().map(|function| {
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
}

/// A generic type becomes a macro call.
fn c_type(rust: &str) -> String {
    let rust = rust.trim();
    if let Some(pointee) = rust.strip_prefix("*mut") {
        format!("{} *", c_type(pointee))
    } else if let Some(pointee) = rust.strip_prefix("*const") {
        format!("{} const *", c_type(pointee))
    } else {
        rust.replace("()", "void")
            .replace('<', "(")
            .replace('>', ")")
    }
}
