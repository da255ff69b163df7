//! Addresses, and the kinds of memory behind them.

use std::ffi::c_void;
use std::{fmt, io};

/// The alignment of every block that a backend allocates.
pub const NATURAL_ALIGNMENT: usize = 256;

/// Who can use an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Pinned host memory that the device can use.
    Host,
    /// Reached only through kernels and copies.
    Device,
    /// Can be dereferenced on both sides.
    Managed,
}

/// An address in host or device memory that its maker vouches for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(usize);

impl Address {
    /// # Safety
    /// Whatever range a copy or fill is told to touch at this address must stay valid, and free of
    /// conflicting accesses, until that work has finished.
    #[inline]
    pub unsafe fn new(pointer: *const c_void) -> Self {
        Self(pointer.expose_provenance())
    }

    /// The address as a pointer, which the host may not be able to dereference.
    #[inline]
    pub fn as_ptr(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// The address as a number.
    #[inline]
    pub fn get(self) -> usize {
        self.0
    }

    #[inline]
    pub(crate) fn offset(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }

    /// # Safety
    /// The host can read `size` bytes here, and they do not change while the slice lives.
    #[inline]
    pub(crate) unsafe fn bytes<'a>(self, size: usize) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.as_ptr().cast(), size) }
    }

    /// Asks the kernel to read one byte, which fails where the process itself would crash.
    pub fn is_mapped(self) -> bool {
        let mut byte = 0u8;
        let one_byte = |iov_base| libc::iovec {
            iov_base,
            iov_len: 1,
        };
        let (local, remote) = (one_byte((&raw mut byte).cast()), one_byte(self.as_ptr()));
        // SAFETY: only `byte` is written.
        let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
        read == 1 || io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
    }

    /// For memory that a backend or the runtime itself owns.
    #[inline]
    pub(crate) fn owned(address: usize) -> Self {
        Self(address)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

/// An access to memory that a GPU could not make.
#[derive(Clone, Copy, Debug)]
pub struct MemoryFault {
    /// Only some drivers tell it, and those perhaps only to the page.
    pub address: Option<Address>,
}

/// Where memory lies, as one GPU sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Host memory that the GPU cannot use.
    Pageable,
    /// Host memory that it can.
    Pinned,
    /// Its own memory, or that of a GPU it reaches.
    Device,
}

/// One end of a copy.
#[derive(Clone, Copy, Debug)]
pub struct Endpoint {
    pub address: Address,
    pub place: Place,
}

impl Endpoint {
    pub fn new(address: Address, place: Place) -> Self {
        Self { address, place }
    }

    pub fn offset(self, bytes: usize) -> Self {
        Self::new(self.address.offset(bytes), self.place)
    }
}
