//! The answers of the `olGet*Info` functions.

use std::ffi::c_void;

use super::enumeration::Enumeration;
use super::handle::{Handle, Object};
use super::types::Abi;
use crate::Result;
use crate::error::ensure;
use crate::runtime::Address;

/// The value of a property.
pub enum Property {
    Bool(bool),
    U32(u32),
    U64(u64),
    Size(usize),
    Dimensions([u32; 3]),
    Text(String),
    /// An enumerator or a set of flags, as each ABI numbers it.
    Encoded([u32; Abi::ALL.len()]),
}

impl Property {
    pub fn handle<T: Object>(handle: Handle<T>) -> Self {
        Self::U64(handle.key())
    }

    pub fn address(address: Address) -> Self {
        Self::Size(address.get())
    }

    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    pub fn enumerator(member: impl Enumeration) -> Self {
        Self::flags(&[member])
    }

    pub fn flags(members: &[impl Enumeration]) -> Self {
        let encode = |abi| members.iter().filter_map(|member| member.encode(abi)).sum();
        Self::Encoded(Abi::ALL.map(encode))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Bool(value) => size_of_val(value),
            Self::U32(_) | Self::Encoded(_) => size_of::<u32>(),
            Self::U64(value) => size_of_val(value),
            Self::Size(value) => size_of_val(value),
            Self::Dimensions(value) => size_of_val(value),
            Self::Text(text) => text.len() + 1,
        }
    }

    /// # Safety
    /// `buffer` must be writable for `capacity` bytes.
    pub unsafe fn write(&self, abi: Abi, buffer: *mut c_void, capacity: usize) -> Result<()> {
        let size = self.size();
        ensure!(
            size <= capacity,
            InvalidSize,
            "the value needs {size} bytes but PropSize is {capacity}"
        );
        // SAFETY: each arm writes `size` bytes, which the buffer has.
        unsafe {
            match self {
                Self::Bool(value) => buffer.cast::<bool>().write(*value),
                Self::U32(value) => buffer.cast::<u32>().write_unaligned(*value),
                Self::U64(value) => buffer.cast::<u64>().write_unaligned(*value),
                Self::Size(value) => buffer.cast::<usize>().write_unaligned(*value),
                Self::Dimensions(value) => buffer.cast::<[u32; 3]>().write_unaligned(*value),
                Self::Encoded(values) => buffer.cast::<u32>().write_unaligned(values[abi as usize]),
                Self::Text(text) => {
                    buffer
                        .cast::<u8>()
                        .copy_from_nonoverlapping(text.as_ptr(), text.len());
                    buffer.cast::<u8>().add(text.len()).write(0);
                }
            }
        }
        Ok(())
    }
}
