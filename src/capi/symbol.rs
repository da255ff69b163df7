//! Serves `api/symbol.ron`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::handle::Handle;
use super::objects::{Program, Symbol};
use super::property::Property;
use super::types::{SymbolInfo, SymbolKind};
use crate::Result;
use crate::error::error;
use crate::process::lock::Mutex;

/// The symbols that have been looked up, by program and then by kind and name.
pub type Names = BTreeMap<u64, BTreeMap<(SymbolKind, String), Handle<Symbol>>>;

pub static NAMES: Mutex<Names> = Mutex::new(BTreeMap::new());

pub fn find(
    handle: Handle<Program>,
    name: Cow<'_, str>,
    kind: SymbolKind,
) -> Result<Handle<Symbol>> {
    let program = handle.get()?;
    let key = (kind, name.into_owned());
    if let Some(&known) = NAMES
        .lock()
        .get(&handle.key())
        .and_then(|names| names.get(&key))
    {
        return Ok(known);
    }
    let new = Handle::new(match kind {
        SymbolKind::Kernel => Symbol::Kernel(program.0.kernel(&key.1)?),
        SymbolKind::GlobalVariable => Symbol::Global(program.0.global(&key.1)?),
    })?;

    // Meanwhile another thread may have found the same symbol, or destroyed the program.
    let kept = {
        let mut names = NAMES.lock();
        let is_live = !program.is_removed();
        is_live.then(|| {
            *names
                .entry(handle.key())
                .or_default()
                .entry(key)
                .or_insert(new)
        })
    };
    if kept != Some(new) {
        new.remove()?;
    }
    kept.ok_or_else(|| {
        error!(
            InvalidArgument,
            "the program was destroyed during the look-up"
        )
    })
}

/// Ends the symbols of a program whose handle has been removed.
pub fn remove_all_of(program: Handle<Program>) {
    let names = NAMES.lock().remove(&program.key());
    for symbol in names.unwrap_or_default().into_values() {
        let _unless_a_shutdown_did = symbol.remove();
    }
}

pub fn forget_all_names() {
    NAMES.lock().clear();
}

pub fn info(symbol: Handle<Symbol>, property: Result<SymbolInfo>) -> Result<Property> {
    let symbol = symbol.get()?;
    Ok(match (property?, &*symbol) {
        (SymbolInfo::Kind, Symbol::Kernel(_)) => Property::enumerator(SymbolKind::Kernel),
        (SymbolInfo::Kind, Symbol::Global(_)) => Property::enumerator(SymbolKind::GlobalVariable),
        (SymbolInfo::GlobalVariableAddress, Symbol::Global(it)) => Property::address(it.address()),
        (SymbolInfo::GlobalVariableSize, Symbol::Global(it)) => Property::Size(it.size()),
        (SymbolInfo::GlobalVariableAddress | SymbolInfo::GlobalVariableSize, Symbol::Kernel(_)) => {
            return Err(error!(
                SymbolKind,
                "the symbol is a kernel, which has no address or size"
            ));
        }
    })
}
