//! Kernel arguments, in the two forms that callers give them.

use std::ffi::c_void;
use std::ops::Range;
use std::slice;

use super::Kernel;
use crate::error::{ensure, error};
use crate::image::{MAX_ARGUMENT_BYTES, Parameter, Signature};
use crate::{Error, Result};

/// The argument values of one launch. They are copied before the launch call returns.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(pub(super) Form<'a>);

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    /// The flag says that each parameter is as wide as a pointer.
    Packed(&'a [u8], bool),
    Separate(&'a [*const c_void], &'a [usize]),
}

impl<'a> Arguments<'a> {
    /// One block, laid out like a C struct of the parameters.
    #[inline]
    pub fn packed(block: &'a [u8]) -> Self {
        Self(Form::Packed(block, false))
    }

    /// Parameters that are each as wide as a pointer. A plain host function is called with them
    /// one by one, as C would call it.
    #[inline]
    pub fn words(words: &'a [usize]) -> Self {
        Self(Form::Packed(bytemuck::cast_slice(words), true))
    }

    /// A pointer to each value, and each value's size.
    ///
    /// # Safety
    /// The slices are equally long, and each pointer is null or points to as many bytes as its
    /// size says.
    #[inline]
    pub unsafe fn separate(values: &'a [*const c_void], sizes: &'a [usize]) -> Self {
        Self(Form::Separate(values, sizes))
    }

    /// Fails unless there is a whole value for each parameter of `kernel`. Returns as much as the
    /// kernel can take.
    #[inline(always)]
    pub(crate) fn check(self, kernel: &Kernel) -> Result<Self> {
        match (&kernel.signature, self.0) {
            (Some(signature), Form::Packed(block, is_words)) if block.len() >= signature.size() => {
                let taken = block.len().min(signature.capacity());
                Ok(Self(Form::Packed(&block[..taken], is_words)))
            }
            (Some(signature), Form::Separate(values, sizes))
                if values.len() == signature.parameters().len()
                    && first_mistake(signature.parameters(), values, sizes).is_none() =>
            {
                Ok(self)
            }
            (None, Form::Packed(block, _)) if block.len() <= MAX_ARGUMENT_BYTES => Ok(self),
            (_, Form::Packed(block, _)) => Err(wrong_block_size(kernel, block.len())),
            (_, Form::Separate(values, sizes)) => {
                check_uneven(kernel, values, sizes).map(|()| self)
            }
        }
    }

    /// How many bytes [`Arguments::write`] fills.
    #[inline]
    pub(super) fn size(&self, signature: &Signature) -> usize {
        match self.0 {
            Form::Packed(block, _) => block.len(),
            Form::Separate(_, sizes) if sizes.len() == signature.parameters().len() => {
                signature.size()
            }
            Form::Separate(_, sizes) => unlisted(signature, sizes).last().map_or(0, |at| at.end),
        }
    }

    /// Lays the values out as the kernel reads them.
    ///
    /// # Safety
    /// They were checked against this signature, and `block` has room for [`Arguments::size`].
    #[inline]
    pub(super) unsafe fn write(&self, signature: &Signature, block: *mut u8) {
        match self.0 {
            // SAFETY: the caller's promise.
            Form::Packed(source, _) => unsafe { copy_block(block, source.as_ptr(), source.len()) },
            Form::Separate(values, sizes) => {
                if values.len() != signature.parameters().len() {
                    // SAFETY: the caller's promise.
                    unsafe { write_unlisted(signature, values, sizes, block) };
                }
                for (index, parameter) in signature.parameters().iter().enumerate() {
                    // SAFETY: the check found a value at least as large as the parameter, which
                    // lies within the signature's size.
                    unsafe {
                        let value = values.get_unchecked(index);
                        let slot = block.add(parameter.offset as usize);
                        // Constant sizes become single moves.
                        match parameter.size {
                            8 => slot.copy_from(value.cast(), 8),
                            4 => slot.copy_from(value.cast(), 4),
                            size => {
                                std::hint::cold_path();
                                slot.copy_from(value.cast(), size as usize);
                            }
                        }
                    }
                }
            }
        }
    }

    /// # Safety
    /// They have passed [`Arguments::check`] for this kernel.
    pub(super) unsafe fn save(&self, kernel: &Kernel) -> SavedArguments {
        match (&kernel.signature, self.0) {
            (Some(signature), _) => {
                let mut block = AlignedBytes::zeroed(self.size(signature));
                // SAFETY: the block has that size.
                unsafe { self.write(signature, block.as_mut_ptr()) };
                SavedArguments::packed(block)
            }
            (None, Form::Packed(source, _)) => {
                let mut block = AlignedBytes::zeroed(source.len());
                // SAFETY: the block has the source's size.
                unsafe { block.as_mut_ptr().copy_from(source.as_ptr(), source.len()) };
                SavedArguments {
                    is_words: matches!(self.0, Form::Packed(_, true)),
                    ..SavedArguments::packed(block)
                }
            }
            (None, Form::Separate(values, sizes)) => save_separately(values, sizes),
        }
    }
}

/// The places of the values that an incomplete signature does not list. Their types are unknown, so
/// each is aligned as a scalar of its size would be, up to 8 bytes.
#[cold]
fn unlisted(signature: &Signature, sizes: &[usize]) -> impl Iterator<Item = Range<usize>> {
    let rest = sizes.iter().skip(signature.parameters().len());
    rest.scan(signature.size(), |end, &size| {
        let start = end.next_multiple_of(1 << (size | 8).trailing_zeros());
        *end = start + size;
        Some(start..*end)
    })
}

/// # Safety
/// As for [`Arguments::write`].
#[cold]
unsafe fn write_unlisted(
    signature: &Signature,
    values: &[*const c_void],
    sizes: &[usize],
    block: *mut u8,
) {
    let rest = &values[signature.parameters().len()..];
    for (value, place) in rest.iter().zip(unlisted(signature, sizes)) {
        // SAFETY: the value has that size, and the block has room for the last place.
        unsafe { block.add(place.start).copy_from(value.cast(), place.len()) };
    }
}

/// Most blocks are so small that calling `memcpy` would cost more than the copy.
///
/// # Safety
/// Both ranges have `size` bytes, and do not overlap.
#[inline]
unsafe fn copy_block(to: *mut u8, from: *const u8, size: usize) {
    // SAFETY: the caller's promise, and each piece ends at or before `size`.
    unsafe {
        let piece = |offset| {
            to.add(offset)
                .copy_from_nonoverlapping(from.add(offset), 16)
        };
        match size {
            16..=32 => [0, size - 16].into_iter().for_each(piece),
            33..=64 => [0, 16, size - 32, size - 16].into_iter().for_each(piece),
            _ => to.copy_from_nonoverlapping(from, size),
        }
    }
}

/// The index of the first listed parameter that has no whole value.
#[inline]
fn first_mistake(
    parameters: &[Parameter],
    values: &[*const c_void],
    sizes: &[usize],
) -> Option<usize> {
    let mut each = parameters.iter().zip(values.iter().zip(sizes));
    each.position(|(parameter, (value, &size))| value.is_null() || size < parameter.size as usize)
}

#[cold]
fn wrong_block_size(kernel: &Kernel, given: usize) -> Error {
    let (name, Some(signature)) = (&kernel.name, &kernel.signature) else {
        return too_large(kernel, given);
    };
    let wanted = signature.size();
    error!(
        InvalidArgument,
        "kernel {name:?} takes {wanted} bytes of arguments, but was given {given}"
    )
}

fn too_large(kernel: &Kernel, total: usize) -> Error {
    let name = &kernel.name;
    error!(
        InvalidArgument,
        "kernel {name:?} was given {total} bytes of arguments; the limit is {MAX_ARGUMENT_BYTES}"
    )
}

/// For values that are not just those of the signature. An incomplete one allows more.
#[cold]
fn check_uneven(kernel: &Kernel, values: &[*const c_void], sizes: &[usize]) -> Result<()> {
    let (name, signature) = (&kernel.name, kernel.signature.as_ref());
    let parameters = signature.map_or(&[][..], Signature::parameters);
    let (wanted, given) = (parameters.len(), values.len());
    ensure!(
        given == wanted || (given > wanted && !signature.is_some_and(Signature::is_complete)),
        InvalidArgument,
        "kernel {name:?} takes {wanted} arguments, but was given {given}"
    );
    let null = || values.iter().position(|value| value.is_null());
    if let Some(index) = first_mistake(parameters, values, sizes).or_else(null) {
        ensure!(
            !values[index].is_null(),
            InvalidNullPointer,
            "the pointer to argument {index} of kernel {name:?} is null"
        );
        let (wanted, given) = (parameters[index].size, sizes[index]);
        return Err(error!(
            InvalidArgument,
            "argument {index} of kernel {name:?} has {wanted} bytes, but was given {given}"
        ));
    }
    let sum = sizes.iter().copied().fold(0, usize::saturating_add);
    let padded = signature.filter(|_| sum <= MAX_ARGUMENT_BYTES);
    let last = padded.and_then(|it| unlisted(it, sizes).last());
    match last.map_or(sum, |at| at.end) {
        ..=MAX_ARGUMENT_BYTES => Ok(()),
        total => Err(too_large(kernel, total)),
    }
}

fn save_separately(values: &[*const c_void], sizes: &[usize]) -> SavedArguments {
    // The types are unknown, so each value gets the strictest alignment.
    let room = |size: &usize| size.next_multiple_of(size_of::<Line>());
    let mut block = AlignedBytes::zeroed(sizes.iter().map(room).sum());
    let mut slot = block.as_mut_ptr();
    let copies = values.iter().zip(sizes).map(|(value, size)| {
        let copy = slot;
        // SAFETY: the value has `size` bytes, and the block has room for each value in turn.
        unsafe {
            copy.copy_from(value.cast(), *size);
            slot = copy.add(room(size));
        }
        copy.cast_const().cast()
    });
    SavedArguments {
        separate: Some((copies.collect(), sizes.to_vec())),
        block,
        is_words: false,
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Bytes that are aligned for any C type.
pub(super) struct AlignedBytes {
    lines: Vec<Line>,
    size: usize,
}

impl AlignedBytes {
    pub fn zeroed(size: usize) -> Self {
        let lines = vec![Line([0; 64]); size.div_ceil(size_of::<Line>())];
        Self { lines, size }
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.lines.as_mut_ptr().cast()
    }

    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: the lines are at least `size` initialised bytes.
        unsafe { slice::from_raw_parts(self.lines.as_ptr().cast(), self.size) }
    }
}

/// Arguments of a launch that cannot start yet.
pub struct SavedArguments {
    block: AlignedBytes,
    /// Pointers into `block`, and sizes.
    separate: Option<(Vec<*const c_void>, Vec<usize>)>,
    is_words: bool,
}

// SAFETY: its pointers lead only into its own block.
unsafe impl Send for SavedArguments {}

impl SavedArguments {
    fn packed(block: AlignedBytes) -> Self {
        Self {
            block,
            separate: None,
            is_words: false,
        }
    }

    pub fn get(&self) -> Arguments<'_> {
        Arguments(match &self.separate {
            Some((values, sizes)) => Form::Separate(values, sizes),
            None => Form::Packed(self.block.as_slice(), self.is_words),
        })
    }
}
