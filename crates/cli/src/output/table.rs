//! Tables of typed values, which every format is written from.

use std::fmt;

use serde::Serialize;

pub struct Document {
    pub tables: Vec<Table>,
    pub notes: Vec<String>,
}

impl Document {
    /// People are not shown empty tables.
    pub fn filled_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.iter().filter(|table| !table.rows.is_empty())
    }
}

/// A heading for people, and a key for programs.
pub struct Column(pub &'static str, pub &'static str);

pub struct Table {
    pub title: &'static str,
    pub key: &'static str,
    pub columns: &'static [Column],
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(
        title: &'static str,
        key: &'static str,
        columns: &'static [Column],
        rows: impl Iterator<Item = Vec<Cell>>,
    ) -> Self {
        Self {
            title,
            key,
            columns,
            rows: rows.collect(),
        }
    }

    pub fn is_text(&self, column: usize) -> bool {
        let first = self.rows.first();
        first.is_some_and(|row| matches!(row[column], Cell::Text(_)))
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Cell {
    Text(String),
    Count(u64),
    Nanoseconds(u64),
    Bytes(u64),
    BytesPerSecond(u64),
    Percent(f64),
    Unknown,
}

impl Cell {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// For people.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Text(ref text) => f.write_str(&printable(text)),
            Self::Count(count) => write!(f, "{count}"),
            Self::Nanoseconds(time) => scaled(f, time, 1000.0, &["ns", "µs", "ms", "s"]),
            Self::Bytes(size) => scaled(f, size, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]),
            Self::BytesPerSecond(rate) => {
                scaled(f, rate, 1000.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
            }
            Self::Percent(share) => write!(f, "{share:.1}%"),
            Self::Unknown => f.write_str("-"),
        }
    }
}

/// Three digits, in the unit that suits them.
fn scaled(f: &mut fmt::Formatter, value: u64, step: f64, units: &[&str]) -> fmt::Result {
    let (mut value, mut unit) = (value as f64, 0);
    while value.round() >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    write!(f, "{value:.decimals$} {}", units[unit])
}

/// Whether a character can command a terminal, or reorder the text around it.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control characters, as `\n` or `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if is_control(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
