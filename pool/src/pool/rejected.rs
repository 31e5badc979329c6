//! The errors of a submit, which hand the task back.

use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use pooltask_config::{Escaped, Spec};

use crate::engine::{Engine, Lack, Refusal};
use crate::task::{JoinError, RejectReason};

/// A task that a pool did not accept, and so will never run.
///
/// This is an `Error + Send + Sync` for any task, so `?` can turn it into a `Box<dyn Error>`.
pub struct Rejected<T>(
    // Boxed, so that the `Result` of every successful submit is not as large as its task.
    Box<Details<T>>,
);

struct Details<T> {
    /// Never locked: the mutex only makes a `Send` task `Sync`.
    task: Mutex<T>,
    pool: String,
    cause: Cause,
}

#[derive(Debug)]
pub(crate) enum Cause {
    Saturated {
        spec: Arc<Spec>,
        lack: Lack,
        /// How many tasks wait for their order keys, if no limit may be holding any.
        held: u64,
    },
    Overweight {
        weight: u64,
        held: u64,
        bound: u64,
    },
    ShutDown,
    SpawnFailed(io::Error),
    NoPools,
    ZeroPeriod,
    Cancelled,
    AlreadyRetried,
}

impl Cause {
    pub(crate) fn of(refusal: Refusal, engine: &Engine, weight: u64) -> Self {
        match refusal {
            Refusal::Saturated(Lack::Weight) => Self::Overweight {
                weight,
                held: engine.capacity.weight.sum(),
                bound: engine.spec().max_weight(),
            },
            Refusal::Saturated(lack) => {
                let held = if engine.throttle.is_active() { 0 } else { engine.capacity.held() };
                Self::Saturated { spec: engine.spec().get(), lack, held }
            }
            Refusal::ShutDown => Self::ShutDown,
            Refusal::SpawnFailed(error) => Self::SpawnFailed(error),
        }
    }

    pub(crate) fn reason(&self) -> RejectReason {
        match self {
            Self::Saturated { .. } | Self::Overweight { .. } => RejectReason::Saturated,
            Self::ShutDown => RejectReason::ShutDown,
            Self::SpawnFailed(_) => RejectReason::SpawnFailed,
            Self::NoPools => RejectReason::NoPools,
            Self::ZeroPeriod => RejectReason::ZeroPeriod,
            Self::Cancelled => RejectReason::Cancelled,
            Self::AlreadyRetried => RejectReason::AlreadyRetried,
        }
    }
}

impl<T> Rejected<T> {
    #[cold]
    pub(crate) fn new(task: T, pool: &str, cause: Cause) -> Self {
        Self(Box::new(Details { task: Mutex::new(task), pool: pool.to_owned(), cause }))
    }

    /// Why the task was not accepted.
    #[must_use]
    pub fn reason(&self) -> RejectReason {
        self.0.cause.reason()
    }

    /// The name of the pool.
    #[must_use]
    pub fn pool(&self) -> &str {
        &self.0.pool
    }

    /// The task, to retry or to run elsewhere.
    #[must_use]
    pub fn into_task(self) -> T {
        self.0.task.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    #[cold]
    pub(crate) fn map<U>(self, unwrap: impl FnOnce(T) -> U) -> Rejected<U> {
        let Details { task, pool, cause } = *self.0;
        let task = unwrap(task.into_inner().unwrap_or_else(PoisonError::into_inner));
        Rejected(Box::new(Details { task: Mutex::new(task), pool, cause }))
    }
}

impl<T> fmt::Display for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ADVICE: &str =
            "to wait for room, submit a batch with `map` or set `reject = \"block\"`";
        let Details { pool, cause, .. } = &*self.0;
        let pool = Escaped(pool);
        match cause {
            Cause::Saturated { spec, lack, held } => {
                let (core, max, queue) = (spec.core(), spec.max(), spec.queue());
                write!(
                    f,
                    "pool `{pool}` is saturated (core = {core}, max = {max}, queue = {queue})"
                )?;
                match (lack, spec.max_per_key()) {
                    (Lack::Key, Some(most)) => {
                        write!(f, " for the task's order key (max_per_key = {most})")?
                    }
                    (Lack::TypeQueue(_), _) => {
                        write!(f, " for the task's type, whose own `queue` is full")?
                    }
                    (Lack::Throttled(_), _) if spec.paused() => write!(f, " and paused")?,
                    (Lack::Throttled(_), _) => {
                        write!(f, " with tasks that a pause, a rate or a type's `max` holds")?
                    }
                    _ if *held > 0 => write!(f, ", with {held} waiting for their order keys")?,
                    _ => {}
                }
                write!(f, "; {ADVICE}")
            }
            Cause::Overweight { weight, held, bound } => write!(
                f,
                "pool `{pool}` has no room for a task of weight {weight} (max_weight = {bound}, with \
                 {held} held); {ADVICE}"
            ),
            Cause::ShutDown => write!(f, "pool `{pool}` is shut down, or its owner was dropped"),
            Cause::SpawnFailed(error) => write!(f, "pool `{pool}` cannot start a thread: {error}"),
            Cause::NoPools => write!(f, "cannot submit to pool `{pool}`: {NoPools}"),
            Cause::Cancelled => {
                write!(f, "cannot retry on pool `{pool}`: the running task was cancelled")
            }
            Cause::AlreadyRetried => {
                write!(f, "cannot retry on pool `{pool}`: this run has a retry already")
            }
            Cause::ZeroPeriod => {
                write!(f, "cannot schedule on pool `{pool}`: the period must be longer than zero")
            }
        }
    }
}

/// Shows the message, since `unwrap` and a `main` that returns the error print this form.
impl<T> fmt::Debug for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rejected({:?}: {self})", self.reason())
    }
}

impl<T> Error for Rejected<T> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0.cause {
            Cause::SpawnFailed(error) => Some(error),
            _ => None,
        }
    }
}

/// No [`Pools`](crate::Pools) are [in use](crate::Pools#pools-in-use) on this thread.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct NoPools;

impl fmt::Display for NoPools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "no pools are in use; keep the result of `Pools::load()` or `pools.install()` alive in \
             `main`, or that of `pools.enter()` in a test",
        )
    }
}

impl fmt::Debug for NoPools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NoPools({self})")
    }
}

impl Error for NoPools {}

/// Why [`Executor::run`](crate::Executor::run) has no output to give.
pub enum RunError<T> {
    /// The pool did not accept the task.
    Rejected(Rejected<T>),
    /// The pool accepted the task, which then panicked or never ran.
    Join(JoinError),
}

impl<T> RunError<T> {
    /// Whether the pool was too busy: it refused the task, discarded it or let it expire.
    #[must_use]
    pub fn is_overload(&self) -> bool {
        match self {
            Self::Rejected(rejected) => rejected.reason() == RejectReason::Saturated,
            Self::Join(error) => matches!(error, JoinError::Discarded | JoinError::Expired),
        }
    }
}

impl<T> From<Rejected<T>> for RunError<T> {
    fn from(rejected: Rejected<T>) -> Self {
        Self::Rejected(rejected)
    }
}

impl<T> From<JoinError> for RunError<T> {
    fn from(error: JoinError) -> Self {
        Self::Join(error)
    }
}

impl<T> fmt::Display for RunError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(rejected) => fmt::Display::fmt(rejected, f),
            Self::Join(error) => fmt::Display::fmt(error, f),
        }
    }
}

impl<T> fmt::Debug for RunError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(rejected) => fmt::Debug::fmt(rejected, f),
            Self::Join(error) => f.debug_tuple("Join").field(error).finish(),
        }
    }
}

impl<T> Error for RunError<T> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Rejected(rejected) => rejected.source(),
            Self::Join(error) => error.source(),
        }
    }
}
