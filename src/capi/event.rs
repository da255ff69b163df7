//! Serves `api/event.ron`.

use super::handle::Handle;
use super::objects::{Event, Queue};
use super::property::Property;
use super::types::{EventFlags, EventInfo};
use crate::{Reason, Result};

#[inline]
pub fn create(queue: Handle<Queue>, flags: Option<EventFlags>) -> Result<Handle<Event>> {
    let inner = match flags {
        Some(EventFlags::EnableProfiling) => queue.get()?.inner.profiling_event()?,
        Some(EventFlags::None) | None => queue.get()?.inner.event(),
    };
    Handle::new(Event { inner, queue })
}

#[inline]
pub fn destroy(event: Handle<Event>) -> Result<()> {
    event.destroy()
}

#[inline]
pub fn sync(event: Handle<Event>) -> Result<()> {
    event.get()?.inner.sync()
}

pub fn elapsed_milliseconds(start: Handle<Event>, end: Handle<Event>) -> Result<f32> {
    let nanoseconds = start.get()?.inner.nanoseconds_until(&end.get()?.inner);
    let nanoseconds = nanoseconds.map_err(|error| match error.reason() {
        Some(Reason::NotProfiled { .. }) => error.reworded(format_args!(
            "{error}; create it with OL_EVENT_FLAGS_ENABLE_PROFILING"
        )),
        _ => error,
    })?;
    Ok((nanoseconds as f64 / 1e6) as f32)
}

pub fn info(event: Handle<Event>, property: Result<EventInfo>) -> Result<Property> {
    let event = event.get()?;
    Ok(match property? {
        EventInfo::Queue => Property::handle(event.queue),
        EventInfo::IsComplete => Property::Bool(event.inner.is_complete()?),
    })
}
