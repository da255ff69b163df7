use std::thread;

use super::*;
use crate::backend::MAX_UPLOAD_BYTES;

fn eager() -> Rig {
    Rig::with(|it| it.uses_pageable_memory_at_once = true)
}

impl Rig {
    /// Uploads 1 behind a host function, and changes the source to 2 before that returns.
    fn upload_behind_a_host_function(&self, size: usize) -> u8 {
        let (block, queue, mut source) = (self.allocate(size), self.queue(), vec![1; size]);
        let gate = gate(&queue);
        self.upload(Some(&queue), block, &raw const *source);
        source.fill(2);
        drop(gate);
        queue.sync().unwrap();
        self.first_byte(block)
    }

    /// Whether a download behind a kernel has finished when the call returns.
    fn download_is_done_on_return(&self, size: usize) -> bool {
        let (block, mut target) = (self.allocate(size), vec![0; size]);
        self.upload(None, block, &[7]);
        let (queue, fake) = (self.busy_queue("a"), &self.fake);
        let (returned, has_returned) = mpsc::channel();
        let is_done = thread::scope(|scope| {
            scope.spawn(move || {
                has_returned.recv_timeout(A_MOMENT * 10).ok();
                fake.script().budget = usize::MAX;
            });
            self.download(Some(&queue), &raw mut *target, block);
            let is_done = self.finished().ends_with("a copy");
            returned.send(()).ok();
            is_done
        });
        queue.sync().unwrap();
        assert_eq!(target[0], 7);
        is_done
    }
}

#[test]
fn a_small_pageable_source_is_read_at_once_behind_a_kernel() {
    let rig = Rig::new();
    let (block, queue, mut source) = (rig.allocate(1), rig.busy_queue("a"), [1]);
    rig.upload(Some(&queue), block, &raw const source);
    std::hint::black_box(&mut source).fill(2);
    assert_eq!(rig.accepted(), "a upload");
    rig.allow(2);
    assert_eq!(rig.first_byte(block), 1);
}

#[test]
fn behind_a_host_function_a_source_is_read_in_turn() {
    let rig = Rig::new();
    assert_eq!(
        [1, MAX_UPLOAD_BYTES].map(|it| rig.upload_behind_a_host_function(it)),
        [2, 2]
    );
}

#[test]
fn an_eager_device_reads_it_at_once_even_there() {
    let rig = eager();
    assert_eq!(
        [1, MAX_UPLOAD_BYTES].map(|it| rig.upload_behind_a_host_function(it)),
        [1, 1]
    );
}

#[test]
fn an_eager_device_still_reads_what_a_pending_download_writes() {
    let rig = eager();
    let ([from, to], queue, mut relay) = ([1; 2].map(|it| rig.allocate(it)), rig.queue(), [0]);
    rig.upload(None, from, &[7]);
    let gate = gate(&queue);
    rig.download(Some(&queue), &raw mut relay, from);
    rig.upload(Some(&queue), to, &raw const relay);
    drop(gate);
    queue.sync().unwrap();
    assert_eq!(rig.first_byte(to), 7);
}

#[test]
fn only_a_large_pageable_download_makes_its_caller_wait() {
    let rig = Rig::new();
    assert_eq!(
        [1, MAX_UPLOAD_BYTES].map(|it| rig.download_is_done_on_return(it)),
        [false, true]
    );
}

#[test]
fn on_an_eager_device_every_pageable_download_does() {
    assert!(eager().download_is_done_on_return(1));
}

#[test]
fn pinned_memory_is_copied_by_the_device_in_turn() {
    let rig = Rig::new();
    let (block, queue) = (rig.allocate(1), rig.busy_queue("a"));
    let pinned = rig.device.allocate(MemoryKind::Host, 1, 1).unwrap();
    rig.upload(
        Some(&queue),
        block,
        std::ptr::slice_from_raw_parts(pinned.as_ptr().cast(), 1),
    );
    assert_eq!(rig.accepted(), "a copy");
}

#[test]
fn devices_that_cannot_reach_each_other_copy_through_the_host() {
    let rig = Rig::new();
    let (other, queue) = (Rig::beside(|_| {}), rig.queue());
    let (to, from) = (rig.allocate(1), other.allocate(1));
    other.upload(None, from, &[7]);
    // SAFETY: both are allocations of that size.
    unsafe { copy(Some(&queue), to, &rig.device, from, &other.device, 1) }.unwrap();
    queue.sync().unwrap();
    assert_eq!((rig.accepted(), rig.first_byte(to)), ("".into(), 7));
}

#[test]
fn a_fill_doubles_its_seed_on_the_device() {
    const SIZE: usize = 3 * 2000;
    let rig = Rig::new();
    let (block, queue, mut result) = (rig.allocate(SIZE), rig.queue(), [0; SIZE]);
    // SAFETY: the block has that size.
    unsafe { fill(Some(&queue), block, &[1, 2, 3], SIZE) }.unwrap();
    queue.sync().unwrap();
    rig.download(None, &raw mut result, block);
    assert_eq!(rig.accepted(), "upload copy copy");
    assert_eq!(result[..], [1, 2, 3].repeat(2000));
}
