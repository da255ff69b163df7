//! The formats of a report, and where it goes.

mod html;
mod plain;
mod table;
mod view;

use std::ffi::OsString;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use plain::{json, json_text, text};
use table::Role;
pub use table::{Cell, Column, Document, Table, Unit, printable};
use view::View;

#[derive(clap::Args)]
pub struct Output {
    /// Write the report as CSV
    #[arg(long, group = "format")]
    csv: bool,
    /// Write the report as JSON
    #[arg(long, group = "format")]
    json: bool,
    /// Write the report as one web page
    #[arg(long, group = "format")]
    html: bool,
    /// Write the report to this file
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    view: View,
}

impl Output {
    pub fn needs_timeline(&self) -> bool {
        self.html
    }

    /// Finds mistakes before a long run rather than after it.
    pub fn check(&self, traces: &[PathBuf], stream: &impl IsTerminal) -> Result<()> {
        let Some(file) = &self.file else {
            let floods_terminal = self.html && stream.is_terminal();
            ensure!(!floods_terminal, "name the page's file: `-o report.html`");
            return Ok(());
        };
        check_file(Some(file))?;
        let name = file.display();
        if let Ok(file) = file.canonicalize() {
            let mut traces = traces.iter().flat_map(fs::canonicalize);
            let is_trace = traces.any(|trace| trace == file);
            ensure!(!is_trace, "the report would replace the trace {name}");
        }
        Ok(())
    }

    pub fn tag_file(&mut self, text: &str) {
        self.file.iter_mut().for_each(|file| tag(file, text));
    }

    /// `stream` gets the document unless a file was named. `more` says how to see what a first
    /// screen leaves out.
    pub fn write(
        &self,
        mut document: Document,
        timeline_json: Option<&str>,
        more: &str,
        stream: impl Write,
    ) -> Result<()> {
        let is_for_people = !self.csv && !self.json;
        self.view.arrange(&mut document, is_for_people);
        if !is_for_people || self.html {
            let tables = document
                .tables
                .iter_mut()
                .filter(|table| table.role != Role::Lead);
            tables.for_each(|table| table.rows.truncate(self.view.top()));
        }
        let bytes = if self.csv {
            // It has no place for them.
            document
                .warnings
                .iter()
                .for_each(|warning| crate::say(format_args!("warning: {warning}")));
            plain::csv(&document)?
        } else if self.json {
            json(&document).into()
        } else if self.html {
            html::page(&document, timeline_json)?.into()
        } else if self.view.is_first_screen() {
            plain::first_screen(&mut document, more).into()
        } else {
            text(&document, self.view.top()).into()
        };
        deliver(&bytes, self.file.as_deref(), stream)
    }
}

pub fn check_file(file: Option<&Path>) -> Result<()> {
    if let Some(file) = file {
        let dir = Path::new(".").join(file.parent().unwrap_or(file));
        ensure!(
            dir.is_dir(),
            "cannot write {}: no such directory",
            file.display()
        );
    }
    Ok(())
}

/// `report.html` becomes `report.<text>.html`. A device such as `/dev/stdout` stays.
pub fn tag(file: &mut PathBuf, text: &str) {
    if file.is_file() || !file.exists() {
        let extension = file.extension().map(OsString::from).unwrap_or_default();
        file.set_extension(text);
        file.add_extension(extension);
    }
}

pub fn deliver(bytes: &[u8], file: Option<&Path>, stream: impl Write) -> Result<()> {
    match file {
        Some(file) => {
            fs::write(file, bytes).with_context(|| format!("cannot write {}", file.display()))
        }
        None => print(bytes, stream),
    }
}

pub fn print(bytes: &[u8], mut stream: impl Write) -> Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        // A reader such as `head` has seen enough.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}
