//! Each mistake in a description is reported with its file, line and cause.

use std::fs;

use apigen::Api;

const SAMPLE: &str = include_str!("sample/lamp.ron");

/// What to replace in the sample, with what, and the cause that must be reported at that line.
#[rustfmt::skip]
const MISTAKES: &[(&str, &str, &str)] = &[
    (r#"handler: "light","#, r#"handler: light,"#, "Expected string"),
    (r#"handler: "light","#, r#"handle: "light","#, "`handle`"),
    (r#"ty: Size"#, r#"ty: Sise"#, "`Sise`"),
    (r#"doc: "A lamp.", "#, "", "missing field named `doc`"),
    (r#""olLight""#, r#""ol Light""#, "`ol Light` is not an identifier"),
    (r#"abis: [22]"#, r#"abis: [21]"#, "there is no ABI 21"),
    (r#"abis: [22]"#, r#"abis: []"#, "`abis` is empty"),
    (r#""olGetLampInfo""#, r#""olLight""#, "`olLight` is already used at api/lamp.ron:"),
    (r#"name: "Watts""#, r#"name: "Lamp""#, "`Lamp` is already used"),
    (r#"name: "Watts""#, r#"name: "watts""#, "must start with a capital"),
    (r#"name: "COLOUR""#, r#"name: "LAST""#, "added to every enumeration"),
    (r#"value: Struct("colour"), "#, "", "`COLOUR` needs a `value` type"),
    (r#"Callback("done_cb")"#, r#"Callback("done")"#, "there is no Callback named `done`"),
    (r#""Modes", abis: [23],"#, r#""Modes","#, "`modes` is used in ABI 22, which lacks it"),
    (r#"of: "mode""#, r#"of: "errc""#, "`errc` is not an Enum with `bits: true`"),
    (r#"stale: "INVALID_ARGUMENT""#, r#"stale: "GONE""#, "`errc` has no member `GONE`"),
    (r#"code: "INVALID_ARGUMENT""#, r#"code: "LIT""#, "`errc` has no member `LIT`"),
    (r#"Number(0)"#, r#"SizeOf("color")"#, "there is no Struct named `color`"),
    (r#"ty: U32"#, r#"ty: Struct("colour")"#, "must be described before"),
    (r#"Zero("Length")"#, r#"Zero("Size")"#, "`olLight` has no parameter `Size`"),
    (r#"Zero("Length")"#, r#"Zero("Lamp")"#, "`Lamp` is not an integer"),
    (r#"Zero("Length")"#, r#"MissingArray("Lamp")"#, "`Lamp` is not an array"),
    (r#"count: "Length""#, r#"count: "Lamp""#, "`Lamp` is not a Size"),
    (r#"count: "Length""#, r#"count: "Length", optional: true"#, "needs a MissingArray check"),
    (r#"ty: Size,"#, r#"ty: Size, optional: true,"#, "cannot be optional"),
    (r#"ty: Float"#, r#"ty: Text"#, "`Watts` has no safe form"),
    (r#"Out(name"#, r#"Out(name: "A", ty: U32, doc: ""), Out(name"#, "only one Out"),
    (r#"takes: ["Done"]"#, r#"takes: ["Done", "Data"]"#, "has no parameter `Data`"),
    (r#"properties: "lamp_info""#, r#"properties: "mode""#, "need `value` types"),
];

#[test]
fn mistakes_name_file_line_and_cause() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("api");
    fs::create_dir(&directory).unwrap();
    fs::write(directory.join("blameless.ron"), "[]").unwrap();
    for (right, wrong, cause) in MISTAKES {
        assert_eq!(
            SAMPLE.matches(right).count(),
            1,
            "`{right}` must occur once in the sample"
        );
        let line = 1 + SAMPLE
            .lines()
            .position(|line| line.contains(right))
            .unwrap();
        fs::write(directory.join("lamp.ron"), SAMPLE.replace(right, wrong)).unwrap();
        let Err(mistake) = Api::load(&directory) else {
            panic!("`{wrong}` was accepted")
        };
        let report = mistake.to_string();
        let is_right =
            report.starts_with(&format!("api/lamp.ron:{line}: ")) && report.contains(cause);
        assert!(is_right, "`{wrong}` on line {line} gave: {report}");
    }
}
