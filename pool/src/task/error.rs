//! The reasons that a task yields no output.

use std::error::Error;
use std::fmt;

use super::panic::Panic;

/// Why a [`Handle`](crate::Handle) has no output to give.
#[derive(Debug)]
#[non_exhaustive]
pub enum JoinError {
    /// The task ran and panicked.
    Panicked(Panic),
    /// It was cancelled before it started.
    Cancelled,
    /// The pool was saturated, and its policy or handler dropped the task.
    Discarded,
    /// It waited longer than the pool's `queue_timeout`, for room and in the queue together.
    Expired,
    /// The pool was shut down before the task started.
    ShutDown,
    /// In a batch: the pool had no thread for the task, and the system refused it one.
    SpawnFailed,
    /// In a timed batch: the time ran out first, and the task was cancelled.
    TimedOut,
    /// A join found that no thread could ever run the task while it waited. The task stays queued,
    /// except that an item of a batch goes to [`on_dropped`](crate::Hooks::on_dropped). There are
    /// three causes. The task's [order key](crate::Task::order_key) is held by the joiner, or by a
    /// task that waits for the joiner. Or tasks that wait for the joiner fill its type's `max`. Or
    /// a chain of joins has used up the stack, and the pool can start no other thread.
    WouldDeadlock,
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Panicked(panic) => return write!(f, "the task panicked: {panic}"),
            Self::Cancelled => "the task was cancelled before it started",
            Self::Discarded => "the task was discarded because its pool was saturated",
            Self::Expired => "the task waited longer than its pool's `queue_timeout`",
            Self::ShutDown => "the pool was shut down before the task started",
            Self::SpawnFailed => "the system refused to start a thread for the task",
            Self::TimedOut => "the batch ran out of time before the task finished",
            Self::WouldDeadlock => "no thread could run the task while this one waited for it",
        })
    }
}

impl Error for JoinError {}

/// Why a task that a pool accepted never ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Removal {
    Cancelled,
    Discarded,
    Expired,
    ShutDown,
    /// An item of a batch that no thread could run while the batch's consumer waited. It counts as cancelled.
    WouldDeadlock,
    /// A tick, or an item of a batch, that the pool then did not admit.
    Refused(RejectReason),
}

impl Removal {
    const ALL: [Self; 8] = [
        Self::Cancelled,
        Self::Discarded,
        Self::Expired,
        Self::ShutDown,
        Self::WouldDeadlock,
        Self::Refused(RejectReason::Saturated),
        Self::Refused(RejectReason::ShutDown),
        Self::Refused(RejectReason::SpawnFailed),
    ];

    /// The form in which a cell stores the reason.
    #[inline]
    pub(crate) fn to_byte(self) -> u8 {
        Self::ALL.iter().position(|&other| other == self).expect("a pool refuses for these") as u8
    }

    pub(crate) fn from_byte(byte: u8) -> Self {
        Self::ALL[usize::from(byte)]
    }

    pub(crate) fn error(self) -> JoinError {
        match self {
            Self::Cancelled => JoinError::Cancelled,
            Self::Expired => JoinError::Expired,
            Self::WouldDeadlock => JoinError::WouldDeadlock,
            Self::ShutDown | Self::Refused(RejectReason::ShutDown) => JoinError::ShutDown,
            Self::Refused(RejectReason::SpawnFailed) => JoinError::SpawnFailed,
            Self::Discarded | Self::Refused(_) => JoinError::Discarded,
        }
    }

    /// Whether the pool dropped the task by its own decision, so that it goes to `on_dropped`.
    pub(crate) fn is_loss(self) -> bool {
        matches!(self, Self::Discarded | Self::Expired | Self::WouldDeadlock)
    }

    /// What the `on_reject` hooks are told, if they hear of it.
    pub(crate) fn reject_reason(self) -> Option<RejectReason> {
        match self {
            Self::Discarded => Some(RejectReason::Saturated),
            Self::Refused(reason) => Some(reason),
            Self::Cancelled | Self::Expired | Self::ShutDown | Self::WouldDeadlock => None,
        }
    }
}

/// Why a pool handed a task back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// Every thread is busy and the queue is full.
    Saturated,
    /// The pool has been shut down, or its owner dropped.
    ShutDown,
    /// The system refused a new thread, and the others have no room.
    SpawnFailed,
    /// `task.submit()` found no [`Pools`](crate::Pools) in use.
    NoPools,
    /// A periodic task was given a period of zero.
    ZeroPeriod,
    /// [`Context::retry`](crate::Context::retry) was called by a task that had been cancelled.
    Cancelled,
    /// `Context::retry` had been called before in the same run.
    AlreadyRetried,
}
