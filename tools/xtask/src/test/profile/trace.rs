//! Reads a trace strictly: no unknown or repeated field, and spans that nest.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Trace {
    pub offload_trace_version: u32,
    pub beginning_of_time: u64,
    pub other_data: Value,
    #[serde(rename = "traceEvents")]
    pub rows: Vec<Row>,
}

/// A row's times are in ticks.
pub const TICKS_PER_MICROSECOND: u64 = 16;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub pid: u64,
    pub tid: u64,
    #[serde(deserialize_with = "ticks")]
    pub ts: u64,
    pub ph: char,
    pub name: String,
    #[serde(default, deserialize_with = "some_ticks")]
    pub dur: Option<u64>,
    #[serde(default)]
    pub cat: String,
    #[serde(default)]
    pub args: Map<String, Value>,
    id: Option<u64>,
    bp: Option<char>,
}

fn ticks<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    let ticks = f64::deserialize(input)? * TICKS_PER_MICROSECOND as f64;
    if ticks < 0.0 || ticks.fract() != 0.0 {
        return Err(Error::custom(format_args!("a time of {ticks} ticks")));
    }
    Ok(ticks as u64)
}

fn some_ticks<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    ticks(input).map(Some)
}

impl Row {
    pub fn end(&self) -> u64 {
        self.ts + self.dur.unwrap_or(0)
    }

    pub fn number(&self, argument: &str) -> Option<u64> {
        self.args.get(argument)?.as_u64()
    }

    pub fn text(&self, argument: &str) -> Option<&str> {
        self.args.get(argument)?.as_str()
    }
}

/// An arrow, with the rows that start where its ends are.
pub struct Arrow<'a> {
    pub name: &'a str,
    pub from: Vec<&'a Row>,
    pub to: Vec<&'a Row>,
}

impl Trace {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut trace: Self = serde_json::from_slice(bytes)?;
        // Stable, so that rows which start together keep their order.
        trace.rows.sort_by_key(|row| row.ts);
        for row in &trace.rows {
            ensure!(row.pid == trace.rows[0].pid, "{row:?} is another process's");
            ensure!(row.dur.is_some() == (row.ph == 'X'), "{row:?} is malformed");
        }
        trace.check_resolution()?;
        trace.check_nesting()?;
        Ok(trace)
    }

    fn spans(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.ph == 'X')
    }

    /// Only a granularity of 0 gives fractions, and then no span is empty.
    fn check_resolution(&self) -> Result<()> {
        for row in &self.rows {
            if self.other_data["granularity"] == 0 && !row.name.starts_with("Total ") {
                ensure!(row.dur != Some(0), "{row:?} is empty");
            } else {
                let is_whole = |time: u64| time.is_multiple_of(TICKS_PER_MICROSECOND);
                ensure!(
                    is_whole(row.ts) && is_whole(row.end()),
                    "{row:?} has a fraction"
                );
            }
        }
        Ok(())
    }

    /// What a viewer takes for the innermost row around a moment: the last to start, then the
    /// shortest. It is `None` if that leaves a choice.
    pub fn innermost_at(&self, thread: u64, time: u64) -> Option<&Row> {
        let mut around: Vec<_> = self.spans().collect();
        around.retain(|row| row.tid == thread && (row.ts..row.end()).contains(&time));
        let depth = |row: &Row| (row.ts, Reverse(row.end()));
        around.sort_by_key(|row| depth(row));
        let innermost = around.pop()?;
        around
            .last()
            .is_none_or(|next| depth(next) != depth(innermost))
            .then_some(innermost)
    }

    fn check_nesting(&self) -> Result<()> {
        let mut spans: Vec<_> = self.spans().collect();
        spans.sort_by_key(|row| (row.tid, row.ts, Reverse(row.end())));
        let mut open: Vec<&Row> = Vec::new();
        for row in spans {
            open.retain(|outer| outer.tid == row.tid && outer.end() > row.ts);
            if let Some(outer) = open.last() {
                ensure!(row.end() <= outer.end(), "{row:?} sticks out of {outer:?}");
            }
            open.push(row);
        }
        Ok(())
    }

    pub fn named(&self, name: &str) -> Vec<&Row> {
        self.rows.iter().filter(|row| row.name == name).collect()
    }

    pub fn device_work(&self) -> Vec<&Row> {
        self.spans().filter(|row| !row.cat.is_empty()).collect()
    }

    /// How many calls of a function its `Total` row counts.
    pub fn total(&self, function: &str) -> Option<u64> {
        match self.named(&format!("Total {function}"))[..] {
            [row] => row.number("count"),
            _ => None,
        }
    }

    /// The latest name of a thread or track.
    pub fn name_of(&self, thread: u64) -> Option<&str> {
        let names_it = |row: &&Row| row.name == "thread_name" && row.tid == thread;
        self.rows.iter().rfind(names_it)?.text("name")
    }

    /// Fails unless each arrow has two ends, each in a row.
    pub fn arrows(&self) -> Result<Vec<Arrow<'_>>> {
        let mut starts = BTreeMap::<_, Vec<_>>::new();
        for row in self.spans() {
            starts.entry((row.tid, row.ts)).or_default().push(row);
        }
        let rows_at = |end: &Row| {
            let rows = starts.get(&(end.tid, end.ts)).cloned();
            rows.with_context(|| format!("{end:?} is in no row"))
        };
        let mut ends = BTreeMap::<_, Vec<_>>::new();
        for row in self.rows.iter().filter(|row| row.cat == "flow") {
            ends.entry(row.id).or_default().push(row);
        }
        let mut arrows = Vec::new();
        for ends in ends.into_values() {
            // Sorted by time, so an arrow that points backwards has these the wrong way round.
            let [tail @ Row { ph: 's', .. }, head @ Row { ph: 'f', .. }] = ends[..] else {
                bail!("{ends:?} is not an arrow");
            };
            ensure!(head.bp == Some('e'), "{head:?} binds to the next row");
            arrows.push(Arrow {
                name: &tail.name,
                from: rows_at(tail)?,
                to: rows_at(head)?,
            });
        }
        Ok(arrows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_spans(spans: &[(u64, u64)]) -> Result<Trace> {
        let row = |(ts, dur): &(u64, u64)| serde_json::json!({"pid": 1, "tid": 1, "ph": "X", "name": "f", "ts": ts, "dur": dur});
        let trace = serde_json::json!({
            "offloadTraceVersion": 1, "beginningOfTime": 0, "otherData": {},
            "traceEvents": spans.iter().map(row).collect::<Vec<_>>(),
        });
        Trace::parse(trace.to_string().as_bytes())
    }

    #[test]
    fn spans_may_nest_or_touch_but_not_cross() {
        assert!(with_spans(&[(0, 2), (0, 10), (2, 8), (10, 5)]).is_ok());
        assert!(with_spans(&[(0, 10), (9, 2)]).is_err());
    }
}
