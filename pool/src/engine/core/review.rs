//! What a pool does because time has passed, or its settings have changed.

use std::time::Duration;

use super::remove::HookPin;
use crate::engine::Engine;
use crate::raw::cell::Purpose;
use crate::sync::Moment;
use crate::task::{Job, Removal};

/// The least time between two searches for expired tasks, so that a steady stream of them is removed in batches.
const EXPIRY_GAP: Duration = Duration::from_millis(1);

impl Engine {
    /// Removes the tasks that have outstayed `queue_timeout`, ends lapsed offers, and asks again for a thread that the
    /// system refused. The timer calls this when the [clock](crate::engine::clock::Clock) says.
    pub(crate) fn review(&self) {
        self.clock.clear_review();
        if self.spec.queue_timeout().is_some() {
            let next_expiry = expire_overdue(self);
            self.clock.review_by(next_expiry.max(Moment::after(EXPIRY_GAP)));
        }
        self.settle();
    }

    /// Brings the spec in force to sleeping workers, queued tasks and waiting submitters.
    pub(crate) fn converge(&self) {
        self.workers.notify_sleepers();
        if self.spec.get().prestart() {
            self.prestart();
        }
        self.lock_line().wake_submitters();
        self.settle();
        for source in self.sources.all() {
            self.callbacks.contain("a destructor", || source.converge());
        }
        if self.spec.queue_timeout().is_some() && !self.capacity.is_idle() {
            self.clock.review_by(Moment::START);
        }
    }
}

/// Returns when the next task will be overdue. Each holder is searched before the one that its tasks move on to.
fn expire_overdue(engine: &Engine) -> Moment {
    let (now, expiry) = (Moment::now(), |submitted| engine.spec.expiry(|| submitted));
    let is_overdue = |submitted| expiry(submitted) <= now;
    let _pin = HookPin::new(engine, Removal::Expired);

    let (mut line, mut overdue) = (engine.lock_line(), Vec::new());
    while let Some(id) =
        line.oldest().filter(|entry| is_overdue(Some(entry.since))).map(|entry| entry.task.id())
    {
        // A submitter takes its own job back, and finds it overdue.
        let accepted = line.withdraw(id).filter(|entry| entry.origin.is_accepted());
        overdue.extend(accepted.and_then(|entry| Job::Cell(entry.task).claim(Purpose::Remove)));
    }
    let in_line = line.oldest().map(|entry| Some(entry.since));
    drop(line);
    let (held, at_gate) = engine.gate.take_overdue(is_overdue);
    let (queued, in_queue) = engine.queue.take_overdue(is_overdue);
    engine.remove(Vec::from_iter(queued.into_iter().chain(held).chain(overdue)), Removal::Expired);

    let of_sources = engine.sources.all().into_iter().map(|source| {
        let next = source.expire();
        engine.callbacks.dispose(source);
        next
    });
    [in_line, at_gate, in_queue]
        .into_iter()
        .flatten()
        .map(expiry)
        .chain(of_sources)
        .fold(Moment::NEVER, Moment::min)
}
