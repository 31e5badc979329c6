//! Waiting for a batch. One of the pool's own workers runs items meanwhile, since no other thread may be free to.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::items::{AnyItems, Turn};
use super::results::Collector;
use super::signal::{Interest, News};
use super::source::Batch;
use super::window::results_per_wake;
use crate::engine::local::Borrow;
use crate::engine::{Need, Waited};
use crate::os::JoinFrame;
use crate::sync::Moment;
use crate::task::{Removal, TaskRef};

/// How long a reluctant worker leaves the items to other threads, and how often it looks again.
const HEAD_START: Duration = Duration::from_millis(1);
/// The timeout of a sleep for many results, and so the longest that the first of them can go unseen. A shorter timeout
/// would fall before the kernel's next tick, and the kernel would set the hardware timer twice for each sleep.
pub(super) const LONGEST_DELAY: Duration = Duration::from_millis(5);

/// When the pool's own worker runs items of the batch that it waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Helping {
    Eager,
    /// Only if no other thread is free to, since an item may outlast the deadline or the winner of an `invoke_any`.
    Reluctant,
    Never,
}

/// Whether a worker that waits for an item should run it.
pub(super) enum Help {
    Now(JoinFrame),
    /// The wait ended first.
    Needless,
    /// Its stack has no room for that, and no other thread can.
    Impossible,
}

#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub(super) interest: Interest,
    pub(super) need: Need,
    /// When this wait ends at the latest.
    pub(super) until: Moment,
    /// When the whole batch ends at the latest. If the waiter is running an item then, the batch is cancelled.
    pub(super) deadline: Moment,
    pub(super) helping: Helping,
}

impl Wait {
    /// With no time limit, until the batch changes.
    pub(super) const EAGER: Self = Self {
        interest: Interest::AtLeast(News::Change),
        need: Need::Result,
        until: Moment::NEVER,
        deadline: Moment::NEVER,
        helping: Helping::Eager,
    };
}

impl Batch {
    /// Waits for a consumer's next result, or until the batch `is_over`. It may return sooner. The first wait for a
    /// result is for many more too, if they will come soon.
    pub(super) fn await_result<O>(
        self: &Arc<Self>,
        collector: &mut Collector<O>,
        has_more: bool,
        mut wait: Wait,
        is_over: impl FnOnce() -> bool,
    ) {
        let in_flight = self.added().saturating_sub(collector.popped()) as usize;
        let count =
            if collector.begin_wait() { results_per_wake(self, in_flight, has_more) } else { 1 };
        if count > 1 {
            wait.until = wait.until.min(Moment::after(LONGEST_DELAY));
        }
        wait.interest = collector.interest(count);
        self.wait(wait, || collector.has_reached(count) || is_over(), |_| false);
    }

    /// Waits until no item waits and no user code is running for the batch. Returns how many visits there had been by
    /// then, or `None` at the deadline.
    pub(super) fn await_rest(self: &Arc<Self>, deadline: Moment) -> Option<u64> {
        loop {
            let visits = self.lock().visits_at_rest();
            if visits.is_some() || deadline.has_passed() {
                return visits;
            }
            let wait = Wait { deadline, ..Wait::EAGER };
            self.wait(wait, || self.lock().visits_at_rest().is_some(), |_| false);
        }
    }

    /// Waits for the news that `wait` is interested in, or for `is_ready`, which is as in `Engine::wait`. It may return
    /// sooner. `has_come` is asked once the signal is armed, whether what the caller waits for has already happened.
    pub(super) fn wait(
        self: &Arc<Self>,
        wait: Wait,
        has_come: impl FnOnce() -> bool,
        mut is_ready: impl FnMut(Option<&Waker>) -> bool,
    ) {
        let Wait { interest, need, until, deadline, helping } = wait;
        let helps = helping != Helping::Never && self.is_on_worker();
        // A worker must hear of each new item, as it may be the only thread that can run that.
        let mut armed =
            self.signal.arm(if helps { Interest::AtLeast(News::Added) } else { interest });
        let has_news =
            |waker: Option<&Waker>| self.signal.has_fired(&mut armed, waker) || is_ready(waker);
        if has_come() {
            return;
        }
        let mut until = until.min(deadline);
        let look = |items: &dyn AnyItems| (items.entries() > 0, items.waiting_single());
        let (has_items, single) =
            helps.then(|| self.lock().inspect(look)).flatten().unwrap_or_default();
        if has_items || single.is_some() {
            if helping == Helping::Eager || self.is_left_to_waiter() {
                return self.help(single.filter(|_| !has_items), deadline, has_news);
            }
            until = until.min(Moment::after(HEAD_START));
        }
        self.engine().wait(need, until, has_news);
    }

    /// Whether the other threads have had their head start, and the pool has more work than threads.
    fn is_left_to_waiter(&self) -> bool {
        let head_start = *self.lock().head_start.get_or_insert_with(|| Moment::after(HEAD_START));
        let (workers, load) = (&self.engine().workers, self.engine().capacity.load());
        head_start.has_passed() && load.work > workers.usable(load.ctl) as u64
    }

    /// Runs a single, or else items from the deques until there is news.
    fn help(
        self: &Arc<Self>,
        single: Option<TaskRef>,
        deadline: Moment,
        mut has_news: impl FnMut(Option<&Waker>) -> bool,
    ) {
        let canceller = || Waker::from(Arc::new(Canceller(Arc::clone(self))));
        let _alarm =
            (deadline != Moment::NEVER).then(|| self.engine().clock.alarm(deadline, &canceller()));
        if let Some(cell) = single {
            return self.see_started(&cell);
        }
        match self.may_help(&mut has_news) {
            Help::Now(_frame) => self.engine().run_in_place(|runner| {
                self.take_turn(runner, Turn::OfWaiter(&mut || has_news(None)));
            }),
            Help::Needless => {}
            Help::Impossible => {
                self.with_items(|items| items.remove(&mut |_| true, Removal::WouldDeadlock));
            }
        }
    }

    /// A worker should not run an item inside `PerWorker::with`, where the item would find the state busy, nor near the
    /// end of its stack. There it waits until the wait `is_over`, or every other worker is waiting too.
    pub(super) fn may_help(&self, is_over: impl FnMut(Option<&Waker>) -> bool) -> Help {
        let frame = JoinFrame::enter();
        let need = match frame {
            None => Some(Need::DeepResult),
            Some(_) => Borrow::is_active().then_some(Need::ReluctantResult),
        };
        match need.map(|need| self.engine().wait(need, Moment::NEVER, is_over)) {
            None | Some(Waited::Deadlock) => frame.map_or(Help::Impossible, Help::Now),
            Some(Waited::Ready | Waited::TimedOut) => Help::Needless,
        }
    }

    /// Has a single started, on this worker if need be. It fails if no thread can start it.
    pub(super) fn see_started(&self, single: &TaskRef) {
        if !self.engine().see_started(single) {
            self.remove_single(single, Removal::WouldDeadlock);
        }
    }

    pub(super) fn remove_single(&self, single: &TaskRef, why: Removal) {
        if let Some(task) = self.engine().claim(single) {
            self.engine().remove([task], why);
        }
    }
}

/// Cancels a batch at its deadline, while its consumer is running an item.
struct Canceller(Arc<Batch>);

impl Wake for Canceller {
    fn wake(self: Arc<Self>) {
        self.0.cancel();
    }
}
