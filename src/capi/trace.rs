//! `OFFLOAD_TRACE`: every call on stderr, in the format of LLVM's library.

use std::ffi::{c_char, c_void};

use super::c::ol_result_t;
use super::enumeration::Enumeration;
use super::types::{Abi, Errc};
use super::{convert, results};
use crate::stderr::write;

const UNKNOWN: &str = "unknown enumerator";

/// What is needed to show a call of one function.
pub struct Signature {
    pub name: &'static str,
    pub abi: Abi,
    /// Whether it may be called before the library is initialised.
    pub initializes: bool,
    pub params: &'static [(&'static str, Shape)],
}

/// The type of a value, as far as showing it goes.
pub enum Shape {
    Bool,
    U32,
    U64,
    Size,
    Float,
    Text,
    Address,
    Handle,
    Callback,
    Enum(fn(u32, Abi) -> Option<&'static str>),
    /// The C name, and each field's name, offset and shape.
    Struct(&'static str, &'static [(&'static str, usize, Shape)]),
    Pointer(&'static Shape),
    /// Shown by its first element. `count` is the position of the parameter with its length.
    Array {
        of: &'static Shape,
        count: usize,
    },
    /// A query's buffer, with the least size and the shape of each property's value.
    Property(&'static [(usize, Shape)]),
}

pub fn is_requested() -> bool {
    std::env::var_os("OFFLOAD_TRACE").is_some()
}

/// Names a call before it runs, so that a trace ends with the call that hangs or crashes.
pub fn begin(signature: &Signature) {
    write(&format!("---> {}", signature.name));
}

/// Finishes a call's line.
///
/// # Safety
/// `arguments` must point to one value for each parameter of `signature`, each as the header
/// describes it, and `result` must be a result of this library.
pub unsafe fn end(signature: &Signature, arguments: &[*const c_void], result: ol_result_t) {
    let call = Call {
        abi: signature.abi,
        arguments,
    };
    let shown = signature
        .params
        .iter()
        .zip(arguments)
        .map(|((name, shape), &place)| {
            // SAFETY: the caller's promise is passed on.
            format!(".{name} = {}", unsafe { call.show(shape, place) })
        });
    let shown = shown.collect::<Vec<_>>().join(", ");
    // SAFETY: the caller's promise is passed on.
    write(&match unsafe { results::read(result) } {
        None => format!("({shown})-> OL_SUCCESS\n"),
        Some((code, details)) => {
            let code = Errc::name_of(code, signature.abi).unwrap_or(UNKNOWN);
            format!("({shown})-> {code}\n     *Error Details* {details} \n")
        }
    });
}

/// Adds a line of the library's own.
pub fn note(text: &str) {
    write(&format!("liboffload: {}\n", text.replace('\n', " ")));
}

struct Call<'a> {
    abi: Abi,
    arguments: &'a [*const c_void],
}

impl Call<'_> {
    /// Like LLVM's library, this shows what is in an output even if the call did not write it.
    ///
    /// # Safety
    /// `place` must hold a value of that shape, whose pointers are null or point to theirs.
    unsafe fn show(&self, shape: &Shape, place: *const c_void) -> String {
        // SAFETY: each arm reads the type that its shape stands for, and follows no null pointer.
        unsafe {
            let pointer = || read::<*const c_void>(place);
            match shape {
                Shape::Bool => read::<u8>(place).to_string(),
                Shape::U32 => read::<u32>(place).to_string(),
                Shape::U64 => read::<u64>(place).to_string(),
                Shape::Size => read::<usize>(place).to_string(),
                Shape::Float => scientific(read(place)),
                Shape::Enum(name_of) => name_of(read(place), self.abi).unwrap_or(UNKNOWN).into(),
                Shape::Struct(name, fields) => {
                    let fields = fields.iter().map(|(name, offset, shape)| {
                        format!(".{name} = {}", self.show(shape, place.byte_add(*offset)))
                    });
                    format!(
                        "(struct {name}){{{}}}",
                        fields.collect::<Vec<_>>().join(", ")
                    )
                }
                Shape::Callback => format!("{:p}", pointer()),
                _ if pointer().is_null() => "nullptr".into(),
                Shape::Address | Shape::Handle => format!("{:p}", pointer()),
                Shape::Text => format!("{:p} ({})", pointer(), convert::text(pointer().cast())),
                Shape::Array { count, .. } if read::<usize>(self.arguments[*count]) == 0 => {
                    format!("{:p}", pointer())
                }
                Shape::Pointer(of) | Shape::Array { of, .. } => {
                    format!("{:p} ({})", pointer(), self.show(of, pointer()))
                }
                Shape::Property(values) => self.show_property(values, pointer()),
            }
        }
    }

    /// # Safety
    /// The call must be a query, and `buffer` its `PropValue`.
    unsafe fn show_property(&self, values: &[(usize, Shape)], buffer: *const c_void) -> String {
        // SAFETY: a query's second and third arguments are the property and the buffer's size, and
        // nothing past that size is read.
        unsafe {
            let (property, capacity): (u32, usize) =
                (read(self.arguments[1]), read(self.arguments[2]));
            let value = match values.get(property as usize) {
                None => return UNKNOWN.into(),
                Some((size, _)) if *size > capacity => return format!("{buffer:p}"),
                Some((_, Shape::Text)) => {
                    let length = libc::strnlen(buffer.cast::<c_char>(), capacity);
                    String::from_utf8_lossy(std::slice::from_raw_parts(buffer.cast(), length))
                        .into()
                }
                // LLVM's library shows the address twice here, and a stray null.
                Some((_, shape @ Shape::Address)) => {
                    format!("{buffer:p} ({})0x0", self.show(shape, buffer))
                }
                Some((_, Shape::Handle)) => self.show(&Shape::Callback, buffer),
                Some((_, shape)) => self.show(shape, buffer),
            };
            format!("{buffer:p} ({value})")
        }
    }
}

/// # Safety
/// `place` must be readable for a `T`.
unsafe fn read<T>(place: *const c_void) -> T {
    // SAFETY: the caller's promise is passed on.
    unsafe { place.cast::<T>().read_unaligned() }
}

/// As C's `%e`, whose exponent has a sign and at least two digits.
fn scientific(value: f32) -> String {
    let text = format!("{value:.6e}");
    match text
        .split_once('e')
        .map(|(digits, exponent)| (digits, exponent.parse::<i32>()))
    {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text.to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn floats_look_as_in_c() {
        let shown = [0.0, -20.5, 0.00125, f32::INFINITY, f32::NAN].map(super::scientific);
        assert_eq!(
            shown,
            [
                "0.000000e+00",
                "-2.050000e+01",
                "1.250000e-03",
                "inf",
                "nan"
            ]
        );
    }
}
