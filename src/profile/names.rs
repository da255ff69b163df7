//! Kernels' names, as a trace shows them.

use super::row;
use crate::observe::KernelLabel;

/// Longer names are not demangled: their length can grow exponentially.
const MAX_DEMANGLED_BYTES: usize = 16 << 10;

/// Each is made once, and kept by the index of its label.
#[derive(Default)]
pub struct KernelNames(Vec<Option<String>>);

impl KernelNames {
    /// The demangled name, as a JSON string.
    pub fn json(&mut self, kernel: &KernelLabel) -> &str {
        self.0.resize(self.0.len().max(kernel.index + 1), None);
        self.0[kernel.index].get_or_insert_with(|| json(&kernel.symbol))
    }
}

fn json(symbol: &str) -> String {
    row::quote(demangle(symbol).as_deref().unwrap_or(symbol))
}

fn demangle(symbol: &str) -> Option<String> {
    struct Bounded(String);
    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_DEMANGLED_BYTES {
                Err(std::fmt::Error)
            } else {
                Ok(())
            }
        }
    }
    // Without this prefix, a kernel called `f` would read as the type `float`.
    symbol.strip_prefix("_Z")?;
    let mut name = Bounded(String::new());
    let parsed = cpp_demangle::Symbol::new(symbol).ok()?;
    parsed
        .structured_demangle(&mut name, &Default::default())
        .ok()?;
    Some(name.0)
}

#[cfg(test)]
mod tests {
    use super::json;

    #[test]
    fn only_mangled_names_are_demangled() {
        assert_eq!(
            json("_Z5scaleIfEvPT_i"),
            "\"void scale<float>(float*, int)\""
        );
        assert_eq!(json("f"), "\"f\"");
        assert_eq!(json("_Z!"), "\"_Z!\"");
    }

    #[test]
    fn a_name_stays_text() {
        assert_eq!(json("a\"\n\x1b[2J"), r#""a\"\n\u001b[2J""#);
    }
}
