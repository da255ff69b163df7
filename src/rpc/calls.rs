//! What each opcode does.

use std::ffi::{CString, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, mem};

use super::exchange::{Broken, Exchange, FAILURE, MAX_REQUEST_BYTES, Result, packet_of};
use super::files::{self, File, STDERR, STDOUT, c_string};
use super::ports::Packet;
use super::printf::Format;
use super::{claimed, report};
use crate::observe::{self, Event};

/// GPU libc's opcodes are this plus a small number.
const LIBC: u32 = 0x6300_0000;
/// The OpenMP device runtime's only one.
const OFFLOAD_HOST_CALL: u32 = 0x6f00_0000;

const CALLBACK_SERVED: u32 = 0;
const CALLBACK_DECLINED: u32 = 0x1001;

type Handler = fn(&mut Exchange<'_>) -> Result<()>;

/// Whether the kernel waits for the last step of a request.
#[derive(PartialEq)]
enum Ending {
    Answer,
    Silence,
}

fn handler(opcode: u32) -> Option<(Handler, Ending)> {
    if opcode == OFFLOAD_HOST_CALL {
        return Some((host_call, Ending::Answer));
    }
    let silent = |handler: Handler| Some((handler, Ending::Silence));
    let answering: Handler = match opcode.checked_sub(LIBC)? {
        0 => return silent(|it| it.receive().map(drop)),
        1 => return silent(exit),
        2 => |it| write(it, Some(STDOUT), b""),
        3 => |it| write(it, Some(STDERR), b""),
        4 => |it| write(it, None, b""),
        5 => |it| write(it, Some(STDOUT), b"\n"),
        6 => read,
        7 => read_line,
        8 => open,
        9 => |it| on_file(it, 0, |file, _| file.close().into()),
        10 => allocate,
        11 => return silent(free),
        12 => host_call,
        13 => return silent(abort),
        14 => |it| on_file(it, 0, |file, _| file.call(libc::feof).into()),
        15 => |it| on_file(it, 0, |file, _| file.call(libc::ferror).into()),
        16 => |it| {
            on_file(it, 0, |file, _| {
                file.call(libc::clearerr);
                0
            })
        },
        17 => |it| {
            on_file(it, 0, |file, words| {
                file.seek(words[1] as i64, words[2] as c_int).into()
            })
        },
        18 => |it| on_file(it, 0, |file, _| file.call(libc::ftell)),
        19 => flush,
        20 => |it| on_file(it, 1, |file, words| file.unread(words[0] as c_int).into()),
        21 => |it| printf(it, Some(STDOUT), false),
        22 => |it| printf(it, Some(STDERR), false),
        23 => |it| printf(it, None, false),
        24 => |it| printf(it, Some(STDOUT), true),
        25 => |it| printf(it, Some(STDERR), true),
        26 => |it| printf(it, None, true),
        27 => |it| on_string(it, libc::remove),
        28 => rename,
        29 => |it| on_string(it, libc::system),
        0x8000 => test_increment,
        0x8001 => return silent(test_steps),
        0x8002 => |it| it.receive_bytes().and_then(|runs| it.send_bytes(&runs)),
        _ => return None,
    };
    Some((answering, Ending::Answer))
}

/// Whether a kernel that has sent this request is sure to be still running.
pub fn is_answered(opcode: u32) -> bool {
    handler(opcode).is_some_and(|(_, ending)| ending == Ending::Answer)
}

pub fn serve(exchange: &mut Exchange<'_>) {
    let result = exchange.check_lanes().and_then(|()| dispatch(exchange));
    if let Err(Broken::Abandoned) = result {
        exchange.report(format_args!("was left unfinished by its kernel"));
    }
}

fn dispatch(exchange: &mut Exchange<'_>) -> Result<()> {
    let (callbacks, opcode) = (&exchange.endpoint.callbacks, exchange.header.opcode);
    for callback in (0..).map_while(|index| callbacks.get(index)) {
        match exchange.offer(callback) {
            CALLBACK_DECLINED => continue,
            CALLBACK_SERVED => {}
            status => exchange.report(format_args!("made its callback fail with {status:#x}")),
        }
        return Ok(());
    }
    let Some((handler, _)) = handler(opcode) else {
        // Scripts match the first sentence.
        report(format_args!(
            "Unhandled or invalid RPC opcode! It is {opcode:#x}."
        ));
        return Ok(());
    };
    handler(exchange)
}

/// An `int` as kernels read it.
fn int(value: c_int) -> u64 {
    i64::from(value) as u64
}

/// `None`, after telling the user, if the handle stands for no open file.
fn file(exchange: &Exchange<'_>, handle: u64) -> Option<File> {
    let file = File::from_handle(handle);
    if file.is_none() {
        exchange.report(format_args!(
            "names the file {handle:#x}, which is not open"
        ));
    }
    file
}

/// Each lane's file: the `standard` stream, or else one that it sends first.
fn handles(exchange: &mut Exchange<'_>, standard: Option<u64>) -> Result<Vec<u64>> {
    match standard {
        Some(handle) => Ok(vec![
            handle;
            exchange.header.lane_mask.count_ones() as usize
        ]),
        None => Ok(exchange.receive()?.iter().map(|words| words[0]).collect()),
    }
}

/// Answers each lane's packet with one word.
fn respond(
    exchange: &mut Exchange<'_>,
    work: impl Fn(&Exchange<'_>, &Packet) -> u64,
) -> Result<()> {
    let requests = exchange.receive()?;
    let results: Vec<_> = requests.iter().map(|words| work(exchange, words)).collect();
    exchange.answer(results)
}

/// For a request of one packet, whose word at `index` is a file.
fn on_file(
    exchange: &mut Exchange<'_>,
    index: usize,
    work: fn(File, &Packet) -> i64,
) -> Result<()> {
    respond(exchange, |exchange, words| {
        file(exchange, words[index]).map_or(FAILURE, |file| work(file, words) as u64)
    })
}

fn flush(exchange: &mut Exchange<'_>) -> Result<()> {
    respond(exchange, |exchange, words| match words[0] {
        0 => int(files::flush_all()),
        handle => file(exchange, handle).map_or(FAILURE, |file| int(file.call(libc::fflush))),
    })
}

fn write(exchange: &mut Exchange<'_>, standard: Option<u64>, ending: &[u8]) -> Result<()> {
    let (handles, runs) = (handles(exchange, standard)?, exchange.receive_bytes()?);
    let write = |(handle, mut bytes): (u64, Vec<u8>)| {
        bytes.extend(ending);
        file(exchange, handle).map_or(0, |file| file.write(&bytes) as u64)
    };
    let counts: Vec<_> = handles.into_iter().zip(runs).map(write).collect();
    exchange.answer(counts)
}

/// Receives a size and a file from each lane, and sends back what `read` gets from it.
fn send_from_files(
    exchange: &mut Exchange<'_>,
    read: fn(File, u64) -> Vec<u8>,
) -> Result<Vec<Vec<u8>>> {
    let mut runs = Vec::new();
    for [size, handle, ..] in exchange.receive()? {
        let file = file(exchange, handle).filter(|_| exchange.reserve(size));
        runs.push(file.map_or_else(Vec::new, |file| read(file, size)));
    }
    exchange.send_bytes(&runs).map(|()| runs)
}

fn read(exchange: &mut Exchange<'_>) -> Result<()> {
    let runs = send_from_files(exchange, |file, size| file.read(size as usize))?;
    exchange.answer(runs.iter().map(|run| run.len() as u64))
}

fn read_line(exchange: &mut Exchange<'_>) -> Result<()> {
    send_from_files(exchange, |file, size| file.read_line(size as c_int)).map(drop)
}

fn open(exchange: &mut Exchange<'_>) -> Result<()> {
    let (paths, modes) = (exchange.receive_bytes()?, exchange.receive()?);
    let open = |(path, mode): (&Vec<u8>, &Packet)| File::open(path, bytemuck::cast_slice(mode));
    exchange.answer(paths.iter().zip(&modes).map(open))
}

/// For the C functions that take one string.
fn on_string(
    exchange: &mut Exchange<'_>,
    function: unsafe extern "C" fn(*const libc::c_char) -> c_int,
) -> Result<()> {
    let runs = exchange.receive_bytes()?;
    // SAFETY: it is a C string.
    exchange.answer(
        runs.iter()
            .map(|run| int(unsafe { function(c_string(run).as_ptr()) })),
    )
}

fn rename(exchange: &mut Exchange<'_>) -> Result<()> {
    let (old, new) = (exchange.receive_bytes()?, exchange.receive_bytes()?);
    // SAFETY: both are C strings.
    let rename = |(old, new): (&Vec<u8>, &Vec<u8>)| unsafe {
        int(libc::rename(c_string(old).as_ptr(), c_string(new).as_ptr()))
    };
    exchange.answer(old.iter().zip(&new).map(rename))
}

fn printf(exchange: &mut Exchange<'_>, standard: Option<u64>, is_packed: bool) -> Result<()> {
    let handles = handles(exchange, standard)?;
    let texts: Vec<_> = exchange
        .receive_bytes()?
        .iter()
        .map(|run| c_string(run))
        .collect();
    let formats: Vec<_> = texts
        .iter()
        .map(|text| Format::new(text, is_packed))
        .collect();
    exchange.answer(formats.iter().map(|format| format.argument_bytes() as u64))?;
    let arguments = exchange.receive_bytes()?;

    // Strings lie in device memory. Each lane is asked for its next, until none has one left.
    let lanes = || formats.iter().zip(&arguments);
    let addresses: Vec<_> = lanes()
        .map(|(format, bytes)| format.string_addresses(bytes))
        .collect();
    let mut strings: Vec<Vec<CString>> = vec![Vec::new(); formats.len()];
    for round in 0..addresses.iter().map(Vec::len).max().unwrap_or(0) {
        let wanted = addresses
            .iter()
            .map(|it| it.get(round).copied().unwrap_or(0));
        exchange.send(wanted.map(|address| packet_of(&[0, address])))?;
        for (strings, run) in strings.iter_mut().zip(exchange.receive_bytes()?) {
            strings.push(c_string(&run));
        }
    }

    let print =
        |(((format, arguments), strings), handle): (((&Format<'_>, &Vec<u8>), Vec<_>), _)| {
            let file = file(exchange, handle)?;
            let text = format.render(arguments, &strings, MAX_REQUEST_BYTES as usize);
            let text = text
                .map_err(|problem| exchange.report(format_args!("{problem}")))
                .ok()?;
            (file.write(&text) == text.len()).then_some(text.len() as u64)
        };
    let results: Vec<_> = lanes().zip(strings).zip(handles).map(print).collect();
    exchange.answer(results.into_iter().map(|count| count.unwrap_or(FAILURE)))
}

fn allocate(exchange: &mut Exchange<'_>) -> Result<()> {
    respond(exchange, |exchange, words| {
        exchange
            .endpoint
            .heap
            .allocate(words[0] as usize)
            .unwrap_or(0) as u64
    })
}

fn free(exchange: &mut Exchange<'_>) -> Result<()> {
    for [address, ..] in exchange.receive()? {
        if address != 0 && !exchange.endpoint.heap.free(address as usize) {
            exchange.report(format_args!("frees {address:#x}, which is not allocated"));
        }
    }
    Ok(())
}

/// Whether the process has code at this address. The dynamic loader is not asked, since a
/// constructor that waits for the kernel holds its lock.
fn is_code(address: u64) -> bool {
    static LAST_FOUND: AtomicU64 = AtomicU64::new(u64::MAX);
    let holds_it = |line: &[u8]| {
        let mut fields = line.split(|byte| b"- ".contains(byte));
        let mut bound = || u64::from_str_radix(str::from_utf8(fields.next()?).ok()?, 16).ok();
        let range = bound()?..bound()?;
        let permissions = line.split(|&byte| byte == b' ').nth(1)?;
        Some(range.contains(&address) && permissions.contains(&b'x'))
    };
    let is_listed = || match fs::read("/proc/self/maps") {
        Ok(maps) => maps
            .split(|&byte| byte == b'\n')
            .any(|line| holds_it(line) == Some(true)),
        Err(_) => true,
    };
    let is_code =
        claimed(address).is_mapped() && (LAST_FOUND.load(Relaxed) == address || is_listed());
    if is_code {
        LAST_FOUND.store(address, Relaxed);
    }
    is_code
}

fn host_call(exchange: &mut Exchange<'_>) -> Result<()> {
    let (mut runs, functions) = (exchange.receive_bytes()?, exchange.receive()?);
    let call = |(bytes, &[function, ..]): (&mut Vec<u8>, &Packet)| {
        if !is_code(function) {
            exchange.report(format_args!(
                "calls {function:#x}, which is no host function"
            ));
            return FAILURE;
        }
        // SAFETY: it is code, and the kernel, which the program vouches for, says what type it has.
        unsafe {
            let function: unsafe extern "C" fn(*mut c_void) -> u64 =
                mem::transmute(claimed(function).as_ptr());
            function(bytes.as_mut_ptr().cast())
        }
    };
    let results: Vec<_> = runs.iter_mut().zip(&functions).map(call).collect();
    exchange.answer(results)
}

/// The steps that `exit` and `abort` share. Returns the status.
fn prepare_to_end(exchange: &mut Exchange<'_>) -> Result<c_int> {
    respond(exchange, |_, _| 0)?;
    let status = exchange.receive()?[0][0] as c_int;
    files::flush_output();
    observe::publish(&Event::Flush);
    Ok(status)
}

fn exit(exchange: &mut Exchange<'_>) -> Result<()> {
    unsafe extern "C" {
        safe fn quick_exit(status: c_int) -> !;
    }
    // The handlers of `exit` would wait for kernels that wait for this thread.
    quick_exit(prepare_to_end(exchange)?)
}

fn abort(exchange: &mut Exchange<'_>) -> Result<()> {
    prepare_to_end(exchange)?;
    std::process::abort()
}

/// GPU libc tests the protocol with this and the next.
fn test_increment(exchange: &mut Exchange<'_>) -> Result<()> {
    respond(exchange, |_, words| words[0].wrapping_add(1))
}

fn test_steps(exchange: &mut Exchange<'_>) -> Result<()> {
    let ends_with_receive = exchange.receive()?[0][0] != 0;
    let mut counts = Vec::new();
    for is_receive in [
        true,
        false,
        true,
        false,
        true,
        true,
        false,
        false,
        ends_with_receive,
    ] {
        if is_receive {
            counts = exchange.receive()?.iter().map(|words| words[0]).collect();
        } else {
            counts
                .iter_mut()
                .for_each(|count| *count = count.wrapping_add(1));
            exchange.answer(counts.clone())?;
        }
    }
    Ok(())
}
