//! OpenMP's constructs by source line, and what they copy.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::advice::Remedy;
use super::statistics::{ByName, Sum};
use super::tables::{COUNT, MEAN, SHARE, TOTAL, sum_row};
use crate::output::{Cell, Column, Table};
use crate::trace::{MappedData, Span};

const MAX_VARIABLES: usize = 10_000;
const MAX_ADDRESSES: usize = 100_000;
/// So many copies from one address by one line suggest a loop.
const MIN_REPEATS: u64 = 3;

const LOCATION: Column = Column("Location", "location");
const VARIABLE: Column = Column("Variable", "variable");
const BYTES_TO_DEVICE: Column = Column("To device", "bytes_to_device");
const BYTES_TO_HOST: Column = Column("To host", "bytes_to_host");

#[derive(Clone, Copy, Default)]
struct Copies {
    count: u64,
    bytes: u64,
}

impl Copies {
    fn add(&mut self, more: Self) {
        self.count += more.count;
        self.bytes = self.bytes.saturating_add(more.bytes);
    }

    fn cells(self) -> [Cell; 2] {
        [Cell::Count(self.count), Cell::Bytes(self.bytes)]
    }
}

#[derive(Clone, Copy, Default)]
struct Traffic {
    to_device: Copies,
    to_host: Copies,
}

#[derive(Default)]
struct Line {
    /// The outermost rows. All the others lie within them.
    constructs: Sum,
    /// `None` unless a row says what was really copied, which LLVM's do not.
    traffic: Option<Traffic>,
}

#[derive(Default)]
struct Variable {
    traffic: Traffic,
    repeated: Copies,
}

#[derive(Default)]
pub struct OpenMp {
    lines: ByName<Line>,
    /// By location, which may be empty, and then by name.
    indices: ByName<ByName<usize>>,
    variables: Vec<Variable>,
    /// This file's copies to the device, by variable and address.
    uploads: FxHashMap<(usize, String), Copies>,
    lacks_variables: bool,
    lacks_repeats: bool,
    lacks_locations: bool,
}

impl OpenMp {
    pub fn add(&mut self, span: &Span, location: Option<&str>) {
        match (span.name, span.data) {
            ("Runtime: target exe" | "Runtime: Data Copy", _) => match location {
                Some(location) => {
                    let add = |line: &mut Line| line.constructs.add(1, span.nanoseconds);
                    self.lines.update(location, add);
                }
                None => self.lacks_locations = true,
            },
            ("HostToDev" | "UpdateToDev" | "DevToHost" | "UpdateToHost", Some(data)) => {
                self.add_item(span.name, data, location);
            }
            _ => {}
        }
    }

    fn add_item(&mut self, row: &str, data: &MappedData, location: Option<&str>) {
        let is_upload = row.ends_with("ToDev");
        let copy = Copies {
            count: (data.copied > 0).into(),
            bytes: data.copied,
        };
        let add = |traffic: &mut Traffic| match is_upload {
            true => traffic.to_device.add(copy),
            false => traffic.to_host.add(copy),
        };
        if let Some(location) = location {
            let add = |line: &mut Line| add(line.traffic.get_or_insert_default());
            self.lines.update(location, add);
        }
        let name = data.variable.as_ref().unwrap_or(&data.address);
        let Some(index) = self.index_of(location, name) else {
            self.lacks_variables = true;
            return;
        };
        add(&mut self.variables[index].traffic);
        if is_upload && copy.count > 0 {
            let uploads = self.uploads.entry((index, data.address.to_string()));
            uploads.or_default().add(copy);
            if self.uploads.len() > MAX_ADDRESSES {
                self.lacks_repeats = true;
                self.forget_addresses();
            }
        }
    }

    fn index_of(&mut self, location: Option<&str>, name: &str) -> Option<usize> {
        let (location, next) = (location.unwrap_or(""), self.variables.len());
        let known = self
            .indices
            .0
            .get(location)
            .and_then(|names| names.0.get(name));
        if known.is_some() || next == MAX_VARIABLES {
            return known.copied();
        }
        self.variables.push(Variable::default());
        self.indices
            .update(location, |names| names.update(name, |index| *index = next));
        Some(next)
    }

    /// Counts the repeats so far. An address means nothing in the next file.
    pub fn forget_addresses(&mut self) {
        for ((index, _), copies) in self.uploads.drain() {
            if copies.count >= MIN_REPEATS {
                self.variables[index].repeated.add(copies);
            }
        }
    }

    pub fn lines(&self) -> Table {
        const COLUMNS: &[Column] = &[
            LOCATION,
            COUNT,
            TOTAL,
            SHARE,
            MEAN,
            BYTES_TO_DEVICE,
            BYTES_TO_HOST,
        ];
        let mut lines: Vec<_> = self.lines.0.iter().collect();
        lines.sort_by_key(|&(location, line)| (Reverse(line.constructs.nanoseconds), location));
        let rows = lines.into_iter().map(|(location, line)| {
            let mut row = sum_row(&[location], line.constructs);
            row.extend(match line.traffic {
                Some(found) => [found.to_device.bytes, found.to_host.bytes].map(Cell::Bytes),
                None => [Cell::Unknown, Cell::Unknown],
            });
            row
        });
        Table::new("OpenMP constructs", "constructs", COLUMNS, rows).with_shares(&[TOTAL.1])
    }

    /// Each variable with the cells that name it, those with the most `bytes` first.
    fn ranked(&self, bytes: fn(&Variable) -> u64) -> impl Iterator<Item = (Vec<Cell>, &Variable)> {
        let mut keys = Vec::new();
        for (location, names) in &self.indices.0 {
            keys.extend(
                names
                    .0
                    .iter()
                    .map(|(name, index)| ((location, name), index)),
            );
        }
        keys.sort_by_key(|&(key, &index)| (Reverse(bytes(&self.variables[index])), key));
        keys.into_iter().map(|((location, name), &index)| {
            let location = Cell::text_if_any(location);
            (vec![Cell::text(name), location], &self.variables[index])
        })
    }

    pub fn variables(&self) -> Table {
        const COLUMNS: &[Column] = &[
            VARIABLE,
            LOCATION,
            Column("Copies in", "copies_to_device"),
            BYTES_TO_DEVICE,
            Column("Copies out", "copies_to_host"),
            BYTES_TO_HOST,
            SHARE,
        ];
        let both_ways = |Variable { traffic, .. }: &Variable| {
            (traffic.to_device.bytes).saturating_add(traffic.to_host.bytes)
        };
        let rows = self.ranked(both_ways).map(|(mut row, variable)| {
            row.extend(variable.traffic.to_device.cells());
            row.extend(variable.traffic.to_host.cells());
            row
        });
        Table::new("Mapped variables", "variables", COLUMNS, rows)
            .with_shares(&[BYTES_TO_DEVICE.1, BYTES_TO_HOST.1])
    }

    pub fn repeated_copies(&self, remedies: &[Remedy]) -> Table {
        const COLUMNS: &[Column] = &[
            VARIABLE,
            LOCATION,
            COUNT,
            Column("Size", "bytes"),
            SHARE,
            Column("", "remedy"),
        ];
        let variables = self.ranked(|variable| variable.repeated.bytes);
        let repeated = variables.filter(|(_, variable)| variable.repeated.count > 0);
        let rows = repeated.map(|(mut row, variable)| {
            let (name, location) = (row[0].as_text().unwrap_or(""), row[1].as_text());
            let remedy = remedies
                .iter()
                .find_map(|remedy| remedy.text_for(name, location));
            row.extend(variable.repeated.cells());
            row.push(remedy.map_or(Cell::Unknown, Cell::text));
            row
        });
        let title = "Copied to the device again and again";
        Table::new(title, "repeated_copies", COLUMNS, rows).with_shares(&["bytes"])
    }

    pub fn has_repeats(&self) -> bool {
        self.variables
            .iter()
            .any(|variable| variable.repeated.count > 0)
    }

    pub fn has_rows(&self) -> bool {
        !self.lines.0.is_empty() || !self.variables.is_empty()
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let notes = [
            (
                self.lacks_locations,
                "Build with -g to see OpenMP's source lines and variables.".into(),
            ),
            (
                self.lacks_variables,
                format!("Only the first {MAX_VARIABLES} mapped variables are followed."),
            ),
            (
                self.lacks_repeats,
                format!("Repeated copies may be missed among over {MAX_ADDRESSES} addresses."),
            ),
        ];
        (notes.into_iter()).filter_map(|(applies, note)| applies.then_some(note))
    }
}
