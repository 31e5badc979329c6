//! A pool as its running tasks see it, and how they wait for a cancel or a shutdown.

use std::task::Waker;

use super::Topic;
use crate::engine::Engine;
use crate::engine::capacity::Phase;
use crate::sync::{Moment, block_until};
use crate::task::{Host, PoolSetId, TaskRef};

impl Host for Engine {
    fn name(&self) -> &str {
        self.name()
    }

    fn serial(&self) -> u64 {
        self.id.serial
    }

    fn set(&self) -> Option<PoolSetId> {
        self.id.set
    }

    fn is_shutting_down(&self) -> bool {
        self.phase() > Phase::Running
    }

    fn is_stopped(&self) -> bool {
        self.capacity.is_stopped()
    }

    fn subscribe(
        &self,
        task: Option<&TaskRef>,
        deadline: Moment,
        waker: &Waker,
    ) -> Box<dyn Send + Sync> {
        let mut subscription = self.waiters.subscription(cancel_of(task));
        subscription.renew(waker);
        Box::new((subscription, self.clock.alarm(deadline, waker)))
    }

    fn sleep(&self, task: Option<&TaskRef>, deadline: Moment, holds: &dyn Fn() -> bool) -> bool {
        let mut registrations =
            [cancel_of(task), Topic::Phase].map(|topic| self.waiters.registration(topic));
        block_until(deadline, |waker| {
            registrations.iter_mut().for_each(|registration| _ = registration.renew(waker));
            holds()
        })
    }
}

/// A canceller sets the task's flag and then takes the list's lock, so a waiter misses neither.
fn cancel_of(task: Option<&TaskRef>) -> Topic {
    task.map_or(Topic::Stop, |task| Topic::Task(task.id()))
}
