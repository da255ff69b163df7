//! Stands in front of `malloc` and its kin, to learn the host's blocks.

use std::alloc::{GlobalAlloc, Layout};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::next::Next;
use crate::{IS_OFF, host_reads, lock};

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut c_void;
    fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    fn __libc_memalign(alignment: usize, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
}

/// Our own blocks pass the functions below by.
struct OwnAllocator;

#[global_allocator]
static ALLOCATOR: OwnAllocator = OwnAllocator;

// SAFETY: the C library's allocator keeps the contract.
unsafe impl GlobalAlloc for OwnAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the alignment is a power of two.
        unsafe { __libc_memalign(layout.align(), layout.size()).cast() }
    }

    /// Pages that are never written then take no memory.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        assert!(layout.align() <= align_of::<libc::max_align_t>());
        // SAFETY: any size may be asked for.
        unsafe { __libc_calloc(1, layout.size()).cast() }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: it came from `alloc`.
        unsafe { __libc_free(block.cast()) }
    }
}

#[derive(Clone, PartialEq)]
pub struct HostBlock {
    pub range: Range<usize>,
    /// Tells it from a later block in the same place.
    serial: u64,
}

static BLOCKS: Mutex<(BTreeMap<usize, HostBlock>, u64)> = Mutex::new((BTreeMap::new(), 0));

pub fn block_at(address: usize) -> Option<HostBlock> {
    let (blocks, _) = &*lock(&BLOCKS);
    let (_, block) = blocks.range(..=address).next_back()?;
    block.range.contains(&address).then(|| block.clone())
}

impl HostBlock {
    pub fn is_live(&self) -> bool {
        lock(&BLOCKS).0.get(&self.range.start) == Some(self)
    }
}

fn add(block: *mut c_void, size: usize) -> *mut c_void {
    if !block.is_null() && !IS_OFF.load(Relaxed) {
        let (blocks, serial) = &mut *lock(&BLOCKS);
        *serial += 1;
        blocks.insert(
            block.addr(),
            HostBlock {
                range: block.addr()..block.addr() + size,
                serial: *serial,
            },
        );
    }
    block
}

fn remove(block: *mut c_void) {
    let removed = (!IS_OFF.load(Relaxed)).then(|| lock(&BLOCKS).0.remove(&block.addr()));
    removed
        .flatten()
        .inspect(|block| host_reads::forget(block.range.clone()));
}

/// The allocator behind us. Looking for it may allocate, and then the C library's has to do.
fn behind(next: &Next, fallback: usize) -> usize {
    static IS_LOOKING: AtomicBool = AtomicBool::new(false);
    if next.known() == 0 && !IS_LOOKING.swap(true, Relaxed) {
        next.find(&[]);
        IS_LOOKING.store(false, Relaxed);
    }
    if next.known() == 0 && fallback == 0 {
        next.find(&[]);
    }
    Some(next.known()).filter(|&it| it != 0).unwrap_or(fallback)
}

macro_rules! interpose {
    ($($name:ident $symbol:literal ($($argument:ident: $type:ty),*) -> $result:ty, $fallback:expr, |$call:ident| $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            static NEXT: Next = Next::new($symbol);
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            let fallback: Option<Function> = $fallback;
            let function = behind(&NEXT, fallback.map_or(0, |it| it as usize));
            // SAFETY: it is the function of the same name, and the arguments are the caller's.
            let $call = || unsafe { transmute::<usize, Function>(function)($($argument),*) };
            $body
        }
    )*};
}

type Block = *mut c_void;

/// Looking for `free` can free the very block that its caller is about to.
extern "C" fn leave_alone(_: Block) {}

interpose! {
    malloc c"malloc" (size: usize) -> Block, Some(__libc_malloc), |call| add(call(), size);
    calloc c"calloc" (count: usize, size: usize) -> Block, Some(__libc_calloc), |call| add(call(), count.wrapping_mul(size));
    aligned_alloc c"aligned_alloc" (alignment: usize, size: usize) -> Block, None, |call| add(call(), size);
    memalign c"memalign" (alignment: usize, size: usize) -> Block, None, |call| add(call(), size);
    free c"free" (block: Block) -> (), Some(leave_alone), |call| { remove(block); call() };
    realloc c"realloc" (block: Block, size: usize) -> Block, None, |call| { remove(block); add(call(), size) };
    posix_memalign c"posix_memalign" (result: *mut Block, alignment: usize, size: usize) -> c_int, None, |call| {
        let status = call();
        if status == 0 {
            // SAFETY: the call has just written it.
            add(unsafe { *result }, size);
        }
        status
    };
}
