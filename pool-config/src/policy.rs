//! How a pool queues, grows and refuses work.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use crate::duration_text;

/// Where tasks wait for a thread. No kind allocates its bound in advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    /// First in, first out, with room for this many tasks.
    Bounded(usize),
    /// First in, first out, and never full.
    Unbounded,
    /// No waiting: a task needs a thread now. `Bounded(0)` resolves to this.
    Handoff,
    /// Highest priority first, with room for this many tasks.
    Priority(usize),
    /// Highest priority first, and never full.
    PriorityUnbounded,
}

impl Queue {
    /// How many tasks may wait, or `None` if there is no limit.
    #[must_use]
    pub const fn bound(self) -> Option<usize> {
        match self {
            Self::Bounded(bound) | Self::Priority(bound) => Some(bound),
            Self::Handoff => Some(0),
            Self::Unbounded | Self::PriorityUnbounded => None,
        }
    }

    /// Whether tasks leave in order of priority.
    #[must_use]
    pub const fn is_priority(self) -> bool {
        matches!(self, Self::Priority(_) | Self::PriorityUnbounded)
    }
}

impl Display for Queue {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bounded(bound) => f.pad(&format!("bounded({bound})")),
            Self::Unbounded => f.pad("unbounded"),
            Self::Handoff => f.pad("handoff"),
            Self::Priority(bound) => f.pad(&format!("priority({bound})")),
            Self::PriorityUnbounded => f.pad("priority(unbounded)"),
        }
    }
}

/// What a submit does when the threads and the queue are full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reject {
    /// Return an error that holds the task.
    Abort,
    /// Run the task on the submitting thread.
    CallerRuns,
    /// Drop the task, and resolve its handle as discarded.
    Discard,
    /// Drop the oldest queued task to make room.
    DiscardOldest,
    /// Wait for room.
    Block,
    /// Wait for room for this long, then return an error that holds the task.
    BlockFor(Duration),
}

impl Display for Reject {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Abort => f.pad("abort"),
            Self::CallerRuns => f.pad("caller_runs"),
            Self::Discard => f.pad("discard"),
            Self::DiscardOldest => f.pad("discard_oldest"),
            Self::Block => f.pad("block"),
            Self::BlockFor(limit) => f.pad(&format!("block({})", duration_text(*limit))),
        }
    }
}

/// When a pool starts threads beyond `core`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grow {
    /// Only once the queue is full, as in Java.
    QueueFirst,
    /// Whenever all threads are busy. Tasks queue only at `max`.
    Eager,
    /// While more threads give more throughput. The pool finds its size between `core` and `max`.
    Auto,
}

impl Display for Grow {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::QueueFirst => "queue_first",
            Self::Eager => "eager",
            Self::Auto => "auto",
        })
    }
}
