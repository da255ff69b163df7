//! Names that records point to. They last for ever, since a record may outlive its subject, and
//! each is stored once however often it is loaded.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use super::buffer::{self, Record};
use super::{is_tracing, now, row};
use crate::stderr::say;
use crate::sync::{Mutex, MutexGuard};

/// Longer names are not demangled: their length can grow exponentially.
const MAX_DEMANGLED_BYTES: usize = 16 << 10;

static NAMES: Mutex<Names> = Mutex::new(Names {
    kernels: BTreeMap::new(),
    devices: Vec::new(),
});

pub struct Names {
    kernels: BTreeMap<String, &'static KernelName>,
    devices: Vec<&'static DeviceLabel>,
}

pub fn lock() -> MutexGuard<'static, Names> {
    NAMES.lock()
}

impl Names {
    pub fn restart_launch_ids(&mut self) {
        self.devices
            .iter()
            .for_each(|device| device.launches.store(0, Relaxed));
    }
}

pub struct KernelName {
    /// The symbol, with anything that a terminal would act on escaped.
    printable: String,
    /// The demangled name as a JSON string.
    pub(super) json: String,
}

impl KernelName {
    pub fn of(symbol: &str) -> &'static Self {
        NAMES
            .lock()
            .kernels
            .entry(symbol.to_owned())
            .or_insert_with(|| {
                Box::leak(Box::new(Self {
                    printable: symbol.escape_debug().to_string(),
                    json: row::quote(demangle(symbol).as_deref().unwrap_or(symbol)),
                }))
            })
    }
}

fn demangle(symbol: &str) -> Option<String> {
    struct Bounded(String);
    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_DEMANGLED_BYTES {
                Err(std::fmt::Error)
            } else {
                Ok(())
            }
        }
    }
    // Without this prefix, a kernel called `f` would read as the type `float`.
    symbol.strip_prefix("_Z")?;
    let mut name = Bounded(String::new());
    let parsed = cpp_demangle::Symbol::new(symbol).ok()?;
    parsed
        .structured_demangle(&mut name, &Default::default())
        .ok()?;
    Some(name.0)
}

pub struct DeviceLabel {
    platform: &'static str,
    ordinal: usize,
    /// Such as `AMDGPU 0`.
    pub(super) short: String,
    /// Such as `gfx90a`.
    pub(super) model: String,
    launches: AtomicU64,
    allocated: AtomicI64,
}

impl DeviceLabel {
    pub fn of(platform: &'static str, ordinal: usize, model: &str) -> &'static Self {
        let devices = &mut NAMES.lock().devices;
        let known = devices
            .iter()
            .find(|known| (known.platform, known.ordinal) == (platform, ordinal));
        known.copied().unwrap_or_else(|| {
            let label = Box::leak(Box::new(Self {
                platform,
                ordinal,
                short: format!("{platform} {ordinal}"),
                model: model.to_owned(),
                launches: AtomicU64::new(0),
                allocated: AtomicI64::new(0),
            }));
            devices.push(label);
            label
        })
    }

    /// Notes that the program has allocated, or if negative freed, this many bytes. Callers take
    /// turns, so that the counter's values are in order.
    pub fn count_bytes(&'static self, change: i64) {
        if is_tracing() {
            let bytes = (self.allocated.fetch_add(change, Relaxed) + change) as u64;
            buffer::push(self.ordinal as u64, "", |_| Record::Allocated {
                device: self,
                time: now(),
                bytes,
            });
        }
    }

    /// LLVM's line for a finished kernel.
    pub(super) fn print_launch(
        &self,
        kernel: &KernelName,
        teams: u64,
        threads: u32,
        nanoseconds: u64,
    ) {
        let _in_order_of_ids = NAMES.lock();
        say(format_args!(
            "{} device {} info: LaunchID: {:2} TeamsXthrds:({teams:4}X{threads:4}) Duration(ns): {nanoseconds} n:{}",
            self.platform,
            self.ordinal,
            self.launches.fetch_add(1, Relaxed),
            kernel.printable
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::KernelName;

    #[test]
    fn only_mangled_names_are_demangled() {
        assert_eq!(
            KernelName::of("_Z5scaleIfEvPT_i").json,
            "\"void scale<float>(float*, int)\""
        );
        assert_eq!(KernelName::of("f").json, "\"f\"");
        assert_eq!(KernelName::of("_Z!").json, "\"_Z!\"");
    }

    #[test]
    fn a_name_stays_text() {
        let name = KernelName::of("a\"\n\x1b[2J");
        assert_eq!(name.json, r#""a\"\n\u001b[2J""#);
        assert!(!name.printable.contains(char::is_control));
    }
}
