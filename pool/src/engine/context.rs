//! What a running task can learn from its pool.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::cell::Ticket;
use super::clock::Moment;
use super::ctl::Phase;
use super::parker::Parker;

/// A running task's link to its pool.
///
/// Rust cannot interrupt a thread, so cancelling a running task only asks it to stop. This is where
/// the task hears the request.
pub struct Context {
    pub(super) engine: Option<Arc<Engine>>,
    /// The running task's cell, if it has one.
    pub(super) ticket: Option<Ticket>,
}

impl Context {
    /// A context that belongs to no pool and is never cancelled, for testing a
    /// [`Task::run`](crate::Task::run) directly.
    #[must_use]
    pub fn detached() -> Self {
        Self { engine: None, ticket: None }
    }

    /// Whether the task has been asked to stop, through its handle or by `shutdown_now`.
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        self.ticket.as_ref().is_some_and(|ticket| ticket.status.is_cancel_requested())
            || self.engine.as_ref().is_some_and(|engine| engine.is_stopped())
    }

    /// Whether the pool has been shut down, or its owner is being dropped.
    #[must_use]
    pub fn is_shutting_down(&self) -> bool {
        self.engine.as_ref().is_some_and(|engine| engine.phase() > Phase::Running)
    }

    /// Sleeps, and returns `false` if a cancel came first or cut the sleep short.
    pub fn sleep(&self, duration: Duration) -> bool {
        let mut place = self.engine.as_ref().map(|engine| engine.milestones.place());
        !Parker::current().wait(Moment::after(duration), |waker| {
            if let Some(place) = &mut place {
                place.enlist(waker);
            }
            if let Some(ticket) = &self.ticket {
                ticket.status.add_bystander(waker);
            }
            self.is_cancelled()
        })
    }

    pub(crate) fn ticket(&self) -> Option<&Ticket> {
        self.ticket.as_ref()
    }

    pub(crate) fn engine(&self) -> Option<&Arc<Engine>> {
        self.engine.as_ref()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("pool", &self.engine.as_ref().map(|engine| engine.name()))
            .field("is_cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}
