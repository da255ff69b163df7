//! The names that events point to. They last for ever, since a subscriber may keep one after its
//! subject has gone, and each is stored once however often it is loaded.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::process::lock::Mutex;

pub(super) static LABELS: Mutex<Labels> = Mutex::new(Labels {
    kernels: BTreeMap::new(),
    devices: Vec::new(),
});

pub(super) struct Labels {
    kernels: BTreeMap<&'static str, &'static KernelLabel>,
    devices: Vec<&'static DeviceLabel>,
}

pub struct DeviceLabel {
    /// Counts the process's devices from 0.
    pub index: usize,
    pub platform: &'static str,
    /// Its place among its platform's devices.
    pub ordinal: usize,
    /// The platform and the ordinal, as one name.
    pub short: String,
    /// The name that images are built for.
    pub model: String,
}

impl DeviceLabel {
    pub fn of(platform: &'static str, ordinal: usize, model: &str) -> &'static Self {
        let devices = &mut LABELS.lock().devices;
        let is_it =
            |it: &&Self| (it.platform, it.ordinal, &*it.model) == (platform, ordinal, model);
        devices.iter().copied().find(is_it).unwrap_or_else(|| {
            let label = Self {
                index: devices.len(),
                platform,
                ordinal,
                short: format!("{platform} {ordinal}"),
                model: model.to_owned(),
            };
            devices.push_mut(Box::leak(Box::new(label)))
        })
    }
}

pub struct KernelLabel {
    /// Counts the process's kernels from 0.
    pub index: usize,
    pub symbol: String,
    /// For a subscriber to count in.
    pub launches: Counter,
    /// Set before its first launch, if it is the kernel of an OpenMP region.
    pub region: OnceLock<Region>,
}

/// It has a cache line to itself, since other threads keep reading the fields around it.
#[derive(Default)]
#[repr(align(128))]
pub struct Counter(pub AtomicU64);

pub struct Region {
    /// Without its folder. `None` if the program has no debug information.
    pub file: Option<String>,
    /// As LLVM names it, such as `SPMD`.
    pub mode: &'static str,
}

impl KernelLabel {
    pub fn all() -> Vec<&'static Self> {
        LABELS.lock().kernels.values().copied().collect()
    }
}

/// Makes a kernel's label only if the kernel is ever observed.
#[derive(Default)]
pub struct LazyKernelLabel(AtomicPtr<KernelLabel>);

impl LazyKernelLabel {
    pub fn get(&self, symbol: &str) -> &'static KernelLabel {
        // SAFETY: only labels are stored, and they are never freed.
        if let Some(label) = unsafe { self.0.load(Acquire).as_ref() } {
            return label;
        }
        let kernels = &mut LABELS.lock().kernels;
        let label = kernels.get(symbol).copied().unwrap_or_else(|| {
            let (index, symbol) = (kernels.len(), symbol.to_owned());
            let label = &*Box::leak(Box::new(KernelLabel {
                index,
                symbol,
                launches: Counter::default(),
                region: OnceLock::new(),
            }));
            kernels.insert(&label.symbol, label);
            label
        });
        self.0.store(std::ptr::from_ref(label).cast_mut(), Release);
        label
    }
}
