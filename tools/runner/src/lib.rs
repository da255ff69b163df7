//! What running the tests takes, wherever they were built.

pub mod cases;
pub mod layout;
pub mod process;
pub mod steps;

/// With these in its environment, a process fails if it breaks a rule of a simulated driver, or
/// leaks anything of it.
pub const STRICT: [(&str, &str); 2] = [("HSA_SIM_STRICT", "1"), ("CUDA_SIM_STRICT", "1")];
