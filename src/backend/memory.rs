//! Addresses, and the kinds of memory behind them.

use std::ffi::c_void;
use std::{fmt, io};

/// The least alignment of what a program allocates.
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

/// An address in host or device memory. It promises nothing: what uses one is `unsafe`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(usize);

impl Address {
    #[inline]
    pub fn new(address: usize) -> Self {
        Self(address)
    }

    #[inline]
    pub fn of<T>(pointer: *const T) -> Self {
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

    /// Asks the kernel to read here, which fails where the process itself would crash.
    pub fn try_read(self, bytes: &mut [u8]) -> io::Result<()> {
        let iov_len = bytes.len();
        let [local, remote] = [bytes.as_mut_ptr().cast(), self.as_ptr()]
            .map(|iov_base| libc::iovec { iov_base, iov_len });
        // SAFETY: only `bytes` is written.
        match unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) } {
            ..0 => Err(io::Error::last_os_error()),
            read if read as usize == iov_len => Ok(()),
            _ => Err(io::Error::from_raw_os_error(libc::EFAULT)),
        }
    }

    /// It is taken to be, where the system will not say.
    pub fn is_mapped(self) -> bool {
        !self
            .try_read(&mut [0])
            .is_err_and(|it| it.raw_os_error() == Some(libc::EFAULT))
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
    #[inline]
    pub fn new(address: Address, place: Place) -> Self {
        Self { address, place }
    }

    pub fn offset(self, bytes: usize) -> Self {
        Self::new(self.address.offset(bytes), self.place)
    }
}
