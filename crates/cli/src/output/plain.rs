//! Tables as text, JSON and CSV.

use anyhow::Result;
use serde_json::{Map, Value, json};
use unicode_width::UnicodeWidthStr;

use super::table::{Cell, Document, Table, is_control, printable};

/// A longer name, such as a template's, gets a line of its own.
const MAX_FIRST_COLUMN_WIDTH: usize = 48;

pub fn text(document: &Document) -> String {
    let mut sections: Vec<_> = document.filled_tables().map(text_table).collect();
    if !document.notes.is_empty() {
        let notes = document.notes.iter();
        sections.push(notes.map(|note| printable(note) + "\n").collect());
    }
    sections.join("\n")
}

fn text_table(table: &Table) -> String {
    let headings = table.columns.iter().map(|column| column.0.to_owned());
    let mut lines = vec![headings.collect::<Vec<_>>()];
    for row in &table.rows {
        lines.push(row.iter().map(Cell::to_string).collect());
    }
    let width = |column: usize| {
        let widths = lines.iter().map(|line| line[column].width());
        let fitting = widths.filter(|&width| column > 0 || width <= MAX_FIRST_COLUMN_WIDTH);
        fitting.max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..table.columns.len()).map(width).collect();

    let mut text = format!("{}\n", table.title);
    for cells in &lines {
        let mut line = String::new();
        for (column, (cell, &width)) in cells.iter().zip(&widths).enumerate() {
            line += &match width.checked_sub(cell.width()).map(|gap| " ".repeat(gap)) {
                None => format!("  {cell}\n  {:width$}", ""),
                Some(gap) if table.is_text(column) => format!("  {cell}{gap}"),
                Some(gap) => format!("  {gap}{cell}"),
            };
        }
        text.extend([line.trim_end(), "\n"]);
    }
    text
}

pub fn json(document: &Document) -> String {
    let mut object = Map::new();
    for table in &document.tables {
        let rows = table.rows.iter().map(|row| {
            let fields = table.columns.iter().zip(row);
            Value::from_iter(fields.map(|(column, cell)| (column.1, json!(cell))))
        });
        object.insert(table.key.into(), rows.collect());
    }
    object.insert("notes".into(), json!(document.notes));

    // JSON lets some control characters stand as they are, and a terminal would obey them.
    let mut text = String::new();
    for character in format!("{:#}\n", Value::Object(object)).chars() {
        if character != '\n' && is_control(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

/// One table with the columns of all, since a CSV file has one header.
pub fn csv(document: &Document) -> Result<Vec<u8>> {
    let mut keys = Vec::new();
    for column in document.tables.iter().flat_map(|table| table.columns) {
        if !keys.contains(&column.1) {
            keys.push(column.1);
        }
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_field("table")?;
    writer.write_record(&keys)?;
    for table in &document.tables {
        for row in &table.rows {
            let field = |key: &&str| {
                let column = table.columns.iter().position(|column| column.1 == *key);
                column.map_or(String::new(), |column| csv_field(&row[column]))
            };
            writer.write_field(table.key)?;
            writer.write_record(keys.iter().map(field))?;
        }
    }
    Ok(writer.into_inner()?)
}

fn csv_field(cell: &Cell) -> String {
    match cell {
        // The apostrophe keeps a spreadsheet from taking the text for a formula.
        Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{cell}")
        }
        Cell::Text(_) => cell.to_string(),
        Cell::Unknown => String::new(),
        number => json!(number).to_string(),
    }
}
