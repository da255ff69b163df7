//! NVTX, NVIDIA's interface for marking ranges. Its header loads the library that
//! `NVTX_INJECTION64_PATH` names, and lets that fill its tables of functions.

use std::ffi::{CString, c_int, c_uint};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, mem, ptr, slice};

use crate::ranges;

/// What that variable was before `offload profile` set it.
const OTHER_TOOL: &str = "OFFLOAD_NVTX_INJECTION";
const CALLBACKS_TABLE: u32 = 1;
const CORE: u32 = 1;
const DOMAINS: u32 = 5;

type GetTable = unsafe extern "C" fn(u32) -> *const Callbacks;
/// Each of NVTX's functions here takes up to two words, and returns up to one.
type Function = unsafe extern "C" fn(usize, usize) -> usize;

#[repr(C)]
struct Callbacks {
    size: usize,
    functions_of: unsafe extern "C" fn(u32, *mut *const *mut usize, *mut c_uint) -> c_int,
}

#[repr(C)]
struct Attributes {
    _before_the_message: [u32; 8],
    message_kind: u32,
    message: usize,
}

#[derive(Clone, Copy)]
enum Does {
    Mark,
    Start,
    End,
    Push,
    Pop,
    Register,
    CreateDomain,
}

/// How a name is passed. The first three have NVTX's numbers.
#[derive(Clone, Copy)]
enum Named {
    Narrow = 1,
    Wide = 2,
    Registered = 3,
    InAttributes,
    Not,
}

/// Each function's table, its place there, and its meaning.
#[rustfmt::skip]
const HOOKS: [(u32, usize, Does, Named); 20] = {
    use {Does::*, Named::*};
    [
        (CORE, 1, Mark, InAttributes), (CORE, 2, Mark, Narrow), (CORE, 3, Mark, Wide),
        (CORE, 4, Start, InAttributes), (CORE, 5, Start, Narrow), (CORE, 6, Start, Wide), (CORE, 7, End, Not),
        (CORE, 8, Push, InAttributes), (CORE, 9, Push, Narrow), (CORE, 10, Push, Wide), (CORE, 11, Pop, Not),
        (DOMAINS, 1, Mark, InAttributes), (DOMAINS, 2, Start, InAttributes), (DOMAINS, 3, End, Not),
        (DOMAINS, 4, Push, InAttributes), (DOMAINS, 5, Pop, Not),
        (DOMAINS, 10, Register, Narrow), (DOMAINS, 11, Register, Wide),
        (DOMAINS, 12, CreateDomain, Narrow), (DOMAINS, 13, CreateDomain, Wide),
    ]
};

/// The other tool's function for each hook, or 0.
static OTHERS: [AtomicUsize; HOOKS.len()] = [const { AtomicUsize::new(0) }; _];

/// # Safety
/// `value` is null, or what NVTX passes for a name of that kind.
unsafe fn read_name(named: Named, value: usize) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        match named {
            _ if value == 0 => String::new(),
            Named::Narrow => ranges::text(ptr::with_exposed_provenance(value)),
            Named::Wide => {
                let start = ptr::with_exposed_provenance(value);
                let units = slice::from_raw_parts(start, libc::wcslen(start)).iter();
                units
                    .map(|&it| char::from_u32(it as u32).unwrap_or('\u{fffd}'))
                    .collect()
            }
            Named::Registered => ranges::lock()
                .strings
                .get(&value)
                .cloned()
                .unwrap_or_default(),
            Named::InAttributes => {
                let it = &*ptr::with_exposed_provenance::<Attributes>(value);
                let mut kinds = [Named::Narrow, Named::Wide, Named::Registered].into_iter();
                let kind = kinds.find(|&kind| kind as u32 == it.message_kind);
                read_name(kind.unwrap_or(Named::Not), it.message)
            }
            Named::Not => String::new(),
        }
    }
}

/// The same text gets the same handle, as a domain's name must.
fn handle_for(text: &str) -> usize {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text) as usize | 1
}

unsafe extern "C" fn hook<const INDEX: usize>(first: usize, second: usize) -> usize {
    let (table, _, does, named) = HOOKS[INDEX];
    let has_domain = table == DOMAINS && !matches!(does, Does::CreateDomain);
    let (domain, subject) = if has_domain {
        (first, second)
    } else {
        (0, first)
    };
    // SAFETY: the other tool has put it in this place, so it takes these.
    let pass_on = |subject| unsafe {
        let other = mem::transmute::<usize, Option<Function>>(OTHERS[INDEX].load(Relaxed))?;
        Some(if has_domain {
            other(domain, subject)
        } else {
            other(subject, 0)
        })
    };
    if let Does::End = does {
        return ranges::stop(subject as u64).and_then(pass_on).unwrap_or(0);
    }
    // SAFETY: that is how this function is given its name.
    let (name, theirs) = (unsafe { read_name(named, subject) }, pass_on(subject));
    match does {
        Does::Start => ranges::start(name, theirs.unwrap_or(0)) as usize,
        Does::Push => theirs.unwrap_or(ranges::push(domain, name) as usize),
        Does::Pop => theirs.unwrap_or(ranges::pop(domain) as usize),
        Does::CreateDomain => theirs.unwrap_or_else(|| handle_for(&name)),
        Does::Register => {
            let handle = theirs.unwrap_or_else(|| handle_for(&name));
            ranges::lock().strings.insert(handle, name);
            handle
        }
        Does::Mark | Does::End => {
            ranges::mark(name);
            0
        }
    }
}

macro_rules! hooks {
    ($($index:literal)*) => { [$(hook::<$index> as Function),*] };
}

/// # Safety
/// `get_table` is NVTX's.
unsafe fn start_other_tool(get_table: GetTable) -> Option<c_int> {
    let path = CString::new(env::var_os(OTHER_TOOL)?.into_vec()).ok()?;
    // SAFETY: the user has named it as such a library, whose function has this type.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY).as_mut()?;
        let start = libc::dlsym(library, c"InitializeInjectionNvtx2".as_ptr()).expose_provenance();
        Some(mem::transmute::<
            usize,
            Option<unsafe extern "C" fn(GetTable) -> c_int>,
        >(start)?(get_table))
    }
}

/// Each part of a program that includes the header calls it, for its own tables.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(get_table: GetTable) -> c_int {
    let own: [Function; HOOKS.len()] = hooks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
    // SAFETY: the header passes its function, whose tables have as many places as it says.
    unsafe {
        let Some(callbacks) = get_table(CALLBACKS_TABLE).as_ref() else {
            return 0;
        };
        let places = HOOKS.map(|(table, index, ..)| {
            let (mut places, mut count) = (ptr::null(), 0);
            let is_there = (callbacks.functions_of)(table, &mut places, &mut count) != 0;
            (is_there && index < count as usize)
                .then(|| *places.add(index))
                .filter(|it| !it.is_null())
        });
        let before = places.map(|place| place.map(|it| *it));
        let has_other = start_other_tool(get_table).is_some_and(|result| result != 0);
        for (index, place) in places.into_iter().enumerate() {
            let found = place.map(|it| it.replace(own[index] as usize));
            if let Some(other) = found.filter(|_| has_other && found != before[index]) {
                OTHERS[index].store(other, Relaxed);
            }
        }
    }
    1
}
