//! `offload diff`.

use serde_json::{Value, json};

use super::{LLVM, OPENMP, OURS, VERSION_2, act, fields, trace, work};

fn launches(kernels: &[(&str, u64)]) -> String {
    trace(
        0,
        0,
        kernels
            .iter()
            .map(|&(name, nanoseconds)| work("kernel", name, 1, 0, nanoseconds)),
    )
}

#[test]
fn kernels_are_matched_across_edits_and_the_largest_change_comes_first() {
    let before = launches(&[
        ("f (a.c:5)", 100),
        ("f (a.c:9)", 200),
        ("g (line 3)", 50),
        ("gone", 7),
        ("h (a.c:20)", 1),
    ]);
    let after = launches(&[
        ("f (a.c:9)", 110),
        ("f (a.c:13)", 100),
        ("g (a.c:3)", 50),
        ("h (a.c:20)", 3),
        ("h (a.c:18)", 4),
    ]);
    let comparison: Value = act("diff", &["--json"], &[before, after])
        .stdout
        .parse()
        .unwrap();
    let expected = json!([
        ["f (a.c:13)", -100],
        ["f (a.c:9)", 10],
        ["gone", -7],
        ["h (a.c:18)", 4],
        ["h (a.c:20)", 2],
        ["g (a.c:3)", 0]
    ]);
    assert_eq!(
        json!(fields(&comparison["kernels"], &["name", "total_ns_change"])),
        expected
    );
}

#[test]
fn a_limit_is_exceeded_only_by_a_greater_rise() {
    let runs = [20, 21].map(|count| launches(&vec![("k", 1000); count]));
    for (limit, status) in [
        ("launches=5%", 0),
        ("launches=4.9%", 66),
        (" Launches = 0 ", 66),
        ("bytes=0%", 0),
        ("launches=5", 2),
        ("size=5%", 2),
    ] {
        assert_eq!(
            act("diff", &["--limit", limit], &runs).status,
            Some(status),
            "{limit}"
        );
    }
    assert!(act("diff", &["--limit", "launches=0%"], &[&runs[1], &runs[0]]).succeeded);
}

#[test]
fn no_limit_passes_for_want_of_rows() {
    let killed = VERSION_2.replace("\"exit\"", "\"none\"");
    let aborted = VERSION_2.replace("\"exit\"", "\"abort\"");
    let row = json!({"tid": 1, "ph": "X", "name": "Fallback to host", "ts": 1, "dur": 1});
    let on_the_host = trace(0, 0, [row.to_string()]);
    for (after, cause) in [
        (&OURS[..OURS.len() / 2], "incomplete"),
        (&killed, "incomplete"),
        (&aborted, "incomplete"),
        (&on_the_host, "fell back"),
        (LLVM, "LLVM's"),
    ] {
        let run = act("diff", &["--limit", "bytes=0%"], &[OURS, after]);
        assert!(
            run.status == Some(1) && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn every_format_has_the_change() {
    let after = OPENMP.replace("weights", "<b>\\u001b");
    for format in [&[][..], &["--json"], &["--csv"], &["--html"]] {
        let output = act("diff", format, &[OPENMP, &after]).stdout;
        assert!(
            output.contains("-80.0 KiB") || output.contains("-81920"),
            "{output}"
        );
        assert!(!output.contains('\u{1b}') && (format != ["--html"] || !output.contains("<b>")));
    }
}
