//! A list of statics that only grows. It takes no lock, so a fork can come at any moment.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// Members are statics of our own libraries, so their number is known.
const CAPACITY: usize = 32;

pub struct Roster<T>([AtomicPtr<T>; CAPACITY]);

impl<T: Sync + 'static> Roster<T> {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; _])
    }

    /// Returns false if it is a member already.
    pub fn add(&self, member: &'static T) -> bool {
        let member = ptr::from_ref(member).cast_mut();
        for place in &self.0 {
            match place.compare_exchange(ptr::null_mut(), member, AcqRel, Acquire) {
                Ok(_) => return true,
                Err(other) if other == member => return false,
                Err(_) => {}
            }
        }
        panic!("the roster is full")
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &'static T> {
        // SAFETY: `add` stores only static references.
        (self.0.iter()).map_while(|place| unsafe { place.load(Acquire).as_ref() })
    }
}
