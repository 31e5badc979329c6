//! The timer thread. It moves due tasks into the pool and never runs one.

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Waker;
use std::time::Duration;

use super::queue::Kind;
use super::{State, Timers};
use crate::engine::current::ThreadRole;
use crate::engine::{Held, Phase, Refusal, thread_name};
use crate::stats::Event;
use crate::sync::thread::{Builder, JoinHandle};
use crate::sync::{Moment, WaitKey, block_on};
use crate::task::{Job, Removal};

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
#[derive(Default)]
struct Backlog {
    room: Option<WaitKey<()>>,
    /// When to ask again for a thread that was refused.
    retry_at: Option<Moment>,
}

impl Timers {
    pub(super) fn start_thread(self: &Arc<Self>, state: &mut State) -> Result<(), Refusal> {
        if !state.thread.is_running {
            let timers = Arc::clone(self);
            let builder = Builder::new().name(thread_name(&self.engine.spec().get(), "timer"));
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
        self.engine.callbacks().join(handle);
    }

    fn keep_time(self: Arc<Self>) {
        let _role = self.engine.id().enter(ThreadRole::Timers);
        let mut backlog = Backlog::default();
        block_on(|waker| self.take_turn(&mut backlog, waker));
        self.engine.stop_waiting_for_room(&mut backlog.room);
    }

    /// Does all that is due, and says when to do so again.
    fn take_turn(
        self: &Arc<Self>,
        backlog: &mut Backlog,
        waker: &Waker,
    ) -> ControlFlow<(), Moment> {
        self.ring_alarms();
        self.expire_tasks();
        self.state.lock().queue.advance(Moment::now());
        self.admit_one_shots(backlog, waker);
        self.admit_ticks();

        let mut state = self.state.lock();
        // A shut-down pool still has queued tasks to expire, and a draining one has submitters.
        let next_check = state.next_check();
        if state.is_closed && (next_check == Moment::NEVER || self.engine.phase() >= Phase::Tidying)
        {
            state.thread.is_running = false;
            return Break(());
        }
        let until = state.queue.advance(Moment::START).min(next_check);
        let until = until.min(backlog.retry_at.unwrap_or(Moment::NEVER));
        state.thread.sleep = Some((until, waker.clone()));
        Continue(until)
    }

    fn ring_alarms(&self) {
        let mut state = self.state.lock();
        let later = state.alarms.split_off(&(Moment::now(), u64::MAX));
        let ringing = mem::replace(&mut state.alarms, later);
        drop(state);
        self.engine.callbacks().wake(ringing.into_values());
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
        self.state.lock().queue.advance(Moment::now());
        // What does not fit stays pending, and is reported.
        let _ = self.admit_due(Kind::Once);
    }

    fn admit_one_shots(self: &Arc<Self>, backlog: &mut Backlog, waker: &Waker) {
        if backlog.retry_at.is_some_and(|retry_at| !retry_at.has_passed()) {
            return;
        }
        backlog.retry_at = None;
        match self.admit_due(Kind::Once) {
            Err(Refusal::Saturated) => {
                self.engine.wait_for_room(&mut backlog.room, waker);
                if !self.engine.is_saturated() {
                    waker.wake_by_ref();
                }
                return;
            }
            Err(Refusal::SpawnFailed(error)) => {
                self.engine.callbacks().thread_refused(&error);
                backlog.retry_at = Some(Moment::after(SPAWN_RETRY));
            }
            Ok(()) | Err(Refusal::ShutDown) => {}
        }
        self.engine.stop_waiting_for_room(&mut backlog.room);
    }

    fn admit_ticks(self: &Arc<Self>) {
        while let Err(refusal) = self.admit_due(Kind::Tick) {
            let tick = self.state.lock().queue.pop_due(Kind::Tick);
            if let Some(tick) = tick.and_then(|tick| self.claim(tick)) {
                self.engine.remove(&mut [tick], Held::Nothing, Removal::Refused(refusal.reason()));
            }
        }
    }

    /// Moves the due tasks of one kind into the pool, until it refuses one.
    fn admit_due(self: &Arc<Self>, kind: Kind) -> Result<(), Refusal> {
        let engine = &self.engine;
        while self.state.lock().queue.has_due(kind) {
            // The task was counted as submitted when it was scheduled.
            engine.record(Event::Readmitted);
            let permit = engine.admit(engine.spec().limits());
            let mut permit = permit.inspect_err(|_| engine.record(Event::Offered))?;
            permit.release_slot();
            // It leaves under the lock, so that a shutdown finds it in one place or the other.
            let entry = self.state.lock().queue.pop_due(kind).filter(|it| it.task.leave_timer());
            match entry {
                Some(entry) => {
                    self.live.fetch_sub(1, Relaxed);
                    permit.fill(Job::Cell(entry.task), entry.priority);
                    self.watch_expiry();
                }
                None => permit.give_back(),
            }
        }
        Ok(())
    }
}

impl State {
    /// When the thread next has something to do besides admitting tasks.
    fn next_check(&self) -> Moment {
        let alarm = self.alarms.keys().next().map_or(Moment::NEVER, |&(deadline, _)| deadline);
        alarm.min(self.expiry_check)
    }
}
