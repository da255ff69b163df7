//! Source lines of machine code, from its debug information.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, mem, ptr};

use addr2line::Loader;

use crate::findings;

/// Libraries that touch the program's data only on its behalf.
const NOT_THE_PROGRAM: [&str; 9] = [
    "libc.so",
    "libc-",
    "ld-linux",
    "libomp",
    "libLLVMOffload",
    "liboffload",
    "libhsa",
    "libcuda",
    "libasan",
];

/// `file:line`, without the folder.
pub fn short(file: &str, line: impl std::fmt::Display) -> String {
    format!("{}:{line}", file.rsplit('/').next().unwrap_or(file))
}

/// Code that is inlined from a system header goes by the line that called it.
fn line_in(file: &Path, address: usize) -> Option<String> {
    let loader = Loader::new(file).ok()?;
    let mut frames = loader.find_frames(address as u64).ok()?;
    while let Some(frame) = frames.next().ok()? {
        if let Some(addr2line::Location {
            file: Some(file),
            line: Some(line @ 1..),
            ..
        }) = frame.location
            && !file.starts_with("/usr/")
        {
            return Some(short(file, line));
        }
    }
    None
}

pub fn in_image(image: &[u8], offset: usize) -> Option<String> {
    let file = findings::own_file("image")?;
    fs::write(&file, image).ok()?;
    line_in(&file, offset)
}

pub struct HostCode {
    pub address: usize,
    file: &'static Path,
    offset: usize,
}

impl HostCode {
    /// `None` in the C library and the runtime.
    pub fn of_program(address: usize) -> Option<Self> {
        const RTLD_DL_LINKMAP: i32 = 2;
        #[repr(C)]
        struct LinkMap {
            bias: usize,
            name: *const std::ffi::c_char,
        }
        // SAFETY: both results have room, and the library stays while this thread runs its code.
        let (bias, name) = unsafe {
            let (mut info, mut map) = (mem::zeroed(), ptr::null_mut());
            libc::dladdr1(
                ptr::without_provenance(address),
                &mut info,
                &mut map,
                RTLD_DL_LINKMAP,
            );
            let map = map.cast::<LinkMap>().as_ref()?;
            (map.bias, CStr::from_ptr(map.name).to_bytes())
        };
        let file = Path::new(OsStr::from_bytes(if name.is_empty() {
            b"/proc/self/exe"
        } else {
            name
        }));
        let is_ours = |start: &&str| {
            file.file_name()
                .is_some_and(|it| it.as_bytes().starts_with(start.as_bytes()))
        };
        (!NOT_THE_PROGRAM.iter().any(is_ours)).then_some(Self {
            address,
            file,
            offset: address - bias,
        })
    }

    pub fn line(&self) -> Option<String> {
        line_in(self.file, self.offset)
    }
}
