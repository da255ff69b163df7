use super::*;
use crate::ErrorKind;

/// Too large for the cache.
const LARGE: usize = 1 << 20;

impl Rig {
    fn blocks(&self) -> usize {
        self.script().blocks.len()
    }
}

#[test]
fn a_block_outlasts_the_work_enqueued_during_its_life_and_no_other() {
    let rig = Rig::new();
    let block = rig.allocate(LARGE);
    let queue = rig.busy_queue("during");
    let during = queue.event();
    free(block).unwrap();
    rig.launch(&queue, "after");
    assert_eq!(rig.blocks(), 1);
    rig.allow(1);
    during.sync().unwrap();
    eventually(|| rig.blocks() == 0);
}

#[test]
fn work_from_before_an_allocation_does_not_hold_it() {
    let rig = Rig::new();
    let _queue = rig.busy_queue("before");
    free(rig.allocate(LARGE)).unwrap();
    assert_eq!(rig.blocks(), 0);
}

#[test]
fn a_block_waits_for_every_queue() {
    let rig = Rig::new();
    let block = rig.allocate(LARGE);
    let queues = ["a", "b", "c"].map(|name| rig.busy_queue(name));
    free(block).unwrap();
    rig.allow(2);
    assert_eq!(queues.iter().filter(|it| it.is_idle().unwrap()).count(), 2);
    assert_eq!(rig.blocks(), 1);
    rig.allow(1);
    queues.iter().for_each(|queue| queue.sync().unwrap());
    assert_eq!(rig.blocks(), 0);
}

#[test]
fn a_block_comes_back_though_nobody_waits() {
    let rig = Rig::new();
    let block = rig.allocate(LARGE);
    let _queue = rig.busy_queue("a");
    free(block).unwrap();
    rig.allow(1);
    eventually(|| rig.blocks() == 0);
}

#[test]
fn a_host_function_holds_only_memory_that_it_can_touch() {
    let rig = Rig::new();
    let blocks = [MemoryKind::Device, MemoryKind::Host]
        .map(|kind| rig.device.allocate(kind, LARGE, 1).unwrap());
    let _gate = gate(&rig.queue());
    free(blocks[0]).unwrap();
    assert_eq!(rig.blocks(), 1);
    free(blocks[1]).unwrap();
    assert_eq!(rig.blocks(), 1);
}

#[test]
fn a_copy_in_a_backlog_holds_the_blocks_that_it_names() {
    let rig = Rig::new();
    let ([named, unnamed], queue, mut result) =
        ([LARGE; 2].map(|it| rig.allocate(it)), rig.queue(), [0]);
    rig.upload(None, named, &[7]);
    let gate = gate(&queue);
    rig.download(Some(&queue), &raw mut result, named);
    for block in [named, unnamed] {
        free(block).unwrap();
    }
    assert_eq!(rig.blocks(), 1);
    drop(gate);
    queue.sync().unwrap();
    assert_eq!(result, [7]);
    eventually(|| rig.blocks() == 0);
}

#[test]
fn a_kernel_in_a_backlog_holds_any_block() {
    let rig = Rig::new();
    let (block, queue) = (rig.allocate(LARGE), rig.queue());
    let _gate = gate(&queue);
    rig.launch(&queue, "a");
    free(block).unwrap();
    assert_eq!(rig.blocks(), 1);
}

#[test]
fn an_allocation_waits_for_freed_blocks_before_it_fails() {
    const MOST: usize = fake::MEMORY_BYTES / 4 * 3;
    let rig = Rig::new();
    let block = rig.allocate(MOST);
    let error = rig
        .device
        .allocate(MemoryKind::Device, MOST, 1)
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfResources);
    let _queue = rig.busy_queue("a");
    free(block).unwrap();
    let fake = Arc::clone(&rig.fake);
    std::thread::spawn(move || {
        std::thread::sleep(A_MOMENT);
        fake.script().budget = 1;
    });
    rig.allocate(MOST);
    assert_eq!((rig.blocks(), rig.finished()), (1, "a".into()));
}

#[test]
fn a_small_block_is_reused_but_gives_way_to_a_large_one() {
    let rig = Rig::new();
    let small = rig.allocate(100);
    free(small).unwrap();
    assert!(free(small).is_err());
    assert_eq!(rig.allocate(100), small);
    free(small).unwrap();
    rig.allocate(fake::MEMORY_BYTES - 256);
    assert_eq!(rig.blocks(), 1);
}

#[test]
fn a_program_is_unloaded_after_its_kernels() {
    let rig = Rig::new();
    // SAFETY: a fake image runs nothing.
    let program = unsafe { Program::load(&rig.device, b"another") }.unwrap();
    let queue = rig.busy_queue("a");
    launch(&program.kernel("its").unwrap(), &queue).unwrap();
    drop(program);
    assert_eq!(rig.finished(), "");
    rig.allow(2);
    queue.sync().unwrap();
    assert_eq!(rig.finished(), "a its unload");
}

#[test]
fn a_large_block_is_reused_by_a_request_that_is_not_much_smaller() {
    let rig = Rig::new();
    rig.device.limit_cached_blocks(2 * LARGE);
    let block = rig.allocate(LARGE);
    free(block).unwrap();
    assert_ne!(rig.allocate(LARGE / 2), block);
    assert_eq!(rig.allocate(LARGE - 4096), block);
}
