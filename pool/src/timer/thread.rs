//! The timer thread. It moves due tasks into the pool and never runs one.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Waker;
use std::time::Duration;

use super::agenda::Kind;
use super::{State, Timers};
use crate::engine::current::Duty;
use crate::engine::sync::thread::{Builder, JoinHandle};
use crate::engine::{Claimed, Deliver, Moment, Parker, Phase, Place, Refusal, bump, thread_name};

/// How long a due task waits before the system is asked again for a thread that it refused.
const SPAWN_RETRY: Duration = Duration::from_millis(250);
/// The least time between two looks for expired tasks, so that a steady stream of them is batched.
const EXPIRY_GAP: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Thread {
    is_running: bool,
    handle: Option<JoinHandle<()>>,
    /// While the thread sleeps: until when, and how to wake it.
    pub(super) sleep: Option<(Moment, Waker)>,
}

/// What the first due one-shot is waiting for.
enum Backlog {
    None,
    Room(Place),
    Thread { retry_at: Moment },
}

impl Timers {
    pub(super) fn start_thread(self: &Arc<Self>, state: &mut State) -> Result<(), Refusal> {
        if !state.thread.is_running {
            let timers = Arc::clone(self);
            let builder = Builder::new().name(thread_name(&self.engine.rules.spec(), "timer"));
            let handle = builder.spawn(move || timers.keep_time()).map_err(Refusal::SpawnFailed)?;
            state.thread = Thread { is_running: true, handle: Some(handle), sleep: None };
        }
        Ok(())
    }

    /// Waits for the timer thread of a terminated pool to be gone.
    pub(crate) fn join_thread(&self) {
        let mut state = self.state.lock();
        let handle = state.thread.handle.take();
        Self::unlock_for(Moment::START, state);
        self.engine.join(handle);
    }

    fn keep_time(self: Arc<Self>) {
        let _on_duty = self.engine.go_on_duty(Duty::Timers);
        let parker = Parker::current();
        let mut backlog = Backlog::None;
        loop {
            self.ring_alarms();
            self.expire_tasks();
            self.state.lock().agenda.advance(Moment::now());
            backlog = self.admit_one_shots(backlog);
            self.admit_ticks();

            let mut state = self.state.lock();
            // A shut-down pool still has queued tasks to expire, and a draining one has submitters.
            let chores = state.next_chore();
            let is_over = chores == Moment::NEVER || self.engine.phase() >= Phase::Tidying;
            if state.is_closed && is_over {
                state.thread.is_running = false;
                return;
            }
            let mut until = state.agenda.advance(Moment::START).min(chores);
            match &mut backlog {
                Backlog::None => {}
                Backlog::Thread { retry_at } => until = until.min(*retry_at),
                // Left for last, as user code above may have parked and so used up a wake-up.
                Backlog::Room(place) => {
                    place.enlist(parker.waker());
                    if !self.engine.is_saturated() {
                        continue;
                    }
                }
            }
            state.thread.sleep = Some((until, parker.waker().clone()));
            drop(state);
            parker.park_until(until);
            self.state.lock().thread.sleep = None;
        }
    }

    fn ring_alarms(&self) {
        let mut state = self.state.lock();
        let later = state.alarms.split_off(&(Moment::now(), u64::MAX));
        let ringing = mem::replace(&mut state.alarms, later);
        drop(state);
        ringing.into_values().for_each(|waker| self.engine.faults.wake(waker));
    }

    fn expire_tasks(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if !state.expiry_check.has_passed() {
            return;
        }
        state.expiry_check = Moment::NEVER;
        self.is_watching_expiry.store(false, SeqCst);
        drop(state);
        let next = self.engine.expire_overdue();
        if next != Moment::NEVER {
            self.check_expiry_by(|| next.max(Moment::after(EXPIRY_GAP)));
        }
    }

    /// For a pool that is about to drain, so that a task whose time has come is not lost to a race
    /// with the timer thread.
    pub(crate) fn admit_what_fits(self: &Arc<Self>) {
        self.state.lock().agenda.advance(Moment::now());
        // What does not fit stays pending, and is reported.
        let _ = self.admit_due(Kind::Once);
    }

    fn admit_one_shots(self: &Arc<Self>, backlog: Backlog) -> Backlog {
        if matches!(backlog, Backlog::Thread { retry_at } if !retry_at.has_passed()) {
            return backlog;
        }
        match (self.admit_due(Kind::Once), backlog) {
            (Ok(()), Backlog::Room(place)) => {
                // The room that woke this thread is unused if the task was cancelled meanwhile.
                drop(place);
                self.engine.room.wake_first();
                Backlog::None
            }
            (Ok(()) | Err(Refusal::ShutDown), _) => Backlog::None,
            (Err(Refusal::Saturated), waiting @ Backlog::Room(_)) => waiting,
            (Err(Refusal::Saturated), _) => Backlog::Room(self.engine.room.place()),
            (Err(Refusal::SpawnFailed(error)), _) => {
                self.engine.faults.warn_of_refused_thread(&error);
                Backlog::Thread { retry_at: Moment::after(SPAWN_RETRY) }
            }
        }
    }

    fn admit_ticks(self: &Arc<Self>) {
        while let Err(refusal) = self.admit_due(Kind::Tick) {
            let mut state = self.state.lock();
            let tick =
                state.agenda.pop_due(Kind::Tick).and_then(|tick| Claimed::to_remove(tick.ticket));
            drop(state);
            if let Some(tick) = tick {
                bump(&self.engine.counters.rejected);
                self.engine.abandon_refused(tick, refusal.reason());
            }
        }
    }

    /// Moves the due tasks of one kind into the pool, until it refuses one.
    fn admit_due(self: &Arc<Self>, kind: Kind) -> Result<(), Refusal> {
        let engine = &self.engine;
        while self.state.lock().agenda.has_due(kind) {
            // The task was counted as submitted when it was scheduled.
            bump(&engine.counters.reseated);
            let seat = engine.admit(engine.rules.limits()).inspect_err(|_| {
                engine.counters.reseated.fetch_sub(1, Relaxed);
            })?;
            let mut state = self.state.lock();
            if let Some(entry) = state.agenda.pop_due(kind) {
                seat.with_priority(entry.priority).ticket(entry.ticket);
                drop(state);
                self.watch_expiry();
            } else {
                drop(state);
                seat.vacate();
            }
        }
        Ok(())
    }
}

impl State {
    /// When the thread next has something to do besides admitting tasks.
    fn next_chore(&self) -> Moment {
        let alarm = self.alarms.keys().next().map_or(Moment::NEVER, |&(deadline, _)| deadline);
        alarm.min(self.expiry_check)
    }
}
