//! Serves `api/queue.ron`.

use super::handle::Handle;
use super::objects::{Device, Event, Queue};
use super::property::Property;
use super::types::QueueInfo;
use crate::error::ensure;
use crate::{Result, runtime};

pub fn create(device: Handle<Device>) -> Result<Handle<Queue>> {
    Handle::new(Queue {
        inner: runtime::Queue::new(&device.get()?.inner)?,
        device,
    })
}

pub fn destroy(queue: Handle<Queue>) -> Result<()> {
    queue.destroy()
}

#[inline]
pub fn sync(queue: Handle<Queue>) -> Result<()> {
    queue.get()?.inner.sync()
}

pub fn query(queue: Handle<Queue>) -> Result<bool> {
    queue.get()?.inner.is_idle()
}

#[inline]
pub fn wait_for(queue: Handle<Queue>, events: &[Handle<Event>]) -> Result<()> {
    let queue = queue.get()?;
    let event = |position: usize| {
        let event = events[position];
        ensure!(
            event.key() != 0,
            InvalidNullHandle,
            "Events[{position}] is null"
        );
        event.get()
    };
    // One bad entry must leave the queue as it was.
    if events.len() > 1 {
        (0..events.len()).try_for_each(|position| event(position).map(drop))?;
    }
    (0..events.len()).try_for_each(|position| queue.inner.wait_for(&event(position)?.inner))
}

pub fn info(queue: Handle<Queue>, property: Result<QueueInfo>) -> Result<Property> {
    let queue = queue.get()?;
    Ok(match property? {
        QueueInfo::Device => Property::handle(queue.device),
        QueueInfo::Empty => Property::Bool(queue.inner.is_idle()?),
    })
}

pub fn call(queue: Handle<Queue>, function: impl FnOnce() + Send + 'static) -> Result<()> {
    queue.get()?.inner.call(function)
}
