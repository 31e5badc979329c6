//! A pool as its running tasks see it, and how they wait for a cancel or a shutdown.

use std::task::Waker;

use super::Topic;
use crate::engine::Engine;
use crate::engine::capacity::Phase;
use crate::sync::{Moment, block_until};
use crate::task::{Host, PoolSetId, Sources};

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

    fn subscribe(&self, sources: &Sources, waker: &Waker) -> Box<dyn Send + Sync> {
        let mut subscriptions = cancels_of(sources).map(|topic| self.waiters.subscription(topic));
        subscriptions.iter_mut().for_each(|subscription| _ = subscription.renew(waker));
        Box::new((subscriptions, self.clock.alarm(sources.deadline, waker)))
    }

    fn sleep(&self, sources: &Sources, deadline: Moment, holds: &dyn Fn() -> bool) -> bool {
        let [task, run] = cancels_of(sources);
        let mut registrations = [task, run, Topic::Phase].map(|it| self.waiters.registration(it));
        block_until(deadline, |waker| {
            registrations.iter_mut().for_each(|registration| _ = registration.renew(waker));
            holds()
        })
    }
}

/// A canceller marks the task or the run and then takes the list's lock, so a waiter misses
/// neither.
fn cancels_of(Sources { task, run, .. }: &Sources) -> [Topic; 2] {
    [task.as_ref().map_or(Topic::Stop, |task| Topic::Task(task.id())), Topic::Run(*run)]
}
