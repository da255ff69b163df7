//! The host runtime. It is found by name, so building this library does not need it.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;
use std::sync::LazyLock;
use std::{mem, ptr};

use crate::loader;
use crate::report::{fail, fatal};

/// One dependence of a task.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dependence([u64; 3]);

#[repr(C)]
struct Task {
    shared: *mut Option<Box<dyn FnOnce() + Send>>,
    rest: [u64; 4],
}

type Location = *const c_void;
type TaskEntry = unsafe extern "C" fn(i32, *mut Task) -> i32;

struct Api {
    default_device: unsafe extern "C" fn() -> c_int,
    seconds: unsafe extern "C" fn() -> f64,
    offload_policy: unsafe extern "C" fn() -> c_int,
    thread_number: unsafe extern "C" fn(Location) -> i32,
    new_task: unsafe extern "C" fn(Location, i32, i32, usize, usize, TaskEntry, i64) -> *mut Task,
    start_task: unsafe extern "C" fn(
        Location,
        i32,
        *mut Task,
        i32,
        *const Dependence,
        i32,
        *const Dependence,
    ) -> i32,
    wait: unsafe extern "C" fn(Location, i32, i32, *const Dependence, i32, *const Dependence),
}

/// What suspending a task takes.
struct Suspension {
    has_task_team: unsafe extern "C" fn(i32) -> bool,
    handle: unsafe extern "C" fn(i32) -> *mut *mut c_void,
    new_task:
        unsafe extern "C" fn(Location, i32, i32, usize, usize, Option<TaskEntry>) -> *mut Task,
    begin_here: unsafe extern "C" fn(Location, i32, *mut Task),
    end_here: unsafe extern "C" fn(Location, i32, *mut Task),
    give_way: unsafe extern "C" fn(Location, i32, c_int) -> i32,
}

/// # Safety
/// `F` is the function's type.
unsafe fn find<F>(name: &CStr) -> F {
    // SAFETY: the names are C strings, and the caller vouches for the type.
    unsafe {
        let mut address = loader::symbol(name);
        if address.is_null() {
            let library = libc::dlopen(c"libomp.so.5".as_ptr(), libc::RTLD_NOW);
            address = libc::dlsym(library, name.as_ptr());
        }
        if address.is_null() {
            fatal(
                None,
                &fail!("cannot find {name:?}; LLVM's libomp.so.5 must be installed"),
            );
        }
        mem::transmute_copy(&address)
    }
}

// SAFETY: the fields have the types of libomp's functions.
static API: LazyLock<Api> = LazyLock::new(|| unsafe {
    Api {
        default_device: find(c"omp_get_default_device"),
        seconds: find(c"omp_get_wtime"),
        offload_policy: find(c"__kmpc_get_target_offload"),
        thread_number: find(c"__kmpc_global_thread_num"),
        new_task: find(c"__kmpc_omp_target_task_alloc"),
        start_task: find(c"__kmpc_omp_task_with_deps"),
        wait: find(c"__kmpc_omp_wait_deps"),
    }
});

// SAFETY: likewise. A libomp that has the first has them all.
static SUSPENSION: LazyLock<Option<Suspension>> = LazyLock::new(|| unsafe {
    let first = c"__kmpc_omp_has_task_team";
    (!loader::symbol(first).is_null()).then(|| Suspension {
        has_task_team: find(first),
        handle: find(c"__kmpc_omp_get_target_async_handle_ptr"),
        new_task: find(c"__kmpc_omp_task_alloc"),
        begin_here: find(c"__kmpc_omp_task_begin_if0"),
        end_here: find(c"__kmpc_omp_task_complete_if0"),
        give_way: find(c"__kmpc_omp_taskyield"),
    })
});

/// `OMP_TARGET_OFFLOAD`
#[derive(PartialEq)]
pub enum Policy {
    Disabled,
    /// Mandatory if there is a device, and else disabled.
    Default,
    Mandatory,
}

pub fn policy() -> Policy {
    // SAFETY: it has no preconditions.
    match unsafe { (API.offload_policy)() } {
        0 => Policy::Disabled,
        2 => Policy::Mandatory,
        _ => Policy::Default,
    }
}

#[inline]
pub fn default_device() -> i64 {
    // SAFETY: it has no preconditions.
    unsafe { (API.default_device)() }.into()
}

/// Waits for the sibling tasks that these dependences name.
pub fn wait_for(dependences: &[Dependence]) {
    if !dependences.is_empty() {
        // libomp merges duplicates in place.
        let (list, none) = (dependences.to_vec(), ptr::null());
        // SAFETY: the list has this length, and libomp accepts a null location.
        unsafe {
            (API.wait)(
                none,
                (API.thread_number)(none),
                list.len() as i32,
                list.as_ptr(),
                0,
                ptr::null(),
            )
        };
    }
}

/// Runs `work` as a deferred target task.
pub fn spawn(dependences: Vec<Dependence>, work: impl FnOnce() + Send + 'static) {
    unsafe extern "C" fn run(_: i32, task: *mut Task) -> i32 {
        // SAFETY: `spawn` stored the work there.
        if let Some(work) = unsafe { (*(*task).shared).take() } {
            work();
        }
        0
    }
    let (none, shared_size) = (ptr::null(), size_of::<Option<Box<dyn FnOnce() + Send>>>());
    // SAFETY: libomp gives the task that much shared room, and copies the list.
    unsafe {
        let thread = (API.thread_number)(none);
        let task = (API.new_task)(none, thread, 0, size_of::<Task>(), shared_size, run, -1);
        (*task).shared.write(Some(Box::new(work)));
        (API.start_task)(
            none,
            thread,
            task,
            dependences.len() as i32,
            dependences.as_ptr(),
            0,
            ptr::null(),
        );
    }
}

/// The running task's handle, if libomp can queue the task again. While that is not null, the task
/// is unfinished, and libomp calls `__tgt_target_nowait_query` with it.
pub fn suspension_handle() -> Option<NonNull<*mut c_void>> {
    let api = SUSPENSION.as_ref()?;
    // SAFETY: libomp accepts a null location, and the thread's number is its own.
    unsafe {
        let thread = (API.thread_number)(ptr::null());
        (api.has_task_team)(thread).then(|| NonNull::new((api.handle)(thread)))?
    }
}

/// Runs one other target task, if any is ready.
pub fn run_another_task() {
    const TIED: i32 = 1;
    let (Some(api), none) = (SUSPENSION.as_ref(), ptr::null()) else {
        return;
    };
    // `taskyield` does nothing in a task that serial code has made, hence the one around it.
    // SAFETY: it is what clang makes of `task if(0)` around `taskyield`.
    unsafe {
        let thread = (API.thread_number)(none);
        let task = (api.new_task)(none, thread, TIED, size_of::<Task>(), 0, None);
        (api.begin_here)(none, thread, task);
        (api.give_way)(none, thread, 0);
        (api.end_here)(none, thread, task);
    }
}

/// Starts the program's OMPT tool, if it has one, and then has libomp call `connection`.
///
/// # Safety
/// `connection` is an `ompt_start_tool_result_t` that lasts for ever.
pub unsafe fn connect_to_tool(connection: *const c_void) {
    // This loads libomp, if the program has not. One that was built without OMPT lacks the name.
    LazyLock::force(&API);
    let name = c"ompt_libomp_connect";
    if !loader::symbol(name).is_null() {
        // SAFETY: that is its type, and the rest is the caller's promise.
        unsafe { find::<unsafe extern "C" fn(*const c_void)>(name)(connection) }
    }
}

/// `omp_get_wtime`
pub fn seconds() -> f64 {
    // SAFETY: it has no preconditions.
    unsafe { (API.seconds)() }
}
