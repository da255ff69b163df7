//! Two reports' tables, side by side.

use std::collections::BTreeMap;

use super::pairing;
use crate::output::{Cell, Column, Document, Table, Unit};

/// An address means nothing in another run.
const NAMELESS: &str = "(no name)";

const LOCATION: Column = Column("Location", "location");

/// The keys whose sum is compared, and its unit.
type Measure = (&'static [&'static str], Unit);

const TIME: Measure = (&["total_ns"], Cell::Nanoseconds);
const COUNT: Measure = (&["count"], Cell::Count);
const COPIES: Measure = (&["copies_to_device", "copies_to_host"], Cell::Count);
const BYTES: Measure = (&["bytes_to_device", "bytes_to_host"], Cell::Bytes);

/// Each measure has three columns. The first one orders the rows.
struct Comparison {
    title: &'static str,
    key: &'static str,
    columns: &'static [Column],
    measures: &'static [Measure],
}

/// The columns that name a row, and then three for each measure.
macro_rules! columns {
    ($($label:expr),+; $($heading:literal $key:literal),+) => {
        &[$($label,)+ $(
            Column("", concat!($key, "_before")),
            Column(concat!($heading, " after"), concat!($key, "_after")),
            Column("Change", concat!($key, "_change")),
        )+]
    };
}

const COMPARISONS: [Comparison; 3] = [
    Comparison {
        title: "Kernels",
        key: "kernels",
        columns: columns![Column("Name", "name"); "Time" "total_ns", "Count" "count"],
        measures: &[TIME, COUNT],
    },
    Comparison {
        title: "OpenMP constructs",
        key: "constructs",
        columns: columns![LOCATION; "Time" "total_ns", "Count" "count", "Copied" "bytes"],
        measures: &[TIME, COUNT, BYTES],
    },
    Comparison {
        title: "Mapped variables",
        key: "variables",
        columns: columns![Column("Variable", "variable"), LOCATION; "Copied" "bytes", "Copies" "count"],
        measures: &[BYTES, COPIES],
    },
];

#[derive(Clone)]
struct Row<'a> {
    variable: Option<&'a str>,
    label: Option<&'a str>,
    values: Vec<u64>,
}

pub fn compare(runs: &[Document; 2]) -> impl Iterator<Item = Table> {
    COMPARISONS.iter().map(|comparison| comparison.table(runs))
}

impl Comparison {
    fn rows<'a>(&self, run: &'a Document) -> Vec<(&'a str, &'a str, Row<'a>)> {
        let table = run
            .tables
            .iter()
            .find(|table| table.key == self.key)
            .expect("a report has it");
        let measures: Vec<_> = self
            .measures
            .iter()
            .map(|(keys, _)| table.magnitude(keys))
            .collect();
        let mut sums = BTreeMap::new();
        for row in &table.rows {
            let text = |key| row[table.column(key)?].as_text();
            let variable = text("variable").map(|name| {
                if name.starts_with("0x") {
                    NAMELESS
                } else {
                    name
                }
            });
            let key = (variable, text("location").or(text("name")));
            let values = sums
                .entry(key)
                .or_insert_with(|| vec![0u64; measures.len()]);
            for (sum, measure) in values.iter_mut().zip(&measures) {
                *sum = sum.saturating_add(measure(row) as u64);
            }
        }
        let rows = sums.into_iter().map(|((variable, label), values)| Row {
            variable,
            label,
            values,
        });
        rows.map(|row| (row.variable.unwrap_or(""), row.label.unwrap_or(""), row))
            .collect()
    }

    fn table(&self, runs: &[Document; 2]) -> Table {
        let mut rows = Vec::new();
        for pair in pairing::pair(runs.each_ref().map(|run| self.rows(run))) {
            let latest = pair.clone().into_right();
            let mut cells: Vec<_> = latest.variable.map(Cell::text).into_iter().collect();
            cells.push(latest.label.map_or(Cell::Unknown, Cell::text));
            let (before, after) = pair.left_and_right();
            let mut order = Vec::new();
            for (index, &(_, unit)) in self.measures.iter().enumerate() {
                let [before, after] =
                    [&before, &after].map(|row| row.as_ref().map_or(0, |row| row.values[index]));
                cells.extend([
                    unit(before),
                    unit(after),
                    Cell::Change(i128::from(after) - i128::from(before), unit),
                ]);
                order.push(after.abs_diff(before));
            }
            rows.push((order, cells));
        }
        rows.sort_by(|a, b| b.0.cmp(&a.0));
        Table::new(
            self.title,
            self.key,
            self.columns,
            rows.into_iter().map(|(_, cells)| cells),
        )
    }
}
