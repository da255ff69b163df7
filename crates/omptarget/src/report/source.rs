//! What the compiler tells of the program's source, in the form that messages give it.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use offload::profile::region_of;

use crate::abi::{Ident, MapArrays};

/// What compilers write for a part that they do not know.
pub const UNKNOWN: &str = "unknown";
/// What flang writes as the file of a construct.
const FLANG_MODULE: &str = "FIRModule";
/// Flang maps an array with a descriptor in up to this many entries, and names only the first few.
const FLANG_ENTRIES_PER_ARRAY: usize = 5;

/// The fields of `;first;second;line;column;;`.
fn fields(text: &str) -> Option<[&str; 4]> {
    // From the end, since a file's name may hold a semicolon.
    let mut fields = text.strip_prefix(';')?.strip_suffix(";;")?.rsplitn(4, ';');
    let [column, line, second, first] = [(); 4].map(|()| fields.next());
    Some([first?, second?, line?, column?])
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A mapped expression and the place of its declaration, as one string.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Name(*const c_char);

/// The parts of a [`Name`].
#[derive(Debug, PartialEq)]
struct Declaration<'a> {
    expression: &'a str,
    file: &'a str,
    position: [&'a str; 2],
    is_from_flang: bool,
}

impl<'a> Declaration<'a> {
    /// Clang puts the expression before the file, and flang after it.
    fn parse(text: &'a str) -> Option<Self> {
        let [first, second, line, column] = fields(text)?;
        let designator = second.split('(').next().unwrap_or(second);
        let is_in_designator = |c: char| c.is_ascii_alphanumeric() || "_%$ ".contains(c);
        let is_from_flang = first.contains(['.', '/']) && designator.chars().all(is_in_designator);
        let (expression, file) = match is_from_flang {
            true => (second, first),
            false => text[1..]
                .split_once(';')
                .map(|(expression, _)| (expression, second))?,
        };
        Some(Self {
            expression,
            file,
            position: [line, column],
            is_from_flang,
        })
    }

    fn is_named(&self) -> bool {
        !["", UNKNOWN].contains(&self.expression)
    }
}

impl Name {
    /// # Safety
    /// `text` is null, or a C string that outlives the name.
    #[inline]
    pub unsafe fn new(text: *const c_char) -> Self {
        Self(text)
    }

    #[inline]
    pub fn as_ptr(self) -> *const c_char {
        self.0
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.0.is_null() { other } else { self }
    }

    /// A quick test for what may be a section with a step.
    #[inline]
    pub fn has_two_colons(self) -> bool {
        // SAFETY: the promise of `new`, and a colon is not the string's last byte.
        let after_colon = |text: *const c_char| unsafe {
            NonNull::new(libc::strchr(text, b':'.into())).map(|it| it.add(1).as_ptr().cast_const())
        };
        !self.0.is_null() && after_colon(self.0).and_then(after_colon).is_some()
    }

    pub fn as_c_str(&self) -> &CStr {
        match self.0.is_null() {
            true => c"",
            // SAFETY: the promise of `new`.
            false => unsafe { CStr::from_ptr(self.0) },
        }
    }

    fn text(&self) -> Cow<'_, str> {
        self.as_c_str().to_string_lossy()
    }
}

/// What a mapping is called. It is a copy, since the code that made the mapping may be unloaded.
#[derive(Clone)]
pub struct Variable {
    /// `expression at file:line:column`
    text: Arc<str>,
    expression_bytes: usize,
}

impl Variable {
    fn new(expression: &str, file: &str, [line, column]: [&str; 2]) -> Self {
        Self {
            text: [expression, " at ", base_name(file), ":", line, ":", column]
                .concat()
                .into(),
            expression_bytes: expression.len(),
        }
    }

    /// For one that is known only by its symbol.
    pub fn named(symbol: &str) -> Self {
        Self::new(symbol, UNKNOWN, ["0", "0"])
    }

    pub fn expression(variable: Option<&Self>) -> Option<&str> {
        let expression = variable.map(|it| &it.text[..it.expression_bytes]);
        expression.filter(|&expression| expression != UNKNOWN)
    }

    /// Its expression and where that was declared.
    pub fn declaration(variable: Option<&Self>) -> &str {
        variable.map_or("unknown at unknown:0:0", |it| &it.text)
    }
}

/// Where a construct stands in the source, as far as its compiler says.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub ident: Option<&'a Ident>,
    /// One for each map entry, or none.
    names: &'a [Name],
}

impl<'a> Site<'a> {
    #[inline]
    pub fn without_maps(ident: Option<&'a Ident>) -> Self {
        Self { ident, names: &[] }
    }

    /// # Safety
    /// The names are null, or `count` strings that outlive the site, as compilers make them.
    #[inline]
    pub unsafe fn new(ident: Option<&'a Ident>, maps: &MapArrays, count: usize) -> Self {
        let names = match maps.names.is_null() {
            true => &[],
            // SAFETY: the caller's promise, and a name is a pointer.
            false => unsafe { std::slice::from_raw_parts(maps.names.cast(), count) },
        };
        Self { ident, names }
    }

    /// Tells its names from those of other constructs.
    pub fn names_address(&self) -> usize {
        self.names.as_ptr().addr()
    }

    /// Without them, no compiler gives a place either.
    #[inline]
    pub fn has_names(&self) -> bool {
        !self.names.is_empty()
    }

    /// The variable of the entry with this index, or of a mapper's component with this name.
    #[inline]
    pub fn variable(&self, index: Option<u32>, name: Name) -> Option<Variable> {
        (!name.0.is_null()).then(|| self.read_variable(index, name))?
    }

    pub fn entry_variable(&self, index: usize) -> Option<Variable> {
        self.variable(Some(index as u32), *self.names.get(index)?)
    }

    fn read_variable(&self, index: Option<u32>, name: Name) -> Option<Variable> {
        let text = name.text();
        let own = Declaration::parse(&text)?;
        let borrowed = index.filter(|_| own.is_from_flang && !own.is_named());
        let borrowed = borrowed.and_then(|index| self.neighbours_name(index as usize, &own));
        // Flang gives a host procedure's variable no name, only a place.
        let borrowed = borrowed.or_else(|| {
            let (file, [line, column]) = (base_name(own.file), own.position);
            (own.is_from_flang && !own.is_named() && line != "0")
                .then(|| format!("<{file}:{line}:{column}>"))
        });
        let expression = borrowed.as_deref().unwrap_or(own.expression);
        let expression = if expression.is_empty() {
            UNKNOWN
        } else {
            expression
        };
        Some(Variable::new(expression, own.file, own.position))
    }

    /// Flang leaves an array's data unnamed behind its descriptor, and a derived type before its
    /// components.
    fn neighbours_name(&self, index: usize, own: &Declaration<'_>) -> Option<String> {
        let earlier = self.names[..index]
            .iter()
            .rev()
            .take(FLANG_ENTRIES_PER_ARRAY - 1);
        let descriptor = earlier.map(Name::text).find_map(|text| {
            let other = Declaration::parse(&text).filter(Declaration::is_named)?;
            (other.position == own.position).then(|| other.expression.to_owned())
        });
        descriptor.or_else(|| {
            let text = self.names.get(index + 1)?.text();
            let (whole, _component) = Declaration::parse(&text)?.expression.split_once('%')?;
            Some(whole.to_owned())
        })
    }

    /// `;file;function;line;column;;`, which for flang is put together as [`Site::place`] is.
    pub fn location(&self, kernel: impl FnOnce() -> Option<String>) -> Cow<'a, str> {
        let text = Ident::text(self.ident);
        let mend = || {
            let [_, function, line, _] =
                fields(&text).filter(|[file, _, line, _]| *line == "0" || *file == FLANG_MODULE)?;
            let kernel = (line == "0").then(kernel).flatten();
            let function = kernel
                .as_deref()
                .and_then(region_of)
                .map_or(function, |it| it.0);
            let place = self.place(kernel.as_deref())?;
            let (file, column) = place.rsplit_once(':')?;
            let (file, line) = file.rsplit_once(':')?;
            Some(format!(";{file};{function};{line};{column};;"))
        };
        self.has_names()
            .then(mend)
            .flatten()
            .map_or(text, Cow::Owned)
    }

    /// `file:line:column`. Flang gives a construct no file, and a region no place at all, so there
    /// they come from its variables and from `kernel`, the region's symbol.
    pub fn place(&self, kernel: Option<&str>) -> Option<String> {
        let text = Ident::text(self.ident);
        let [file, _function, line, column] = fields(&text)?;
        if line != "0" && file != FLANG_MODULE {
            return Some(format!("{}:{line}:{column}", base_name(file)));
        }
        let fortran_file = self.names.iter().map(Name::text).find_map(|text| {
            let declaration = Declaration::parse(&text)?;
            let is_source = declaration.is_from_flang && !declaration.file.ends_with(".mod");
            is_source.then(|| base_name(declaration.file).to_owned())
        });
        match line {
            "0" => Some(format!(
                "{}:{}:0",
                fortran_file?,
                kernel?.rsplit_once("_l")?.1
            )),
            _ => Some(format!(
                "{}:{line}:{column}",
                fortran_file.as_deref().unwrap_or(file)
            )),
        }
    }
}

/// A range of host memory and the variable behind it, for a message.
pub struct Described<'a>(pub Option<&'a Variable>, pub &'a Range<usize>);

impl fmt::Display for Described<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &Self(variable, range) = self;
        match Variable::expression(variable) {
            Some(expression) => write!(formatter, "'{expression}'")?,
            None => write!(formatter, "the data")?,
        }
        let Range { start, end } = range;
        write!(
            formatter,
            " at {start:#x}..{end:#x} ({} bytes)",
            range.len()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_compilers_order_is_recognised() {
        for (text, expression, file) in [
            (";a[0:n];src/a.c;3;7;;", "a[0:n]", "src/a.c"),
            (";s.f;a.c;3;7;;", "s.f", "a.c"),
            (";a[0:n/2];a.cpp;3;7;;", "a[0:n/2]", "a.cpp"),
            (";unknown;unknown;0;0;;", "unknown", "unknown"),
            (";/src/a.f90;heat(1:n/2);3;7;;", "heat(1:n/2)", "/src/a.f90"),
            (";a.F;grid%v;3;7;;", "grid%v", "a.F"),
        ] {
            let parsed = Declaration::parse(text).unwrap();
            assert_eq!((parsed.expression, parsed.file), (expression, file));
        }
    }

    #[test]
    fn flangs_unnamed_entries_take_their_neighbours_names() {
        let names = [
            c";a.f90;flux;2;5;;",
            c";a.f90;unknown;2;5;;",
            c";a.f90;unknown;3;5;;",
            c";a.f90;grid%v;9;1;;",
            c";a.f90;unknown;4;5;;",
        ];
        let names = names.map(|text| Name(text.as_ptr()));
        let site = Site {
            ident: None,
            names: &names,
        };
        let expression =
            |index| Variable::expression(site.entry_variable(index).as_ref()).map(str::to_owned);
        assert_eq!(
            [1, 2, 4].map(expression),
            ["flux", "grid", "<a.f90:4:5>"].map(|it| Some(it.into()))
        );
        assert_eq!(
            site.place(Some("__omp_offloading_1_2__QQmain_l9")).unwrap(),
            "a.f90:9:0"
        );
    }
}
