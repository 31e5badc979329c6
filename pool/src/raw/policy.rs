//! A Linux thread's scheduling policy, for which `rustix` has no call.
//!
//! With musl these functions always fail, so there a thread keeps the policy that it inherits.

use std::ffi::c_int;
use std::io;

const SCHED_OTHER: c_int = 0;
const SCHED_RESET_ON_FORK: c_int = 0x4000_0000;

// SAFETY: These are the C library's signatures, in which `pid_t` is an `int`. The kernel's `sched_param` is
// one `int`, so each reference covers all that is read or written.
unsafe extern "C" {
    safe fn sched_getscheduler(thread: c_int) -> c_int;
    safe fn sched_getparam(thread: c_int, priority: &mut c_int) -> c_int;
    safe fn sched_setscheduler(thread: c_int, kind: c_int, priority: &c_int) -> c_int;
}

/// A `SCHED_` constant, with a priority that is 0 unless the policy is a real-time one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Policy {
    kind: c_int,
    priority: c_int,
}

impl Policy {
    /// The policy that a thread passes on to those that it starts.
    pub(crate) fn of(thread: c_int) -> io::Result<Self> {
        let (kind, mut priority) = (checked(sched_getscheduler(thread))?, 0);
        checked(sched_getparam(thread, &mut priority))?;
        if kind & SCHED_RESET_ON_FORK != 0 && priority > 0 {
            return Ok(Self { kind: SCHED_OTHER, priority: 0 });
        }
        Ok(Self { kind: kind & !SCHED_RESET_ON_FORK, priority })
    }

    /// Gives the policy to the current thread.
    pub(crate) fn set(&self) -> io::Result<()> {
        checked(sched_setscheduler(0, self.kind, &self.priority)).map(drop)
    }
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
