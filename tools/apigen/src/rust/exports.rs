//! The exported symbols, which forward to the entry points.

use crate::SYMBOL_VERSION;
use crate::api::Api;
use crate::model::Abi;
use crate::text::emit;

impl Api {
    /// The items that an ABI's shared library defines.
    pub fn rust_exports(&self, abi: Abi) -> String {
        let mut out = String::new();
        for function in self.functions_of(abi) {
            let (entry, arguments) = (&function.name, function.rust_arguments(abi));
            let plain = function.rust_params(abi);
            let mut located = plain.clone();
            located.push("CodeLocation: *mut ol_code_location_t".into());
            for (name, params) in [(entry.to_string(), plain), (function.twin_name(), located)] {
                let is_twin = name != **entry;
                let params = params.join(", ");
                emit!(
                    out,
                    "\n/// # Safety\n/// The arguments must be as `OffloadAPI.h` describes."
                );
                emit!(out, "#[unsafe(no_mangle)]");
                emit!(out, "#[allow(non_snake_case)]");
                emit!(
                    out,
                    "pub unsafe extern \"C\" fn {name}({params}) -> ol_result_t {{"
                );
                if is_twin {
                    emit!(out, "    entry::locate_next_call(CodeLocation);");
                }
                emit!(out, "    // SAFETY: the caller's promise is passed on.");
                emit!(
                    out,
                    "    unsafe {{ entry::{entry}::enter({arguments}) }}\n}}"
                );
                // In another module than the function, the directive can silently do nothing.
                emit!(
                    out,
                    "::core::arch::global_asm!(\".symver {name}, {name}@@@{SYMBOL_VERSION}\");"
                );
            }
        }
        out
    }
}
