//! One scheduled task.

use std::cmp::Ordering;

use crate::raw::cell::Home;
use crate::sync::Moment;
use crate::task::TaskRef;

/// When and how a task is to be submitted.
#[derive(Clone, Copy)]
pub(crate) struct Appointment {
    pub(crate) now: Moment,
    pub(crate) due: Moment,
    pub(crate) priority: i32,
}

pub(super) struct Entry {
    pub(super) due: Moment,
    /// Keeps entries with one time in the order that they came.
    pub(super) serial: u64,
    pub(super) priority: i32,
    pub(super) is_follow_up: bool,
    pub(super) task: TaskRef,
}

impl Entry {
    /// Whether the task has not been cancelled.
    #[inline]
    pub(super) fn is_live(&self) -> bool {
        self.task.waits_in(Home::Timer)
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.due, self.serial).cmp(&(other.due, other.serial))
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}
