//! Runs the groups of a `kernel.h` kernel, on as many cores as they are worth.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::helpers;
use crate::backend::LaunchSize;
use crate::backend::arguments::AlignedBytes;

/// A launch that is shorter than this would be over before a helper had woken.
const WORTH_SHARING: Duration = Duration::from_micros(30);
/// A thread takes this fraction of its share of the remaining groups at a time, so that it takes
/// few turns and yet all finish together.
const TURNS_PER_SHARE: u64 = 4;

#[repr(C)]
pub(super) struct Group {
    groups: [u32; 3],
    group_size: [u32; 3],
    id: [u32; 3],
    dynamic_memory: *mut u8,
}

pub(super) type RunGroup = unsafe extern "C" fn(*const u8, *const Group);
/// Returns null, or why the group could not be finished.
pub(super) type TryGroup = unsafe extern "C" fn(*const u8, *const Group) -> *const c_char;

#[derive(Clone, Copy)]
pub(super) enum GroupFunction {
    Run(RunGroup),
    Try(TryGroup),
}

pub struct GridKernel {
    function: GroupFunction,
    cores: u32,
    /// What one thread of the last launch took. Until there is one, any launch counts as long.
    picoseconds_per_thread: AtomicU64,
}

impl GridKernel {
    pub(super) fn new(function: GroupFunction, cores: u32) -> Self {
        Self {
            function,
            cores,
            picoseconds_per_thread: AtomicU64::new(u64::MAX),
        }
    }

    /// Runs every group, or says why one could not be finished.
    ///
    /// # Safety
    /// The kernel's module is loaded, `size` is within its limits, and `arguments` is an aligned
    /// block of its parameters.
    pub(super) unsafe fn run(&self, size: &LaunchSize, arguments: &[u8]) -> Result<(), String> {
        let launch = Launch {
            function: self.function,
            size,
            arguments,
            count: size.group_count(),
            taken: AtomicU64::new(0),
            failure: OnceLock::new(),
        };
        let mut memory = AlignedBytes::zeroed(size.dynamic_memory);
        let width = launch.count.min(self.cores.into());
        if width == 1 {
            launch.run_groups(0..launch.count, &mut memory);
        } else {
            self.spread(&launch, width, &mut memory);
        }
        launch.failure.into_inner().map_or(Ok(()), Err)
    }

    fn spread(&self, launch: &Launch<'_>, width: u64, memory: &mut AlignedBytes) {
        let group_threads = launch.size.group_threads();
        let expected = (self.picoseconds_per_thread.load(Relaxed))
            .saturating_mul(launch.count)
            .saturating_mul(group_threads);
        let (mut groups, mut time) = (0, Duration::ZERO);
        if Duration::from_nanos(expected / 1000) < WORTH_SHARING {
            (groups, time) = launch.run_while_short(memory);
        }
        if launch.taken.load(Relaxed) < launch.count {
            let help = || {
                launch.run_turns(width, &mut AlignedBytes::zeroed(launch.size.dynamic_memory));
            };
            helpers::share(width as usize, &help, || {
                let start = Instant::now();
                groups += launch.run_turns(width, memory);
                time += start.elapsed();
            });
        }
        let picoseconds = (time.as_nanos() as u64).saturating_mul(1000);
        if let Some(each) = picoseconds.checked_div(groups.saturating_mul(group_threads)) {
            self.picoseconds_per_thread.store(each, Relaxed);
        }
    }
}

/// Made only by [`GridKernel::run`], under its promises. Groups are numbered with x changing fastest.
struct Launch<'a> {
    function: GroupFunction,
    size: &'a LaunchSize,
    arguments: &'a [u8],
    count: u64,
    taken: AtomicU64,
    failure: OnceLock<String>,
}

impl Launch<'_> {
    /// Runs groups alone until the launch turns out long. Returns how many, and their time.
    fn run_while_short(&self, memory: &mut AlignedBytes) -> (u64, Duration) {
        let (start, mut done, mut time) = (Instant::now(), 0, Duration::ZERO);
        while done < self.count && time < WORTH_SHARING {
            let end = self.count.min(4 * done + 1);
            self.run_groups(done..end, memory);
            (done, time) = (end, start.elapsed());
        }
        self.taken.store(done, Relaxed);
        (done, time)
    }

    /// Takes groups until there are none, as one of `width` threads. Returns how many it got.
    fn run_turns(&self, width: u64, memory: &mut AlignedBytes) -> u64 {
        let end = |first: u64| first + (self.count - first).div_ceil(TURNS_PER_SHARE * width);
        let take = |first| (first < self.count && self.failure.get().is_none()).then(|| end(first));
        let mut groups = 0;
        while let Ok(first) = self.taken.fetch_update(Relaxed, Relaxed, take) {
            self.run_groups(first..end(first), memory);
            groups += end(first) - first;
        }
        groups
    }

    fn run_groups(&self, numbers: Range<u64>, memory: &mut AlignedBytes) {
        let [columns, rows, _] = self.size.groups.map(u64::from);
        let (column, row) = (numbers.start % columns, numbers.start / columns);
        let mut group = Group {
            groups: self.size.groups,
            group_size: self.size.group_size,
            id: [column, row % rows, row / rows].map(|id| id as u32),
            dynamic_memory: memory.as_mut_ptr(),
        };
        for _ in numbers {
            if let Err(why) = self.run_group(&group) {
                self.failure.set(why).ok();
                return;
            }
            for (id, count) in group.id.iter_mut().zip(group.groups) {
                *id += 1;
                if *id < count {
                    break;
                }
                *id = 0;
            }
        }
    }

    fn run_group(&self, group: &Group) -> Result<(), String> {
        let arguments = self.arguments.as_ptr();
        // SAFETY: the code is loaded and takes these arguments, the group's dynamic memory is this
        // thread's alone, and a failure is a C string in the image.
        unsafe {
            match self.function {
                GroupFunction::Run(run) => run(arguments, group),
                GroupFunction::Try(run) => {
                    let failure = run(arguments, group);
                    if !failure.is_null() {
                        return Err(CStr::from_ptr(failure).to_string_lossy().into_owned());
                    }
                }
            }
        }
        Ok(())
    }
}
