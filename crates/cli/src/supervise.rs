//! Runs a program as a child, for commands that have something to say after it has ended.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitStatus};

use nix::sys::signal::Signal::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};
use nix::sys::signal::{self, SigSet, Signal};
use nix::unistd::Pid;

/// Runs the command to its end. Signals that ask for an end reach it, and leave this process be.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    // Only now, or the child would inherit the mask.
    let watched = SigSet::from_iter([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM]);
    watched.thread_block()?;
    let signals = nix::sys::signalfd::SignalFd::new(&watched)?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let Some(received) = signals.read_signal()? else { continue };
        // A terminal's signals have no sender, and go to the whole group, the child included.
        if received.ssi_signo != SIGCHLD as u32 && received.ssi_pid != 0 {
            let signal = Signal::try_from(received.ssi_signo as i32)?;
            let _ = signal::kill(Pid::from_raw(child.id() as i32), signal);
        }
    }
}

/// Ends this process as the child ended, except that it dumps no core over the child's.
pub fn exit_like(status: ExitStatus) -> ! {
    let signal = status.signal().and_then(|number| Signal::try_from(number).ok());
    if let Some(signal @ (SIGHUP | SIGINT | SIGKILL | SIGTERM)) = signal {
        let _ = SigSet::from(signal).thread_unblock().and_then(|()| signal::raise(signal));
    }
    process::exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}
