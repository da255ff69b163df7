//! A thread's rounding and its treatment of tiny numbers. A grid's results must not depend on
//! which thread runs a group.

#[derive(Clone, Copy)]
pub struct FloatMode(#[cfg(target_arch = "x86_64")] u32);

#[cfg(target_arch = "x86_64")]
impl FloatMode {
    pub fn current() -> Self {
        let mut bits = 0;
        // SAFETY: it writes four bytes there, and changes nothing else.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        Self(bits)
    }

    /// Only for a thread on which the library itself computes nothing with floats.
    pub fn adopt(self) {
        // SAFETY: the bits came from the register, and only kernels will see their effect.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack)) };
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl FloatMode {
    pub fn current() -> Self {
        Self()
    }

    pub fn adopt(self) {}
}
