//! Handles: keys into one table for each kind of object. None is ever dereferenced.

use std::marker::PhantomData;
use std::ptr;

use super::slot::TAG_SHIFT;
use super::table::{CAPACITY, Pinned, Table};
use super::types::KINDS;
use crate::error::error;
use crate::{Error, ErrorKind, Result};

/// The top byte of the first kind's handles. No pointer of a user process starts with it.
const FIRST_TAG: usize = 0xa0;

/// A kind of handle, as the description gives it.
pub struct Kind {
    pub noun: &'static str,
    pub stale: ErrorKind,
}

/// What a handle can stand for.
pub trait Object: Sized + 'static {
    /// The position of its kind in [`KINDS`].
    const KIND: usize;

    fn table() -> &'static Table<Self>;
}

/// What C calls a handle of a `T`. It may be stale, or any number at all.
#[repr(transparent)]
pub struct Handle<T>(u64, PhantomData<fn() -> T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T: Object> Handle<T> {
    #[inline]
    pub fn new(object: T) -> Result<Self> {
        match T::table().insert((FIRST_TAG + T::KIND) as u8, object) {
            Some(key) => Ok(Self(key, PhantomData)),
            None => Err(exhausted(T::KIND)),
        }
    }

    #[inline]
    pub fn from_c<C>(handle: *mut C) -> Self {
        Self(handle.addr() as u64, PhantomData)
    }

    #[inline]
    pub fn into_c<C>(self) -> *mut C {
        ptr::without_provenance_mut(self.0 as usize)
    }

    pub fn key(self) -> u64 {
        self.0
    }

    /// The object, which stays alive while the result does even if its handle is destroyed.
    #[inline]
    pub fn get(self) -> Result<Pinned<'static, T>> {
        T::table()
            .get(self.0)
            .ok_or_else(|| not_live(T::KIND, self.0))
    }

    /// Like [`Handle::remove`], for a caller that has no more use for the object.
    #[inline]
    pub fn destroy(self) -> Result<()> {
        match T::table().remove(self.0) {
            true => Ok(()),
            false => Err(not_live(T::KIND, self.0)),
        }
    }

    /// Makes the handle stale. The object goes once the result and every other user is gone.
    #[inline]
    pub fn remove(self) -> Result<Pinned<'static, T>> {
        let object = self.get()?;
        if object.remove() {
            Ok(object)
        } else {
            Err(not_live(T::KIND, self.0))
        }
    }
}

#[cold]
fn exhausted(kind: usize) -> Error {
    let noun = KINDS[kind].noun;
    error!(
        OutOfResources,
        "no room for another {noun} handle (the limit is {CAPACITY}); destroy some"
    )
}

/// The details leave the number out, so that many stale handles make few distinct results.
#[cold]
fn not_live(expected: usize, key: u64) -> Error {
    let Kind { noun, stale } = KINDS[expected];
    let actual = ((key >> TAG_SHIFT) as usize).wrapping_sub(FIRST_TAG);
    let cause = match KINDS.get(actual) {
        Some(_) if actual == expected => {
            "is stale: it was destroyed, ended with its owner or with \
                                          olShutDown, or comes from another copy of the library"
                .to_owned()
        }
        Some(other) => format!(
            "is of the wrong kind: it stands for the kind `{}`",
            other.noun
        ),
        None => "was not made by this library; it may be uninitialised".to_owned(),
    };
    Error::new(stale, format_args!("the {noun} handle {cause}"))
}
