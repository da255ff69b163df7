//! What copies do to the shadows, and what they bring to light.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use crate::blocks::{Block, Kind, Subject};
use crate::findings::{self, Site};
use crate::host_reads::{self, Watch, Wrong};
use crate::kernels::{Cause, Kernels};
use crate::record::Rule;
use crate::shadow::{self, ATTACHED, Shadow, UNREAD};
use crate::tags::{CLEAN, FIRST_ORIGIN, STALE, UNWRITTEN};
use crate::watcher::COMPUTED;
use crate::{Checker, heap};

/// The status of `offload check` for an error, in case the program is run without it.
const STOPPED: i32 = 66;

/// A download to a mapping's own host memory that has not arrived yet.
pub struct Download {
    address: usize,
    size: usize,
}

/// Reports a range that starts in a block of the heap and runs past its end.
pub fn check_length(
    rule: Rule,
    subject: &Subject,
    host: usize,
    size: usize,
    construct: Option<&str>,
) -> bool {
    let Some(room) = heap::block_at(host)
        .map(|block| block.range.end - host)
        .filter(|&room| room < size)
    else {
        return true;
    };
    findings::report(rule, subject, Site { code: 0, construct }, |finding| {
        finding.offset = Some(room as i64);
        let (what, at) = match rule {
            Rule::SectionTooLong => (
                "would be copied",
                if finding.construct == subject.place {
                    String::new()
                } else {
                    findings::at(&finding.construct)
                },
            ),
            _ => ("is allocated", String::new()),
        };
        (
            format!(
                "{what}{at} with {size} bytes, but the host's block has only {room} from there"
            ),
            "Give a section's length in elements, and check it against the allocation.",
        )
    });
    false
}

impl Block {
    pub fn watch(&self, offset: usize, value: u8, wrong: Wrong, construct: Option<String>) {
        if let Some(host) = self
            .shadow
            .as_ref()
            .and_then(|it| it.host.as_ref())
            .filter(|host| host.is_live())
        {
            let (block, subject) = (self.range.start, Arc::clone(&self.subject));
            host_reads::watch(Watch {
                host: host.start + offset,
                value,
                wrong,
                block,
                subject,
                offset,
                construct,
            });
        }
    }

    /// Watches the first byte in a range for which a kernel has left the host's copy behind.
    pub fn watch_first_result(&mut self, offsets: Range<usize>) -> Option<()> {
        let shadow = self.shadow.as_mut()?;
        let (offset, value) = shadow.outdated_on_host(offsets)?;
        let place = shadow.written_at.clone();
        shadow.watched = Some(offset);
        self.watch(offset, value, Wrong::NewerOnDevice, place);
        Some(())
    }

    fn report_downloaded_twins(&self, kernels: &Kernels, offsets: Range<usize>) {
        let tags = self
            .shadow
            .iter()
            .flat_map(|shadow| shadow.tags_in(offsets.clone()));
        let mut origins = BTreeSet::new();
        origins.extend(tags.filter(|&tag| tag >= FIRST_ORIGIN));
        // Unwritten bytes that were only moved are padding, or the unused part of an output.
        origins.retain(|&it| {
            it & COMPUTED != 0
                || kernels
                    .origin(it)
                    .is_some_and(|it| it.cause == Cause::Stale)
        });
        let name = self
            .subject
            .variable
            .as_ref()
            .map_or(String::new(), |name| format!(" in `{name}`"));
        origins
            .iter()
            .for_each(|&origin| kernels.report_use(origin, &format!("reaches the host{name}")));
    }
}

impl Checker {
    /// One of OpenMP's, before it starts. Returns what has to be looked at once it has arrived.
    pub fn transfer(
        &mut self,
        address: usize,
        host: usize,
        size: usize,
        is_upload: bool,
        construct: Option<&str>,
    ) -> Option<Download> {
        let unmapped = Subject {
            kind: Kind::Unmapped,
            variable: None,
            size,
            place: None,
        };
        let found = self.blocks.holding(address, size);
        let subject = found
            .as_ref()
            .map(|(block, _)| &*block.subject)
            .filter(|it| it.kind == Kind::Mapping);
        if !check_length(
            Rule::SectionTooLong,
            subject.unwrap_or(&unmapped),
            host,
            size,
            construct,
        ) {
            findings::write_counts();
            // SAFETY: neither has conditions. The copy would corrupt the heap, or crash.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(STOPPED);
            }
        }
        if is_upload {
            return None;
        }
        host_reads::forget(host..host + size);
        let (block, offsets) = found?;
        block.compare_device();
        block.report_downloaded_twins(&self.kernels, offsets.clone());
        let shadow = block.shadow.as_mut()?;
        shadow
            .host
            .as_ref()
            .filter(|own| own.start + offsets.start == host)?;
        shadow.compare_host(offsets);
        shadow.downloads += 1;
        Some(Download { address, size })
    }

    pub fn arrive(&mut self, download: &Download, construct: Option<&str>) -> Option<()> {
        let (block, offsets) = self.blocks.holding(download.address, download.size)?;
        let shadow = block.shadow.as_mut()?;
        shadow.downloads -= 1;
        let is_seen = block.port.is_none();
        let is_unwritten = is_seen && shadow.tags_in(offsets.clone()).all(|tag| tag == UNWRITTEN);
        let [changed, overwritten] = shadow.take_download(offsets.clone());
        // The download may have been too short.
        if shadow.watched.take_if(|it| offsets.contains(it)).is_some() {
            block.watch_first_result(offsets.end..block.range.len());
        }
        let (rule, wrong, (offset, value)) = match (overwritten, changed) {
            (Some(byte), _) => (Rule::LostHostChange, Wrong::Overwritten, byte),
            (None, Some(byte)) if is_unwritten => (Rule::UnwrittenDownload, Wrong::Unwritten, byte),
            _ => return None,
        };
        findings::report(
            rule,
            &block.subject,
            Site { code: 0, construct },
            |finding| {
                finding.offset = Some(offset as i64);
                let at = findings::at(&finding.construct);
                match wrong {
                    Wrong::Overwritten => (
                        format!("is copied back{at} over the host's own change to byte {offset}"),
                        "Add `target update to` after the host's change, or do not copy it back.",
                    ),
                    _ => (
                        format!("is copied back{at} although nothing has written it on the device"),
                        "Have a kernel write it, or map it `alloc` or `tofrom`.",
                    ),
                }
            },
        );
        // Unseen, a kernel may have stored the value that was there already.
        is_seen.then(|| block.watch(offset, value, wrong, construct.map(String::from)))
    }

    /// Any copy or fill of the runtime's, as it is enqueued.
    pub fn copy(&mut self, to: usize, from: Option<usize>, size: usize) {
        let (mut moved, is_to_device) = (Vec::new(), self.blocks.holding(to, size).is_some());
        let source = from.and_then(|from| self.blocks.holding(from, size));
        let is_from_device = source.is_some();
        if let Some((
            Block {
                shadow: Some(shadow),
                ..
            },
            offsets,
        )) = source
        {
            (shadow.unread_result, shadow.was_copied_out) = (None, true);
            let is_moved = |tag| !matches!(tag, CLEAN | STALE);
            if is_to_device && shadow.tags_in(offsets.clone()).any(is_moved) {
                let tagged = offsets.map(|offset| (shadow.tag(offset), shadow.twins[offset]));
                moved = tagged
                    .map(|(tag, twin)| (if is_moved(tag) { tag } else { CLEAN }, twin))
                    .collect();
            }
        }
        let Some((block, offsets)) = self.blocks.holding(to, size) else {
            return host_reads::forget(to..to.saturating_add(size));
        };
        if !moved.is_empty() {
            block
                .shadow
                .get_or_insert_with(|| Shadow::new(block.range.len(), CLEAN, None));
        }
        let Some(shadow) = &mut block.shadow else {
            return;
        };
        shadow.overwrite(offsets.clone());
        offsets
            .clone()
            .zip(moved)
            .for_each(|(offset, (tag, twin))| shadow.set(offset, tag, twin));
        if let Some(known) = shadow.device.get_mut(offsets.clone()) {
            let is_known =
                !is_from_device && from.is_some_and(|from| shadow::read_host(from, known));
            let unread = if is_known { 0 } else { UNREAD };
            shadow.flags[offsets]
                .iter_mut()
                .for_each(|flags| *flags = *flags & ATTACHED | unread);
        }
    }
}
