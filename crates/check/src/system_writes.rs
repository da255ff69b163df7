//! A watchpoint misses what the system writes, so a byte that is read from a file is not watched.

use std::ffi::CStr;
use std::mem::transmute;

use crate::host_reads;
use crate::next::Next;

/// Each takes up to six words. The expression gives the start and the size of what it replaces.
macro_rules! interpose {
    ($($name:ident: |$a:pat_param, $b:pat_param, $c:pat_param, $d:pat_param| $written:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
            type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
            static NEXT: Next = Next::new(name(concat!(stringify!($name), "\0")));
            let ($a, $b, $c, $d) = (a, b, c, d);
            let (start, size): (usize, usize) = $written;
            host_reads::forget(start..start.saturating_add(size));
            // SAFETY: it is the function of the same name, and ignores the words that it does not take.
            unsafe { transmute::<usize, Function>(NEXT.find(&[]))(a, b, c, d, e, f) }
        }
    )*};
}

const fn name(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("it ends with a zero"),
    }
}

/// For a call whose buffers are in a list.
const ANYWHERE: (usize, usize) = (0, usize::MAX);

interpose! {
    read: |_, buffer, size, _| (buffer, size);
    __read_chk: |_, buffer, size, _| (buffer, size);
    pread: |_, buffer, size, _| (buffer, size);
    pread64: |_, buffer, size, _| (buffer, size);
    __pread_chk: |_, buffer, size, _| (buffer, size);
    __pread64_chk: |_, buffer, size, _| (buffer, size);
    recv: |_, buffer, size, _| (buffer, size);
    recvfrom: |_, buffer, size, _| (buffer, size);
    fread: |buffer, size, count, _| (buffer, size.saturating_mul(count));
    fread_unlocked: |buffer, size, count, _| (buffer, size.saturating_mul(count));
    __fread_chk: |buffer, _, size, count| (buffer, size.saturating_mul(count));
    munmap: |start, size, _, _| (start, size);
    readv: |_, _, _, _| ANYWHERE;
    preadv: |_, _, _, _| ANYWHERE;
    preadv64: |_, _, _, _| ANYWHERE;
    recvmsg: |_, _, _, _| ANYWHERE;
    process_vm_readv: |_, _, _, _| ANYWHERE;
}
