//! Which files a trace goes to, and what is left in them however the process ends.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use super::Reach::{EachDevice, Once};
use super::run::{KERNEL_TIME, PROFILE, Run, Setup, TRACE_FILE};
use super::trace::Trace;
use super::{Test, lines, same};
use crate::process::CommandExt;

#[rustfmt::skip]
pub const TESTS: &[Test] = &[
    ("exit needs no sync, from any thread", EachDevice, exits),
    ("exit handlers and destructors are traced", EachDevice, exit_handlers),
    ("abort loses nothing older than a second", EachDevice, aborts),
    ("SIGKILL in mid-stream leaves valid JSON", EachDevice, killed),
    ("an unwritable path is reported at start-up", Once, unwritable),
    ("a file that cannot grow gives one message", EachDevice, size_limit),
    ("a file's name has the process and the rank", Once, placeholders),
    ("a trace on stdout is in one piece", Once, stdout),
    ("a forked child leaves its parent's trace whole", EachDevice, forks),
    ("a second process gets its own file", Once, second_process),
    ("both libraries in one process get a file each", EachDevice, both_libraries),
    ("restarts share one trace and leave no thread", EachDevice, restarts),
    ("the profiler's thread takes no signal", Once, signals),
    ("2,000,000 launches keep every row, in under 32 MB", Once, long_run),
];

fn kernels(trace: &Trace) -> u64 {
    trace.named("empty").len() as u64
}

fn exits(setup: &Setup) -> Result<()> {
    for scenario in ["exit_without_sync", "exit_from_a_thread"] {
        same(kernels(&setup.traced(scenario, 20).run()?.trace()?), 20)?;
    }
    Ok(())
}

fn exit_handlers(setup: &Setup) -> Result<()> {
    let run = setup
        .traced("exit_handlers", 7)
        .env(KERNEL_TIME, "1")
        .run()?;
    let trace = run.trace()?;
    same((kernels(&trace), lines::read(&run)?.len()), (21, 21))?;
    same(trace.total("olShutDown"), Some(1))
}

fn aborts(setup: &Setup) -> Result<()> {
    let aborted = |name| setup.traced(name, 20).dies_of(Signal::ABORT).run()?.trace();
    let trace = aborted("abort_a_second_later")?;
    same(
        (kernels(&trace), trace.total("olLaunchKernel")),
        (20, Some(21)),
    )?;
    let trace = aborted("abort_after_shutdown")?;
    same((kernels(&trace), trace.total("olShutDown")), (20, Some(1)))
}

fn killed(setup: &Setup) -> Result<()> {
    let scenario = setup.traced("killed_in_mid_stream", 1000);
    let run = scenario.dies_of(Signal::KILL).run()?;
    // An arrow may have lost one end.
    run.trace_in(TRACE_FILE).map(drop)
}

fn unwritable(setup: &Setup) -> Result<()> {
    for (path, cause) in [
        ("absent/trace.json", "No such file or directory"),
        (".", "Is a directory"),
        ("/dev/full", "No space left on device"),
    ] {
        let scenario = setup.scenario("mark_stderr_after_start", 10);
        let run = scenario.env(PROFILE, path).run()?;
        let lines: Vec<_> = run.stderr.lines().collect();
        ensure!(
            matches!(lines[..], [message, "scenarios: started"]
                if message.contains(&format!("{path:?}: {cause}"))),
            "stderr has {lines:?}"
        );
    }
    Ok(())
}

fn size_limit(setup: &Setup) -> Result<()> {
    let scenario = setup.traced("size_limit", 5000).env(KERNEL_TIME, "1");
    let run = scenario.run()?;
    let (messages, kernel_lines): (Vec<_>, Vec<_>) =
        (run.stderr.lines()).partition(|line| line.starts_with("offload: "));
    ensure!(
        matches!(messages[..], [message] if message.contains("\"trace.json\": file too large")),
        "the messages are {messages:?}"
    );
    same(kernel_lines.len(), 10_000)?;
    let trace = run.trace_in(TRACE_FILE)?;
    ensure!(trace.rows.len() > 100, "the rows that fitted were not kept");
    Ok(())
}

fn placeholders(setup: &Setup) -> Result<()> {
    let run_as = |pattern, ranks: &[(&str, &str)]| {
        let scenario = setup.scenario("launches", 1).env(PROFILE, pattern);
        let ranks = ranks.iter();
        ranks
            .fold(scenario, |scenario, (name, rank)| scenario.env(name, rank))
            .run()
    };
    let run = run_as("%p-%r-%%.json", &[])?;
    same(run.files()?, [format!("{}-0-%.json", run.fact("pid")?)])?;
    let run = run_as(
        "%r",
        &[("SLURM_PROCID", "1"), ("OMPI_COMM_WORLD_RANK", "5")],
    )?;
    same(&run.trace_in("5")?.other_data["rank"], 5)?;
    same(run_as("%r", &[("SLURM_PROCID", "2")])?.files()?, ["2"])?;
    same(
        run_as("t.json", &[("PMI_RANK", "3")])?.files()?,
        ["t.rank3.json"],
    )
}

/// The program prints while it is traced, and its two libraries write a trace each.
fn stdout(setup: &Setup) -> Result<()> {
    let run = setup.traced("both_libraries", 50).env(PROFILE, "-").run()?;
    same(run.files()?.len(), 0)?;
    let (_, traces) = (run.stdout.split_once("done 1\n")).context("a trace split a line")?;
    let traces = traces.split_inclusive("\n]}\n");
    let counts = traces.map(|text| Ok(kernels(&Trace::parse(text.as_bytes())?)));
    let mut counts = counts.collect::<Result<Vec<_>>>()?;
    counts.sort_unstable();
    same(counts, [0, 50])
}

fn trace_of(run: &Run, process: u64) -> Result<Trace> {
    let trace = run.trace_in(&format!("trace.{process}.json"))?;
    same(trace.rows[0].pid, process)?;
    Ok(trace)
}

fn forks(setup: &Setup) -> Result<()> {
    let run = setup.traced("forks", 20).run()?;
    same(kernels(&run.trace()?), run.fact("parent_kernels")?)?;
    let children = run.facts("child");
    same((children.len(), run.files()?.len()), (10, 11))?;
    for child in children {
        let trace = trace_of(&run, child)?;
        same(
            (kernels(&trace), trace.total("olLaunchKernel")),
            (1, Some(1)),
        )?;
        same(trace.name_of(child), Some("scenarios"))?;
    }
    same(&*run.stderr, "")
}

fn second_process(setup: &Setup) -> Result<()> {
    let run = setup.traced("second_process", 10).run()?;
    same(kernels(&run.trace()?), 20)?;
    same(kernels(&trace_of(&run, run.facts("pid")[1])?), 1)
}

fn both_libraries(setup: &Setup) -> Result<()> {
    let run = setup.traced("both_libraries", 50).run()?;
    let (first, second) = (run.trace()?, trace_of(&run, run.fact("pid")?)?);
    same(
        (kernels(&first), first.total("olIterateDevices")),
        (50, Some(1)),
    )?;
    same(
        (kernels(&second), second.total("olIterateDevices")),
        (0, Some(50)),
    )
}

fn restarts(setup: &Setup) -> Result<()> {
    let run = setup.traced("restarts", 40).env(KERNEL_TIME, "1").run()?;
    let trace = run.trace()?;
    same((kernels(&trace), lines::read(&run)?.len()), (40, 40))?;
    same(
        [trace.total("olInit"), trace.total("olShutDown")],
        [Some(40); 2],
    )?;
    same((run.files()?.len(), run.fact("threads")?), (1, 1))
}

fn signals(setup: &Setup) -> Result<()> {
    let run = setup.traced("waits_for_a_signal", 1).run()?;
    same(run.fact("signal")?, Signal::TERM.as_raw() as u64)
}

fn long_run(setup: &Setup) -> Result<()> {
    const LAUNCHES: u64 = 2_000_000;
    let scenario = |count| {
        setup
            .scenario("launches", count)
            .env("HSA_SIM_EXECUTE", "0")
    };
    // Fewer launches take no more memory, so this can only overstate what is added.
    let untraced = scenario(LAUNCHES / 20).run()?.fact("peak_bytes")?;
    let run = scenario(LAUNCHES).env(PROFILE, TRACE_FILE).run()?;
    same(run.fact("profiler_threads")?, 1)?;
    let added = run.fact("peak_bytes")?.saturating_sub(untraced);
    ensure!(added < 32_000_000, "tracing added {added} bytes");
    // Parsing 300 MB takes too long in a debug build, and each row has a line of its own.
    let lines_with = |text: &str| {
        let mut grep = Command::new("grep");
        let count = grep.args(["-cF", text]).arg(run.path(TRACE_FILE)).read()?;
        anyhow::Ok(count.trim().parse::<u64>()?)
    };
    same(lines_with(r#""name":"empty","cat":"kernel""#)?, LAUNCHES)?;
    let total = format!(r#""Total olLaunchKernel","args":{{"count":{LAUNCHES},"#);
    same(lines_with(&total)?, 1)
}
