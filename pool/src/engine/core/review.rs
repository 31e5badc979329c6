//! What a pool does because time has passed, or its settings have changed.

use pooltask_config::Grow;

use super::remove::Pinned;
use crate::engine::Engine;
use crate::raw::cell::Purpose;
use crate::sync::Moment;
use crate::task::{Job, Removal};

impl Engine {
    /// Removes the tasks that have outstayed `queue_timeout`, ends lapsed offers, and asks again
    /// for a thread that the system refused. The timer calls this when the
    /// [clock](crate::engine::clock::Clock) says.
    pub(crate) fn review(&self) {
        self.clock.clear_review();
        self.settle();
        if self.spec.queue_timeout().is_some() {
            self.clock.search_when_allowed(|| expire_overdue(self));
        }
    }

    /// Brings the spec in force to sleeping workers, queued tasks and waiting submitters.
    pub(crate) fn converge(&self) {
        self.workers.notify_sleepers();
        if self.spec.get().prestart() {
            self.prestart();
        }
        self.edit_line(|line| {
            // Every job is tried afresh, and whoever waits for it reads the new settings.
            line.to_wake = line.entries.select(|_| true);
            line.to_wake.iter().for_each(|&id| line.entries.retry(id));
        });
        self.settle();
        for source in self.sources.all() {
            self.callbacks.contain("a destructor", || source.converge());
        }
        if self.spec.queue_timeout().is_some() && !self.capacity.is_idle() {
            self.clock.review_by(Moment::START);
        }
    }
}

/// Each holder is searched before the one that its tasks move on to. Returns when to search again.
fn expire_overdue(engine: &Engine) -> Moment {
    let (Engine { spec, gate, throttle, queue, .. }, now) = (engine, Moment::now());
    let (_pin, mut tasks, mut next) =
        (Pinned::for_hook(engine, Removal::Expired), Vec::new(), Moment::NEVER);
    // Each holder asks this of its oldest tasks, until it finds one that is not overdue. That
    // task's half life or expiry, whichever is still to come, is when to search again.
    let mut is_overdue = |submitted| {
        let times = [spec.half_life(submitted), spec.expiry(|| submitted)];
        times.into_iter().find(|&time| time > now).inspect(|&time| next = next.min(time)).is_none()
    };
    engine.edit_line(|line| {
        while let Some(entry) = line.entries.oldest().filter(|it| is_overdue(Some(it.since))) {
            // A submitter takes its own job back, and finds it overdue.
            let withdrawn = line.withdraw(entry.task.id());
            tasks.extend(withdrawn.filter(|it| it.origin.is_accepted()).map(|it| it.task));
        }
    });
    let mut overdue = gate.take_overdue(&mut is_overdue);
    overdue.extend(tasks.into_iter().filter_map(|task| Job::Cell(task).claim(Purpose::Remove)));
    overdue.extend(throttle.lock().take(|task, _| is_overdue(task.submitted())));
    let mut is_late = false;
    overdue.extend(queue.take_overdue(|submitted| {
        is_late |= spec.half_life(submitted) <= now && now < spec.expiry(|| submitted);
        is_overdue(submitted)
    }));
    // One more thread at each search, for as long as a runnable task has used up half of its time.
    if is_late && spec.get().grow() == Grow::QueueFirst && engine.grow_by_one() {
        next = now;
    }
    engine.remove(overdue, Removal::Expired);
    for source in engine.sources.all() {
        next = next.min(source.expire());
        engine.callbacks.dispose(source);
    }
    next
}
