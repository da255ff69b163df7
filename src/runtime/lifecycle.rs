//! Starting and stopping.

use std::sync::Arc;

use super::platform::Platform;
use super::queue::{self, active, poller};
use super::{memory, transfer};
use crate::backend::list::BACKENDS;
use crate::error::ensure;
use crate::image::{Bundle, Format};
use crate::process::thread::Uncancellable;
use crate::process::{exit, workers};
use crate::{Result, observe, rpc};

/// The started library. Only one exists at a time: dropping it frees every allocation.
pub struct Runtime {
    platforms: Vec<Arc<Platform>>,
}

impl Runtime {
    /// Offers the host, and the backends whose names are `wanted`. None starts before it is used.
    pub fn start(wanted: impl Fn(&str) -> bool) -> Self {
        let participants = [
            &workers::FORK,
            &observe::FORK,
            &rpc::server::FORK,
            &transfer::FORK,
        ];
        let participants = participants
            .into_iter()
            .chain(&memory::FORK)
            .chain(&queue::FORK);
        participants.for_each(|participant| participant.register());
        observe::set_poll(|| exit::unless_exiting(active::poll_all).unwrap_or(false));
        let backends = BACKENDS.iter().filter(|it| it.is_host || wanted(it.name));
        let platforms = backends.map(|it| Arc::new(Platform::new(it))).collect();
        Self { platforms }
    }

    /// GPU platforms first, the host last.
    pub fn platforms(&self) -> &[Arc<Platform>] {
        &self.platforms
    }

    /// The platforms that an image has code for. It starts none of them.
    pub fn platforms_for(&self, image: &[u8]) -> Result<Vec<&Platform>> {
        let bundle = match Format::of(image)? {
            Format::Bundle => Some(Bundle::open(image)?),
            _ => None,
        };
        let parts: Vec<_> = bundle
            .as_ref()
            .map_or(vec![image], |it| it.parts().collect());
        let owner = |part| self.platforms.iter().find(|it| it.recognises(part));
        let mut owners: Vec<_> = parts
            .into_iter()
            .filter_map(owner)
            .map(Arc::as_ref)
            .collect();
        owners.dedup_by_key(|platform| platform.name());
        Ok(owners)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let _uncancellable = Uncancellable::new();
        active::finish_all();
        poller::stop_with(workers::stop);
        self.platforms.iter().for_each(|platform| platform.stop());
        rpc::server::stop();
        memory::free_all();
        observe::publish(&observe::Event::Stop);
    }
}

/// Waits for the work of every queue, destroyed ones included.
pub fn finish_all_work() -> Result<()> {
    ensure!(
        !workers::is_current_thread(),
        InvalidArgument,
        "a host function cannot shut the library down, which would wait for that function"
    );
    ensure!(
        !queue::loan::is_borrowing(),
        InvalidArgument,
        "the library cannot be shut down by a function that has borrowed one of its streams"
    );
    active::finish_all();
    Ok(())
}
