//! The line for each kernel, and the variables that switch the profiler on.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use super::Reach::{EachDevice, Everywhere, Once};
use super::run::{Device, GRANULARITY, KERNEL_TIME, PROFILE, Run, Setup, TRACE_FILE};
use super::{Test, same};

#[rustfmt::skip]
pub const TESTS: &[Test] = &[
    ("unset, the profiler does nothing", Everywhere, off),
    ("a kernel's line has LLVM's format", Everywhere, format),
    ("a line has the kernel's own duration", EachDevice, duration),
    ("each device counts its own launches", Once, every_device),
    ("timing adds no packet", Once, no_extra_packet),
    ("lines need no sync or shutdown", EachDevice, without_sync),
    ("lines from several threads are whole", EachDevice, crowd),
    ("variables may be spelt in several ways", Once, spellings),
    ("a bad value is named", Once, bad_values),
];

pub struct Line<'a> {
    device: (&'a str, u64),
    id: u64,
    nanoseconds: u64,
    pub symbol: &'a str,
}

impl<'a> Line<'a> {
    /// `None` unless the text is exactly what LLVM's format gives for its fields.
    fn parse(text: &'a str) -> Option<Self> {
        let (platform, rest) = text.split_once(" device ")?;
        let (numbers, symbol) = rest.split_once(" n:")?;
        let numbers: Vec<u64> = numbers
            .split(|letter: char| !letter.is_ascii_digit())
            .flat_map(str::parse)
            .collect();
        let [ordinal, id, teams, threads, nanoseconds] = numbers[..] else {
            return None;
        };
        let expected = format!(
            "{platform} device {ordinal} info: LaunchID: {id:2} \
             TeamsXthrds:({teams:4}X{threads:4}) Duration(ns): {nanoseconds} n:{symbol}"
        );
        (text == expected).then_some(Self {
            device: (platform, ordinal),
            id,
            nanoseconds,
            symbol,
        })
    }
}

/// Fails unless stderr has only kernels' lines, and each device's ids count up from 0.
pub fn read(run: &Run) -> Result<Vec<Line<'_>>> {
    let mut next_ids = BTreeMap::new();
    let read_line = |text| {
        let line = Line::parse(text).with_context(|| format!("{text:?} is not a kernel's line"))?;
        let next_id = next_ids.entry(line.device).or_insert(0);
        ensure!(line.id == *next_id, "{text:?} should have id {next_id}");
        *next_id += 1;
        Ok(line)
    };
    run.stderr.lines().map(read_line).collect()
}

fn timed(setup: &Setup, scenario: &str, repetitions: u64) -> Result<Run> {
    let scenario = setup.scenario(scenario, repetitions);
    scenario.env(KERNEL_TIME, "1").run()
}

fn off(setup: &Setup) -> Result<()> {
    let run = setup.scenario("launches", 200).run()?;
    same(run.fact("timestamp_reads")?, 0)?;
    same(run.fact("profiler_threads")?, 0)?;
    same(run.files()?.len(), 0)?;
    same(&*run.stderr, "")?;
    // The same counters do move when it is on. A kernel driver sees that only after a while.
    let run = timed(setup, "launches", 5000)?;
    same(
        run.fact("timestamp_reads")? > 0,
        setup.device == Device::Gpu,
    )
}

fn format(setup: &Setup) -> Result<()> {
    let run = timed(setup, "launches", 120)?;
    let lines = read(&run)?;
    same(lines.len(), 120)?;
    same(run.files()?.len(), 0)?;
    let expected = format!(
        "{} device 0 info: LaunchID:  0 TeamsXthrds:(   6X   8) Duration(ns): {} n:empty",
        setup.device.platform(),
        lines[0].nanoseconds
    );
    same(run.stderr.lines().next(), Some(&*expected))
}

fn duration(setup: &Setup) -> Result<()> {
    let scenario = setup.traced("four_threads", 1);
    let run = scenario.env(KERNEL_TIME, "1").run()?;
    let mut printed: Vec<_> = read(&run)?.iter().map(|line| line.nanoseconds).collect();
    let trace = run.trace()?;
    let rows = trace.named("linger");
    let mut traced: Vec<_> = rows.iter().filter_map(|row| row.number("ns")).collect();
    printed.sort_unstable();
    traced.sort_unstable();
    same(printed.len(), 4)?;
    // The trace's durations are compared with the kernel's own clock elsewhere.
    same(printed, traced)
}

fn every_device(setup: &Setup) -> Result<()> {
    let scenario = setup.scenario("every_device", 9).env(KERNEL_TIME, "1");
    let run = scenario.env("HSA_SIM_GPUS", "gfx90a,gfx90a").run()?;
    let mut counts = BTreeMap::new();
    for line in read(&run)? {
        *counts.entry(line.device).or_insert(0) += 1;
    }
    let devices = [("AMDGPU", 0), ("AMDGPU", 1), ("Host", 0)];
    same(counts, BTreeMap::from(devices.map(|device| (device, 9))))
}

fn no_extra_packet(setup: &Setup) -> Result<()> {
    same(timed(setup, "launches", 300)?.fact("packets")?, 300)?;
    same(setup.traced("launches", 300).run()?.fact("packets")?, 300)
}

fn without_sync(setup: &Setup) -> Result<()> {
    for scenario in [
        setup.scenario("exit_without_sync", 5),
        setup
            .scenario("abort_a_second_later", 5)
            .dies_of(Signal::ABORT),
    ] {
        let run = scenario.env(KERNEL_TIME, "1").run()?;
        let lines = read(&run)?;
        same(
            lines.iter().filter(|line| line.symbol == "empty").count(),
            5,
        )?;
    }
    Ok(())
}

fn crowd(setup: &Setup) -> Result<()> {
    same(read(&timed(setup, "crowd", 500)?)?.len(), 4 * 2 * 500)
}

fn spellings(setup: &Setup) -> Result<()> {
    let on = ["1", "true", "ON", " Yes ", "1\r", "\ttrue\r\n"].map(|value| (value, 2));
    let off = ["0", "false", "OFF\r\n", "", " "].map(|value| (value, 0));
    for (value, lines) in on.into_iter().chain(off) {
        let run = setup.scenario("launches", 2).env(KERNEL_TIME, value);
        same((value, read(&run.run()?)?.len()), (value, lines))?;
    }
    let scenario = setup.scenario("launches", 2).env(GRANULARITY, " 7\r\n");
    let run = scenario.env(PROFILE, " trace.json\r\n").run()?;
    same(run.files()?, [TRACE_FILE])?;
    same(&run.trace()?.other_data["granularity"], 7)?;
    let run = setup.scenario("launches", 2).env(PROFILE, " \r\n").run()?;
    same((run.files()?.len(), run.fact("profiler_threads")?), (0, 0))
}

fn bad_values(setup: &Setup) -> Result<()> {
    let scenario = setup.traced("launches", 2).env(GRANULARITY, "-1");
    let run = scenario.env(KERNEL_TIME, "maybe\x1b").run()?;
    same(&run.trace()?.other_data["granularity"], 500)?;
    let expected = [
        "offload: ignoring LIBOMPTARGET_PROFILE_GRANULARITY=\"-1\": expected whole microseconds",
        "offload: ignoring LIBOMPTARGET_KERNEL_EXE_TIME=\"maybe\\u{1b}\": expected 1 or 0",
    ];
    same(run.stderr.lines().collect::<Vec<_>>(), expected)
}
