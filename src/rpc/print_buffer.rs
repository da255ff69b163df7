//! Buffered `printf`: each launch appends records to a buffer of its own, which the server prints
//! once the kernel has ended.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock};

use super::pinned::Pinned;
use super::print_records::Formats;
use super::report;
use crate::backend::Device;
use crate::process::lock::Mutex;
use crate::{Result, environment};

const SIZE_VARIABLE: &str = "OFFLOAD_PRINTF_BUFFER_BYTES";
/// The bytes used, and the size of the whole buffer.
const HEADER_BYTES: usize = 8;
/// A record that does not fit leaves no trace. With this much to spare, the buffer is seen to be
/// over its size before any record up to this long is lost.
const MARGIN_BYTES: usize = 1 << 20;
/// The most unprinted launches of one queue, and the most spare buffers of one image.
pub const MAX_PRINTING: usize = 8;

static SIZE: LazyLock<usize> = LazyLock::new(|| {
    let size = |text: &str| environment::number(text).filter(|&size| size <= 1 << 30);
    environment::parse(SIZE_VARIABLE, "up to 1073741824", size).unwrap_or(1 << 20) as usize
});

/// The buffers of one image.
pub struct Printer {
    device: Arc<dyn Device>,
    formats: Formats,
    spare: Mutex<Vec<Pinned>>,
    /// Those of ended kernels, oldest first.
    filled: Mutex<VecDeque<Pinned>>,
    handed_in: AtomicU64,
    printed: AtomicU64,
}

fn used_bytes(buffer: &Pinned) -> usize {
    // SAFETY: the buffer starts with this word.
    let used = unsafe { buffer.at::<u32>(0).read_volatile() };
    (used as usize).min(*SIZE + MARGIN_BYTES)
}

impl Printer {
    pub fn new(device: &Arc<dyn Device>, formats: &[Vec<u8>]) -> Self {
        Self {
            device: Arc::clone(device),
            formats: Formats::new(formats),
            spare: Mutex::default(),
            filled: Mutex::default(),
            handed_in: AtomicU64::new(0),
            printed: AtomicU64::new(0),
        }
    }

    /// An empty one.
    pub fn take_buffer(&self) -> Result<Pinned> {
        let (spare, size) = (self.spare.lock().pop(), HEADER_BYTES + *SIZE + MARGIN_BYTES);
        let buffer = spare.map_or_else(|| Pinned::new(&self.device, size, 0), Ok)?;
        // SAFETY: no kernel has it.
        unsafe { *buffer.at(0) = [0, size as u32] };
        Ok(buffer)
    }

    /// Takes the buffer of a kernel that has ended. Returns a number for [`Printer::has_printed`].
    pub fn hand_in(&self, buffer: Pinned) -> u64 {
        if used_bytes(&buffer) == 0 {
            self.recycle(buffer);
            return 0;
        }
        let mut filled = self.filled.lock();
        filled.push_back(buffer);
        self.handed_in.fetch_add(1, SeqCst) + 1
    }

    pub fn has_printed(&self, number: u64) -> bool {
        self.printed.load(SeqCst) >= number
    }

    pub fn has_text(&self) -> bool {
        !self.has_printed(self.handed_in.load(SeqCst))
    }

    /// Returns whether there was anything.
    pub fn print_next(&self) -> bool {
        let Some(buffer) = self.filled.lock().pop_front() else {
            return false;
        };
        let used = used_bytes(&buffer);
        // SAFETY: the buffer has that many, and its kernel has ended.
        (self.formats).print(unsafe { buffer.start.offset(HEADER_BYTES).bytes(used) });
        if used > *SIZE {
            report(format_args!(
                "a kernel has filled its printf buffer of {} bytes, so text may be missing; raise \
                 {SIZE_VARIABLE}",
                *SIZE
            ));
        }
        self.recycle(buffer);
        self.printed.fetch_add(1, SeqCst);
        true
    }

    fn recycle(&self, buffer: Pinned) {
        let mut spare = self.spare.lock();
        if spare.len() < MAX_PRINTING {
            spare.push(buffer);
        }
    }
}

impl Drop for Printer {
    /// The text of a kernel that has faulted may still be here.
    fn drop(&mut self) {
        while self.print_next() {}
    }
}
