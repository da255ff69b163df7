//! Declares the API of a driver that is opened with `dlopen`.
//!
//! Each macro also records what it declares as data, which tests compare with the vendor's headers.

pub use libloading;

/// A struct's size, and each field's name, offset and size.
pub struct Struct {
    pub name: &'static str,
    pub size: usize,
    pub fields: &'static [(&'static str, usize, usize)],
}

/// A function's Rust types, as written.
pub struct Function {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    pub result: &'static str,
}

/// Declares 32-bit constants, and `CONSTANTS`.
#[macro_export]
macro_rules! constants {
    ($($name:ident = $value:expr,)*) => {
        $(pub const $name: u32 = $value;)*
        /// Every constant's name and value.
        pub const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $value)),*];
    };
}

/// Declares structs of plain data, and `STRUCTS`.
#[macro_export]
macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $name { $(pub $field: $type),* }
        )*
        /// Every struct's layout.
        pub const STRUCTS: &[$crate::Struct] = &[$($crate::Struct {
            name: stringify!($name),
            size: size_of::<$name>(),
            fields: &[$(
                (stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>())
            ),*],
        }),*];
    };
}

/// Declares the table `Api` of a library's functions, and `FUNCTIONS`.
#[macro_export]
macro_rules! functions {
    (in $soname:expr; $($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        /// The driver's functions.
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            /// Opens the driver. It stays loaded, since its threads outlive their users.
            pub fn open() -> Result<Self, $crate::libloading::Error> {
                use $crate::libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
                // SAFETY: a library with this soname is that driver, whose initialisers are
                // harmless and whose functions have the declared types, as a test checks.
                unsafe {
                    let library = Library::open(Some($soname), RTLD_NOW | RTLD_LOCAL)?;
                    let api = Self {
                        $($name: *library.get(concat!(stringify!($name), "\0").as_bytes())?,)*
                    };
                    library.into_raw();
                    Ok(api)
                }
            }
        }

        /// Every function's signature.
        pub const FUNCTIONS: &[$crate::Function] = &[$($crate::Function {
            name: stringify!($name),
            parameters: &[$(stringify!($parameter)),*],
            result: stringify!($result),
        }),*];
    };
}
