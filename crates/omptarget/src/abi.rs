//! The data that clang emits.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::slice;

pub const POINTER_BYTES: usize = size_of::<usize>();

/// The release of LLVM whose soname this library has.
pub const LLVM_RELEASE: u32 = match u32::from_str_radix(env!("LLVM_RELEASE"), 10) {
    Ok(release) => release,
    Err(_) => panic!("the build script gives a number"),
};

/// Every image and entry of one executable or shared object.
#[repr(C)]
pub struct Descriptor {
    image_count: i32,
    images: *const Image,
    entries: Span<Entry>,
}

#[repr(C)]
struct Image {
    bytes: Span<u8>,
    entries: Span<Entry>,
}

#[repr(C)]
struct Span<T> {
    begin: *const T,
    end: *const T,
}

impl<T> Span<T> {
    fn as_slice(&self) -> &[T] {
        let length = (self.end.addr() - self.begin.addr()) / size_of::<T>();
        if length == 0 {
            &[]
        } else {
            // SAFETY: a span exists only inside a descriptor, whose maker keeps its contents alive.
            unsafe { slice::from_raw_parts(self.begin, length) }
        }
    }
}

impl Descriptor {
    pub fn images(&self) -> impl Iterator<Item = &[u8]> {
        // SAFETY: it has this many images.
        (0..self.image_count as usize)
            .map(|index| unsafe { &*self.images.add(index) }.bytes.as_slice())
    }

    /// Entries of other languages may stand among ours.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        const OPENMP: u16 = 1;
        self.entries
            .as_slice()
            .iter()
            .filter(|entry| entry.language == OPENMP)
    }
}

/// A kernel, a variable or a `requires` directive.
#[repr(C)]
pub struct Entry {
    reserved: u64,
    version: u16,
    language: u16,
    flags: u32,
    pub address: usize,
    symbol: *const c_char,
    pub size: usize,
    data: u64,
    auxiliary: usize,
}

#[derive(Clone, Copy)]
pub enum EntryKind {
    Kernel,
    Variable,
    /// The device symbol holds the device's address for the host function, or vtable.
    Indirect {
        is_vtable: bool,
    },
    Requires {
        unified_shared_memory: bool,
    },
}

impl Entry {
    pub fn kind(&self) -> EntryKind {
        const INDIRECT: u32 = 8;
        const REQUIRES: u32 = 0x10;
        const VTABLE: u32 = 0x20;
        const UNIFIED_SHARED_MEMORY: u64 = 8;
        if self.flags & REQUIRES != 0 {
            EntryKind::Requires {
                unified_shared_memory: self.data & UNIFIED_SHARED_MEMORY != 0,
            }
        } else if self.flags & (INDIRECT | VTABLE) != 0 {
            EntryKind::Indirect {
                is_vtable: self.flags & VTABLE != 0,
            }
        } else if self.size == 0 {
            EntryKind::Kernel
        } else {
            EntryKind::Variable
        }
    }

    pub fn symbol(&self) -> Cow<'_, str> {
        // SAFETY: clang names every entry.
        unsafe { CStr::from_ptr(self.symbol) }.to_string_lossy()
    }
}

/// Where a construct stands in the source.
#[repr(C)]
pub struct Ident {
    reserved: [i32; 4],
    source: *const c_char,
}

impl Ident {
    /// `;file;function;line;column;;`
    pub fn text(ident: Option<&Self>) -> Cow<'_, str> {
        Self::c_text(ident).to_string_lossy()
    }

    pub fn c_text(ident: Option<&Self>) -> &CStr {
        match ident.filter(|ident| !ident.source.is_null()) {
            // SAFETY: it is a C string of the program.
            Some(ident) => unsafe { CStr::from_ptr(ident.source) },
            None => c";unknown;unknown;0;0;;",
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq)]
    #[repr(transparent)]
    pub struct MapType: u64 {
        const TO = 1;
        const FROM = 2;
        const ALWAYS = 4;
        const DELETE = 8;
        const PTR_AND_OBJ = 0x10;
        const TARGET_PARAM = 0x20;
        const RETURN_PARAM = 0x40;
        const PRIVATE = 0x80;
        const LITERAL = 0x100;
        const IMPLICIT = 0x200;
        const CLOSE = 0x400;
        const PRESENT = 0x1000;
        const HOLD = 0x2000;
        const ATTACH = 0x4000;
        const NON_CONTIG = 1 << 44;
        /// The index of the parent entry, plus one.
        const MEMBER_OF = 0xffff << 48;
    }
}

impl MapType {
    #[inline]
    pub fn parent(self) -> Option<usize> {
        ((self.bits() >> 48) as usize).checked_sub(1)
    }
}

pub type Mapper = unsafe extern "C" fn(
    handle: *mut c_void,
    base: usize,
    begin: usize,
    size: i64,
    kind: MapType,
    name: *const c_char,
);

/// The map clauses of a construct, as parallel arrays. The last two may be null.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MapArrays {
    pub bases: *mut usize,
    pub begins: *const usize,
    pub sizes: *const i64,
    pub kinds: *const MapType,
    pub names: *const *const c_char,
    pub mappers: *const Option<Mapper>,
}

#[repr(C)]
pub struct KernelArgs {
    pub version: u32,
    pub map_count: u32,
    pub maps: MapArrays,
    /// Zero if it is not known.
    pub trip_count: u64,
    pub flags: u64,
    /// Zero where the program names none.
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    pub dynamic_memory: u32,
}

/// Which clang built a kernel, as far as that changes how it is called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Convention {
    /// There is no launch environment.
    Oldest,
    /// Its address is the first parameter.
    Clang22,
    /// Its address is the last, and a host kernel takes an array of pointers to its parameters.
    Clang23,
}

impl KernelArgs {
    pub const NEWEST_VERSION: u32 = 5;
    /// One of the flags.
    pub const NOWAIT: u64 = 1;

    #[inline]
    pub fn convention(&self) -> Convention {
        match self.version {
            ..3 => Convention::Oldest,
            3 => Convention::Clang22,
            4.. => Convention::Clang23,
        }
    }
}

/// One dimension of a strided update.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dimension {
    pub offset: usize,
    pub count: usize,
    pub stride: usize,
}

const _: () = assert!(
    size_of::<Descriptor>() == 32 && size_of::<Entry>() == 56 && size_of::<KernelArgs>() == 104
);
