//! `offload report` on given files.
//!
//! `traces/version-1.json` is a recording of `programs/pipeline.c` on the simulator. Every release
//! must read it, so it is never replaced. `traces/llvm-22.json` is LLVM 22's recording of a loop
//! that runs one `target` region three times on the host device. `traces/openmp.json` is our recording
//! of `programs/relax.c` there, built with `-g`. `traces/version-2.json` is a recording of
//! `programs/ranges.c` on the simulator, and is never replaced either.

mod comparison;
mod screen;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

const OURS: &str = include_str!("../traces/version-1.json");
const VERSION_2: &str = include_str!("../traces/version-2.json");
const LLVM: &str = include_str!("../traces/llvm-22.json");
const OPENMP: &str = include_str!("../traces/openmp.json");

struct Run {
    status: Option<i32>,
    succeeded: bool,
    stdout: String,
    stderr: String,
}

/// Reports on files named `0.json`, `1.json` and so on.
fn run(options: &[&str], traces: &[impl AsRef<[u8]>]) -> Run {
    act("report", options, traces)
}

fn act(action: &str, options: &[&str], traces: &[impl AsRef<[u8]>]) -> Run {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_offload"));
    command.current_dir(&dir).arg(action).args(options);
    for (index, trace) in traces.iter().enumerate() {
        let name = format!("{index}.json");
        fs::write(dir.path().join(&name), trace).unwrap();
        command.arg(name);
    }
    let output = command.output().unwrap();
    Run {
        status: output.status.code(),
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn report(traces: &[impl AsRef<[u8]>]) -> Value {
    let run = run(&["--json"], traces);
    assert!(run.succeeded, "{}", run.stderr);
    serde_json::from_str(&run.stdout).unwrap()
}

fn trace(rank: u32, beginning: u64, rows: impl IntoIterator<Item = String>) -> String {
    let rows = rows.into_iter().collect::<Vec<_>>().join(",\n");
    format!(
        r#"{{"offloadTraceVersion":1,"beginningOfTime":{beginning},"otherData":{{"rank":{rank},"granularity":0}},"traceEvents":[
{rows}]}}"#
    )
}

fn work(category: &str, name: &str, queue: u64, start: u64, nanoseconds: u64) -> String {
    let (name, thread, duration) = (json!(name), (1 << 24) + queue, nanoseconds / 1000);
    format!(
        r#"{{"pid":1,"tid":{thread},"ts":{start},"ph":"X","dur":{duration},"name":{name},"cat":"{category}","args":{{"device":"AMDGPU 0","ns":{nanoseconds}}}}}"#
    )
}

#[track_caller]
fn assert_has(row: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(row.get(key), Some(value), "{key}");
    }
}

fn timeline_data(page: &str) -> Value {
    let (_, data) = page.split_once("application/json\">").unwrap();
    data.split_once("</script>").unwrap().0.parse().unwrap()
}

#[test]
fn fractions_of_a_microsecond_are_kept() {
    let call = |start: f64, duration: f64| {
        let args = json!({"detail": ";a.c;f;1;1;;"});
        json!({"tid": 1, "ph": "X", "name": "olMemcpy", "ts": start, "dur": duration, "args": args})
    };
    let calls = [call(1.0625, 0.0625), call(1.125, 0.25)];
    let traces = [trace(0, 0, calls.iter().map(Value::to_string))];
    let report = report(&traces);
    assert_eq!(report["locations"][0]["max_ns"], 250);
    assert_eq!(report["processes"][0]["elapsed_ns"], 1375);
    let data = timeline_data(&run(&["--html"], &traces).stdout);
    let places = [0, 1].map(|block| data["blocks"][block][0].clone());
    assert_eq!(places, [json!([0, 1063, 62]), json!([0, 1125, 250])]);
}

#[test]
fn a_version_1_trace_gives_its_figures() {
    let report = report(&[OURS]);
    let smooth = json!({"name": "smooth", "count": 4, "total_ns": 33_603_690,
        "mean_ns": 8_400_922, "median_ns": 7_784_005, "max_ns": 10_767_100});
    assert_has(&report["kernels"][0], smooth);
    let fill = &report["transfers"][0];
    assert_eq!(fill["bytes"], 16 << 20);
    assert_eq!(fill["bytes_per_second"], 311_788_210);
    assert_eq!(report["processes"][0]["waiting_ns"], 100_020_000);
    let text = run(&[], &[OURS]).stdout;
    assert!(
        text.contains("smooth      4  33.6 ms  78.9%  8.40 ms  7.78 ms  10.8 ms"),
        "{text}"
    );
}

#[test]
fn a_version_2_trace_gives_its_figures() {
    let report = report(&[VERSION_2]);
    assert_has(
        &report["kernels"][0],
        json!({"name": "work (ranges.c:52)", "count": 8, "total_ns": 2_265_370}),
    );
    assert_has(
        &report["kernel_resources"][0],
        json!({"teams": 1, "mode": "Generic-SPMD", "remark": "one team"}),
    );
    assert_has(&report["devices"][0], json!({"peak_bytes": 262_148}));
    assert_eq!(report["ranges"].as_array().unwrap().len(), 4);
}

#[test]
fn llvms_trace_gives_calls_waiting_and_source_lines() {
    let report = report(&[LLVM]);
    let regions = json!({"name": "Runtime: target exe", "count": 3, "total_ns": 23_863_000,
        "mean_ns": 7_954_333});
    assert_has(&report["calls"][0], regions);
    assert_eq!(report["processes"][0]["waiting_ns"], 16_000);
    let kernel = &report["locations"][1];
    assert_eq!(kernel["location"], "scale.c:5 (main)");
    assert_eq!(kernel["median_ns"], 6_750_000);
    // The sum of three rows, each rounded, is not quite their `Total`.
    let construct = json!({"location": "scale.c:5 (main)", "count": 3, "total_ns": 23_864_000,
        "mean_ns": 7_954_666, "bytes_to_device": null, "bytes_to_host": null});
    assert_has(&report["constructs"][0], construct);
    assert_eq!(report["constructs"][1], Value::Null);
    assert_eq!(report["repeated_copies"], json!([]));
}

/// The given fields of each row of a table.
fn fields(table: &Value, keys: &[&str]) -> Vec<Value> {
    let pick = |row: &Value| keys.iter().map(|&key| row[key].clone()).collect();
    table.as_array().unwrap().iter().map(pick).collect()
}

fn line(number: u32) -> String {
    format!("relax.c:{number} (main)")
}

fn upload(variable: Option<&str>, address: u64) -> String {
    let data = json!({"variable": variable, "address": format!("{address:#x}"), "copied": 8});
    format!(r#"{{"tid":1,"ts":0,"ph":"X","dur":1,"name":"HostToDev","args":{{"data":{data}}}}}"#)
}

#[test]
fn a_line_counts_its_constructs_and_not_the_rows_within_them() {
    let report = report(&[OPENMP]);
    let keys = ["location", "count", "bytes_to_device", "bytes_to_host"];
    let mut lines = fields(&report["constructs"], &keys);
    lines.sort_by_key(Value::to_string);
    let expected = [
        json!([line(10), 5, 5 * (32768 + 16384), 5 * 32768]),
        json!([line(15), 2, 32768, 32768]),
        json!([line(17), 5, 5 * 32768, 0]),
        json!([line(20), 5, 0, 5 * 16]),
        json!([line(22), 5, 5 * 8, 0]),
    ];
    assert_eq!(lines, expected);
    let outermost = json!([line(10), "Runtime: target exe"]);
    let calls = fields(&report["locations"], &["location", "name"]);
    let index = calls.iter().position(|call| *call == outermost).unwrap();
    let total = json!([line(10), report["locations"][index]["total_ns"]]);
    assert!(fields(&report["constructs"], &["location", "total_ns"]).contains(&total));
}

#[test]
fn variables_have_the_copies_that_were_really_made() {
    let keys = [
        "variable",
        "location",
        "copies_to_device",
        "bytes_to_device",
        "copies_to_host",
        "bytes_to_host",
    ];
    let expected = [
        json!(["grid[0:N]", line(10), 5, 5 * 32768, 5, 5 * 32768]),
        json!(["tiles[step][0:N]", line(17), 5, 5 * 32768, 0, 0]),
        json!(["weights[0:N / 2]", line(10), 5, 5 * 16384, 0, 0]),
        json!(["grid[0:N]", line(15), 1, 32768, 1, 32768]),
        json!(["grid[0:2]", line(20), 0, 0, 5, 80]),
        json!(["grid[0:1]", line(22), 5, 40, 0, 0]),
        json!(["grid[0:N]", line(17), 0, 0, 0, 0]),
    ];
    assert_eq!(fields(&report(&[OPENMP])["variables"], &keys), expected);
}

#[test]
fn only_the_same_data_copied_again_is_pointed_out() {
    let keys = ["variable", "location", "count", "bytes", "remedy"];
    let expected = [
        json!(["grid[0:N]", line(10), 5, 5 * 32768, null]),
        json!(["weights[0:N / 2]", line(10), 5, 5 * 16384, null]),
        json!(["grid[0:1]", line(22), 5, 40, null]),
    ];
    assert_eq!(
        fields(&report(&[OPENMP])["repeated_copies"], &keys),
        expected
    );
}

#[test]
fn nameless_data_goes_by_its_address_within_one_process() {
    let copies = |count| trace(0, 0, vec![upload(None, 0x10); count]);
    assert_eq!(
        report(&[copies(2), copies(2)])["repeated_copies"],
        json!([])
    );
    let repeated = &report(&[copies(3)])["repeated_copies"];
    let found = fields(repeated, &["variable", "location", "bytes"]);
    assert_eq!(found, [json!(["0x10", null, 24])]);
}

#[test]
fn too_many_variables_or_addresses_give_a_note() {
    let named = (0..=100_000).map(|address| upload(Some("a"), address));
    let nameless = (0..10_000).map(|address| upload(None, address));
    let report = report(&[trace(0, 0, named.chain(nameless))]);
    assert_eq!(report["variables"].as_array().unwrap().len(), 10_000);
    assert_eq!(report["variables"][0]["copies_to_device"], 100_001);
    let notes = report["notes"].to_string();
    assert!(notes.contains("first 10000 mapped") && notes.contains("100000 addresses"));
}

#[test]
fn ranks_are_summed_and_put_on_one_clock() {
    let kernel = |nanoseconds| [work("kernel", "k", 1, 0, nanoseconds)];
    let report = report(&[trace(1, 5250, kernel(3000)), trace(0, 5000, kernel(1000))]);
    assert_eq!(report["kernels"][0]["total_ns"], 4000);
    let starts = [0, 1].map(|rank| &report["processes"][rank]["start_ns"]);
    assert_eq!(starts, [0, 250_000]);
}

#[test]
fn overlapping_queues_count_once_and_host_functions_not_at_all() {
    let rows = [
        work("kernel", "k", 1, 10, 20_000),
        work("kernel", "k", 1, 70, 10_000),
        work("kernel", "k", 2, 12, 3_000),
        work("kernel", "k", 2, 25, 15_000),
        work("host_function", "Host function", 2, 90, 10_000),
    ];
    let device = &report(&[trace(0, 0, rows)])["devices"][0];
    assert_eq!([&device["busy_ns"], &device["idle_ns"]], [40_000, 60_000]);
}

#[test]
fn a_trace_saved_again_gives_the_same_report() {
    for original in [OURS, VERSION_2, OPENMP, LLVM] {
        let indented = format!("{:#}", original.parse::<Value>().unwrap());
        let windows = format!("\u{feff}{}", indented.replace('\n', "\r\n"));
        let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let expected = report(&[original]);
        for saved in [indented.as_bytes(), windows.as_bytes(), &utf16] {
            assert_eq!(report(&[saved]), expected);
        }
    }
}

#[test]
fn a_trace_cut_anywhere_is_reported_up_to_there() {
    let last = work("kernel", "é\"", 1, 5, 1000).replace(":5,", ":5.0e0,");
    let whole = trace(0, 0, [work("kernel", "k", 1, 0, 1000), last.clone()]);
    let start = whole.find(&last).unwrap();
    for length in start - 2..start + last.len() {
        let run = run(&["--json"], &[&whole.as_bytes()[..length]]);
        assert!(
            run.succeeded && run.stderr.contains("cut off"),
            "{length}: {}",
            run.stderr
        );
        let report: Value = run.stdout.parse().unwrap();
        assert_eq!(report["kernels"].as_array().unwrap().len(), 1);
    }
    let without_totals = &LLVM[..LLVM.find("Total").unwrap()];
    assert_eq!(report(&[without_totals])["calls"][0]["count"], 3);
}

#[test]
fn other_mistakes_name_the_file_the_position_and_the_cause() {
    let row = work("kernel", "k", 1, 5, 1000);
    // Far enough in for the reader to have refilled its buffer.
    let late = |last: String| trace(0, 0, vec![row.clone(); 5000].into_iter().chain([last]));
    let cases = [
        (String::new(), "1:1: the file ends before its first row"),
        ("a,b".into(), "1:1: expected a trace"),
        ("{}".into(), "1:3: not a trace"),
        (
            OURS.replacen(":1,", ":3,", 1),
            "1:25: the trace has format version 3",
        ),
        (r#"{"rocprofiler-sdk-tool":[]}"#.into(), "rocprofv3's JSON"),
        (
            format!("{{\"rows\":\"{}\"}}", "x".repeat(17 << 20)),
            "not an offload trace",
        ),
        (trace(0, 0, []) + "\n{", "3:1: expected the end of the file"),
        (late("{\"ph\" 1}".into()), "5002:7: expected `:`"),
        (
            late(row.replace(":5,", ":-5,")),
            "the time -5.0 is not between",
        ),
        (
            late(row.replace("\"dur\"", "\"d\"")),
            "5002:1: this row has no \"dur\"",
        ),
        (
            late(row.replace("\"pid\":1", "\"pid\":2")),
            "5002:1: this row is of another process",
        ),
    ];
    for (trace, expected) in cases {
        let run = run(&[], &[OURS, &trace]);
        let is_clear = run.stderr.starts_with("offload: 1.json:") && run.stderr.contains(expected);
        assert!(!run.succeeded && is_clear, "{expected}: {}", run.stderr);
    }
}

#[test]
fn names_stay_text_in_every_format() {
    const NAME: &str = "=1+2,\"</script><b>\u{1b}[2J\u{9b}\n";
    let traces = [trace(0, 0, [work("kernel", NAME, 1, 0, 1)])];
    assert_eq!(report(&traces)["kernels"][0]["name"], NAME);
    for format in [&[][..], &["--json"], &["--csv"]] {
        let output = run(format, &traces).stdout;
        assert!(output.contains("=1+2") && !output.contains(['\u{1b}', '\u{9b}']));
    }
    let csv = run(&["--csv"], &traces).stdout;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let first = reader.records().next().unwrap().unwrap();
    assert_eq!(&first[1], r#"'=1+2,"</script><b>\u{1b}[2J\u{9b}\n"#);
    let page = run(&["--html"], &traces).stdout;
    assert!(page.contains("&lt;b&gt;") && !page.contains("<b>"));
}

#[test]
fn a_report_never_replaces_its_trace() {
    let run = run(&["-o", "./0.json"], &[OURS]);
    assert!(!run.succeeded && run.stderr.contains("would replace"));
}

#[test]
fn the_median_of_many_durations_is_within_its_stated_error() {
    let rows = (0..=20_000).map(|n| work("kernel", "k", 1, n, n * n));
    let report = report(&[trace(0, 0, rows)]);
    let median = report["kernels"][0]["median_ns"].as_u64().unwrap();
    assert!(median.abs_diff(100_000_000) <= 100_000, "{median}");
    assert!(report["notes"][0].as_str().unwrap().contains("0.1%"));
}

#[test]
fn a_long_timeline_merges_short_spans_and_loses_none() {
    const SHORT: u64 = 210_000;
    let short = (0..SHORT).map(|n| work("kernel", "short", 1, 2 * n, 1000));
    let rows = short.chain([work("kernel", "long", 1, 2 * SHORT, 1_000_000)]);
    let page = run(&["--html"], &[trace(0, 0, rows)]).stdout;
    assert!(page.contains("are merged"));
    let data = timeline_data(&page);
    let blocks = data["blocks"].as_array().unwrap().iter();
    let counts: Vec<_> = blocks.map(|block| block[3][0].as_u64().unwrap()).collect();
    assert!(counts.len() <= 100_000);
    assert_eq!((counts.iter().sum(), counts.last()), (SHORT + 1, Some(&1)));
}
