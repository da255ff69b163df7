//! Asks the driver again and again, for a moment.

use super::context::Context;
use crate::Result;

const QUERIES: usize = 32;

#[inline]
pub fn spin(context: &Context, is_over: impl Fn() -> Result<bool>) {
    if context.check().is_ok() {
        (0..QUERIES).all(|_| matches!(is_over(), Ok(false)));
    }
}
