//! What buffers hold, and the sizes that they refuse.

use std::ops::Range;

use offload::ErrorKind::{InvalidSize, OutOfResources, Unsupported};
use offload::{Buffer, Device, MemoryKind, Queue, Result};

use crate::{assert_refused, device, queue};

const KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Host, MemoryKind::Managed];

#[test]
fn reused_memory_starts_as_zeroes() -> Result<()> {
    let queue = queue();
    for kind in KINDS.into_iter().cycle().take(12) {
        let mut buffer = Buffer::<u8>::zeroed_in(queue.device(), kind, 5001)?;
        assert!(buffer.to_vec()? == [0; 5001], "{buffer:?}");
        queue.fill(&mut buffer, 0xAB)?;
        queue.sync()?;
    }
    Ok(())
}

#[test]
fn copies_reach_every_kind_of_memory_on_every_device() -> Result<()> {
    let queue = queue();
    // Copies of 1 MiB or more take other paths.
    for len in [3, 300_000] {
        let values = Vec::from_iter(1..=len as u32);
        let source = Buffer::from_slice(&device(), &values)?;
        for (other, kind) in Device::all().iter().flat_map(|d| KINDS.map(|k| (d, k))) {
            let mut there = Buffer::zeroed_in(other, kind, len)?;
            let mut back = Buffer::zeroed(&device(), len)?;
            queue.copy(&mut there, &source)?;
            Queue::new(other)?.fill_range(&mut there, 1..2, 0)?;
            queue.copy(&mut back, &there)?;
            let back = back.to_vec()?;
            assert!(back[..2] == [1, 0] && back[2..] == values[2..], "{there:?}");
        }
    }
    Ok(())
}

#[test]
fn elements_keep_their_size_and_alignment() -> Result<()> {
    #[derive(Clone, Copy)]
    #[repr(C, align(4096))]
    struct Page([u8; 4096]);
    // SAFETY: it is nothing but bytes.
    unsafe impl bytemuck::Zeroable for Page {}
    // SAFETY: likewise.
    unsafe impl bytemuck::Pod for Page {}

    let queue = queue();
    let mut pages = Buffer::<Page>::zeroed_in(&device(), MemoryKind::Host, 2)?;
    assert!(pages.as_ptr().is_aligned());
    queue.fill_range(&mut pages, 1..2, Page([7; 4096]))?;
    assert!(matches!(pages.as_slice()?, [a, b] if a.0 == [0; 4096] && b.0 == [7; 4096]));
    assert!(Buffer::<Page>::zeroed(&device(), 0)?.as_ptr().is_aligned());

    let mut triples = Buffer::zeroed(&device(), 3)?;
    queue.fill_range(&mut triples, 1..3, [1_u8, 2, 3])?;
    assert_eq!(triples.to_vec()?, [[0; 3], [1, 2, 3], [1, 2, 3]]);
    Ok(())
}

#[test]
fn buffers_without_bytes_work_like_any_other() -> Result<()> {
    let queue = queue();
    let mut empty = Buffer::<u64>::zeroed_in(&device(), MemoryKind::Host, 0)?;
    queue.fill(&mut empty, 1)?;
    queue.copy(&mut empty, &Buffer::from_slice(&device(), &[])?)?;
    assert!(empty.is_empty() && empty.to_vec()?.is_empty() && empty.as_mut_slice()?.is_empty());
    assert_refused(empty.write(0, &[1]), InvalidSize, "a buffer of 0");

    let mut units = Buffer::<()>::zeroed_in(&device(), MemoryKind::Host, usize::MAX)?;
    queue.fill(&mut units, ())?;
    queue.copy_range(&mut units, 9, &Buffer::from_slice(&device(), &[()])?, 0..1)?;
    assert_eq!(units.as_slice()?.len(), usize::MAX);
    assert_eq!(units.to_vec()?.len(), usize::MAX);
    assert_refused(units.write(usize::MAX, &[()]), InvalidSize, "past the end");
    queue.sync()
}

#[test]
fn sizes_that_overflow_are_refused() {
    // The first wraps round to 8 bytes.
    for len in [(1 << 61) + 1, usize::MAX, 1 << 59, 1 << 45] {
        assert_refused(Buffer::<u64>::zeroed(&device(), len), OutOfResources, "");
    }
}

#[test]
fn ranges_outside_a_buffer_are_refused_and_change_nothing() -> Result<()> {
    let queue = queue();
    let mut buffer = Buffer::from_slice(&device(), &[1_u32, 2, 3, 4])?;
    let short = Buffer::zeroed(&device(), 2)?;
    // Four times the last one wraps round to 0.
    for start in [3, 5, usize::MAX, 1 << 62] {
        for result in [
            buffer.read(start, &mut [0; 2]),
            buffer.write(start, &[0; 2]),
            queue.copy_range(&mut buffer, start, &short, 0..2),
            queue.copy_range(&mut buffer, 0, &short, start..start),
            queue.fill_range(&mut buffer, 0..start.max(5), 0),
        ] {
            assert_refused(result, InvalidSize, "past the end");
        }
    }
    let reversed = queue.fill_range(&mut buffer, Range { start: 2, end: 1 }, 0);
    assert_refused(reversed, InvalidSize, "ends before it starts");
    let unequal = queue.copy(&mut buffer, &short);
    assert_refused(unequal, InvalidSize, "2 elements to one of 4");
    assert_refused(buffer.as_slice(), Unsupported, "device memory");
    assert_refused(buffer.as_mut_slice(), Unsupported, "device memory");
    assert_eq!(buffer.to_vec()?, [1, 2, 3, 4]);
    queue.sync()
}
