//! Which rows are shown, and in what order.

use std::num::NonZeroUsize;

use super::table::{Cell, Document, Role, Table};

#[derive(clap::Args)]
pub struct View {
    /// Show this many rows of each table
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Order the tables that have this column by it
    #[arg(long, value_name = "COLUMN", ignore_case = true)]
    sort: Option<Order>,
    /// Show only the rows that contain this text, in any case
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Show every table and row
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    #[value(aliases = ["total", "total_ns"])]
    Time,
    #[value(alias = "launches")]
    Count,
    #[value(alias = "mean_ns")]
    Mean,
    #[value(alias = "median_ns")]
    Median,
    #[value(alias = "max_ns")]
    Max,
    #[value(alias = "size")]
    Bytes,
    Name,
}

impl Order {
    fn sort(self, table: &mut Table) {
        let magnitude = table.magnitude(match self {
            Self::Time => &["total_ns", "total_ns_change"],
            Self::Count => &[
                "count",
                "count_change",
                "copies_to_device",
                "copies_to_host",
            ],
            Self::Mean => &["mean_ns"],
            Self::Median => &["median_ns"],
            Self::Max => &["max_ns"],
            Self::Bytes => &["bytes", "bytes_change", "bytes_to_device", "bytes_to_host"],
            Self::Name => {
                return table
                    .rows
                    .sort_by(|a, b| a[0].as_text().cmp(&b[0].as_text()));
            }
        });
        table
            .rows
            .sort_by(|a, b| magnitude(b).total_cmp(&magnitude(a)));
    }
}

/// A row of zeros, or of figures that have not changed.
fn says_nothing(row: &[Cell]) -> bool {
    let is_change = |cell: &Cell| matches!(cell, Cell::Change(..));
    let has_changes = row.iter().any(is_change);
    let telling = row.iter().filter(|cell| is_change(cell) == has_changes);
    telling.filter_map(Cell::number).all(|number| number == 0.0)
}

impl View {
    /// Whether the user has left it to us how much is shown.
    pub fn is_first_screen(&self) -> bool {
        !self.all && self.top.is_none() && self.filter.is_none()
    }

    pub fn top(&self) -> usize {
        self.top.map_or(usize::MAX, NonZeroUsize::get)
    }

    pub fn arrange(&self, document: &mut Document, is_for_people: bool) {
        let wanted = self.filter.as_deref().map(str::to_lowercase);
        for table in &mut document.tables {
            let is_comparison = table.column("change").is_some();
            if is_for_people && !self.all && !is_comparison {
                table.rows.retain(|row| !says_nothing(row));
            }
            if table.role == Role::Lead {
                continue;
            }
            if let Some(wanted) = &wanted {
                let has_it = |text: &str| text.to_lowercase().contains(wanted);
                table
                    .rows
                    .retain(|row| row.iter().filter_map(Cell::as_text).any(has_it));
            }
            if let Some(order) = self.sort {
                order.sort(table);
            }
        }
        if is_for_people
            && document.filled_tables(false).next().is_none()
            && let Some(text) = &self.filter
        {
            document
                .notes
                .insert(0, format!("No row contains {text:?}."));
        }
    }
}
