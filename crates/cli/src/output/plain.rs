//! Tables as text, JSON and CSV.

use std::ops::RangeInclusive;

use anyhow::Result;
use serde_json::{Map, Value, json};
use unicode_width::UnicodeWidthStr;

use super::table::{Cell, Document, Role, Table, is_control, printable};

/// A longer text at either end of a row, such as a template's name, gets a line of its own.
const MAX_OUTER_COLUMN_WIDTH: usize = 48;
const SCREEN_LINES: usize = 60;
const SCREEN_ROWS: RangeInclusive<usize> = 2..=10;

/// The main tables, with as many rows of each as fit a screen. `more` says how to get the rest.
pub fn first_screen(document: &mut Document, more: &str) -> String {
    document.tables.retain(|table| table.role != Role::Detail);
    document.notes.push(more.into());
    let fitting = SCREEN_ROWS
        .rev()
        .find(|&top| text(document, top).lines().count() <= SCREEN_LINES);
    text(document, fitting.unwrap_or(*SCREEN_ROWS.start()))
}

pub fn text(document: &Document, top: usize) -> String {
    let lines = |notes: &[String]| notes.iter().map(|note| printable(note) + "\n").collect();
    let mut sections: Vec<String> = vec![lines(&document.warnings)];
    sections.extend(
        document
            .filled_tables(true)
            .map(|table| text_table(table, usize::MAX)),
    );
    // However many warnings there are, the first lines say where the time went.
    let second = 1.min(sections.len() - 1);
    sections.swap(0, second);
    sections.extend(
        document
            .filled_tables(false)
            .map(|table| text_table(table, top)),
    );
    sections.push(lines(&document.notes));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn text_table(table: &Table, top: usize) -> String {
    let columns = table.shown_columns();
    let headings = columns
        .iter()
        .map(|&column| table.columns[column].0.to_owned());
    let mut lines = vec![headings.collect::<Vec<_>>()];
    for row in table.rows.iter().take(top) {
        lines.push(
            columns
                .iter()
                .map(|&column| row[column].to_string())
                .collect(),
        );
    }
    let layout = |(index, &column): (usize, &usize)| {
        let widths = lines.iter().map(|line| line[index].width());
        let fitting = widths.filter(|&width| {
            (1..columns.len() - 1).contains(&index) || width <= MAX_OUTER_COLUMN_WIDTH
        });
        (fitting.max().unwrap_or(0), table.is_text(column))
    };
    let layouts: Vec<_> = columns.iter().enumerate().map(layout).collect();

    let mut text = match (printable(&table.title), table.rows.len()) {
        (title, rows) if rows > top => format!("{title} ({top} of {rows})\n"),
        (title, _) => format!("{title}\n"),
    };
    for cells in &lines {
        let mut line = String::new();
        for (cell, &(width, is_text)) in cells.iter().zip(&layouts) {
            let piece = match width.checked_sub(cell.width()).map(|gap| " ".repeat(gap)) {
                None if !line.is_empty() => {
                    line.truncate(line.trim_end().len());
                    format!("\n    {cell}")
                }
                None => format!("  {cell}\n  {:width$}", ""),
                Some(gap) if is_text => format!("  {cell}{gap}"),
                Some(gap) => format!("  {gap}{cell}"),
            };
            line += &piece;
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
    let notes = document.warnings.iter().chain(&document.notes);
    object.insert("notes".into(), notes.map(String::as_str).collect());
    json_text(&object.into())
}

pub fn json_text(value: &Value) -> String {
    // JSON lets some control characters stand as they are, and a terminal would obey them.
    let mut text = String::new();
    for character in format!("{value:#}\n").chars() {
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
    for table in document
        .filled_tables(false)
        .chain(document.filled_tables(true))
    {
        for row in &table.rows {
            let field = |key: &&str| {
                table
                    .column(key)
                    .map_or(String::new(), |column| csv_field(&row[column]))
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
