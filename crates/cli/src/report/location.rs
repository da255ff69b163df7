//! Places in the source, as people know them.

use offload::profile::function_name;
use rustc_hash::FxHashMap;

/// Each is worked out once.
#[derive(Default)]
pub struct Locations(FxHashMap<Box<str>, Option<String>>);

impl Locations {
    /// Turns `;file;function;line;column;;…` into `file:line (function)`.
    pub fn of_detail(&mut self, detail: &str) -> Option<&str> {
        let fields = detail.strip_prefix(';')?;
        let fields = &fields[..memchr::memchr_iter(b';', fields.as_bytes())
            .nth(2)
            .unwrap_or(fields.len())];
        if !self.0.contains_key(fields) {
            self.0.insert(fields.into(), describe(fields));
        }
        self.0[fields].as_deref()
    }
}

fn describe(fields: &str) -> Option<String> {
    let mut fields = fields.split(';');
    let (file, function, line) = (fields.next()?, fields.next()?, fields.next()?);
    // Clang writes line 0 for a program built without `-g`.
    (line != "0").then(|| {
        format!(
            "{}:{line} ({})",
            without_folder(file),
            function_name(function)
        )
    })
}

/// The folder differs between checkouts.
pub fn without_folder(file: &str) -> &str {
    file.rsplit('/').next().unwrap_or(file)
}
