//! Without the interpreter, a kernel's stores show only in what they leave behind: in its blocks, and
//! in the red zones around them.

use std::ops::Range;
use std::sync::Once;

use crate::abi::Transfer;
use crate::blocks::{Block, Kind};
use crate::findings::{self, Site};
use crate::kernels::{OVERRUN_REMEDY, distance};
use crate::record::{Fact, Rule};
use crate::shadow::UNREAD;
use crate::tags::CLEAN;
use crate::with_checker;

const PATTERN: u8 = 0xa5;
pub const ZONE_BYTES: usize = 256;

extern "C" fn check_at_exit() {
    with_checker(|checker| {
        let blocks = checker.blocks.all.values();
        (blocks.filter(|it| it.subject.kind == Kind::Plain)).for_each(|it| it.check_zones(None));
    });
}

impl Block {
    /// For a block of the C API. Its zone is looked at when it is freed, or else at exit.
    pub fn guard(&mut self, transfer: Transfer) {
        static AT_EXIT: Once = Once::new();
        self.port = Some((transfer, 0));
        if !self.copy(self.range.end, &mut [PATTERN; ZONE_BYTES], true) {
            return self.port = None;
        }
        self.allocation.end += ZONE_BYTES;
        findings::note(Fact::RedZones);
        // SAFETY: it lasts as long as the process. Registered now, it runs before the driver's own.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(check_at_exit) });
    }

    fn copy(&self, address: usize, bytes: &mut [u8], is_upload: bool) -> bool {
        let Some((transfer, device)) = self.port else {
            return false;
        };
        // SAFETY: the range is within this block's allocation, which is live.
        bytes.is_empty()
            || unsafe { transfer(device, bytes.as_mut_ptr(), address, bytes.len(), is_upload) }
    }

    fn zones(&self) -> [Range<usize>; 2] {
        let (Range { start, end }, allocation) = (self.range.clone(), &self.allocation);
        [
            allocation.start.max(start - ZONE_BYTES)..start,
            end..allocation.end.min(end + ZONE_BYTES),
        ]
    }

    pub fn fill_zones(&self) {
        for zone in self.zones() {
            self.copy(zone.start, &mut [PATTERN; ZONE_BYTES][..zone.len()], true);
        }
    }

    /// `region` is the one that has just run, if this block was among its own.
    pub fn check_zones(&self, region: Option<&str>) {
        for zone in self.zones() {
            let bytes = &mut [PATTERN; ZONE_BYTES][..zone.len()];
            self.copy(zone.start, bytes, false);
            let changed = zone.zip(&*bytes).filter(|&(_, &byte)| byte != PATTERN);
            let offsets = changed.map(|(address, _)| address as i64 - self.range.start as i64);
            let Some(offset) = offsets.max_by_key(|offset| offset.abs()) else {
                continue;
            };
            findings::report(
                Rule::Overrun,
                &self.subject,
                Site {
                    code: 0,
                    construct: region,
                },
                |finding| {
                    finding.offset = Some(offset);
                    let by = match region {
                        Some(place) => format!(" by the region at {place}"),
                        // The host can reach some of those.
                        None if self.subject.kind == Kind::Plain => String::new(),
                        None => " by a kernel".into(),
                    };
                    (
                        format!("is written {}{by}", distance(offset, self.range.len())),
                        OVERRUN_REMEDY,
                    )
                },
            );
            self.fill_zones();
        }
    }

    /// Takes every byte that has changed on the device for a kernel's result.
    pub fn compare_device(&mut self) {
        if self.port.is_none() || self.shadow.is_none() {
            return;
        }
        let mut now = vec![0; self.range.len()];
        let is_read = self.copy(self.range.start, &mut now, false);
        let Some(shadow) = self.shadow.as_mut().filter(|_| is_read) else {
            return;
        };
        let before = std::mem::take(&mut shadow.device);
        for (offset, (&now, before)) in now.iter().zip(before).enumerate() {
            if now != before && shadow.flags[offset] & UNREAD == 0 {
                shadow.set(offset, CLEAN, now);
                shadow.note_written(offset, &[now], 0);
            }
            shadow.flags[offset] &= !UNREAD;
        }
        shadow.device = now;
    }
}
