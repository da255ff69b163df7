//! An image that is ready to be linked.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::{Elf, Format};
use crate::Result;
use crate::process::lock::Mutex;

/// The code for one device: no container, and nothing left to compile.
pub struct Image<'a> {
    bytes: Cow<'a, [u8]>,
    shared: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

impl<'a> Image<'a> {
    pub(crate) fn new(bytes: Cow<'a, [u8]>) -> Self {
        let shared = Mutex::new(None);
        Self { bytes, shared }
    }

    pub fn into_owned(self) -> Image<'static> {
        Image::new(self.bytes.into_owned().into())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What its backend keeps from the first time that it links this image, for any later time.
    pub(crate) fn shared<T: Any + Send + Sync>(
        &self,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let made: Arc<dyn Any + Send + Sync> = Arc::new(make()?);
        let first = Arc::clone(self.shared.lock().get_or_insert_with(|| Arc::clone(&made)));
        Ok(first.downcast().expect("an image has one backend"))
    }

    /// The initial contents of the variables whose names end in `suffix`, by the rest of their
    /// names. `None` unless it is an ELF file, since no other shows them.
    pub fn variables_ending_in(&self, suffix: &str) -> Result<Option<HashMap<String, &[u8]>>> {
        let read = || Elf::parse_any(&self.bytes)?.variables_ending_in(suffix);
        (Format::of(&self.bytes)? == Format::Elf)
            .then(read)
            .transpose()
    }

    /// Makes a host image call the function at `address` in place of the one that it imports
    /// under `name`.
    pub fn bind_import(&mut self, name: &str, address: usize) -> Result<()> {
        if let Some((at, symbol)) = Elf::parse_any(&self.bytes)?.definition(name, address)? {
            self.bytes.to_mut()[at..][..symbol.len()].copy_from_slice(&symbol);
        }
        Ok(())
    }
}
