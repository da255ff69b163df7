//! An image that is ready to be linked.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Elf, Format, Machine};
use crate::Result;

/// The code for one device: no container, and nothing left to compile.
pub struct Image<'a>(Cow<'a, [u8]>);

impl<'a> Image<'a> {
    pub(crate) fn new(bytes: Cow<'a, [u8]>) -> Self {
        Self(bytes)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The initial contents of the variables whose names end in `suffix`, by the rest of their
    /// names. Only an ELF file shows them.
    pub fn variables_ending_in(&self, suffix: &str) -> Result<HashMap<String, &[u8]>> {
        match Format::of(&self.0)? {
            Format::Elf => Elf::parse(&self.0, Machine::of(&self.0)?)?.variables_ending_in(suffix),
            _ => Ok(HashMap::new()),
        }
    }

    /// Makes a host image call the function at `address` in place of the one that it imports
    /// under `name`.
    pub fn bind_import(&mut self, name: &str, address: usize) -> Result<()> {
        if let Some((at, symbol)) = Elf::parse(&self.0, Machine::HOST)?.definition(name, address)? {
            self.0.to_mut()[at..][..symbol.len()].copy_from_slice(&symbol);
        }
        Ok(())
    }
}
