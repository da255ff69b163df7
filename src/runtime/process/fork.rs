//! Hands the child of a fork a runtime in which no lock is held and no thread is missed.

use std::any::Any;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use super::{exit, workers};
use crate::backend::host::helpers;
use crate::profile;
use crate::runtime::Device;
use crate::runtime::memory::address_space;
use crate::runtime::queue::{Frozen, active};
use crate::sync::MutexGuard;

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Every lock that another thread could hold. Each guard comes before what it borrows from.
struct Locks {
    profile: profile::Frozen,
    _address_space: MutexGuard<'static, address_space::AddressSpace>,
    _registrations: Vec<Box<dyn Any>>,
    _devices: Vec<Arc<Device>>,
    workers: MutexGuard<'static, workers::Pool>,
    helpers: MutexGuard<'static, helpers::Pool>,
    timelines: Vec<Frozen<'static>>,
    _active: MutexGuard<'static, active::Active>,
}

thread_local! {
    /// A raw pointer, so that the variable has no destructor and works in exit handlers.
    static HELD: Cell<*mut Locks> = const { Cell::new(ptr::null_mut()) };
}

pub fn watch() {
    static WATCHING: Once = Once::new();
    // SAFETY: this library is never unloaded, so the handlers stay valid.
    WATCHING.call_once(|| unsafe {
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child));
    });
}

#[inline]
pub fn is_child() -> bool {
    IS_CHILD.load(Ordering::Relaxed)
}

extern "C" fn before() {
    let devices = address_space::lock().devices();
    // SAFETY: `devices` keeps each one alive, and is dropped after the guards.
    let registrations = devices
        .iter()
        .map(|d| unsafe { &*Arc::as_ptr(d) }.registrations.freeze());
    let registrations = registrations.collect();
    let active = active::freeze();
    // SAFETY: the locked list keeps each timeline alive, and is unlocked after them.
    let timelines = active
        .timelines
        .iter()
        .map(|t| unsafe { &*Arc::as_ptr(t) }.freeze());
    HELD.set(Box::into_raw(Box::new(Locks {
        timelines: timelines.collect(),
        workers: workers::freeze(),
        helpers: helpers::freeze(),
        _address_space: address_space::lock(),
        profile: profile::freeze(),
        _active: active,
        _registrations: registrations,
        _devices: devices,
    })));
}

fn take_locks() -> Option<Box<Locks>> {
    let locks = HELD.replace(ptr::null_mut());
    // SAFETY: `before` made it from a box, and it is taken once.
    (!locks.is_null()).then(|| unsafe { Box::from_raw(locks) })
}

extern "C" fn in_parent() {
    take_locks();
}

extern "C" fn in_child() {
    IS_CHILD.store(true, Ordering::Relaxed);
    exit::forget_threads();
    if let Some(mut locks) = take_locks() {
        locks.workers.forget_threads();
        locks.helpers.forget_threads();
        locks.profile.start_afresh();
        locks.timelines.iter_mut().for_each(Frozen::abandon_backlog);
    }
}
