//! Building generated files line by line.

const WIDTH: usize = 100;

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($out:expr) => {
        $out.push('\n')
    };
    ($out:expr, $($format:tt)+) => {{
        $out.push_str(&format!($($format)+));
        $out.push('\n');
    }};
}

pub(crate) use emit;

/// Appends a `///` comment. Paragraphs are filled anew, whatever their layout in the description.
pub(crate) fn comment(out: &mut String, indent: &str, text: &str) {
    for (position, paragraph) in text.split("\n\n").enumerate() {
        if position > 0 {
            emit!(out, "{indent}///");
        }
        fill(
            out,
            &format!("{indent}/// "),
            &format!("{indent}/// "),
            paragraph,
        );
    }
}

/// Appends one paragraph, with a prefix for its first line and one for the rest.
pub(crate) fn fill(out: &mut String, first: &str, rest: &str, paragraph: &str) {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(first)
        .subsequent_indent(rest);
    let words = paragraph.split_whitespace().collect::<Vec<_>>().join(" ");
    emit!(out, "{}", textwrap::fill(&words, options));
}

pub(crate) fn commas(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().collect::<Vec<_>>().join(", ")
}
