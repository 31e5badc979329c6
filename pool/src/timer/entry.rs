//! One scheduled task.

use std::cmp::Ordering;

use super::wheel::Timer;
use crate::engine::Refusal;
use crate::raw::cell::Home;
use crate::sync::Moment;
use crate::task::{Removal, TaskRef, Terms};

/// What is particular to one run of a periodic task.
#[derive(Clone, Copy)]
pub(crate) struct TickTimes {
    /// Since when the series has been waiting for room. A skipped tick passes this on, or a series with
    /// a short period would never reach the head of a long line.
    pub(crate) waiting_since: Moment,
    /// When the tick is skipped, unless it has found room.
    pub(crate) next_due: Moment,
}

/// When and how a task is to be submitted.
#[derive(Clone, Copy)]
pub(crate) struct Appointment {
    pub(crate) now: Moment,
    pub(crate) due: Moment,
    pub(crate) priority: i32,
    pub(crate) tick: Option<TickTimes>,
}

pub(super) struct Entry {
    pub(super) due: Moment,
    /// Keeps entries with one time in the order that they came.
    pub(super) serial: u64,
    pub(super) tick: Option<Box<TickTimes>>,
    pub(super) priority: i32,
    pub(super) is_follow_up: bool,
    pub(super) task: TaskRef,
}

/// Since when a due entry has waited for room, and its serial.
pub(super) type Position = (Moment, u64);

impl Timer for Entry {
    #[inline]
    fn due(&self) -> Moment {
        self.due
    }

    #[inline]
    fn is_live(&self) -> bool {
        self.task.waits_in(Home::Timer)
    }
}

impl Entry {
    pub(super) fn terms(&self) -> Terms {
        self.task.terms().unwrap_or_default()
    }

    pub(super) fn position(&self) -> Position {
        (self.tick.as_ref().map_or(self.due, |tick| tick.waiting_since), self.serial)
    }

    /// Why it is removed, if its time to wait for room runs out.
    pub(super) fn lapse(&self, expiry: Moment) -> Removal {
        match &self.tick {
            Some(tick) if tick.next_due <= expiry => Removal::Refused(Refusal::Saturated.reason()),
            _ => Removal::Expired,
        }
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
