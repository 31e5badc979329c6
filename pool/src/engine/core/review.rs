//! What a pool does because time has passed, or its settings have changed.

use std::time::Duration;

use super::remove::HookPin;
use crate::engine::Engine;
use crate::raw::cell::Purpose;
use crate::sync::Moment;
use crate::task::{Job, Removal};

/// The least time between two searches for expired tasks, so that a steady stream of them is removed in batches.
const EXPIRY_GAP: Duration = Duration::from_millis(1);
/// A search looks at every key and every priority. Where those are many, the gap is this many times the search.
const GAP_FACTOR: u32 = 16;
const LONGEST_GAP: Duration = Duration::from_millis(100);

impl Engine {
    /// Removes the tasks that have outstayed `queue_timeout`, ends lapsed offers, and asks again for a thread that the
    /// system refused. The timer calls this when the [clock](crate::engine::clock::Clock) says.
    pub(crate) fn review(&self) {
        self.clock.clear_review();
        if self.spec.queue_timeout().is_some() {
            expire_overdue(self);
        }
        self.settle();
    }

    /// Brings the spec in force to sleeping workers, queued tasks and waiting submitters.
    pub(crate) fn converge(&self) {
        self.workers.notify_sleepers();
        if self.spec.get().prestart() {
            self.prestart();
        }
        self.edit_line(|line| line.to_wake = line.entries.select(|it| !it.origin.is_accepted()));
        self.settle();
        for source in self.sources.all() {
            self.callbacks.contain("a destructor", || source.converge());
        }
        if self.spec.queue_timeout().is_some() && !self.capacity.is_idle() {
            self.clock.review_by(Moment::START);
        }
    }
}

/// Each holder is searched before the one that its tasks move on to.
fn expire_overdue(engine: &Engine) {
    let (now, expiry) = (Moment::now(), |submitted| engine.spec.expiry(|| submitted));
    let (_pin, mut overdue, mut next) =
        (HookPin::new(engine, Removal::Expired), Vec::new(), Moment::NEVER);
    // Each holder asks this of its oldest tasks, until it finds one that is not overdue.
    let mut is_overdue = |submitted| {
        next = next
            .min(Some(expiry(submitted)).filter(|&expiry| expiry > now).unwrap_or(Moment::NEVER));
        expiry(submitted) <= now
    };
    engine.edit_line(|line| {
        while let Some(entry) = line.entries.oldest().filter(|it| is_overdue(Some(it.since))) {
            // A submitter takes its own job back, and finds it overdue.
            let accepted = line.withdraw(entry.task.id()).filter(|it| it.origin.is_accepted());
            overdue.extend(accepted.and_then(|it| Job::Cell(it.task).claim(Purpose::Remove)));
        }
    });
    let held = engine.gate.take_overdue(&mut is_overdue);
    let queued = engine.queue.take_overdue(is_overdue);
    let gap = (GAP_FACTOR * Moment::now().since(now)).clamp(EXPIRY_GAP, LONGEST_GAP);
    engine.remove(Vec::from_iter(queued.into_iter().chain(held).chain(overdue)), Removal::Expired);
    for source in engine.sources.all() {
        next = next.min(source.expire());
        engine.callbacks.dispose(source);
    }
    engine.clock.review_by(next.max(Moment::after(gap)));
}
