//! A report as one page that needs no other file.

use std::fmt::{self, Write};

use anyhow::Result;
use html_escape::{encode_double_quoted_attribute, encode_text};

use super::table::{Cell, Document, Table, printable};

pub fn page(document: &Document, timeline_json: Option<&str>) -> Result<String> {
    let (mut summary, mut tables) = (String::new(), String::new());
    write_notes(&mut summary, "warning", &document.warnings)?;
    for table in document.filled_tables(true) {
        write_table(&mut summary, table)?;
    }
    for table in document.filled_tables(false) {
        write_table(&mut tables, table)?;
    }
    write_notes(&mut tables, "note", &document.notes)?;
    let timeline = timeline_json.map(|json| {
        format!(
            include_str!("timeline.html"),
            script = include_str!("timeline.js"),
            // No name can then end the script element.
            data = json.replace('<', "\\u003c"),
        )
    });
    Ok(format!(
        include_str!("page.html"),
        title = document.title,
        style = include_str!("page.css"),
        script = include_str!("tables.js"),
        summary = summary,
        timeline = timeline.unwrap_or_default(),
        tables = tables,
    ))
}

fn write_notes(html: &mut String, class: &str, notes: &[String]) -> fmt::Result {
    (notes.iter()).try_for_each(|note| {
        writeln!(
            html,
            "<p class={class}>{}</p>",
            encode_text(&printable(note))
        )
    })
}

fn write_table(html: &mut String, table: &Table) -> fmt::Result {
    let (key, title) = (table.key, printable(&table.title));
    let class = |column| {
        if table.is_text(column) {
            "text"
        } else {
            "number"
        }
    };
    let columns: Vec<_> = table
        .shown_columns()
        .into_iter()
        .map(|it| (it, class(it)))
        .collect();
    writeln!(html, "<section><h2 id={key}>{}</h2>", encode_text(&title))?;
    writeln!(
        html,
        "<div class=\"card rows\" tabindex=0 role=group aria-labelledby={key}>"
    )?;
    write!(html, "<table aria-labelledby={key}><thead><tr>")?;
    for &(column, class) in &columns {
        let heading = table.columns[column].0;
        write!(
            html,
            "<th scope=col class={class}><button>{heading}</button></th>"
        )?;
    }
    writeln!(html, "</tr></thead><tbody>")?;
    let (subject, share) = (
        table.column("location").or(table.column("name")),
        table.column("percent"),
    );
    for row in &table.rows {
        let subject = subject
            .and_then(|column| row[column].as_text())
            .unwrap_or("");
        write!(
            html,
            "<tr data-subject=\"{}\">",
            encode_double_quoted_attribute(subject)
        )?;
        for &(column, class) in &columns {
            write!(html, "<td class={class}")?;
            if let Some(number) = row[column].number() {
                write!(html, " data-value={number}")?;
            }
            if let (Cell::Percent(percent), true) = (&row[column], Some(column) == share) {
                write!(html, " style=--share:{percent:.1}%")?;
            }
            write!(html, ">{}</td>", encode_text(&row[column].to_string()))?;
        }
        writeln!(html, "</tr>")?;
    }
    writeln!(html, "</tbody></table></div></section>")
}
