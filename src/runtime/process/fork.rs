//! Hands the child of a fork a runtime in which no lock is held and no thread is missed.

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use super::{exit, workers};
use crate::backend::host::helpers;
use crate::runtime::Device;
use crate::runtime::memory::address_space;
use crate::runtime::queue::{Frozen, active};
use crate::sync::MutexGuard;
use crate::{profile, rpc};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Every lock that another thread could hold. Each guard comes before what it borrows from.
struct Locks {
    profile: profile::Frozen,
    _address_space: MutexGuard<'static, address_space::AddressSpace>,
    _registrations: Vec<Box<dyn Any>>,
    _devices: Vec<Arc<Device>>,
    workers: MutexGuard<'static, workers::Pool>,
    helpers: MutexGuard<'static, helpers::Pool>,
    rpc: MutexGuard<'static, rpc::server::Server>,
    timelines: Vec<Frozen<'static>>,
    _active: MutexGuard<'static, active::Active>,
}

thread_local! {
    /// Has no destructor, since exit handlers may fork after those have run.
    static HELD: Cell<Option<ManuallyDrop<Box<Locks>>>> = const { Cell::new(None) };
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
    let locks = Box::new(Locks {
        timelines: timelines.collect(),
        workers: workers::freeze(),
        helpers: helpers::freeze(),
        rpc: rpc::server::freeze(),
        _address_space: address_space::lock(),
        profile: profile::freeze(),
        _active: active,
        _registrations: registrations,
        _devices: devices,
    });
    HELD.set(Some(ManuallyDrop::new(locks)));
}

fn take_locks() -> Option<Box<Locks>> {
    HELD.take().map(ManuallyDrop::into_inner)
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
        locks.rpc.forget_thread();
        locks.profile.start_afresh();
        locks.timelines.iter_mut().for_each(Frozen::abandon_backlog);
    }
}
