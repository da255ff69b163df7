//! The ranges that the program has open, whichever interface it marks them with.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::abi::{Listener, Mark};
use crate::listeners;

/// Marks that are kept for a runtime that has not started yet.
const MAX_EARLY: usize = 4096;
/// More open ranges than this are not followed.
const MAX_OPEN: usize = 1 << 20;

/// The thread and the domain of a stack of ranges. Those that are ended by id have zeros.
type Stack = (u32, usize);

#[derive(Clone)]
struct Event {
    phase: u8,
    thread: u32,
    id: u64,
    time: u64,
    name: String,
}

pub struct Ranges {
    /// By id, each with the id that the real library has given it.
    open: BTreeMap<(Stack, u64), (Event, usize)>,
    early: Vec<Event>,
    last_id: u64,
    /// The strings that NVTX has registered, by handle.
    pub strings: BTreeMap<usize, String>,
}

pub fn lock() -> MutexGuard<'static, Ranges> {
    static RANGES: Mutex<Ranges> = Mutex::new(Ranges {
        open: BTreeMap::new(),
        early: Vec::new(),
        last_id: 0,
        strings: BTreeMap::new(),
    });
    RANGES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn prepare_for_fork() {
    thread_local! {
        static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, Ranges>>>> = const { Cell::new(None) };
    }
    extern "C" fn before() {
        HELD.set(Some(ManuallyDrop::new(lock())));
    }
    extern "C" fn after() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    // SAFETY: this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}

/// # Safety
/// It is null or a C string.
pub unsafe fn text(name: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    name.unwrap_or_default().to_string_lossy().into_owned()
}

fn thread() -> u32 {
    thread_local! {
        // SAFETY: it has no preconditions.
        static ID: u32 = unsafe { libc::gettid() } as u32;
    }
    ID.with(|&id| id)
}

impl Event {
    fn now(phase: u8, id: u64, name: String) -> Self {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: `time` is writable.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
        let time = time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
        Self {
            phase,
            thread: thread(),
            id,
            time,
            name,
        }
    }

    fn tell(&self, listener: &Listener, is_copy: bool) {
        let mark = Mark {
            phase: self.phase,
            is_copy,
            thread: self.thread,
            id: self.id,
            time: self.time,
            name: self.name.as_ptr(),
            name_bytes: self.name.len(),
        };
        // SAFETY: the name is UTF-8, and lasts for the call.
        unsafe { (listener.marks)(&mark) };
    }

    /// The listeners are called without the lock, since they take their own in a fork too.
    fn announce(self, mut ranges: MutexGuard<'_, Ranges>) {
        let count = listeners().count();
        if count == 0 && ranges.early.len() < MAX_EARLY {
            return ranges.early.push(self);
        }
        drop(ranges);
        (listeners().take(count).enumerate()).for_each(|(index, it)| self.tell(it, index > 0));
    }
}

/// Tells a new listener what it has missed. `add` returns its place among the listeners.
pub fn introduce(listener: &Listener, add: impl FnOnce() -> Option<usize>) {
    let mut ranges = lock();
    let Some(index) = add() else {
        return;
    };
    let mut missed = std::mem::take(&mut ranges.early);
    let latest = missed.iter().map(|it| it.id).max().unwrap_or(0);
    let open = ranges.open.values().map(|(event, _)| event);
    missed.extend(open.filter(|it| it.id > latest).cloned());
    drop(ranges);
    missed.iter().for_each(|it| it.tell(listener, index > 0));
}

pub fn mark(name: String) {
    Event::now(b'i', 0, name).announce(lock());
}

fn begin(stack: Stack, name: String, real_id: usize) -> u64 {
    let mut ranges = lock();
    if ranges.open.len() >= MAX_OPEN {
        return 0;
    }
    ranges.last_id += 1;
    let event = Event::now(b'b', ranges.last_id, name);
    let id = event.id;
    ranges.open.insert((stack, id), (event.clone(), real_id));
    event.announce(ranges);
    id
}

fn end(stack: Stack, id: u64) -> Option<usize> {
    let mut ranges = lock();
    let (begun, real_id) = ranges.open.remove(&(stack, id))?;
    Event::now(b'e', id, begun.name).announce(ranges);
    Some(real_id)
}

/// Returns the id for the program.
pub fn start(name: String, real_id: usize) -> u64 {
    begin((0, 0), name, real_id)
}

/// Returns the real library's id.
pub fn stop(id: u64) -> Option<usize> {
    end((0, 0), id)
}

fn depth(stack: Stack) -> i32 {
    /// Deeper stacks all count as this deep, so that a range costs the same among many.
    const MAX_DEPTH: usize = 1000;
    let ranges = lock();
    ranges
        .open
        .range((stack, 0)..=(stack, u64::MAX))
        .take(MAX_DEPTH)
        .count() as i32
}

/// Returns the range's level, counted from 0.
pub fn push(domain: usize, name: String) -> i32 {
    let (stack, level) = ((thread(), domain), depth((thread(), domain)));
    begin(stack, name, 0);
    level
}

/// Likewise, or -1 if there is none.
pub fn pop(domain: usize) -> i32 {
    let stack = (thread(), domain);
    let top = (lock()
        .open
        .range((stack, 0)..=(stack, u64::MAX))
        .next_back())
    .map(|(key, _)| key.1);
    top.and_then(|id| end(stack, id))
        .map_or(-1, |_| depth(stack))
}
