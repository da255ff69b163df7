//! Which copies a program can do without, from the `compared` rows of `offload profile --advice`.
//!
//! Only copies that changed no byte at their destination are advised away, so no value that the
//! run saw can change. History is kept by the range of host memory, whichever lines map it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::location::without_folder;
use super::statistics::Sum;
use crate::output::{Cell, Column, Table};
use crate::trace::{Comparison, Span};

const MIN_MAPPINGS: u64 = 3;
const MAX_SIZES: usize = 10_000;

/// The file, the device, and the start and end on the host.
type RangeKey = (usize, [u64; 3]);

#[derive(Default)]
struct Range {
    mappings: u64,
    /// Something happened to it that the comparisons do not account for.
    is_obscure: bool,
    /// A later upload changed what the device had held.
    needs_uploads: bool,
    /// An inner construct with `from` left it mapped, so an update there would be a new copy.
    was_nested: bool,
}

/// Copies of one kind by one item.
#[derive(Default)]
struct Copies {
    has_mattered: bool,
    /// How many were needless, by their size.
    needless: BTreeMap<u64, u64>,
}

impl Copies {
    fn are_all_needless(&self) -> bool {
        !self.has_mattered && !self.needless.is_empty()
    }
}

/// One variable of one construct.
#[derive(Default)]
struct Item {
    ranges: BTreeSet<RangeKey>,
    is_tofrom: bool,
    uploads: Copies,
    downloads: Copies,
    updates: Copies,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ItemKey {
    /// `file:line`
    line: Option<String>,
    /// With the folder and the column, which tell constructs apart.
    place: Option<String>,
    variable: String,
}

type Entry<'a> = (&'a ItemKey, &'a Item);

pub struct Remedy<'a> {
    items: Vec<&'a ItemKey>,
    text: String,
    saved: Sum,
    bytes: u64,
}

#[derive(Default)]
pub struct Advice {
    was_asked_for: bool,
    ranges: BTreeMap<RangeKey, Range>,
    items: BTreeMap<ItemKey, Item>,
    /// What the device took for copies, by their size.
    times: FxHashMap<u64, Sum>,
    all_copies: (u64, u64),
}

impl Advice {
    pub fn add_copy(&mut self, copy: &Span) {
        let (bytes, time) = self.all_copies;
        self.all_copies = (
            bytes.saturating_add(copy.bytes),
            time.saturating_add(copy.nanoseconds),
        );
        if self.times.len() < MAX_SIZES || self.times.contains_key(&copy.bytes) {
            self.times
                .entry(copy.bytes)
                .or_default()
                .add(1, copy.nanoseconds);
        }
    }

    pub fn add(&mut self, file: usize, row: Comparison) {
        self.was_asked_for = true;
        let Some(addresses) = row.range else {
            return;
        };
        let line = row
            .place
            .as_deref()
            .and_then(|it| Some(without_folder(it.rsplit_once(':')?.0).into()));
        let variable = row
            .variable
            .unwrap_or_else(|| format!("{:#x}", addresses[1]));
        let item = self
            .items
            .entry(ItemKey {
                line,
                place: row.place,
                variable,
            })
            .or_default();
        let range = self.ranges.entry((file, addresses)).or_default();
        item.ranges.insert((file, addresses));
        item.is_tofrom |= row.tofrom;

        let needless = row.outcome.strip_prefix("needless ");
        let copies = match needless.unwrap_or(&row.outcome) {
            "mapped" => return range.mappings += 1,
            "nested" => return range.was_nested = true,
            "first upload" => return,
            "upload" => {
                range.needs_uploads |= needless.is_none();
                &mut item.uploads
            }
            "download" => &mut item.downloads,
            "update to" | "update from" => &mut item.updates,
            _ => return range.is_obscure = true,
        };
        match needless {
            Some(_) => *copies.needless.entry(row.bytes).or_default() += 1,
            None => copies.has_mattered = true,
        }
    }

    /// Once all rows are in. What a copy does to a range that overlaps its own was not compared.
    pub fn finish(&mut self) {
        let mut farthest: Option<(RangeKey, &mut Range)> = None;
        for (&(file, [device, start, end]), range) in &mut self.ranges {
            match &mut farthest {
                Some(((other_file, [other_device, _, other_end]), other))
                    if (*other_file, *other_device) == (file, device) && start < *other_end =>
                {
                    (other.is_obscure, range.is_obscure) = (true, true);
                    if end <= *other_end {
                        continue;
                    }
                }
                _ => {}
            }
            farthest = Some(((file, [device, start, end]), range));
        }
    }

    fn ranges_of<'a>(&'a self, items: &'a [Entry]) -> impl Iterator<Item = &'a Range> + Clone {
        items
            .iter()
            .flat_map(|(_, item)| &item.ranges)
            .map(|key| &self.ranges[key])
    }

    /// Items that share a range, however indirectly, as swapped pointers do.
    fn groups(&self) -> Vec<Vec<Entry<'_>>> {
        let (mut sets, mut first_users) = (UnionFind::new(self.items.len()), BTreeMap::new());
        for (index, item) in self.items.values().enumerate() {
            for range in &item.ranges {
                sets.union(*first_users.entry(range).or_insert(index), index);
            }
        }
        let groups = sets
            .into_labeling()
            .into_iter()
            .zip(&self.items)
            .into_group_map();
        groups.into_values().collect()
    }

    fn remedy<'a>(&self, text: &str, items: Vec<&'a ItemKey>, saved: Vec<&Copies>) -> Remedy<'a> {
        let mut remedy = Remedy {
            items,
            text: format!("In this run {text}"),
            saved: Sum::default(),
            bytes: 0,
        };
        for (&size, &count) in saved.iter().flat_map(|copies| &copies.needless) {
            let (all_bytes, all_time) = self.all_copies;
            let by_rate = || (size as f64 * all_time as f64 / all_bytes.max(1) as f64) as u64;
            let time = self.times.get(&size).map_or_else(by_rate, |sum| sum.mean());
            remedy.saved.add(count, time.saturating_mul(count));
            remedy.bytes = remedy.bytes.saturating_add(size.saturating_mul(count));
        }
        remedy
    }

    fn map_once<'a>(&self, group: &[Entry<'a>]) -> Option<Remedy<'a>> {
        let mut ranges = self.ranges_of(group);
        let can_stay = ranges
            .clone()
            .all(|it| it.mappings >= MIN_MAPPINGS && !it.is_obscure && !it.needs_uploads);
        let (uploaders, fetchers): (Vec<&Entry>, Vec<&Entry>) = (
            group
                .iter()
                .filter(|(_, item)| item.uploads.are_all_needless())
                .collect(),
            group
                .iter()
                .filter(|(_, item)| item.downloads.has_mattered)
                .collect(),
        );
        if !can_stay
            || uploaders.is_empty()
            || !fetchers.is_empty() && ranges.any(|it| it.was_nested)
        {
            return None;
        }
        // Functions have their own names for one array.
        let keys = group.iter().flat_map(|(_, item)| &item.ranges).unique();
        let is_one_array = keys.map(|(file, [device, ..])| (file, device)).all_unique();
        let names = (uploaders.iter().map(|(key, _)| &key.variable).unique())
            .take(if is_one_array { 1 } else { usize::MAX })
            .join(", ");
        let lines = group
            .iter()
            .filter_map(|(key, _)| key.line.as_ref())
            .unique()
            .join(", ");
        let lines = if lines.is_empty() {
            "its constructs"
        } else {
            &lines
        };
        let mut text = format!(
            "each upload but the first changed nothing: enclose {lines} in `target data map(to: {names})`"
        );
        for (key, _) in &fetchers {
            let line = key.line.as_ref().map_or("each construct".into(), |line| {
                format!("the construct at {line}")
            });
            text += &format!(
                ", and add `target update from({})` after {line}",
                key.variable
            );
        }
        // The runtime never hears of a run that an `if` clause keeps on the host.
        if !fetchers.is_empty() {
            text += ", under the same if clause if there is one";
        }
        let downloads = group
            .iter()
            .map(|(_, item)| &item.downloads)
            .filter(|it| !it.has_mattered);
        let saved = uploaders
            .iter()
            .map(|(_, item)| &item.uploads)
            .chain(downloads)
            .collect();
        Some(self.remedy(
            &text,
            uploaders.iter().map(|&&(key, _)| key).collect(),
            saved,
        ))
    }

    /// Those that save most come first.
    pub fn remedies(&self) -> Vec<Remedy<'_>> {
        let mut remedies = Vec::new();
        for group in self.groups() {
            let once = self.map_once(&group);
            for entry @ &(key, item) in &group {
                if self.ranges_of(&[*entry]).any(|range| range.is_obscure) {
                    continue;
                }
                if once.is_none() && item.is_tofrom && item.downloads.are_all_needless() {
                    let text = format!(
                        "no download changed the host: use `map(to: {})`",
                        key.variable
                    );
                    remedies.push(self.remedy(&text, vec![key], vec![&item.downloads]));
                }
                if item.updates.are_all_needless() {
                    let text = format!(
                        "updating {} never changed anything: remove it",
                        key.variable
                    );
                    remedies.push(self.remedy(&text, vec![key], vec![&item.updates]));
                }
            }
            remedies.extend(once);
        }
        remedies.sort_by_key(|remedy| (Reverse(remedy.bytes), remedy.items[0]));
        remedies
    }

    pub fn note(&self, has_lost_rows: bool, has_repeats: bool) -> Option<String> {
        let note = match self.was_asked_for {
            false if has_repeats => {
                "`offload profile --advice` finds out whether repeated copies are needed."
            }
            false => return None,
            true if has_lost_rows => {
                "There is no advice, since the rows that are missing may speak against it."
            }
            true if self.remedies().is_empty() => {
                "There is no advice: no copies were shown to be needless. Comparing them took time."
            }
            true => {
                "Other input may need the copies that this run did not. Comparing them took time, so measure without --advice."
            }
        };
        Some(note.into())
    }
}

impl Remedy<'_> {
    /// Its text, if it is about this variable at this `file:line (function)`.
    pub fn text_for(&self, variable: &str, location: Option<&str>) -> Option<&str> {
        let line = location
            .and_then(|it| it.split_once(" ("))
            .map(|(line, _)| line);
        let is_about = |key: &&ItemKey| key.variable == variable && key.line.as_deref() == line;
        self.items.iter().any(is_about).then_some(&self.text)
    }
}

pub fn table(remedies: &[Remedy]) -> Table {
    const COLUMNS: &[Column] = &[
        Column("Variable", "variable"),
        Column("Line", "line"),
        Column("Copies", "count"),
        Column("Size", "bytes"),
        Column("Time", "total_ns"),
        Column("Advice", "remedy"),
    ];
    let rows = remedies.iter().map(|remedy| {
        vec![
            Cell::text(&remedy.items[0].variable),
            remedy.items[0]
                .line
                .as_deref()
                .map_or(Cell::Unknown, Cell::text),
            Cell::Count(remedy.saved.count),
            Cell::Bytes(remedy.bytes),
            Cell::Nanoseconds(remedy.saved.nanoseconds),
            Cell::text(&remedy.text),
        ]
    });
    Table::new("Copies that can be saved", "advice", COLUMNS, rows)
}
