//! Gives a stream's copies to a copy engine, or to a kernel in its own hardware queue.
//!
//! The HSA runtime's engines serve all queues and wait in place, so a copy that waited there for a
//! kernel would hold up every other. Some are kernels on a short queue that loading needs too, and
//! the runtime spins when that is full. So it gets only copies that can start soon.

use std::ptr;

use hsa_sys::*;

use super::driver::hsa;
use super::pending::{Tail, Work};
use super::stream::AmdStream;
use super::transfer_kernels::Transfer;
use crate::Result;
use crate::backend::{Address, Arguments, Endpoint, Place, Submission};

/// From this size up, the runtime makes a kernel of a copy whose two agents are the same GPU.
const KERNEL_COPY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Engine,
    Kernel,
    /// Not before the stream is idle.
    Later,
}

/// What a copy's route depends on, besides the work before it.
#[derive(Clone, Copy)]
struct Means {
    has_engines: bool,
    has_kernels: bool,
}

#[inline]
fn route(means: Means, tail: Tail, is_large_and_local: bool) -> Route {
    let suits_engine = means.has_engines && !is_large_and_local && !matches!(tail, Tail::Packet(_));
    if suits_engine {
        Route::Engine
    } else if means.has_kernels {
        Route::Kernel
    } else if means.has_engines || matches!(tail, Tail::Idle) {
        Route::Engine
    } else {
        Route::Later
    }
}

impl AmdStream {
    #[inline]
    fn route(&self, is_large_and_local: bool) -> Route {
        let means = Means {
            has_engines: self.gpu.driver.has_copy_engines,
            has_kernels: self.gpu.transfer_kernels.is_some(),
        };
        route(means, self.pending.tail, is_large_and_local)
    }

    /// # Safety
    /// The GPU reaches both ranges, which last until the copy has finished.
    pub(super) unsafe fn copy(
        &mut self,
        position: u64,
        to: Endpoint,
        from: Endpoint,
        size: usize,
    ) -> Result<Submission> {
        self.catch_up()?;
        let route = self.route(to.place == from.place && size >= KERNEL_COPY_BYTES);
        // SAFETY: the caller's promise.
        unsafe { self.copy_by(route, position, to, from, size) }
    }

    /// # Safety
    /// The GPU reaches the target, which lasts until the copy has finished.
    #[inline(never)]
    pub(super) unsafe fn upload(
        &mut self,
        position: u64,
        to: Address,
        bytes: &[u8],
    ) -> Result<Submission> {
        self.catch_up()?;
        let route = self.route(false);
        if route != Route::Engine && !self.can_copy_by(route)? {
            return Ok(Submission::Full);
        }
        let staging = &mut self.pending.staging;
        let Some(staged) = staging.stage(&self.gpu.staging, position, bytes)? else {
            return Ok(Submission::Full);
        };
        let to = Endpoint::new(to, Place::Device);
        let from = Endpoint::new(staged, Place::Pinned);
        // SAFETY: the caller's promise, and staging memory is kept until its command has finished.
        let submission = unsafe { self.copy_by(route, position, to, from, bytes.len()) };
        // An idle stream retires nothing, so refused copies would use its memory up for good.
        if matches!(self.pending.tail, Tail::Idle) {
            self.pending.staging.reset(&self.gpu.staging);
        }
        submission
    }

    fn can_copy_by(&self, route: Route) -> Result<bool> {
        match &self.gpu.transfer_kernels {
            Some(kernels) if route == Route::Kernel => Ok(kernels.get()?.is_some()),
            _ => Ok(route == Route::Engine),
        }
    }

    /// # Safety
    /// As for [`AmdStream::copy`].
    #[inline(always)]
    unsafe fn copy_by(
        &mut self,
        route: Route,
        position: u64,
        to: Endpoint,
        from: Endpoint,
        size: usize,
    ) -> Result<Submission> {
        let transfer = Transfer::Copy {
            from: from.address,
            uses_host: to.place == Place::Pinned || from.place == Place::Pinned,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match route {
                Route::Engine => match self.pending.arm(&self.gpu, position, Work::COPY)? {
                    Some(done) => self.copy_on_engine(done, to, from, size),
                    None => Ok(Submission::Full),
                },
                Route::Kernel => self.run_kernel(position, transfer, to.address, size),
                Route::Later => Ok(Submission::Full),
            }
        }
    }

    /// # Safety
    /// The GPU has the kernels and reaches the memory, which lasts until the work has finished.
    #[inline(never)]
    pub(super) unsafe fn run_kernel(
        &mut self,
        position: u64,
        transfer: Transfer,
        to: Address,
        size: usize,
    ) -> Result<Submission> {
        let kernels = self.gpu.transfer_kernels.as_ref().expect("it has them");
        let Some(kernels) = kernels.get()? else {
            return Ok(Submission::Full);
        };
        let (kernel, shape, words) = kernels.launch(transfer, to, size);
        let (kernel, arguments) = (ptr::from_ref(kernel), Arguments::words(&words));
        // SAFETY: the caller's promise. The kernel is the GPU's, which the stream keeps, and it
        // takes these words.
        unsafe {
            self.dispatch(
                position,
                Work::OWN_PACKET,
                &*kernel,
                &shape,
                &arguments,
                None,
            )
        }
    }

    /// # Safety
    /// As for [`AmdStream::copy`].
    #[inline]
    unsafe fn copy_on_engine(
        &mut self,
        done: hsa_signal_t,
        to: Endpoint,
        from: Endpoint,
        size: usize,
    ) -> Result<Submission> {
        let gpu = &*self.gpu;
        // The agents choose the engine. A peer's memory counts as ours, so that a copy which this
        // GPU's loss leaves waiting for ever does not block the peer's engine. So does the host's
        // when both ends are there, or the driver would start a thread.
        let (to_agent, from_agent) = match (to.place, from.place) {
            (Place::Pinned, Place::Device) => (gpu.home().cpu, gpu.agent),
            _ if to.place == from.place && size < KERNEL_COPY_BYTES => (gpu.agent, gpu.agent),
            _ => (gpu.agent, gpu.home().cpu),
        };
        let (count, awaited) = match &self.pending.tail {
            Tail::Idle => (0, ptr::null()),
            Tail::Packet(signal) | Tail::Copy(signal) => (1, ptr::from_ref(signal)),
        };
        let (to, from) = (to.address.as_ptr(), from.address.as_ptr());
        // SAFETY: the caller's promise, and the signals are kept until the copy has finished.
        unsafe {
            hsa!(
                gpu.driver,
                hsa_amd_memory_async_copy(
                    to, to_agent, from, from_agent, size, count, awaited, done
                )
            )?;
        }
        self.pending.push(Tail::Copy(done));
        Ok(Submission::Accepted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtime_gets_no_copy_that_could_stall_it_unless_there_is_no_other_way() {
        let signal = hsa_signal_t::default();
        let tails = [Tail::Idle, Tail::Copy(signal), Tail::Packet(signal)];
        let routes = |has_engines, has_kernels, is_large| {
            let means = Means {
                has_engines,
                has_kernels,
            };
            tails.map(|tail| route(means, tail, is_large))
        };
        use Route::*;
        assert_eq!(routes(true, true, false), [Engine, Engine, Kernel]);
        assert_eq!(routes(true, true, true), [Kernel; 3]);
        assert_eq!(routes(false, true, false), [Kernel; 3]);
        assert_eq!(routes(true, false, true), [Engine; 3]);
        assert_eq!(routes(false, false, false), [Engine, Later, Later]);
    }
}
