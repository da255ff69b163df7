//! Finds a row of one run in another, although an edit has moved its line.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};

/// What an edit leaves of a kernel's name or a location, and its line.
fn split(label: &str) -> (String, u64) {
    let number = |text: &str| text.parse().ok();
    let kernel = || {
        // `function (file:line)` or `function (line N)`, and perhaps ` #2`.
        let (function, rest) = label.rsplit_once(" (")?;
        let (place, nth) = rest.split_once(')')?;
        Some((
            format!("{function}{nth}"),
            number(place.rsplit_once([':', ' '])?.1)?,
        ))
    };
    let location = || {
        let (place, function) = label.split_once(" (")?;
        let (file, line) = place.rsplit_once(':')?;
        Some((format!("{file} ({function}"), number(line)?))
    };
    kernel()
        .or_else(location)
        .unwrap_or_else(|| (label.into(), 0))
}

/// Each row has a name that must be equal, and a label whose line may differ. A function that has
/// as many rows as before has them in the same order. Otherwise only equal lines are the same row.
pub fn pair<'a, T>(runs: [Vec<(&'a str, &'a str, T)>; 2]) -> Vec<EitherOrBoth<T>> {
    let mut groups = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (run, rows) in runs.into_iter().enumerate() {
        for (name, label, row) in rows {
            let (stem, line) = split(label);
            groups.entry((name, stem)).or_default()[run].push(((line, label), row));
        }
    }
    let mut pairs = Vec::new();
    for mut group in groups.into_values() {
        group
            .iter_mut()
            .for_each(|rows| rows.sort_by_key(|row| row.0));
        let [before, after] = group;
        let is_in_step = before.len() == after.len();
        let joined = before
            .into_iter()
            .merge_join_by(after, |a, b| match is_in_step {
                true => std::cmp::Ordering::Equal,
                false => a.0.0.cmp(&b.0.0),
            });
        pairs.extend(joined.map(|pair| pair.map_any(|it| it.1, |it| it.1)));
    }
    pairs
}
