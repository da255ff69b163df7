//! The ways for a process to go without its exit handlers. The trace is written first.

use std::arch::naked_asm;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::abi::Departure;
use crate::listeners;
use crate::next::Next;

/// The child of a `vfork` shares this, and must leave its parent's trace alone.
static PROCESS: AtomicU32 = AtomicU32::new(0);

extern "C" fn note_process() {
    PROCESS.store(std::process::id(), Relaxed);
}

pub fn prepare() {
    note_process();
    // SAFETY: this library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(note_process)) };
    // Now, since a signal handler cannot ask the dynamic loader.
    FUNCTIONS.iter().for_each(|(next, _)| _ = next.find(&[]));
}

/// Returns the function to go on to.
extern "C" fn before(index: usize) -> usize {
    let (next, departure) = &FUNCTIONS[index];
    if PROCESS.load(Relaxed) == std::process::id() {
        listeners().for_each(|listener| (listener.leaves)(*departure));
    }
    next.find(&[])
}

/// Some take any number of arguments, so each keeps the registers and the stack as they are.
macro_rules! stand_in_front_of {
    ($($index:literal $name:ident $text:literal $departure:ident;)*) => {
        static FUNCTIONS: [(Next, Departure); [$($index),*].len()] = [$((Next::new($text), Departure::$departure)),*];
        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                // Seven words leave the stack aligned for the call.
                naked_asm!(
                    "push rax", "push rdi", "push rsi", "push rdx", "push rcx", "push r8", "push r9",
                    "mov edi, {index}",
                    "call {before}",
                    "mov r11, rax",
                    "pop r9", "pop r8", "pop rcx", "pop rdx", "pop rsi", "pop rdi", "pop rax",
                    "jmp r11",
                    index = const $index,
                    before = sym before,
                )
            }
        )*
    };
}

// The C library's own calls among these do not come through here.
stand_in_front_of! {
    0 abort c"abort" Abort;
    1 __assert_fail c"__assert_fail" Abort;
    2 _exit c"_exit" Exit;
    3 _Exit c"_Exit" Exit;
    4 quick_exit c"quick_exit" Exit;
    5 execl c"execl" Exec;
    6 execle c"execle" Exec;
    7 execlp c"execlp" Exec;
    8 execv c"execv" Exec;
    9 execve c"execve" Exec;
    10 execvp c"execvp" Exec;
    11 execvpe c"execvpe" Exec;
    12 fexecve c"fexecve" Exec;
}
