//! The formats of a report, and where it goes.

mod html;
mod plain;
mod table;

use std::ffi::OsString;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::report::Report;
pub use plain::{json, text};
pub use table::{Cell, Column, Document, Table, printable};

#[derive(clap::Args)]
pub struct Output {
    /// Write the report as CSV
    #[arg(long, group = "format")]
    csv: bool,
    /// Write the report as JSON
    #[arg(long, group = "format")]
    json: bool,
    /// Write the report as one web page, with a timeline
    #[arg(long, group = "format")]
    html: bool,
    /// Write the report to this file
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    file: Option<PathBuf>,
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
        let name = file.display();
        let dir = Path::new(".").join(file.parent().unwrap_or(file));
        ensure!(dir.is_dir(), "cannot write {name}: no such directory");
        if let Ok(file) = file.canonicalize() {
            let mut traces = traces.iter().flat_map(fs::canonicalize);
            let is_trace = traces.any(|trace| trace == file);
            ensure!(!is_trace, "the report would replace the trace {name}");
        }
        Ok(())
    }

    /// `report.html` becomes `report.<tag>.html`. A device such as `/dev/stdout` stays.
    pub fn tag_file(&mut self, tag: &str) {
        let is_regular = |file: &&mut PathBuf| file.is_file() || !file.exists();
        if let Some(file) = self.file.as_mut().filter(is_regular) {
            let extension = file.extension().map(OsString::from).unwrap_or_default();
            file.set_extension(tag);
            file.add_extension(extension);
        }
    }

    /// `stream` gets the report unless a file was named.
    pub fn write(&self, report: &Report, stream: impl Write) -> Result<()> {
        let document = report.document();
        let bytes = if self.csv {
            plain::csv(&document)?
        } else if self.json {
            json(&document).into()
        } else if self.html {
            html::page(&document, &report.timeline_json()?)?.into()
        } else {
            text(&document).into()
        };
        match &self.file {
            Some(file) => {
                fs::write(file, bytes).with_context(|| format!("cannot write {}", file.display()))
            }
            None => print(&bytes, stream),
        }
    }
}

pub fn print(bytes: &[u8], mut stream: impl Write) -> Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        // A reader such as `head` has seen enough.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}
