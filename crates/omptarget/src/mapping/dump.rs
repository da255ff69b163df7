//! Lists a device's mappings, in LLVM's columns.

use super::Table;
use crate::report::{self, Pointer, Topic, Variable};

/// Stands for the place of a listing that no construct has caused.
pub const LIBRARY_PLACE: &str = "libomptarget:0:0";

fn lines(table: &Table, place: &str) -> Vec<String> {
    let mappings = table.all();
    if mappings.is_empty() {
        return vec!["OpenMP Host-Device pointer mappings table empty".into()];
    }
    let mut lines = vec![
        format!("OpenMP Host-Device pointer mappings after block at {place}:"),
        "Host Ptr           Target Ptr         Size (B) DynRefCount HoldRefCount Declaration"
            .into(),
    ];
    lines.extend(mappings.iter().map(|mapping| {
        let (start, counts) = (mapping.host.start, mapping.counts());
        format!(
            "{} {} {:<8} {:<11} {:<12} {}",
            Pointer(start),
            Pointer(mapping.translate(start)),
            mapping.host.len(),
            counts.dynamic_text(),
            counts.held,
            Variable::declaration(mapping.variable.as_ref())
        )
    }));
    lines
}

/// If `LIBOMPTARGET_INFO` asks for it.
#[cold]
pub fn tell_table(device: usize, table: &Table, place: &str) {
    if Topic::Table.is_wanted() {
        for line in lines(table, place) {
            Topic::Table.tell(device, format_args!("{line}"));
        }
    }
}

/// To standard output, for a program that asks.
pub fn print_table(device: usize, table: &Table) {
    for line in lines(table, LIBRARY_PLACE) {
        report::print(&format!("omptarget device {device} info: {line}\n"));
    }
}
