//! A report as one page that needs no other file.

use std::fmt::{self, Write};

use anyhow::Result;
use html_escape::encode_text;

use super::table::{Document, Table, printable};

pub fn page(document: &Document, timeline_json: &str) -> Result<String> {
    let mut notes = String::new();
    for note in &document.notes {
        writeln!(notes, "<p class=note>{}</p>", encode_text(&printable(note)))?;
    }
    let mut tables = String::new();
    for table in document.filled_tables() {
        write_table(&mut tables, table)?;
    }
    Ok(format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = include_str!("timeline.js"),
        notes = notes,
        tables = tables,
        // No name can then end the script element.
        data = timeline_json.replace('<', "\\u003c"),
    ))
}

fn write_table(html: &mut String, table: &Table) -> fmt::Result {
    let (key, title) = (table.key, table.title);
    let class = |column| {
        if table.is_text(column) {
            "text"
        } else {
            "number"
        }
    };
    writeln!(html, "<h2 id={key}>{title}</h2>")?;
    writeln!(
        html,
        "<section class=card tabindex=0 aria-labelledby={key}>"
    )?;
    write!(html, "<table aria-labelledby={key}><thead><tr>")?;
    for (index, column) in table.columns.iter().enumerate() {
        write!(
            html,
            "<th scope=col class={}>{}</th>",
            class(index),
            column.0
        )?;
    }
    writeln!(html, "</tr></thead><tbody>")?;
    for row in &table.rows {
        write!(html, "<tr>")?;
        for (index, cell) in row.iter().enumerate() {
            let text = cell.to_string();
            write!(
                html,
                "<td class={}>{}</td>",
                class(index),
                encode_text(&text)
            )?;
        }
        writeln!(html, "</tr>")?;
    }
    writeln!(html, "</tbody></table></section>")
}
