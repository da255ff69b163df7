//! Standing between a program and its caller without either noticing.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::Result;
use nix::sys::prctl;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, SigmaskHow, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

use crate::launch::CannotStart;

const FORWARDED: [Signal; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// Runs a program to its end, and hands it the signals that we get meanwhile.
pub fn supervise(mut command: Command) -> Result<ExitStatus> {
    // An ignored SIGCHLD is never sent.
    restore_default_action(libc::SIGCHLD);
    // Blocked rather than handled, so that the program still ignores what `nohup` made us ignore.
    let watched: SigSet = FORWARDED.into_iter().chain([SIGCHLD]).collect();
    let old_mask = watched.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let signals = SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC)?;
    let prepare = move || {
        old_mask.thread_set_mask()?;
        // The only way to pass on a SIGKILL.
        Ok(prctl::set_pdeathsig(SIGKILL)?)
    };
    // SAFETY: `prepare` makes two system calls, and neither locks nor allocates.
    let spawned = unsafe { command.pre_exec(prepare) }.spawn();
    let mut child = spawned.map_err(|cause| CannotStart::new(&command, cause))?;

    while let Some(received) = signals.read_signal()? {
        match Signal::try_from(received.ssi_signo as i32)? {
            SIGCHLD if child.try_wait()?.is_some() => break,
            SIGCHLD => {}
            // The terminal sent it to the program too.
            SIGINT | SIGQUIT if received.ssi_code == libc::SI_KERNEL => {}
            signal => kill(Pid::from_raw(child.id() as i32), signal)?,
        }
    }
    old_mask.thread_set_mask()?;
    Ok(child.wait()?)
}

/// Dies of the signal that the program died of, or else returns its exit code.
pub fn end_like(status: ExitStatus) -> Result<ExitCode> {
    let Some(signal) = status.signal() else {
        return Ok(ExitCode::from(status.code().unwrap_or(1) as u8));
    };
    // Our core dump would replace the program's.
    prctl::set_dumpable(false)?;
    restore_default_action(signal);
    // SAFETY: `raise` takes any number, and the default action runs none of our code.
    unsafe { libc::raise(signal) };
    Ok(ExitCode::from(128 + signal as u8))
}

fn restore_default_action(signal: i32) {
    // SAFETY: no handler is installed, and nothing here relies on the one that this may remove.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}
