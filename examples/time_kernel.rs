//! Runs the kernel in saxpy.c on the first device that its image is built for, checks its results
//! and prints how long it took.

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use offload::{Buffer, Device, Grid, Program, Queue};

const COUNT: u32 = 65536;
const GROUP_SIZE: u32 = 256;

fn run() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("usage: time_kernel IMAGE")?;
    let image = fs::read(&path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    let device = Device::all()
        .into_iter()
        .find(|device| device.check_image(&image).is_ok())
        .ok_or("the image is not built for any device of this machine")?;
    // SAFETY: the image is built from saxpy.c, which has no constructors or destructors.
    let saxpy = unsafe { Program::load(&device, &image) }?.kernel("saxpy")?;

    let queue = Queue::new(&device)?;
    let (a, values) = (3.0_f32, Vec::from_iter((0..COUNT).map(|i| i as f32)));
    let x = Buffer::from_slice(&device, &values)?;
    let mut y = Buffer::zeroed(&device, x.len())?;
    queue.fill(&mut y, 1.0_f32)?;

    let grid = Grid::linear(COUNT / GROUP_SIZE, GROUP_SIZE);
    let start = queue.profiling_event()?;
    // SAFETY: each thread reads its own element of `x` and updates its own of `y`.
    unsafe { queue.launch(&saxpy, grid, (a, &x, &mut y)) }?;
    let elapsed = queue.profiling_event()?.duration_since(&start)?;

    if y.to_vec()?
        .into_iter()
        .ne(values.iter().map(|x| a * x + 1.0))
    {
        return Err("the results are wrong".into());
    }
    let (platform, milliseconds) = (device.platform(), elapsed.as_secs_f64() * 1e3);
    println!("Running on {platform}: {}", device.properties().name);
    println!("All {COUNT} results are correct. The kernel took {milliseconds:.3} ms");
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("time_kernel: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
