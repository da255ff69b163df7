//! Makes a call on a thread of its own, so that the caller can give up if it never returns.

use std::ffi::CStr;
// Nothing else is locked under these, and they may be used under any of the library's own.
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::thread::Thread;

/// How often a waiter asks whether to go on.
const INTERVAL: Duration = Duration::from_millis(2);

enum Stage<T> {
    Ready(Box<dyn FnOnce() -> T + Send>),
    Running,
    Done(T),
}

struct Shared<T> {
    stage: Mutex<Stage<T>>,
    finished: Condvar,
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, Stage<T>> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self) {
        let stage = std::mem::replace(&mut *self.lock(), Stage::Running);
        if let Stage::Ready(call) = stage {
            let result = call();
            *self.lock() = Stage::Done(result);
            self.finished.notify_all();
        }
    }
}

/// Dropping it leaves an unfinished call to itself.
pub struct Errand<T> {
    shared: Arc<Shared<T>>,
    thread: Option<Thread>,
}

impl<T: Send + 'static> Errand<T> {
    /// If no thread can be started, the call is made here and now.
    pub fn start(name: &'static CStr, call: impl FnOnce() -> T + Send + 'static) -> Self {
        let shared = Arc::new(Shared {
            stage: Mutex::new(Stage::Ready(Box::new(call))),
            finished: Condvar::new(),
        });
        let on_thread = Arc::clone(&shared);
        let thread = Thread::spawn_once(name, move || on_thread.run()).ok();
        if thread.is_none() {
            shared.run();
        }
        Self { shared, thread }
    }

    /// The call's result, once. `None` if `goes_on` gives false first.
    pub fn wait_while(&mut self, mut goes_on: impl FnMut() -> bool) -> Option<T> {
        let mut stage = self.shared.lock();
        while !matches!(*stage, Stage::Done(_)) {
            if !goes_on() {
                return None;
            }
            let woken = self.shared.finished.wait_timeout(stage, INTERVAL);
            stage = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        let Stage::Done(result) = std::mem::replace(&mut *stage, Stage::Running) else {
            unreachable!("the loop has just seen it");
        };
        drop(stage);
        self.thread.take().into_iter().for_each(Thread::join);
        Some(result)
    }
}

impl<T> Drop for Errand<T> {
    fn drop(&mut self) {
        self.thread.take().into_iter().for_each(Thread::detach);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::Errand;

    #[test]
    fn a_waiter_can_give_up_and_come_back() {
        let (open, gate) = mpsc::channel();
        let mut errand = Errand::start(c"test", move || gate.recv().unwrap());
        assert_eq!(errand.wait_while(|| false), None);
        open.send(7).unwrap();
        assert_eq!(errand.wait_while(|| true), Some(7));
    }
}
