//! The C boundary.
//!
//! The entry points are generated from `api/`. They check and convert a call's arguments, then hand
//! them to a safe function in the module that is named like the description's file.

mod adapters;
mod boundary;
mod convert;
mod enumeration;
mod handle;
mod location;
mod objects;
mod property;
mod results;
mod slot;
mod table;
mod trace;

mod device;
mod event;
mod extension;
mod kernel;
mod lifecycle;
mod memory;
mod platform;
mod program;
mod queue;
mod symbol;

/// What `slot` is built from. The model checker includes that file with its own versions of these.
mod primitives {
    pub use std::sync::atomic::{AtomicU32, AtomicU64};

    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub fn new(value: T) -> Self {
            Self(value.into())
        }

        pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }
}

include!(concat!(env!("OUT_DIR"), "/capi.rs"));
