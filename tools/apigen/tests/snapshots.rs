//! What the generator makes of a small description. After a change, `INSTA_UPDATE=always` rewrites
//! the snapshots for review.

use std::path::Path;

use apigen::{Abi, Api};

fn sample() -> Api {
    Api::load(Path::new("tests/sample")).unwrap()
}

#[test]
fn api_headers() {
    for abi in Abi::ALL {
        insta::assert_snapshot!(format!("api_header_{abi}"), sample().api_header(abi));
    }
}

#[test]
fn print_header() {
    insta::assert_snapshot!(sample().print_header(Abi::ALL[0]));
}

#[test]
fn reference() {
    insta::assert_snapshot!(sample().reference());
}

#[test]
fn rust() {
    insta::assert_snapshot!(sample().rust());
}
