//! The `Total` rows, which count every call, however short. They are rewritten in place.

use std::cmp::Reverse;
use std::io;

use super::file::JsonFile;
use super::row::Row;

/// Above every real thread id.
const FIRST_THREAD: u64 = 1 << 22;
/// Room for the row of any call's name.
const ROW_BYTES: usize = 256;

struct Total {
    name: &'static str,
    count: u64,
    nanoseconds: u64,
}

#[derive(Default)]
pub struct Totals {
    /// A few dozen at most, longest first.
    totals: Vec<Total>,
    places: Vec<u64>,
    have_changed: bool,
}

impl Totals {
    pub fn add(&mut self, name: &'static str, nanoseconds: u64) {
        self.have_changed = true;
        match self.totals.iter_mut().find(|total| total.name == name) {
            Some(total) => {
                total.count += 1;
                total.nanoseconds += nanoseconds;
            }
            None => self.totals.push(Total {
                name,
                count: 1,
                nanoseconds,
            }),
        }
    }

    /// Brings the rows up to date. A stream gets them once, at its end.
    pub fn write(&mut self, row: &mut Row, file: &mut JsonFile) -> io::Result<()> {
        if !std::mem::take(&mut self.have_changed) {
            return Ok(());
        }
        self.totals.sort_by_key(|total| Reverse(total.nanoseconds));
        for (index, total) in self.totals.iter().enumerate() {
            let microseconds = total.nanoseconds / 1000;
            row.begin(FIRST_THREAD + index as u64, 0, "X")
                .number(",\"dur\":", microseconds);
            row.text(",\"name\":", &format!("Total {}", total.name));
            row.number(",\"args\":{\"count\":", total.count);
            let mut padded = row
                .number(",\"avg ms\":", microseconds / total.count / 1000)
                .end("}}")
                .to_vec();
            assert!(
                padded.len() <= ROW_BYTES,
                "the name {} is too long",
                total.name
            );
            padded.resize(ROW_BYTES, b' ');
            match self.places.get(index) {
                Some(&place) => file.replace(place, &padded)?,
                None => self.places.push(file.push(&padded)),
            }
        }
        file.flush()
    }
}
