//! Our times beside the bare driver's and LLVM's. `tools/bench/compare.c` takes them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use runner::process::CommandExt;

use crate::Session;
use crate::report::Report;

const USUAL_LLVM_DIR: &str = "/usr/lib/llvm-22/lib";
const LLVM_LIBRARY: &str = "libLLVMOffload.so.22.1";
/// How much slower than the bare driver a row may be on hardware.
const TARGET: f64 = 1.05;

/// The name in `cases.c`, the oldest ABI that has it, and what it does.
#[rustfmt::skip]
const ROWS: &[(&str, u32, &str)] = &[
    ("launch-busy", 22, "Launch with four arguments"),
    ("launch-sync", 22, "Launch and sync"),
    ("launch-event", 22, "Launch and a sync-only event"),
    ("launch-profiling-event", 23, "Launch and a profiling event"),
    ("timed-launch", 23, "Launch between two profiling events, sync, read the time"),
    ("event-idle", 22, "Sync-only event on an idle queue, and sync it"),
    ("cross-queue", 22, "Launch, event, wait from a second queue, launch there"),
    ("copy-64", 22, "Copy 64 pageable bytes to the device"),
    ("fetch-64", 22, "Copy 64 bytes to pageable memory and sync"),
    ("upload-pinned", 22, "Copy 64 MiB from pinned memory"),
    ("upload-pageable", 22, "Copy 64 MiB from pageable memory"),
    ("download-pinned", 22, "Copy 64 MiB to pinned memory"),
    ("download-pageable", 22, "Copy 64 MiB to pageable memory"),
    ("alloc-free", 22, "Allocate and free 256 bytes"),
    ("host-function", 22, "Host function"),
];

/// Medians, in microseconds.
struct Times {
    library: f64,
    bare: Option<f64>,
    /// The library's time over the bare driver's, round by round: the three quartiles.
    ratios: Option<[f64; 3]>,
}

type Column = HashMap<String, Times>;

pub fn run(session: &Session, report: &mut Report) -> Result<()> {
    let rows: Vec<_> = ROWS.iter().filter(|row| session.is_chosen(row.0)).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let (image, llvm_dir) = (session.image()?, llvm_dir(session)?);
    report.begin("Benchmark")?;
    let measure = |abi, llvm_dir: Option<&PathBuf>| {
        let names: Vec<_> = rows
            .iter()
            .filter(|row| row.1 <= abi)
            .map(|row| row.0)
            .collect();
        measure(session, &image, abi, llvm_dir, &names)
    };
    let mut columns = [Column::new(), Column::new()];
    for (abi, column) in [23, 22].into_iter().zip(&mut columns) {
        let name = format!("the benchmark runs in ABI {abi}");
        match measure(abi, None) {
            Ok(times) => report.passed(&name).map(|()| *column = times)?,
            Err(error) => report.failed(&name, &format!("{error:#}"))?,
        }
    }
    let llvm = llvm_dir.with_context(|| format!("there is no {LLVM_LIBRARY} in {USUAL_LLVM_DIR}"));
    let llvm = llvm.and_then(|dir| measure(22, Some(&dir)));
    if let Err(error) = &llvm {
        report.not_run("LLVM 22", &format!("{error:#}").replace('\n', "\n    "))?;
    }
    let llvm = llvm.unwrap_or_default();

    report.say(&format!(
        "\nMicroseconds per operation, as medians of {} rounds. In brackets is the ratio to the bare \
         CUDA driver, which took turns in the same process.",
        rounds(session)
    ))?;
    if session.gpu.is_simulated {
        report.say("The simulator executes nothing here, so these are not the times of a GPU.")?;
    }
    report.say("\n| Row | Operation | Bare driver | ABI 23 | ABI 22 | LLVM 22 | ABI 23's ratio, quartiles |")?;
    report.say("|---|---|--:|--:|--:|--:|--:|")?;
    let mut missed = Vec::new();
    for &(name, _, about) in rows {
        let [v23, v22, llvm] = [&columns[0], &columns[1], &llvm].map(|column| column.get(name));
        let bare = v23.and_then(|times| times.bare);
        let bare = bare.map_or(String::new(), |time| format!("{time:.2}"));
        let quartiles = v23.and_then(|times| times.ratios);
        let quartiles = quartiles.map_or(String::new(), |[low, _, high]| {
            format!("{low:.2} to {high:.2}")
        });
        let cells = [v23, v22, llvm].map(cell).join(" | ");
        report.say(&format!(
            "| {name} | {about} | {bare} | {cells} | {quartiles} |"
        ))?;
        let mut ratios = [v23, v22].into_iter().filter_map(|times| times?.ratios);
        missed.extend(ratios.any(|[_, median, _]| median > TARGET).then_some(name));
    }
    if !missed.is_empty() && !session.gpu.is_simulated {
        report.say(&format!(
            "\nOver the target of {TARGET} times the bare driver: {}.",
            missed.join(", ")
        ))?;
    }
    Ok(())
}

pub fn rounds(session: &Session) -> u32 {
    if session.options.quick { 3 } else { 21 }
}

pub fn llvm_dir(session: &Session) -> Result<Option<PathBuf>> {
    let given = session.options.llvm.clone();
    let dir = given.clone().unwrap_or(USUAL_LLVM_DIR.into());
    let is_there = dir.join(LLVM_LIBRARY).exists();
    ensure!(
        is_there || given.is_none(),
        "there is no {LLVM_LIBRARY} in {}",
        dir.display()
    );
    Ok(is_there.then_some(dir))
}

fn measure(
    session: &Session,
    image: &Path,
    abi: u32,
    llvm_dir: Option<&PathBuf>,
    names: &[&str],
) -> Result<Column> {
    if names.is_empty() {
        return Ok(Column::new());
    }
    let search_path: Vec<_> = llvm_dir
        .into_iter()
        .chain(&session.search_path)
        .cloned()
        .collect();
    let output = session
        .command(session.layout.benchmark(abi))
        .load_from(&search_path)
        .envs([("CUDA_SIM_EXECUTE", "0"), ("HSA_SIM_EXECUTE", "0")])
        .arg(session.gpu.backend.name())
        .arg(image)
        .arg(rounds(session).to_string())
        .args(names)
        .read()?;
    let row = |line| parse(line).with_context(|| format!("the benchmark printed `{line}`"));
    output.lines().map(row).collect()
}

fn parse(line: &str) -> Option<(String, Times)> {
    let (name, rest) = line.split_once(' ')?;
    let (library, bare) = rest.split_once('/')?;
    let [library, bare] = [library, bare].map(|rounds| {
        let times = rounds.split_whitespace().map(|word| word.parse().ok());
        times.collect::<Option<Vec<f64>>>()
    });
    let (library, bare) = (library?, bare?);
    let ratios = library.iter().zip(&bare).map(|(a, b)| a / b).collect();
    let microseconds = |times| Some(quartiles(times)?[1] / 1e3);
    let times = Times {
        library: microseconds(library)?,
        bare: microseconds(bare),
        ratios: quartiles(ratios),
    };
    Some((name.into(), times))
}

fn quartiles(mut figures: Vec<f64>) -> Option<[f64; 3]> {
    figures.sort_by(f64::total_cmp);
    (!figures.is_empty()).then(|| [1, 2, 3].map(|which| figures[figures.len() * which / 4]))
}

fn cell(times: Option<&Times>) -> String {
    times.map_or(String::new(), |times| match times.ratios {
        Some([_, ratio, _]) => format!("{:.2} ({ratio:.2})", times.library),
        None => format!("{:.2}", times.library),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_round_is_compared_with_the_drivers_round_beside_it() {
        let shown = |line| cell(Some(&parse(line).unwrap().1));
        assert_eq!(shown("a 9000 2200 1100 / 1000 2000 1000"), "2.20 (1.10)");
        assert_eq!(shown("a 9000 2200 1100 /"), "2.20");
        assert!(parse("a / 1000").is_none() && parse("a 1x /").is_none());
    }
}
