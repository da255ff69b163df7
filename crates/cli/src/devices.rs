//! `offload devices`.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use offload::runtime::{Platform, Runtime};

use crate::output::{self, Cell, Column, Document, Table};

pub fn list(as_json: bool) -> Result<()> {
    let runtime = Runtime::start(|_| true);
    let platforms = runtime.platforms();
    let document = Document {
        tables: vec![devices(platforms), missing(platforms)],
        ..Document::default()
    };
    let text = if as_json {
        output::json(&document)
    } else {
        output::text(&document, usize::MAX)
    };
    output::print(text.as_bytes(), io::stdout())
}

fn devices(platforms: &[Arc<Platform>]) -> Table {
    const COLUMNS: &[Column] = &[
        Column("Device", "device"),
        Column("Target", "target"),
        Column("Product", "product"),
        Column("Compute units", "compute_units"),
        Column("Memory", "memory_bytes"),
        Column("Driver", "driver"),
    ];
    let rows = platforms.iter().flat_map(|platform| {
        let devices = platform.devices().iter().enumerate();
        devices.map(|(ordinal, device)| {
            let properties = device.properties();
            vec![
                Cell::Text(format!("{} {ordinal}", platform.name())),
                Cell::text(&properties.name),
                Cell::text(&properties.product_name),
                Cell::Count(properties.compute_units.into()),
                Cell::Bytes(properties.memory_size),
                Cell::text(&properties.driver_version),
            ]
        })
    });
    Table::new("Devices", "devices", COLUMNS, rows)
}

fn missing(platforms: &[Arc<Platform>]) -> Table {
    const COLUMNS: &[Column] = &[Column("Platform", "platform"), Column("Reason", "reason")];
    let empty = platforms.iter().filter(|found| found.devices().is_empty());
    let rows = empty.map(|platform| {
        let problem = platform.problem().map(offload::Error::details);
        let reason = problem.unwrap_or("the driver found no device");
        vec![Cell::text(platform.name()), Cell::text(reason)]
    });
    Table::new("Not available", "unavailable", COLUMNS, rows)
}
