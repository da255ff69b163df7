//! The summary, and the options that choose rows.

use serde_json::{Value, json};

use super::{OPENMP, VERSION_2, fields, report, run, trace, work};

fn call(start: u64, duration: u64) -> String {
    json!({"tid": 1, "ph": "X", "name": "olSyncQueue", "ts": start, "dur": duration}).to_string()
}

fn mark(phase: &str, time: u64) -> String {
    json!({"tid": 1, "ph": phase, "cat": "range", "name": "step", "id": 1, "ts": time}).to_string()
}

fn level(time: u64, bytes: u64) -> String {
    json!({"ph": "C", "name": "Allocated on AMDGPU 0", "ts": time, "args": {"bytes": bytes}})
        .to_string()
}

#[test]
fn each_moment_goes_to_one_part() {
    let copy = work("copy", "Copy", 2, 25, 15_000).replace("\"ns\"", "\"bytes\":1,\"ns\"");
    let function = work("host_function", "Host function", 2, 50, 7_000);
    let rows = [
        work("kernel", "k", 1, 10, 20_000),
        copy,
        function,
        call(5, 55),
        call(99, 1),
    ];
    let expected = [
        json!(["Kernels", 20_000]),
        json!(["Transfers", 10_000]),
        json!(["Runtime", 19_000]),
        json!(["Host", 51_000]),
    ];
    assert_eq!(
        fields(
            &report(&[trace(0, 0, rows)])["summary"],
            &["name", "total_ns"]
        ),
        expected
    );
}

#[test]
fn a_range_has_the_work_that_was_enqueued_in_it() {
    let kernel = |name, enqueued: u64, start| {
        work("kernel", name, 1, start, 10_000)
            .replace("\"ns\"", &format!("\"enqueued\":{enqueued},\"ns\""))
    };
    let levels = [
        level(1, 900),
        level(2, 50),
        level(25, 60),
        level(26, 0),
        level(80, 700),
    ];
    let rows = [
        mark("e", 40),
        kernel("early", 10, 22),
        kernel("inside", 30, 45),
        mark("b", 20),
    ];
    let traces = [trace(0, 0, rows.into_iter().chain(levels))];
    let part: Value = run(&["--json", "--range", "step"], &traces)
        .stdout
        .parse()
        .unwrap();
    assert_eq!(fields(&part["kernels"], &["name"]), [json!(["inside"])]);
    assert_eq!(
        fields(&part["devices"], &["peak_bytes", "allocations"]),
        [json!([60, 1])]
    );
    assert_eq!(part["processes"][0]["elapsed_ns"], 30_000);
    let mistaken = run(&["--range", "steps"], &traces);
    assert!(
        !mistaken.succeeded && mistaken.stderr.contains("include \"step\""),
        "{}",
        mistaken.stderr
    );
}

#[test]
fn imbalance_names_the_slowest_rank() {
    let rank = |rank, nanoseconds| trace(rank, 0, [work("kernel", "k", 1, 0, nanoseconds)]);
    let report = report(&[
        rank(0, 1000),
        rank(2, 2000),
        rank(1, 9000),
        trace(3, 0, [call(0, 0)]),
    ]);
    let keys = [
        "name",
        "min_ns",
        "mean_ns",
        "max_ns",
        "imbalance_percent",
        "slowest_rank",
    ];
    assert_eq!(
        fields(&report["imbalance"], &keys)[1],
        json!(["k", 0, 3000, 9000, 200.0, 1])
    );
}

#[test]
fn a_kernel_that_spills_or_has_one_thread_is_remarked_on() {
    let changed = VERSION_2
        .replace("\"spills\":0", "\"spills\":5")
        .replace("\"teams\":1,\"threads\":256", "\"teams\":2,\"threads\":1");
    assert_eq!(
        report(&[changed])["kernel_resources"][0]["remark"],
        "one thread, spills registers"
    );
}

#[test]
fn options_choose_and_order_the_rows() {
    let variables = |options: &[&str]| {
        let text = run(options, &[OPENMP]).stdout;
        let table = text
            .split("\n\n")
            .find(|it| it.starts_with("Mapped variables"))
            .unwrap();
        let first_word = |line: &str| line.trim_start().split('[').next().unwrap().to_owned();
        table.lines().skip(2).map(first_word).collect::<Vec<_>>()
    };
    // One of them is all zeros.
    assert_eq!(
        [
            variables(&["--top", "99"]).len(),
            variables(&["--all"]).len()
        ],
        [6, 7]
    );
    assert_eq!(variables(&["--top", "2"]), ["grid", "tiles"]);
    assert_eq!(
        variables(&["--top", "2", "--sort", "Name"]),
        ["grid", "grid"]
    );
    assert_eq!(variables(&["--filter", "WEIGHT"]), ["weights"]);
}

#[test]
fn a_region_of_version_1_gets_its_name() {
    const SYMBOL: &str = "__omp_offloading_fe00_998720__Z9cg_calc_wi_l12";
    let report = report(&[trace(0, 0, [work("kernel", SYMBOL, 1, 0, 1)])]);
    assert_eq!(
        fields(&report["kernels"], &["name", "symbol"]),
        [json!(["cg_calc_w (line 12)", SYMBOL])]
    );
}

#[test]
fn a_filter_that_matches_nothing_is_said_to() {
    let says_so = |text| {
        run(&["--filter", text], &[OPENMP])
            .stdout
            .contains("No row contains")
    };
    assert!(says_so("zzz") && !says_so("weights"));
}
