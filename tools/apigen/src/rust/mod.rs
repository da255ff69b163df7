//! Writes the Rust side of the C boundary, which `src/capi` includes.

mod c_types;
mod entry;
mod exports;
mod safe_types;
mod signature;

use crate::api::Api;
use crate::model::Abi;
use crate::text::emit;

impl Api {
    /// Everything that the `capi` module includes.
    pub fn rust(&self) -> String {
        let mut out = String::new();
        emit!(out, "/// The types of the C headers.");
        emit!(out, "#[allow(non_camel_case_types, non_snake_case)]");
        emit!(out, "pub mod c {{\n{}}}\n", indent(&self.rust_c_types()));
        emit!(
            out,
            "/// The enumerations and handle kinds of the description."
        );
        emit!(
            out,
            "pub mod types {{\n{}}}",
            indent(&self.rust_safe_types())
        );
        for abi in Abi::ALL {
            emit!(out, "\n/// The entry points of ABI {abi}, one module each.");
            emit!(out, "#[allow(non_snake_case, clippy::too_many_arguments)]");
            emit!(
                out,
                "pub mod abi{abi} {{\n{}}}\n",
                indent(&self.rust_entry_points(abi))
            );
            emit!(
                out,
                "/// Defines the exports of ABI {abi}. Its shared library invokes this once."
            );
            emit!(
                out,
                "#[doc(hidden)]\n#[macro_export]\nmacro_rules! export_abi_{abi} {{"
            );
            emit!(
                out,
                "    () => {{\n        use $crate::capi::{{abi{abi} as entry, c::*}};"
            );
            emit!(
                out,
                "{}    }};\n}}",
                indent(&indent(&self.rust_exports(abi)))
            );
        }
        out
    }
}

fn indent(text: &str) -> String {
    textwrap::indent(text, "    ")
}
