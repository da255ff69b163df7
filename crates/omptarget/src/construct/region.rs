//! A `target` region: map, launch, unmap, and one wait.

use offload::observe::openmp::{Directive, Step};
use offload::observe::{self, Direction, Topics};

use super::context::{Construct, location};
use super::{item, nowait, pointers, strided};
use crate::abi::{Convention, KernelArgs, MapType, POINTER_BYTES};
use crate::device::{Device, Parameters, host_bytes, is_observed, publish};
use crate::report::{Result, Site, fail, traced};

/// `has_teams` is false for a plain `target`.
///
/// # Safety
/// `args` is as clang makes it.
#[inline]
pub unsafe fn run_region(
    site: Site<'static>,
    device: &'static Device,
    key: usize,
    args: &KernelArgs,
    has_teams: bool,
) -> Result {
    if args.version > KernelArgs::NEWEST_VERSION {
        return Err(fail!(
            "the program passes kernel arguments of version {}; this library reads up to version \
             {}, that of clang 23",
            args.version,
            KernelArgs::NEWEST_VERSION
        ));
    }
    if args.convention() == Convention::Clang23 {
        strided::note_clang_23();
    }
    let construct = &mut Construct::new(site, Some(key), device);
    let mut parameters = Parameters::new();
    let (maps, entries) = (&args.maps, args.map_count as usize);
    let is_optional = pointers::optional_attachments();
    // SAFETY: the caller's promise, and the program of a running region is registered.
    let kernel = unsafe {
        construct.begin((Directive::Target, false), maps, entries, |kind| {
            !is_optional(kind)
        })?;
        construct.enter(|items| item::read(maps, entries, items, is_optional))?;
        device.kernel(key)?
    };
    if is_observed() {
        construct.publish_parameters();
    }
    construct.collect_parameters(&mut parameters)?;
    let count = parameters.len() + usize::from(args.convention() == Convention::Clang22);
    let teams = if has_teams { args.teams[0] } else { 1 };
    traced(
        "Kernel Target",
        || {
            format!(
                "{}NumArguments={count};NumTeams={teams};TripCount={}",
                location(device, &site, Some(key)),
                args.trip_count
            )
        },
        // SAFETY: the caller's promise, and the construct keeps what the parameters point to.
        || unsafe {
            construct
                .session
                .launch(kernel, (key, site), args, has_teams, &mut parameters)
        },
    )?;
    if args.flags & KernelArgs::NOWAIT != 0 && construct.session.has_work() {
        return nowait::end_region(construct);
    }
    construct.end_region()
}

impl Construct<'_> {
    #[inline]
    pub(super) fn end_region(&mut self) -> Result {
        if observe::wants(Topics::FINISHED_KERNELS) {
            self.finish_kernel()?;
        }
        self.exit()?;
        self.publish_end();
        Ok(())
    }

    #[cold]
    fn finish_kernel(&mut self) -> Result {
        self.session.finish()?;
        publish(self.device().number, || Step::Ran);
        Ok(())
    }

    #[inline]
    fn collect_parameters(&mut self, parameters: &mut Parameters) -> Result {
        for index in 0..self.items.len() {
            let item = &self.items[index];
            if item.has(MapType::LITERAL | MapType::PTR_AND_OBJ) {
                self.set_capture(index, parameters)?;
            } else if item.argument.is_none() || !item.has(MapType::TARGET_PARAM) {
                continue;
            } else if item.has(MapType::LITERAL) {
                parameters.push(item.base);
            } else if item.has(MapType::PRIVATE) {
                parameters.push(self.make_private(index)?);
            } else {
                parameters.push(item.device_object());
            }
        }
        Ok(())
    }

    /// Returns the device's address for the object.
    fn make_private(&mut self, index: usize) -> Result<usize> {
        let item = &self.items[index];
        if item.has(MapType::ATTACH) {
            // A private pointer, or a descriptor that starts with one.
            let place = item.base..item.base + item.range.len().max(POINTER_BYTES);
            // SAFETY: clang passes the pointer's address and size.
            let mut bytes = unsafe { host_bytes(&place) }.to_vec();
            bytes[..POINTER_BYTES].copy_from_slice(&item.device_object().to_ne_bytes());
            let copy = self
                .session
                .private(place.start, place.start, place.len())?;
            let _started =
                (self.device()).start_copy(Direction::HostToDevice, &place, copy, None, None);
            // SAFETY: the copy is that long, and lasts until the construct ends.
            return unsafe { self.session.upload_owned(copy, bytes) }.map(|()| copy);
        }
        let (begin, size) = (item.range.start, item.range.len());
        let copy = self.session.private(item.base, begin, size.max(1))?;
        if item.has(MapType::TO) && size > 0 {
            let _started =
                self.device()
                    .start_copy(Direction::HostToDevice, &item.range, copy, None, None);
            // SAFETY: the program passed the original, and the copy lasts until the construct ends.
            unsafe { self.session.upload(copy, begin, size) }?;
        }
        Ok(copy.wrapping_sub(begin.wrapping_sub(item.base)))
    }

    /// Points a lambda's reference at the device's copy of what it captured, if there is one.
    fn set_capture(&mut self, index: usize, parameters: &Parameters) -> Result {
        let capture = &self.items[index];
        let Some(captured) = &capture.mapping else {
            return Ok(());
        };
        let (place, value) = (
            capture.base..capture.base + POINTER_BYTES,
            captured.translate(capture.range.start),
        );
        let mut passed = self.items[..index]
            .iter()
            .filter(|item| item.argument.is_some() && item.has(MapType::TARGET_PARAM))
            .zip(parameters);
        let Some((closure, parameter)) =
            passed.find(|(item, _)| item.argument.map(|at| at as usize) == capture.kind.parent())
        else {
            return Ok(());
        };
        match &closure.mapping {
            Some(holder) => self.session.attach(holder, &place, value, captured),
            None if closure.has(MapType::PRIVATE) => {
                let on_device = parameter.wrapping_add(place.start.wrapping_sub(closure.base));
                // SAFETY: the reference lies inside the closure, of which this is the private copy.
                unsafe {
                    self.session
                        .upload_owned(on_device, value.to_ne_bytes().to_vec())
                }
            }
            // The device uses the host's own closure.
            None => Ok(()),
        }
    }
}
