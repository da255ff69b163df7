//! Tables of typed values, which every format is written from.

use std::fmt;

use serde::{Serialize, Serializer};

#[derive(Default)]
pub struct Document {
    pub title: &'static str,
    pub tables: Vec<Table>,
    /// What must be known before any figure is trusted.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

impl Document {
    /// The tables with rows: those that lead, or the others.
    pub fn filled_tables(&self, leading: bool) -> impl Iterator<Item = &Table> {
        let is_wanted = move |table: &&Table| (table.role == Role::Lead) == leading;
        (self.tables.iter().filter(is_wanted)).filter(|table| !table.rows.is_empty())
    }
}

/// A heading for people, and a key for programs. Without a heading, only programs get the column.
pub struct Column(pub &'static str, pub &'static str);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Shown first, and whole.
    Lead,
    Main,
    /// Left out of the first screen.
    Detail,
}

pub struct Table {
    pub title: String,
    pub key: &'static str,
    pub columns: &'static [Column],
    pub rows: Vec<Vec<Cell>>,
    pub role: Role,
}

impl Table {
    pub fn new(
        title: &str,
        key: &'static str,
        columns: &'static [Column],
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        Self {
            title: title.into(),
            key,
            columns,
            rows: rows.into_iter().collect(),
            role: Role::Main,
        }
    }

    pub fn leading(self) -> Self {
        Self {
            role: Role::Lead,
            ..self
        }
    }

    pub fn detail_if(self, is_detail: bool) -> Self {
        Self {
            role: if is_detail { Role::Detail } else { self.role },
            ..self
        }
    }

    pub fn column(&self, key: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.1 == key)
    }

    /// The sum of those of a row's cells that have one of the keys.
    pub fn magnitude(&self, keys: &[&str]) -> impl Fn(&[Cell]) -> f64 + use<> {
        let columns: Vec<_> = keys.iter().filter_map(|key| self.column(key)).collect();
        move |row| {
            columns
                .iter()
                .filter_map(|&column| row[column].number())
                .map(f64::abs)
                .sum()
        }
    }

    /// Inserts the `percent` column, which the rows lack so far: each row's share of `keys`.
    pub fn with_shares(self, keys: &[&str]) -> Self {
        self.insert_shares(keys, None)
    }

    pub fn with_shares_of(self, keys: &[&str], whole: f64) -> Self {
        self.insert_shares(keys, Some(whole))
    }

    fn insert_shares(mut self, keys: &[&str], whole: Option<f64>) -> Self {
        let (column, magnitude) = (
            self.column("percent").expect("it is declared"),
            self.magnitude(keys),
        );
        self.rows
            .iter_mut()
            .for_each(|row| row.insert(column, Cell::Unknown));
        let whole = whole.unwrap_or_else(|| self.rows.iter().map(|row| magnitude(row)).sum());
        for row in &mut self.rows {
            row[column] = Cell::percent(magnitude(row), whole);
        }
        self
    }

    /// People are not shown a column in which nothing is known.
    pub fn shown_columns(&self) -> Vec<usize> {
        let is_known = |column: usize| {
            self.rows
                .iter()
                .any(|row| !matches!(row[column], Cell::Unknown))
        };
        let is_shown = |&column: &usize| !self.columns[column].0.is_empty() && is_known(column);
        (0..self.columns.len()).filter(is_shown).collect()
    }

    pub fn is_text(&self, column: usize) -> bool {
        self.rows
            .iter()
            .any(|row| matches!(row[column], Cell::Text(_)))
    }
}

/// Makes the cell for a number.
pub type Unit = fn(u64) -> Cell;

pub enum Cell {
    Text(String),
    Count(u64),
    Nanoseconds(u64),
    Bytes(u64),
    BytesPerSecond(u64),
    Percent(f64),
    /// A difference, shown with its sign.
    Change(i128, Unit),
    Unknown,
}

impl Cell {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn text_if_any(text: &str) -> Self {
        if text.is_empty() {
            Self::Unknown
        } else {
            Self::text(text)
        }
    }

    pub fn percent(part: f64, whole: f64) -> Self {
        if whole > 0.0 {
            Self::Percent(100.0 * part / whole)
        } else {
            Self::Unknown
        }
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Count(it)
            | Self::Nanoseconds(it)
            | Self::Bytes(it)
            | Self::BytesPerSecond(it) => Some(it as f64),
            Self::Percent(share) => Some(share),
            Self::Change(change, _) => Some(change as f64),
            Self::Text(_) | Self::Unknown => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// For programs.
impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Text(ref text) => output.serialize_str(text),
            Self::Count(it)
            | Self::Nanoseconds(it)
            | Self::Bytes(it)
            | Self::BytesPerSecond(it) => output.serialize_u64(it),
            Self::Percent(share) => output.serialize_f64(share),
            Self::Change(change, _) => {
                output.serialize_i64(change.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
            }
            Self::Unknown => output.serialize_none(),
        }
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
            Self::Change(0, _) => f.write_str("0"),
            Self::Change(change, unit) => {
                let sign = if change < 0 { '-' } else { '+' };
                write!(f, "{sign}{}", unit(change.unsigned_abs() as u64))
            }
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
