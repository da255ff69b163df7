//! The steps in which one wave and the server pass a request and its answer through a port.
//!
//! The lanes of the wave take each step together. Their values come as lists, in lane order.

use std::sync::atomic::Ordering::{Relaxed, Release};

use super::ports::{Header, PACKET_BYTES, Packet, Ports, Record};
use super::server::Pacer;
use super::{Callback, Endpoint};

/// The most bytes that one request may send or ask for, over all its lanes: 1 GiB.
pub const MAX_REQUEST_BYTES: u64 = 1 << 30;
/// What a call returns to the kernel when it fails.
pub const FAILURE: u64 = -1_i64 as u64;

/// Why an exchange cannot go on.
pub enum Broken {
    /// The kernel has ended, or has begun another request.
    Abandoned,
    /// The user has been told why, or the image has gone.
    Reported,
}

pub type Result<T> = std::result::Result<T, Broken>;

/// The state of the exchange, as callbacks that were compiled against LLVM 23 read and write it.
#[repr(C)]
struct Port<'a> {
    record: &'a Record,
    /// The server is a single lane.
    own_lanes: u64,
    lanes: u32,
    index: u32,
    server_word: u32,
    has_received: bool,
    is_owned: bool,
}

const _: () = assert!(size_of::<Port<'_>>() == 32);

/// One request. Dropping it hands the port back.
pub struct Exchange<'a> {
    port: Port<'a>,
    pub endpoint: &'a Endpoint,
    ports: &'a Ports,
    pub header: Header,
    pacer: &'a mut Pacer,
    bytes_left: u64,
}

impl<'a> Exchange<'a> {
    /// The server owns that port.
    pub fn new(endpoint: &'a Endpoint, ports: &'a Ports, index: u32, pacer: &'a mut Pacer) -> Self {
        Self {
            port: Port {
                record: ports.record(),
                own_lanes: 1,
                lanes: ports.lanes,
                index,
                server_word: ports.server_word(index).load(Relaxed),
                has_received: false,
                is_owned: true,
            },
            endpoint,
            ports,
            header: ports.header(index),
            pacer,
            bytes_left: MAX_REQUEST_BYTES,
        }
    }

    /// Tells the user what is wrong with this request.
    pub fn report(&self, problem: std::fmt::Arguments<'_>) {
        let opcode = self.header.opcode;
        super::report(format_args!("a request with opcode {opcode:#x} {problem}"));
    }

    pub fn check_lanes(&self) -> Result<()> {
        let (mask, lanes) = (self.header.lane_mask, self.port.lanes);
        if mask != 0 && mask.ilog2() < lanes {
            return Ok(());
        }
        self.report(format_args!(
            "has the lane mask {mask:#x}, but a wave has {lanes} lanes"
        ));
        Err(Broken::Reported)
    }

    /// Lets a callback take the steps, and returns its status.
    pub fn offer(&mut self, callback: Callback) -> u32 {
        // SAFETY: whoever registered it vouched for it, and the port has the layout that it expects.
        unsafe { (callback.0)((&raw mut self.port).cast(), self.port.lanes) }
    }

    fn hand_over(&mut self) {
        let port = &mut self.port;
        (port.server_word, port.is_owned) = (u32::from(port.server_word == 0), false);
        let ports = self.ports;
        ports
            .server_word(port.index)
            .store(port.server_word, Release);
    }

    fn await_port(&mut self) -> Result<()> {
        let (ports, index) = (self.ports, self.port.index);
        while !self.port.is_owned {
            if self.endpoint.is_closed.load(Relaxed) {
                return Err(Broken::Reported);
            }
            // Read first, since a kernel may send and then end.
            let can_come = self.endpoint.has_running_kernel();
            match ports.is_waiting(index) {
                true if ports.header(index) == self.header => {
                    self.port.is_owned = true;
                    self.pacer.note_request();
                }
                false if can_come => self.pacer.pause(),
                _ => return Err(Broken::Abandoned),
            }
        }
        Ok(())
    }

    fn packets(&self) -> impl Iterator<Item = *mut Packet> + use<'a> {
        let (ports, index, mask) = (self.ports, self.port.index, self.header.lane_mask);
        let lanes = (0..ports.lanes).filter(move |lane| mask >> lane & 1 != 0);
        lanes.map(move |lane| ports.packet(index, lane))
    }

    pub fn receive(&mut self) -> Result<Vec<Packet>> {
        if self.port.has_received {
            self.hand_over();
        }
        self.await_port()?;
        self.port.has_received = true;
        // SAFETY: the server owns the port.
        Ok(self
            .packets()
            .map(|it| unsafe { it.read_volatile() })
            .collect())
    }

    pub fn send(&mut self, packets: impl IntoIterator<Item = Packet>) -> Result<()> {
        self.await_port()?;
        self.write(packets);
        self.hand_over();
        self.port.has_received = false;
        Ok(())
    }

    fn write(&mut self, packets: impl IntoIterator<Item = Packet>) {
        assert!(self.port.is_owned);
        for (place, packet) in self.packets().zip(packets) {
            // SAFETY: the server owns the port.
            unsafe { place.write_volatile(packet) };
        }
    }

    /// Sends one word to each lane.
    pub fn answer(&mut self, results: impl IntoIterator<Item = u64>) -> Result<()> {
        // Worked out first, since that may take long.
        let packets: Vec<_> = results.into_iter().map(|word| packet_of(&[word])).collect();
        self.send(packets)
    }

    /// Counts bytes that the server is about to hold for this request. False, after telling the
    /// user, if that is too many.
    pub fn reserve(&mut self, bytes: u64) -> bool {
        let left = self.bytes_left.checked_sub(bytes);
        match left {
            Some(left) => self.bytes_left = left,
            None => self.report(format_args!(
                "needs {bytes} bytes; the limit for a request is {MAX_REQUEST_BYTES}"
            )),
        }
        left.is_some()
    }

    /// Receives a run of bytes from each lane. The first word of its first packet is its length.
    pub fn receive_bytes(&mut self) -> Result<Vec<Vec<u8>>> {
        let first = self.receive()?;
        let lengths: Vec<_> = first.iter().map(|packet| packet[0]).collect();
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let more_packets = longest
            .saturating_sub(PACKET_BYTES as u64 - 8)
            .div_ceil(PACKET_BYTES as u64);
        if !self.reserve(lengths.iter().copied().fold(0, u64::saturating_add)) {
            // Taken for new requests, the packets that follow could do anything.
            (0..more_packets).try_for_each(|_| {
                self.write(std::iter::repeat(packet_of(&[FAILURE])));
                self.receive().map(drop).map_err(|_| Broken::Reported)
            })?;
            self.write(std::iter::repeat(packet_of(&[FAILURE])));
            return Err(Broken::Reported);
        }
        let mut runs = vec![Vec::new(); first.len()];
        let mut append = |packets: Vec<Packet>, skipped_words: usize| {
            for ((run, packet), &length) in runs.iter_mut().zip(&packets).zip(&lengths) {
                let bytes: &[u8] = bytemuck::cast_slice(&packet[skipped_words..]);
                run.extend(&bytes[..bytes.len().min(length as usize - run.len())]);
            }
        };
        append(first, 1);
        for _ in 0..more_packets {
            append(self.receive()?, 0);
        }
        Ok(runs)
    }

    /// The counterpart of [`Exchange::receive_bytes`].
    pub fn send_bytes(&mut self, runs: &[Vec<u8>]) -> Result<()> {
        let piece = |run: &[u8], start: usize, skipped_words: usize| {
            let mut packet = packet_of(&[run.len() as u64][..skipped_words]);
            let room: &mut [u8] = bytemuck::cast_slice_mut(&mut packet[skipped_words..]);
            let rest = run.get(start..).unwrap_or_default();
            let length = rest.len().min(room.len());
            room[..length].copy_from_slice(&rest[..length]);
            packet
        };
        self.send(runs.iter().map(|run| piece(run, 0, 1)))?;
        let longest = runs.iter().map(Vec::len).max().unwrap_or(0);
        for start in (PACKET_BYTES - 8..longest).step_by(PACKET_BYTES) {
            self.send(runs.iter().map(|run| piece(run, start, 0)))?;
        }
        Ok(())
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        if self.port.is_owned {
            self.hand_over();
        }
    }
}

/// A packet that starts with these words.
pub fn packet_of(words: &[u64]) -> Packet {
    std::array::from_fn(|index| words.get(index).copied().unwrap_or(0))
}
