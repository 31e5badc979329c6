//! The tasks of one key.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::raw::cell::Home;
use crate::stock::capacity_for;
use crate::sync::SpinLock;
use crate::task::{Claimed, TaskRef};

/// How many tasks a worker takes along. Whoever else needs the lane moves them back.
const LEASE_TASKS: usize = 64;

pub(in crate::engine) struct Parked {
    pub(in crate::engine) task: TaskRef,
    pub(in crate::engine) priority: i32,
    pub(super) serial: u64,
}

impl Parked {
    pub(super) fn claim(self) -> Option<Claimed> {
        self.task.remove_from(Home::Lane).map(Claimed::Cell)
    }
}

/// A key's head, and tasks that follow it.
pub(super) struct Row {
    pub(super) head: TaskRef,
    pub(super) parked: VecDeque<Parked>,
}

impl Row {
    /// Makes the next task that has not been claimed the head.
    #[inline]
    pub(super) fn advance(&mut self) -> Option<Parked> {
        let mut waiting = std::iter::from_fn(|| self.parked.pop_front());
        let next =
            waiting.find_map(|mut it| it.task.relocate(Home::Lane, Home::Queue).then_some(it))?;
        self.head = next.task.clone();
        Some(next)
    }

    pub(super) fn release_memory(&mut self) {
        self.parked.shrink_to(capacity_for(self.parked.len(), self.parked.capacity()));
    }
}

/// The front of a lane, through which its worker goes without the lock that the submitters take. It is locked
/// after that, and is empty once it has been recalled.
#[derive(Clone, Default)]
pub(in crate::engine) struct Lease(Arc<SpinLock<Option<Row>>>);

impl Lease {
    /// For the worker that has run the head. `count` is called under the lock, if there is a next task.
    #[inline]
    pub(in crate::engine) fn advance(&self, count: impl FnOnce()) -> Option<TaskRef> {
        let mut row = self.0.lock();
        let next = row.as_mut()?.advance()?;
        count();
        Some(next.task)
    }
}

pub(super) struct Lane {
    /// While there is a lease, that has the true head, and these tasks come after its own.
    row: Row,
    lease: Option<Lease>,
    /// About how many parked tasks have been claimed.
    stale: usize,
}

impl Lane {
    #[inline]
    pub(super) fn new(head: TaskRef) -> Self {
        Self { row: Row { head, parked: VecDeque::new() }, lease: None, stale: 0 }
    }

    /// Returns whether the task may be the lane's oldest.
    #[inline]
    pub(super) fn push(&mut self, task: Parked) -> bool {
        self.row.parked.push_back(task);
        self.row.parked.len() == 1
    }

    /// The whole lane, with what was leased.
    #[inline]
    pub(super) fn whole(&mut self) -> &mut Row {
        if let Some(Row { head, parked }) =
            self.lease.take().and_then(|lease| lease.0.lock().take())
        {
            self.row.head = head;
            parked.into_iter().rev().for_each(|task| self.row.parked.push_front(task));
        }
        &mut self.row
    }

    /// `None` if there are too few tasks for that to pay.
    #[inline]
    pub(super) fn lease(&mut self) -> Option<Lease> {
        let Row { head, parked } = self.whole();
        let count = Some(parked.len().min(LEASE_TASKS)).filter(|&count| count > 1)?;
        let front = Row { head: head.clone(), parked: parked.drain(..count).collect() };
        Some(self.lease.insert(Lease(Arc::new(SpinLock::new(Some(front))))).clone())
    }

    /// For a parked task that has been claimed. Such tasks are dropped once they outnumber the others.
    pub(super) fn mark_stale(&mut self) {
        let mut stale = self.stale + 1;
        let row = self.whole();
        while row.parked.front().is_some_and(|it| it.task.is_claimed()) {
            row.parked.pop_front();
            stale = stale.saturating_sub(1);
        }
        if 2 * stale > row.parked.len() {
            row.parked.retain(|it| !it.task.is_claimed());
            stale = 0;
        }
        row.release_memory();
        self.stale = stale;
    }
}
