//! The pinned memory that an image's kernels share with the server.
//!
//! Each port has two words, a header, and a packet for each lane. The kernel owns a port while its
//! words are equal, and each side hands it over by flipping its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::pinned::Pinned;
use crate::Result;
use crate::backend::{Address, Device};
use crate::error::error;

pub const PACKET_BYTES: usize = 64;
pub type Packet = [u64; PACKET_BYTES / 8];

/// LLVM 23's client reads it. Zeros switch it off.
const DOORBELL_BYTES: usize = 64;
/// The size of the client tells its version.
const CLIENT_22_BYTES: usize = 552;
const CLIENT_23_BYTES: usize = 2096;

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Header {
    pub lane_mask: u64,
    pub opcode: u32,
}

/// The server's view of the ports, as callbacks that were compiled against LLVM 23 read it.
#[repr(C)]
pub struct Record {
    count: u32,
    doorbell: usize,
    client_words: usize,
    server_words: usize,
    headers: usize,
    packets: usize,
    locks: [AtomicU32; 512],
}

const _: () = assert!(size_of::<Record>() == CLIENT_23_BYTES && size_of::<Header>() == 16);

pub struct Ports {
    record: Box<Record>,
    pub lanes: u32,
    _memory: Pinned,
}

impl Ports {
    /// Returns them with the contents for a client of `client_bytes`.
    pub fn new(
        device: &Arc<dyn Device>,
        client_bytes: usize,
        lanes: u32,
    ) -> Result<(Self, Vec<u64>)> {
        let most = match client_bytes {
            CLIENT_22_BYTES => 4096,
            CLIENT_23_BYTES => 16384,
            other => {
                return Err(error!(
                    Unsupported,
                    "the image's RPC client has {other} bytes, but LLVM 22's has \
                     {CLIENT_22_BYTES} and LLVM 23's {CLIENT_23_BYTES}; rebuild it with one of those"
                ));
            }
        };
        // With fewer ports than resident waves, one wave could block another for good.
        let properties = device.properties();
        let waves = properties.compute_units as usize * properties.waves_per_unit as usize;
        let count = waves.next_multiple_of(8).clamp(8, most);
        let control_bytes = DOORBELL_BYTES + count * (2 * 4 + size_of::<Header>());
        let size = control_bytes + count * lanes as usize * PACKET_BYTES;
        // Packets are written before they are read.
        let memory = Pinned::new(device, size, control_bytes)?;

        let doorbell = memory.start.get();
        let server_words = doorbell + DOORBELL_BYTES;
        let (client_words, headers) = (server_words + 4 * count, server_words + 8 * count);
        let packets = doorbell + control_bytes;
        let mut client = vec![count, server_words, client_words, headers, packets];
        if client_bytes == CLIENT_23_BYTES {
            client.insert(1, doorbell);
        }
        // The rest are the kernels' own locks.
        client.resize(client_bytes / 8, 0);
        let ports = Self {
            record: Box::new(Record {
                count: count as u32,
                doorbell,
                client_words,
                server_words,
                headers,
                packets,
                locks: [const { AtomicU32::new(0) }; _],
            }),
            lanes,
            _memory: memory,
        };
        Ok((ports, client.into_iter().map(|word| word as u64).collect()))
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    fn element<T>(&self, array: usize, index: u32) -> *mut T {
        Address::new(array + index as usize * size_of::<T>())
            .as_ptr()
            .cast()
    }

    fn word(&self, array: usize, port: u32) -> &AtomicU32 {
        assert!(port < self.record.count);
        // SAFETY: the array has a word for each port, and lives as long as `self`.
        unsafe { AtomicU32::from_ptr(self.element(array, port)) }
    }

    pub fn server_word(&self, port: u32) -> &AtomicU32 {
        self.word(self.record.server_words, port)
    }

    /// Whether the server owns it.
    pub fn is_waiting(&self, port: u32) -> bool {
        let client = self
            .word(self.record.client_words, port)
            .load(Ordering::Acquire);
        client != self.server_word(port).load(Ordering::Acquire)
    }

    /// The ports that the server owns.
    pub fn waiting(&self) -> impl Iterator<Item = u32> {
        let Record {
            count,
            client_words,
            server_words,
            ..
        } = *self.record;
        let (client, server) = (self.element(client_words, 0), self.element(server_words, 0));
        // Usually there are none, and this finds that out many times faster than atomic loads.
        // SAFETY: both arrays have this size. A word that changes meanwhile is seen next time.
        let has_any = unsafe { libc::memcmp(client, server, 4 * count as usize) } != 0;
        (0..if has_any { count } else { 0 }).filter(|&port| self.is_waiting(port))
    }

    pub fn header(&self, port: u32) -> Header {
        assert!(port < self.record.count);
        // SAFETY: there is a header for each port, and any bits are a valid one.
        unsafe {
            self.element::<Header>(self.record.headers, port)
                .read_volatile()
        }
    }

    /// It may be used while the server owns the port.
    pub fn packet(&self, port: u32, lane: u32) -> *mut Packet {
        assert!(port < self.record.count && lane < self.lanes);
        self.element(self.record.packets, port * self.lanes + lane)
    }
}
