//! Serves `api/extension.ron`.

use super::handle::Handle;
use super::objects::Queue;
use crate::Result;

pub fn lend_stream(queue: Handle<Queue>, borrower: impl FnOnce(usize)) -> Result<()> {
    queue.get()?.inner.lend_for(borrower)
}
