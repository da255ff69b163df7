//! Hostcall, through which HIP's `printf` reaches the host.
//!
//! A wave pops a packet off the free stack, fills it, pushes it on the ready stack, and waits until
//! the server has cleared the packet's control word. It then returns the packet itself.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Weak};

use super::exchange::{FAILURE, MAX_REQUEST_BYTES};
use super::files::print;
use super::pinned::Pinned;
use super::ports::{PACKET_BYTES, Packet};
use super::printf::{Format, take_string};
use super::report;
use crate::Result;
use crate::backend::Device;
use crate::process::lock::Mutex;

const LANES: usize = 64;
const PRINTF_SERVICE: u32 = 2;
const READY_STACK_OFFSET: usize = 32;
/// Waves add to a signal after each push. Zeros are one that raises no interrupt, and we poll.
const SIGNAL_OFFSET: usize = 64;
const HEADERS_OFFSET: usize = 128;

const BEGINS: u64 = 1;
const ENDS: u64 = 2;
const LENGTH_SHIFT: u32 = 5;
const ID_SHIFT: u32 = 8;

#[repr(C)]
struct Header {
    next: u64,
    lane_mask: u64,
    service: u32,
    control: u32,
}

/// One device's buffer, which all its images share.
pub struct Hostcall {
    memory: Pinned,
    packets: usize,
    payloads_offset: usize,
    /// Only the server uses them.
    messages: Mutex<Messages>,
}

/// Those that have begun and not ended, by id.
#[derive(Default)]
struct Messages {
    open: HashMap<u64, Vec<u8>>,
    last_id: u64,
}

/// Where a device keeps its buffer while any image needs it.
#[derive(Default)]
pub struct SharedHostcall(Mutex<Weak<Hostcall>>);

impl SharedHostcall {
    pub(super) fn get(&self, device: &Arc<dyn Device>) -> Result<Arc<Hostcall>> {
        let existing = self.0.lock().upgrade();
        if let Some(existing) = existing {
            return Ok(existing);
        }
        let made = Arc::new(Hostcall::new(device)?);
        *self.0.lock() = Arc::downgrade(&made);
        Ok(made)
    }
}

impl Hostcall {
    fn new(device: &Arc<dyn Device>) -> Result<Self> {
        // A wave takes a packet without looking whether there is one.
        let properties = device.properties();
        let packets =
            (properties.compute_units as usize * properties.waves_per_unit as usize).max(2);
        let payloads_offset =
            (HEADERS_OFFSET + packets * size_of::<Header>()).next_multiple_of(PACKET_BYTES);
        let size = payloads_offset + packets * LANES * PACKET_BYTES;
        let hostcall = Self {
            memory: Pinned::new(device, size, payloads_offset)?,
            packets,
            payloads_offset,
            messages: Mutex::default(),
        };
        // 0 ends a stack, so the first packet is named with a bit above the index.
        let mask = packets.next_power_of_two() - 1;
        let name = |index| if index == 0 { mask + 1 } else { index };
        let [headers, payloads, signal] =
            [HEADERS_OFFSET, payloads_offset, SIGNAL_OFFSET].map(|it| hostcall.address() + it);
        // SAFETY: both are inside the block, which no kernel has yet.
        unsafe {
            for index in 1..packets {
                (*hostcall.header(index)).next = name(index - 1) as u64;
            }
            let (free, ready) = (name(packets - 1), 0);
            *hostcall.memory.at(0) = [headers, payloads, signal, free, ready, mask];
        }
        Ok(hostcall)
    }

    pub fn address(&self) -> usize {
        self.memory.start.get()
    }

    fn header(&self, index: usize) -> *mut Header {
        self.memory.at(HEADERS_OFFSET + index * size_of::<Header>())
    }

    /// Answers the waves that are waiting, and returns whether there were any.
    pub fn serve(&self) -> bool {
        // SAFETY: the word lives as long as `self`, and waves change it atomically too.
        let ready = unsafe { AtomicU64::from_ptr(self.memory.at(READY_STACK_OFFSET)) };
        if ready.load(Relaxed) == 0 {
            return false;
        }
        let mut top = ready.swap(0, Acquire) as usize;
        for _ in 0..self.packets {
            let index = top & (self.packets.next_power_of_two() - 1);
            if top == 0 || index >= self.packets {
                break;
            }
            top = self.serve_packet(index);
        }
        true
    }

    /// Returns the next on the stack.
    fn serve_packet(&self, index: usize) -> usize {
        // SAFETY: any bits are a header, and the packet is ours until its control word is cleared.
        let header = unsafe { self.header(index).read_volatile() };
        if header.service != PRINTF_SERVICE {
            report(format_args!(
                "hostcall service {} is not supported; only printf is",
                header.service
            ));
        }
        for lane in (0..LANES).filter(|lane| header.lane_mask >> lane & 1 != 0) {
            let offset = self.payloads_offset + (index * LANES + lane) * PACKET_BYTES;
            let words = self.memory.at::<Packet>(offset);
            // SAFETY: likewise.
            unsafe {
                let answer = match header.service {
                    PRINTF_SERVICE => self.print(words.read_volatile()),
                    _ => 0,
                };
                words.cast::<u64>().write_volatile(answer);
            }
        }
        // SAFETY: the word lives as long as `self`, and its wave only loads it meanwhile.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.header(index)).control) }.store(0, Release);
        header.next as usize
    }

    fn print(&self, [descriptor, data @ ..]: Packet) -> u64 {
        let mut messages = self.messages.lock();
        let mut id = descriptor >> ID_SHIFT;
        if descriptor & BEGINS != 0 {
            messages.last_id += 1;
            id = messages.last_id;
        }
        let mut message = messages.open.remove(&id).unwrap_or_default();
        // One that is cut short here is refused when it ends.
        if (message.len() as u64) < MAX_REQUEST_BYTES {
            let words = (descriptor >> LENGTH_SHIFT & 7) as usize;
            message.extend(data[..words].iter().flat_map(|word| word.to_le_bytes()));
        }
        if descriptor & ENDS == 0 {
            messages.open.insert(id, message);
            return id << ID_SHIFT;
        }
        drop(messages);
        let rest = &mut &message[..];
        let is_error = rest.split_off(..8).is_some_and(|word| word[0] & 1 != 0);
        let format = take_string(rest).ok_or_else(|| "has no format".to_owned());
        let text = format.and_then(|it| Format::render_words(it, rest, MAX_REQUEST_BYTES as usize));
        print(text, is_error).map_or(FAILURE, |count| count as u64)
    }
}
