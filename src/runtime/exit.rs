//! What becomes of pending work when the process exits.

use std::time::Duration;

use super::queue::active;
use crate::backend::Backend;
use crate::observe::{self, Event, Topics};
use crate::process::thread::Job;
use crate::process::{Backoff, Roster, exit};
use crate::rpc;

/// How long exit waits for work that a later handler could not wait for. Blocked work costs this.
const LAST_CHANCE: Duration = Duration::from_secs(1);
/// How long one look at every queue may take, before it counts as stuck.
const POLL_TIME: Duration = Duration::from_millis(500);

/// Call this after a backend has started, so that our handlers run before its driver's.
pub fn watch(backend: &'static Backend) {
    static WATCHED: Roster<Backend> = Roster::new();
    if WATCHED.add(backend) {
        exit::pause_workers_at_exit(report_finished_work);
        if backend.ends_at_exit {
            exit::add_handler(finish_while_the_driver_lasts);
        }
    }
}

fn report_finished_work() {
    static POLL: Job = Job {
        name: c"offload-exit",
        run: || _ = active::poll_all(),
    };
    if observe::wants(Topics::DEVICE_TIMES) && active::is_any_listed() {
        exit::run_apart(&POLL, POLL_TIME);
    }
    observe::publish(&Event::Flush);
}

/// Lets a later handler sync successfully, though the driver has gone by then.
fn finish_while_the_driver_lasts() {
    static FINISH: Job = Job {
        name: c"offload-exit",
        run: || {
            Backoff::wait_at_most(LAST_CHANCE, active::has_work_that_ends_at_exit);
            rpc::server::close_at_exit();
        },
    };
    if active::is_any_listed() || rpc::server::is_running() {
        let _workers_run = exit::Demand::new();
        exit::run_apart(&FINISH, LAST_CHANCE + POLL_TIME);
    }
}
