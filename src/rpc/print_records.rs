//! The records of a printf buffer, in HIP's form and in OpenCL's.

use std::collections::HashMap;
use std::ffi::CString;

use super::exchange::MAX_REQUEST_BYTES;
use super::files::{c_string, print};
use super::printf::{Format, take_string};
use super::report;
use crate::image::number;

const LIMIT: usize = MAX_REQUEST_BYTES as usize;
const TO_STDERR: usize = 1;
const IS_HASHED: usize = 2;

/// An image's formats, which are all of one form.
#[derive(Default)]
pub struct Formats {
    /// HIP's, from `0:0:hash,format`.
    by_hash: HashMap<u64, CString>,
    /// OpenCL's, from `id:count:size:…:format`, each with the sizes of its arguments.
    by_id: HashMap<usize, (Vec<usize>, Vec<u8>)>,
}

fn take_number(rest: &mut &[u8], end: u8, radix: u32) -> Option<u64> {
    let digits = rest.split_off(..=rest.iter().position(|&byte| byte == end)?)?;
    u64::from_str_radix(str::from_utf8(&digits[..digits.len() - 1]).ok()?, radix).ok()
}

impl Formats {
    pub fn new(entries: &[Vec<u8>]) -> Self {
        let mut formats = Self::default();
        entries.iter().for_each(|entry| _ = formats.add(entry));
        formats
    }

    fn add(&mut self, mut entry: &[u8]) -> Option<()> {
        let rest = &mut entry;
        let mut decimal = || take_number(rest, b':', 10).map(|it| it as usize);
        let (id, count) = (decimal()?, decimal()?);
        let sizes = (0..count).map(|_| decimal()).collect::<Option<_>>()?;
        match id {
            0 => drop(
                self.by_hash
                    .insert(take_number(rest, b',', 16)?, c_string(rest)),
            ),
            _ => drop(self.by_id.insert(id, (sizes, unescape(rest)))),
        }
        Some(())
    }

    pub fn print(&self, mut records: &[u8]) {
        while !records.is_empty() {
            let printed = match self.by_id.is_empty() {
                true => self.print_hip(&mut records),
                false => self.print_opencl(&mut records),
            };
            if printed.is_none() {
                return report(format_args!(
                    "the last {} bytes of a kernel's printf buffer cannot be read",
                    records.len()
                ));
            }
        }
    }

    fn print_hip(&self, records: &mut &[u8]) -> Option<()> {
        let control = number::<4>(records, 0)?;
        let rest = &mut records.get(4..control >> 2)?;
        let format = match control & IS_HASHED {
            0 => take_string(rest)?,
            _ => self
                .by_hash
                .get(&(number::<8>(rest.split_off(..8)?, 0)? as u64))?,
        };
        print(
            Format::render_words(format, rest, LIMIT),
            control & TO_STDERR != 0,
        );
        records.split_off(..control >> 2).map(drop)
    }

    fn print_opencl(&self, records: &mut &[u8]) -> Option<()> {
        let (sizes, format) = self.by_id.get(&number::<4>(records, 0)?)?;
        let mut rest = records.get(4..)?;
        let arguments: Option<Vec<_>> = sizes.iter().map(|&it| rest.split_off(..it)).collect();
        let (format, words) = widen(format, &arguments?);
        print(Format::render_words(&format, &mut &words[..], LIMIT), false);
        *records = rest;
        Some(())
    }
}

/// The compiler escapes these few, and not the backslash itself.
fn unescape(mut format: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    while let Some(&first) = format.first() {
        let (byte, length) = match format {
            [b'\\', b'7', b'2', ..] => (b':', 3),
            [b'\\', b'a', ..] => (7, 2),
            [b'\\', b'b', ..] => (8, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'v', ..] => (11, 2),
            [b'\\', b'f', ..] => (12, 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            _ => (first, 1),
        };
        plain.push(byte);
        format = &format[length..];
    }
    plain
}

/// Makes an OpenCL call into one of C whose arguments are words. A vector becomes its elements.
fn widen(mut format: &[u8], arguments: &[&[u8]]) -> (CString, Vec<u8>) {
    let (mut plain, mut words, mut arguments) = (Vec::new(), Vec::new(), arguments.iter());
    while let Some(&byte) = format.split_off_first() {
        plain.push(byte);
        if byte != b'%' {
            continue;
        }
        let mut take = |set: &[u8]| {
            let count = format.iter().take_while(|it| set.contains(it)).count();
            format.split_off(..count).unwrap_or_default()
        };
        let (field, _, count) = (take(b"-+ #.0123456789"), take(b"v"), take(b"0123456789"));
        // `hl` is a vector's 32 bits.
        let length = Some(take(b"hl"))
            .filter(|&it| it != b"hl")
            .unwrap_or_default();
        let Some(&letter) = format.split_off_first() else {
            break;
        };
        let conversion = [field, length, &[letter]].concat();
        plain.extend(&conversion);
        let Some(&bytes) = (letter != b'%').then(|| arguments.next()).flatten() else {
            continue;
        };
        if letter == b's' {
            words.extend(c_string(bytes).as_bytes_with_nul());
            words.resize(words.len().next_multiple_of(8), 0);
            continue;
        }
        let count = str::from_utf8(count)
            .ok()
            .and_then(|it| it.parse::<u8>().ok());
        let count = usize::from(count.unwrap_or(1));
        // Three elements take the room of four.
        let each = (bytes.len() / count.next_power_of_two()).clamp(1, 8);
        for (index, element) in bytes.chunks(each).take(count).enumerate() {
            if index > 0 {
                plain.extend(b",%".iter().chain(&conversion));
            }
            words.extend(word(element, b"aAeEfFgG".contains(&letter)).to_le_bytes());
        }
    }
    (c_string(&plain), words)
}

fn word(element: &[u8], is_real: bool) -> u64 {
    let bits = (element.iter().rev()).fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let single = match element.len() {
        4 if is_real => f32::from_bits(bits as u32),
        2 if is_real => from_half(bits as u32),
        _ => return bits,
    };
    f64::from(single).to_bits()
}

fn from_half(bits: u32) -> f32 {
    let moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13;
    match bits & 0x7c00 {
        0x7c00 => f32::from_bits(moved | 0x7f80_0000),
        // The difference between the two exponents' biases.
        _ => f32::from_bits(moved) * 2f32.powi(112),
    }
}
