//! Reads the commonest rows exactly as our library lays them out, which is three times as fast as
//! parsing any JSON. Whatever differs by a byte is left to `serde_json`.

use std::borrow::Cow;

use super::row::{MappedData, Microseconds, Row};

/// A time with this many digits is exact as a double.
const MAX_DIGITS: usize = 15;

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    fn skip<const N: usize>(&mut self, text: &[u8; N]) -> Option<()> {
        let (start, rest) = self.0.split_first_chunk::<N>()?;
        (start == text).then(|| self.0 = rest)
    }

    /// The value after `key`, if that comes next.
    #[inline]
    fn optional<T, const N: usize>(
        &mut self,
        key: &[u8; N],
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<Option<T>> {
        match self.skip(key) {
            Some(()) => read(self).map(Some),
            None => Some(None),
        }
    }

    /// Appends digits to `value`, and counts them.
    #[inline]
    fn digits(&mut self, value: &mut u64) -> usize {
        let mut count = 0;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
            *value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
            (self.0, count) = (rest, count + 1);
        }
        count
    }

    #[inline]
    fn number(&mut self) -> Option<u64> {
        let mut value = 0;
        (1..=MAX_DIGITS)
            .contains(&self.digits(&mut value))
            .then_some(value)
    }

    #[inline]
    fn time(&mut self) -> Option<Microseconds> {
        let mut value = 0;
        let whole = self.digits(&mut value);
        let decimals = self.skip(b".").map_or(0, |()| self.digits(&mut value));
        let is_exact = whole > 0 && whole + decimals <= MAX_DIGITS;
        is_exact.then(|| Microseconds(value as f64 / 10u64.pow(decimals as u32) as f64))
    }

    #[inline]
    fn text(&mut self) -> Option<Cow<'a, str>> {
        self.skip(b"\"")?;
        let (text, rest) = self.0.split_at(memchr::memchr2(b'"', b'\\', self.0)?);
        self.0 = rest;
        self.skip(b"\"")?;
        str::from_utf8(text).ok().map(Cow::Borrowed)
    }

    fn data(&mut self) -> Option<MappedData<'a>> {
        let address = self.optional(br#"{"address":"#, Self::text)??;
        let copied = self.optional(br#","copied":"#, Self::number)??;
        self.skip(br#","variable":"#)?;
        let variable = if self.skip(b"null").is_some() {
            None
        } else {
            Some(self.text()?)
        };
        self.skip(b"}")?;
        Some(MappedData {
            variable,
            address,
            copied,
        })
    }

    fn span(&mut self, row: &mut Row<'a>) -> Option<()> {
        row.dur = self.optional(br#","dur":"#, Self::time)?;
        row.name = self.optional(br#","name":"#, Self::text)??;
        let args = &mut row.args;
        if let Some(detail) = self.optional(br#","args":{"detail":"#, Self::text)? {
            args.detail = detail;
            args.data = self.optional(br#","data":"#, Self::data)?;
            return self.skip(b"}");
        }
        let Some(category) = self.optional(br#","cat":"#, Self::text)? else {
            return Some(());
        };
        row.cat = category;
        self.skip(br#","args":{"#)?;
        args.teams = self.optional(br#""teams":"#, Self::number)?;
        args.threads = self.optional(br#","threads":"#, Self::number)?;
        args.trip_count = self.optional(br#","trip_count":"#, Self::number)?;
        self.optional(br#""direction":"#, Self::text)?;
        args.bytes = self.optional(br#","bytes":"#, Self::number)?;
        args.enqueued = self.optional(br#","enqueued":"#, Self::time)?;
        args.device = self.optional(br#","device":"#, Self::text)??;
        args.ns = self.optional(br#","ns":"#, Self::number)?;
        self.skip(b"}")
    }
}

/// Fills in a blank `row` and its `length`. After `None`, neither means anything.
pub fn parse<'a>(bytes: &'a [u8], row: &mut Row<'a>, length: &mut usize) -> Option<()> {
    let mut cursor = Cursor(bytes);
    row.pid = cursor.optional(br#"{"pid":"#, Cursor::number)?;
    row.tid = cursor.optional(br#","tid":"#, Cursor::number)?;
    row.ts = cursor.optional(br#","ts":"#, Cursor::time)?;
    row.pid?;
    if cursor.skip(br#","ph":"X""#).is_some() {
        row.ph = "X".into();
        cursor.span(row)?;
    } else {
        // An arrow's ends say nothing that a report uses.
        cursor
            .skip(br#","ph":"s""#)
            .or_else(|| cursor.skip(br#","ph":"f""#))?;
        cursor.optional(br#","cat":"flow","name":"enqueue","id":"#, Cursor::number)??;
        cursor.skip(br#","bp":"e""#);
    }
    cursor.skip(b"}")?;
    *length = bytes.len() - cursor.0.len();
    Some(())
}
