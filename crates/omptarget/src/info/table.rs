//! Lists a device's mappings, in LLVM's columns.

use crate::device::Device;
use crate::report::{Pointer, Variable};

/// Stands for the place of a listing that no construct has caused.
pub const LIBRARY_PLACE: &str = "libomptarget:0:0";

pub fn count(references: Option<usize>) -> String {
    references.map_or("INF".into(), |count| count.to_string())
}

pub fn lines(device: &Device, place: &str) -> Vec<String> {
    let mappings = device.table.all();
    if mappings.is_empty() {
        return vec!["OpenMP Host-Device pointer mappings table empty".into()];
    }
    let mut lines = vec![
        format!("OpenMP Host-Device pointer mappings after block at {place}:"),
        "Host Ptr           Target Ptr         Size (B) DynRefCount HoldRefCount Declaration"
            .into(),
    ];
    lines.extend(mappings.iter().map(|mapping| {
        let (start, (dynamic, held)) = (mapping.host.start, mapping.counts());
        format!(
            "{} {} {:<8} {:<11} {held:<12} {}",
            Pointer(start),
            Pointer(mapping.translate(start)),
            mapping.host.len(),
            count(dynamic),
            Variable::declaration(mapping.variable.as_ref())
        )
    }));
    lines
}
