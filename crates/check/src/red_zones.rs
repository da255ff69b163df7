//! Without the interpreter, a kernel's stores show only in what they leave behind: in its blocks, and
//! in the red zones around them.

use std::ops::Range;

use crate::abi::Transfer;
use crate::blocks::Block;
use crate::findings::{self, Site};
use crate::kernels::{OVERRUN_REMEDY, distance};
use crate::record::Rule;
use crate::shadow::UNREAD;
use crate::tags::CLEAN;

const PATTERN: u8 = 0xa5;
const MAX_ZONE_BYTES: usize = 256;

impl Block {
    fn copy(
        &self,
        transfer: Option<Transfer>,
        address: usize,
        bytes: &mut [u8],
        is_upload: bool,
    ) -> bool {
        let (Some(transfer), Some(device)) = (transfer, self.unseen_on) else {
            return false;
        };
        // SAFETY: the range is within this block's allocation, which is live.
        bytes.is_empty()
            || unsafe { transfer(device, bytes.as_mut_ptr(), address, bytes.len(), is_upload) }
    }

    fn zones(&self) -> [Range<usize>; 2] {
        let (Range { start, end }, allocation) = (self.range.clone(), &self.allocation);
        [
            allocation.start.max(start - MAX_ZONE_BYTES)..start,
            end..allocation.end.min(end + MAX_ZONE_BYTES),
        ]
    }

    pub fn fill_zones(&self, transfer: Option<Transfer>) {
        for zone in self.zones() {
            self.copy(
                transfer,
                zone.start,
                &mut [PATTERN; MAX_ZONE_BYTES][..zone.len()],
                true,
            );
        }
    }

    /// `region` is the one that has just run, if this block was among its own.
    pub fn check_zones(&self, transfer: Option<Transfer>, region: Option<&str>) {
        for zone in self.zones() {
            let bytes = &mut [PATTERN; MAX_ZONE_BYTES][..zone.len()];
            self.copy(transfer, zone.start, bytes, false);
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
                    let by =
                        region.map_or("a kernel".into(), |place| format!("the region at {place}"));
                    (
                        format!("is written {} by {by}", distance(offset, self.range.len())),
                        OVERRUN_REMEDY,
                    )
                },
            );
            self.fill_zones(transfer);
        }
    }

    /// Takes every byte that has changed on the device for a kernel's result.
    pub fn compare_device(&mut self, transfer: Option<Transfer>) {
        if self.unseen_on.is_none() || self.shadow.is_none() {
            return;
        }
        let mut now = vec![0; self.range.len()];
        let is_read = self.copy(transfer, self.range.start, &mut now, false);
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
