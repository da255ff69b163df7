//! What a trace says about calls and device work.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use super::Reach::{EachDevice, Everywhere, Once};
use super::run::{Device, GRANULARITY, KERNEL_TIME, PROFILE, Setup, TRACE_FILE};
use super::trace::{Arrow, Row, TICKS_PER_MICROSECOND};
use super::{Test, lines, same};
use crate::install::Abi;

#[rustfmt::skip]
pub const TESTS: &[Test] = &[
    ("a trace has LLVM's fields and totals", Everywhere, llvm_fields),
    ("granularity hides only short calls", EachDevice, granularity),
    ("a call has the location it was given", Everywhere, locations),
    ("four threads have four tracks, with the right times", Everywhere, four_threads),
    ("threads that share a queue lose no row", EachDevice, crowd),
    ("every kind of work has a row", Everywhere, queued),
    ("work without a queue has rows", Everywhere, unqueued),
    ("work behind a host function has rows", Everywhere, behind_host_function),
    ("a wait between queues has an arrow", Everywhere, waits),
    ("an arrow starts in its own call, however short", EachDevice, short_calls),
    ("allocated bytes are counted", EachDevice, allocations),
    ("names stay text", EachDevice, names),
    ("the simulator's clock rate does not matter", Once, clock_rates),
];

/// As in `conformance/profile/hostile_name.h`.
const HOSTILE_NAME: &str = "a\"}\\\n\x1b[2J<b>é";
/// How far the two clocks may be from each other, in ticks.
const CLOCK_ERROR: u64 = 50 * TICKS_PER_MICROSECOND;

fn llvm_fields(setup: &Setup) -> Result<()> {
    let now = || anyhow::Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros() as u64);
    let (before, run, after) = (now()?, setup.traced("launches", 30).run()?, now()?);
    let trace = run.trace()?;
    same((&*run.stderr, trace.offload_trace_version), ("", 2))?;
    let last = trace.rows.iter().map(Row::end).max().unwrap_or(0) / TICKS_PER_MICROSECOND;
    ensure!(
        before <= trace.beginning_of_time && trace.beginning_of_time + last <= after,
        "the trace's times are not those of the run"
    );
    same(trace.rows[0].pid, run.fact("pid")?)?;
    same(trace.name_of(run.fact("pid")?), Some("scenarios"))?;
    same(trace.named("process_name").len(), 1)?;

    let mut totals = trace.rows.iter().collect::<Vec<_>>();
    totals.retain(|row| row.name.starts_with("Total "));
    totals.sort_by_key(|row| row.tid);
    ensure!(
        totals.is_sorted_by(|a, b| a.dur >= b.dur && a.tid + 1 == b.tid),
        "the totals are not longest first: {totals:?}"
    );
    for total in totals {
        let calls = trace.named(&total.name["Total ".len()..]);
        let (count, microseconds) = (calls.len() as u64, total.end() / TICKS_PER_MICROSECOND);
        same(total.number("count"), Some(count))?;
        same(total.number("avg ms"), Some(microseconds / count / 1000))?;
        let sum: u64 = calls.iter().filter_map(|call| call.dur).sum();
        ensure!(
            (sum / TICKS_PER_MICROSECOND).abs_diff(microseconds) <= count,
            "{total:?} is not {sum}"
        );
    }
    let counts = ["olInit", "olLaunchKernel", "olShutDown"].map(|name| trace.total(name));
    same(counts, [1, 30, 1].map(Some))
}

fn granularity(setup: &Setup) -> Result<()> {
    let scenario = || setup.scenario("one_long_call", 40).env(PROFILE, TRACE_FILE);
    for (scenario, least) in [
        (scenario(), 500),
        (scenario().env(GRANULARITY, "100000"), 100_000),
    ] {
        let trace = scenario.run()?.trace()?;
        let mut calls = trace.rows.iter().filter(|row| row.name.starts_with("ol"));
        ensure!(
            calls.all(|call| call.dur >= Some(least * TICKS_PER_MICROSECOND)),
            "a call is short"
        );
        ensure!(
            !trace.named("olSyncQueue").is_empty(),
            "a long call is hidden"
        );
        same(trace.total("olLaunchKernel"), Some(40))?;
        same(trace.device_work().len(), 41)?;
    }
    Ok(())
}

fn locations(setup: &Setup) -> Result<()> {
    let trace = setup.traced("locations", 1).run()?.trace()?;
    let details = |name| -> Vec<_> {
        let calls = trace.named(name).into_iter();
        calls.map(|call| call.text("detail")).collect()
    };
    let hostile = format!(";{HOSTILE_NAME}\u{fffd};unknown;2;3;;");
    let expected = [Some(";a.c;solve;18;1;;"), None, None, Some(&hostile), None];
    same(details("olSyncQueue"), expected)?;
    same(details("olIterateDevices"), [None, Some(";b.c;f;4;5;;")])
}

fn four_threads(setup: &Setup) -> Result<()> {
    check_times(setup, "0")
}

fn clock_rates(setup: &Setup) -> Result<()> {
    (1..4).try_for_each(|seed| check_times(setup, &seed.to_string()))
}

fn check_times(setup: &Setup, seed: &str) -> Result<()> {
    const LAUNCHES: usize = 5;
    let scenario = setup.traced("four_threads", LAUNCHES as u64);
    let run = scenario.env("HSA_SIM_SEED", seed).run()?;
    let trace = run.trace()?;
    let arrows = trace.arrows()?;
    let (mut tracks, mut closest) = (BTreeSet::new(), u64::MAX);
    for thread in (0..4).map(|index| format!("solver-{index}")) {
        let is_own = |row: &Row| trace.name_of(row.tid) == Some(&thread);
        let own_arrows = arrows.iter().filter(|arrow| is_own(arrow.from[0]));
        let mut kernels: Vec<_> = own_arrows.map(|arrow| arrow.to[0]).collect();
        kernels.sort_by_key(|kernel| kernel.ts);
        let mut syncs = trace.named("olSyncQueue");
        syncs.retain(|sync| is_own(sync));
        same((kernels.len(), syncs.len()), (LAUNCHES, LAUNCHES))?;
        let [by_kernel, by_events] =
            ["kernel", "events"].map(|clock| run.facts(&format!("{thread}.{clock}")));

        for (index, kernel) in kernels.into_iter().enumerate() {
            tracks.insert(trace.name_of(kernel.tid).context("a track has no name")?);
            let nanoseconds = kernel.number("ns").unwrap_or(0);
            ensure!(
                kernel.end() <= syncs[index].end() + CLOCK_ERROR
                    && (kernel.end() - kernel.ts)
                        .abs_diff(nanoseconds * TICKS_PER_MICROSECOND / 1000)
                        <= CLOCK_ERROR,
                "{kernel:?} is not between its launch and {:?}",
                syncs[index]
            );
            let (inner, outer) = (by_kernel[index], by_events.get(index).copied());
            ensure!(
                inner <= nanoseconds + 100 && outer.is_none_or(|outer| nanoseconds <= outer + 2000),
                "{kernel:?} took {inner} ns by its own clock, and {outer:?} by events"
            );
            closest = closest.min(outer.unwrap_or(nanoseconds).abs_diff(inner));
            same(outer.is_some(), setup.abi == Abi::V23)?;
        }
    }
    // A busy machine widens the bounds of any one launch, but not of all.
    ensure!(closest < 2_000_000, "the clocks differ by {closest} ns");
    same(tracks.len(), 4)?;
    ensure!(
        tracks.iter().all(|name| name.starts_with("Queue ")),
        "the tracks are {tracks:?}"
    );
    Ok(())
}

fn crowd(setup: &Setup) -> Result<()> {
    let trace = setup.traced("crowd", 500).run()?.trace()?;
    let rows = ["olLaunchKernel", "empty"].map(|name| trace.named(name).len());
    same((rows, trace.arrows()?.len()), ([4000, 4000], 4000))
}

fn short_calls(setup: &Setup) -> Result<()> {
    let trace = setup.traced("launches", 1000).run()?.trace()?;
    let mut tails = trace.named("enqueue");
    tails.retain(|end| end.ph == 's');
    same(tails.len(), 1000)?;
    let mut starts = BTreeSet::new();
    for tail in tails {
        let call = trace.innermost_at(tail.tid, tail.ts);
        ensure!(
            call.is_some_and(|call| call.name == "olLaunchKernel" && starts.insert(call.ts)),
            "{tail:?} starts in {call:?}"
        );
    }
    Ok(())
}

/// The rows of `do_every_kind` in `conformance/profile/work.c`.
fn every_kind(has_queue: bool) -> Vec<String> {
    let mut rows = vec!["kernel empty 6 8".to_owned()];
    for bytes in [1000, 9 << 20] {
        rows.extend([(); 2].map(|()| format!("fill Fill {bytes}")));
        let directions = [
            "host to device",
            "host to device",
            "device to device",
            "device to host",
            "device to host",
        ];
        let directions = directions
            .into_iter()
            .chain(has_queue.then_some("host to host"));
        rows.extend(directions.map(|way| format!("copy Copy {way} {way} {bytes}")));
    }
    rows
}

/// Where `every_kind(false)` has the fills of pinned memory.
const PINNED_FILLS: [usize; 2] = [2, 9];

fn summary(row: &Row) -> String {
    let numbers = ["bytes", "teams", "threads"].map(|name| Some(row.number(name)?.to_string()));
    let words = [Some(&*row.cat), Some(&row.name), row.text("direction")];
    let words = words
        .into_iter()
        .chain(numbers.iter().map(Option::as_deref));
    words.flatten().collect::<Vec<_>>().join(" ")
}

fn check_work(setup: &Setup, scenario: &str, track: &str, expected: &[String]) -> Result<()> {
    let trace = setup.traced(scenario, 1).run()?.trace()?;
    let work = trace.device_work();
    same(
        work.iter().map(|row| summary(row)).collect::<Vec<_>>(),
        expected,
    )?;
    let device = format!("{} 0", setup.device.platform());
    for (index, row) in work.iter().enumerate() {
        let name = trace.name_of(row.tid).unwrap_or_default();
        ensure!(name.starts_with(track), "{row:?} is on the track {name:?}");
        // Without a queue, it is the host that fills its own memory.
        let is_hosts = scenario == "unqueued" && PINNED_FILLS.contains(&index);
        let device = if is_hosts { "Host 0" } else { &device };
        same(row.text("device"), Some(device))?;
        // No memory is this fast, so a row that short covers only a piece of its work.
        let least = row.number("bytes").unwrap_or(0) / 500;
        ensure!(row.number("ns") >= Some(least), "{row:?} is too short");
    }
    let arrows = trace.arrows()?;
    same(arrows.len(), work.len())?;
    let fits = |call: &Row, work: &Row| {
        let category = match &*call.name {
            "olLaunchKernel" => "kernel",
            "olMemcpy" => "copy",
            "olMemFill" => "fill",
            "olLaunchHostFunction" => "host_function",
            _ => return false,
        };
        work.cat == category
    };
    for Arrow { from, to, .. } in arrows {
        let is_right = from
            .iter()
            .any(|call| to.iter().any(|work| fits(call, work)));
        ensure!(is_right, "an arrow leads from {from:?} to {to:?}");
    }
    Ok(())
}

fn queued(setup: &Setup) -> Result<()> {
    check_work(setup, "queued", "Queue 1 on ", &every_kind(true))
}

fn unqueued(setup: &Setup) -> Result<()> {
    check_work(setup, "unqueued", "Direct work ", &every_kind(false))
}

fn behind_host_function(setup: &Setup) -> Result<()> {
    let rows = [vec!["host_function Host function".into()], every_kind(true)];
    check_work(setup, "behind_host_function", "Queue 1 on ", &rows.concat())
}

fn waits(setup: &Setup) -> Result<()> {
    let trace = setup.traced("waits", 10).run()?.trace()?;
    let mut arrows = trace.arrows()?;
    arrows.retain(|arrow| arrow.name == "wait");
    arrows.sort_by_key(|arrow| arrow.from[0].ts);
    let ends = arrows
        .iter()
        .map(|arrow| (arrow.from[0].ts, arrow.to[0].ts));
    let kernels = trace.named("linger").into_iter().zip(trace.named("empty"));
    let expected: Vec<_> = kernels.map(|(from, to)| (from.ts, to.ts)).collect();
    same(expected.len(), 10)?;
    same(ends.collect::<Vec<_>>(), expected)
}

fn allocations(setup: &Setup) -> Result<()> {
    let trace = setup.traced("allocations", 1).run()?.trace()?;
    let rows = trace.named(&format!("Allocated on {} 0", setup.device.platform()));
    let counters = rows.iter().filter(|row| row.ph == 'C');
    let values: Vec<_> = counters.filter_map(|row| row.number("bytes")).collect();
    // Shutdown frees the last two, in either order.
    same(values.get(..4), Some(&[1000, 1200, 200, 230][..]))?;
    same((values.len(), values.last()), (6, Some(&0)))
}

fn names(setup: &Setup) -> Result<()> {
    let run = setup.traced("names", 1).env(KERNEL_TIME, "1").run()?;
    let trace = run.trace()?;
    let thread = format!("{HOSTILE_NAME}\u{fffd}");
    same(trace.name_of(run.fact("pid")?), Some(&*thread))?;
    // The host's assembler takes no such symbol.
    let count = if setup.device == Device::Gpu { 2 } else { 1 };
    let traced: Vec<_> = trace.device_work().iter().map(|row| &*row.name).collect();
    same(traced, &["void scale<float>()", HOSTILE_NAME][..count])?;
    let printed: Vec<_> = lines::read(&run)?.iter().map(|line| line.symbol).collect();
    same(
        printed,
        &["_Z5scaleIfEvv", r#"a\"}\\\n\u{1b}[2J<b>é"#][..count],
    )
}
