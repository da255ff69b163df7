//! What a launch can pass to a kernel.

use bytemuck::Pod;

use super::Buffer;
use super::storage::Access;

/// The longest tuple that is [`Arguments`].
pub(super) const MAX_ARGUMENTS: usize = 16;

/// One argument of a launch. It cannot be implemented elsewhere.
///
/// | Rust | Parameter |
/// |---|---|
/// | `&Buffer<T>` | `const T *` |
/// | `&mut Buffer<T>` | `T *` |
/// | Any [plain data](Pod), such as `f32` or a `#[repr(C)]` struct | The same type, by value |
/// | A `usize` that holds an address | Any pointer |
/// | [`Uses`] | None |
#[diagnostic::on_unimplemented(
    note = "pass a buffer as `&buffer` or `&mut buffer`, and other values as `bytemuck::Pod` types"
)]
pub trait Argument: sealed::Argument {}

/// A tuple of up to 16 [`Argument`]s, in the order of the kernel's parameters.
#[diagnostic::on_unimplemented(note = "arguments are a tuple: `()`, `(a,)`, `(a, b)` and so on")]
pub trait Arguments: sealed::Arguments {}

/// Declares that a launch uses a buffer that is not one of the kernel's parameters: a
/// [global variable](crate::Program::global), or a buffer that it reaches through an address.
///
/// `Uses(&buffer)` declares reads and `Uses(&mut buffer)` writes. The launch is then ordered like
/// any other use of the buffer, and nothing is passed to the kernel.
#[derive(Debug)]
pub struct Uses<B>(
    /// A reference to the buffer.
    pub B,
);

/// What the kernel is given for one argument.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Bytes(&'a [u8]),
    Address([u8; size_of::<usize>()]),
}

impl Value<'_> {
    fn address_of<T>(buffer: &Buffer<T>) -> Self {
        Self::Address(buffer.storage.address_for_kernels.get().to_ne_bytes())
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Address(bytes) => bytes,
        }
    }
}

/// The arguments of one launch, by their place in the tuple.
#[derive(Default)]
pub struct List<'a> {
    pub(super) values: [Option<Value<'a>>; MAX_ARGUMENTS],
    pub(super) accesses: [Option<Access<'a>>; MAX_ARGUMENTS],
}

/// Opaque, like [`List`], since generic code elsewhere can call the sealed methods.
pub struct Parts<'a>(Option<Value<'a>>, Option<Access<'a>>);

mod sealed {
    pub trait Argument {
        fn parts(&mut self) -> super::Parts<'_>;
    }

    pub trait Arguments {
        const COUNT: usize;

        fn list(&mut self) -> super::List<'_>;
    }
}

impl<T: Pod> Argument for T {}
impl<T: Pod> sealed::Argument for T {
    fn parts(&mut self) -> Parts<'_> {
        Parts(Some(Value::Bytes(bytemuck::bytes_of(self))), None)
    }
}

impl<T: Pod> Argument for &Buffer<T> {}
impl<T: Pod> sealed::Argument for &Buffer<T> {
    fn parts(&mut self) -> Parts<'_> {
        let address = Value::address_of(self);
        Parts(Some(address), Some(Access::Read(&self.storage)))
    }
}

impl<T: Pod> Argument for &mut Buffer<T> {}
impl<T: Pod> sealed::Argument for &mut Buffer<T> {
    fn parts(&mut self) -> Parts<'_> {
        let address = Value::address_of(self);
        Parts(Some(address), Some(Access::Write(&mut self.storage)))
    }
}

impl<T: Pod> Argument for Uses<&Buffer<T>> {}
impl<T: Pod> sealed::Argument for Uses<&Buffer<T>> {
    fn parts(&mut self) -> Parts<'_> {
        Parts(None, Some(Access::Read(&self.0.storage)))
    }
}

impl<T: Pod> Argument for Uses<&mut Buffer<T>> {}
impl<T: Pod> sealed::Argument for Uses<&mut Buffer<T>> {
    fn parts(&mut self) -> Parts<'_> {
        Parts(None, Some(Access::Write(&mut self.0.storage)))
    }
}

impl Arguments for () {}
impl sealed::Arguments for () {
    const COUNT: usize = 0;

    fn list(&mut self) -> List<'_> {
        List::default()
    }
}

/// Implements the traits for each tuple that is longer than the one in brackets.
macro_rules! tuples {
    ([$($type:ident $index:tt)*]) => {};
    ([$($type:ident $index:tt)*] $last:ident $last_index:tt $($rest:tt)*) => {
        impl<$($type: Argument,)* $last: Argument> Arguments for ($($type,)* $last,) {}
        impl<$($type: Argument,)* $last: Argument> sealed::Arguments for ($($type,)* $last,) {
            const COUNT: usize = $last_index + 1;

            fn list(&mut self) -> List<'_> {
                let mut list = List::default();
                $(Parts(list.values[$index], list.accesses[$index]) = self.$index.parts();)*
                Parts(list.values[$last_index], list.accesses[$last_index]) =
                    self.$last_index.parts();
                list
            }
        }
        tuples!([$($type $index)* $last $last_index] $($rest)*);
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15);
