//! Calls a host function that takes any number of pointer-sized parameters.

/// How many go in registers.
const IN_REGISTERS: usize = 6;

/// # Safety
/// `function` takes at most that many such parameters.
#[inline]
pub unsafe fn with_words(function: usize, words: &[usize]) {
    let padded: [usize; IN_REGISTERS] = std::array::from_fn(|at| *words.get(at).unwrap_or(&0));
    let words = if words.len() < IN_REGISTERS {
        &padded
    } else {
        words
    };
    // SAFETY: the caller's promise.
    unsafe { call(function, words.as_ptr(), words.len()) }
}

/// # Safety
/// `function` takes at most `count` such parameters, `count` is at least [`IN_REGISTERS`], and
/// `values` has that many.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn call(function: usize, values: *const usize, count: usize) {
    std::arch::naked_asm!(
        // A frame, so that debuggers can see past the pushes.
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rax, rdi",
        "mov r10, rsi",
        // The stack must be 16-byte aligned at the call.
        "test dl, 1",
        "jz 3f",
        "push 0",
        "jmp 3f",
        "2:",
        "dec rdx",
        "push qword ptr [r10 + 8 * rdx]",
        "3:",
        "cmp rdx, 6",
        "ja 2b",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        "call rax",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

#[cfg(test)]
mod tests {
    use super::call;

    type Out = *mut [usize; 8];

    unsafe extern "C" fn record(
        out: Out,
        a: usize,
        b: usize,
        c: usize,
        d: usize,
        e: usize,
        f: usize,
        g: usize,
    ) {
        let aligned = std::hint::black_box(0u128);
        // SAFETY: the test passes its array.
        unsafe {
            *out = [
                a,
                b,
                c,
                d,
                e,
                f,
                g,
                std::hint::black_box(&raw const aligned).addr() % 16,
            ]
        };
    }

    #[test]
    fn parameters_arrive_in_order_on_an_aligned_stack() {
        for count in [8, 9] {
            let mut seen = [9usize; 8];
            let values = [(&raw mut seen).expose_provenance(), 1, 2, 3, 4, 5, 6, 7, 8];
            // SAFETY: it takes eight, and there are nine.
            unsafe { call(record as *const () as usize, values.as_ptr(), count) };
            assert_eq!(seen, [1, 2, 3, 4, 5, 6, 7, 0]);
        }
    }
}
