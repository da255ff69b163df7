//! Programs, launches and variables.

use offload::ErrorKind::{
    InvalidArgument, InvalidBinary, InvalidDevice, InvalidSize, NotFound, Unsupported,
};
use offload::{Buffer, Device, Grid, MemoryKind, Program, Queue, Result, Uses};

use crate::{Gate, ONE_THREAD, assert_refused, device, program, queue};

#[test]
fn sixteen_arguments_of_mixed_sizes_arrive() -> Result<()> {
    let (kernel, mut out) = (program().kernel("sixteen")?, Buffer::zeroed(&device(), 15)?);
    let arguments = (
        -1_i8, 2.0, 3_u16, 4.0_f32, -5_i64, 6_u8, 7, 8, 9, 10, 11, 12, 13, 14, 15, &mut out,
    );
    // SAFETY: it writes 15 elements.
    unsafe { queue().launch(&kernel, ONE_THREAD, arguments) }?;
    let out: Vec<i32> = out.to_vec()?;
    assert_eq!(out, [-1, 2, 3, 4, -5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
    Ok(())
}

#[test]
fn the_kernel_sees_its_grid() -> Result<()> {
    let kernel = program().kernel("shape")?;
    let mut out = Buffer::<u32>::zeroed(&device(), 3)?;
    let grid = Grid::new([1, 2, 3], [4, 5, 2]).with_dynamic_memory(12);
    // SAFETY: it writes three elements, and as many to dynamic memory.
    unsafe { queue().launch(&kernel, grid, (&mut out,)) }?;
    assert_eq!(out.to_vec()?, [14_u32, 25, 32]);
    assert!((1..=kernel.max_group_size()).contains(&kernel.best_group_size(12)?));
    Ok(())
}

#[test]
fn launches_are_ordered_by_their_buffers_and_outlive_their_program() -> Result<()> {
    let (held, add) = (queue(), program().kernel("add")?);
    let mut from = Buffer::from_slice(&device(), &[1_u32, 2])?;
    let mut to = Buffer::from_slice(&device(), &[10_u32, 20])?;
    let gate = Gate::on(&held);
    for queue in [&held, &queue()] {
        // SAFETY: each thread reads one element and updates one.
        unsafe { queue.launch(&add, Grid::linear(1, 2), (&from, &mut to)) }?;
        self::queue().fill(&mut from, 100)?;
    }
    drop((add, from));
    gate.open_soon();
    assert_eq!(to.to_vec()?, [111, 122]);
    Ok(())
}

#[test]
fn a_declared_buffer_is_ordered_but_not_passed() -> Result<()> {
    let (queue, serve) = (queue(), program().kernel("serve")?);
    let mut target = Buffer::<u32>::zeroed(&device(), 1)?;
    let request = [target.as_ptr() as u64, 6 << 32 | 7];
    let gate = Gate::on(&queue);
    // SAFETY: the array has the layout of a request, whose target is declared.
    unsafe { queue.launch(&serve, ONE_THREAD, (Uses(&mut target), request)) }?;
    gate.open_soon();
    assert_eq!(target.to_vec()?, [42]);
    Ok(())
}

#[test]
fn a_variable_outlives_its_program_while_any_work_uses_it() -> Result<()> {
    let (queue, add) = (queue(), program().kernel("add")?);
    // SAFETY: it is a writable number, and is looked up once.
    let mut total = unsafe { program().global::<u32>("total") }?;
    let mut sum = Buffer::<u32>::zeroed(&device(), 1)?;
    assert_eq!(total.to_vec()?, [40]);
    total.write(0, &[5])?;
    let gate = Gate::on(&queue);
    // SAFETY: it reads one element and updates one.
    unsafe { queue.launch(&add, ONE_THREAD, (&total, &mut sum)) }?;
    drop(total);
    drop(gate);
    assert_eq!(sum.to_vec()?, [5]);
    Ok(())
}

#[test]
fn bad_images_and_names_are_refused() {
    let program = program();
    assert_refused(program.kernel("absent"), NotFound, "absent");
    assert_refused(program.kernel("add\0"), NotFound, "add");
    // SAFETY: each call is refused.
    unsafe {
        assert_refused(Program::load(&device(), b"junk"), InvalidBinary, "");
        assert_refused(program.global::<u8>("absent"), NotFound, "absent");
        assert_refused(program.global::<u64>("total"), InvalidSize, "has 4 bytes");
        assert_refused(program.global::<()>("total"), InvalidSize, "has 4 bytes");
    }
}

#[test]
fn bad_launches_are_refused_and_harm_nothing() -> Result<()> {
    let (queue, program) = (queue(), program());
    let (add, bump) = (program.kernel("add")?, program.kernel("add_to_total")?);
    let mut to = Buffer::from_slice(&device(), &[3_u32])?;
    let too_wide = Grid::linear(1, bump.max_group_size() + 1);
    // SAFETY: each launch is refused.
    unsafe {
        for (result, words) in [
            (queue.launch(&bump, ONE_THREAD, ()), "was given 0"),
            (queue.launch(&add, ONE_THREAD, (&mut to,)), "takes 2"),
            (queue.launch(&bump, ONE_THREAD, (1_u8,)), "was given 1"),
            (queue.launch(&bump, ONE_THREAD, (1.0,)), "was given 8"),
            (queue.launch(&bump, Grid::linear(0, 1), (1,)), "not 0"),
            (queue.launch(&bump, too_wide, (1,)), "threads in a group"),
        ] {
            assert_refused(result, InvalidArgument, words);
        }
        for other in Device::all().iter().filter(|other| **other != device()) {
            let foreign = Buffer::<u32>::zeroed(other, 1)?;
            let result = queue.launch(&add, ONE_THREAD, (&foreign, &mut to));
            assert_refused(result, InvalidDevice, "argument 0");
            let result = Queue::new(other)?.launch(&bump, ONE_THREAD, (1,));
            assert_refused(result, InvalidDevice, "another device");
        }
    }
    assert_eq!(to.to_vec()?, [3]);
    queue.sync()
}

#[test]
fn a_registered_vector_serves_kernels_and_outlives_its_buffer() -> Result<()> {
    let (queue, add) = (queue(), program().kernel("add")?);
    let from = Buffer::register(&device(), vec![1_u32, 2])?;
    let mut to = Buffer::register(&device(), vec![10_u32, 20])?;
    let gate = Gate::on(&queue);
    // SAFETY: each thread reads one element and updates one.
    unsafe { queue.launch(&add, Grid::linear(1, 2), (&from, &mut to)) }?;
    drop(from);
    let _would_reuse_its_memory = std::hint::black_box(vec![0_u32; 2]);
    gate.open_soon();
    assert_eq!(to.as_slice()?, [11, 22]);
    assert!(Buffer::<u32>::register(&device(), Vec::new())?.is_empty());
    Ok(())
}

#[test]
fn a_cooperative_launch_of_prefetched_memory_is_held_to_its_limit() -> Result<()> {
    let (queue, add) = (queue(), program().kernel("add")?);
    let from = Buffer::from_slice(&device(), &[1_u32])?;
    let mut to = Buffer::<u32>::zeroed_in(&device(), MemoryKind::Managed, 1)?;
    let together = |groups| Grid::linear(groups, 1).cooperative();
    queue.prefetch(&to)?;
    // SAFETY: one thread reads one element and updates one.
    let launched = unsafe { queue.launch(&add, together(1), (&from, &mut to)) };
    queue.prefetch_to_host(&to)?;
    if !device().properties().cooperative_launch {
        assert_refused(launched, Unsupported, "cooperative");
        return Ok(());
    }
    assert_eq!(launched.and(to.as_slice())?, [1]);
    let too_many = together(add.max_cooperative_groups(together(1))? + 1);
    // SAFETY: it is refused.
    let refused = unsafe { queue.launch(&add, too_many, (&from, &mut to)) };
    assert_refused(refused, InvalidArgument, "can run at once");
    Ok(())
}

#[test]
fn a_stream_is_lent_once_the_buffers_earlier_uses_are_on_the_device() -> Result<()> {
    let (held, lender) = (queue(), queue());
    if device().platform() != "CUDA" {
        assert_refused(lender.lend_stream((), |_| ()), Unsupported, "stream");
        return Ok(());
    }
    let mut buffer = Buffer::<u32>::zeroed(&device(), 1)?;
    let gate = Gate::on(&held);
    let opened = held.event();
    held.fill(&mut buffer, 3)?;
    gate.open_soon();
    let borrower = |stream: *mut std::ffi::c_void| (stream.is_null(), opened.is_complete().ok());
    assert_eq!(
        lender.lend_stream((&buffer,), borrower)?,
        (false, Some(true))
    );
    lender.sync()
}
