//! What a running task leaves for its pool when it asks to be retried.

use std::sync::OnceLock;

use super::{Label, TaskRef};
use crate::sync::Moment;

/// The task that will take over from a running one.
pub(crate) struct Retry {
    pub(crate) task: TaskRef,
    pub(crate) priority: i32,
    pub(crate) due: Moment,
}

/// The part of a [`Context`](super::Context) that is about retries.
#[derive(Default)]
pub(crate) struct RetrySlot {
    /// Whether the running task was admitted, and so has a place to pass on.
    pub(crate) has_place: bool,
    /// The label of the latest labelled task on this thread. `has_label` says whether that is the
    /// running task.
    pub(crate) label: Label,
    pub(crate) has_label: bool,
    /// Set by the run's first call of `retry`. It holds `None` if that retry became an ordinary
    /// timer.
    pub(crate) asked: OnceLock<Option<Retry>>,
}
