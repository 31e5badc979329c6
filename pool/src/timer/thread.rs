//! The timer thread. It moves due tasks into the pool and never runs one.

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::time::Duration;

use super::queue::{ByClass, class_of};
use super::wheel::Timer;
use super::{Intake, State, TimerQueue, Timers};
use crate::engine::current::ThreadRole;
use crate::engine::{
    Applicant, Application, Held, Phase, Refusal, SPAWN_RETRY, ThreadPlan, Ticket, Turn,
    WaiterKind, Want,
};
use crate::raw::cell::Home;
use crate::stats::Event;
use crate::sync::thread::JoinHandle;
use crate::sync::{Moment, block_on};
use crate::task::{Job, TaskRef, Terms};

/// The least time between two looks for expired tasks, so that a steady stream of them is batched.
const EXPIRY_GAP: Duration = Duration::from_millis(1);

/// What the others know of the thread.
#[derive(Default)]
pub(super) struct Thread {
    is_running: bool,
    handle: Option<JoinHandle<()>>,
    /// While the thread sleeps: until when, and how to wake it.
    pub(super) sleep: Option<(Moment, Waker)>,
}

/// What the thread keeps between turns.
#[derive(Default)]
struct Memory {
    /// Its places in line, on behalf of the first due tasks.
    tickets: ByClass<Ticket>,
    /// When to ask again for a worker that the system refused.
    retry_at: Option<Moment>,
    idle_since: Option<Moment>,
}

impl Timers {
    #[inline]
    pub(super) fn start_thread(self: &Arc<Self>, state: &mut State) -> Result<(), Refusal> {
        if state.thread.is_running { Ok(()) } else { self.spawn_thread(state) }
    }

    #[cold]
    fn spawn_thread(self: &Arc<Self>, state: &mut State) -> Result<(), Refusal> {
        let spec = self.engine.spec().get();
        let (timers, plan) = (Arc::clone(self), ThreadPlan::timer(&spec));
        let earlier = state.thread.handle.take();
        let spawned = self.engine.scheduling().spawn(spec, false, move |placement| {
            plan.builder().spawn(move || {
                plan.apply();
                let _role = timers.engine.id().enter(ThreadRole::Timers);
                let _placement = placement.apply();
                let mut memory = Memory::default();
                block_on(|thread| timers.take_turn(&mut memory, thread.waker()));
                memory.tickets.iter_mut().for_each(|ticket| timers.engine.leave_line(ticket));
                timers.engine.callbacks().join(earlier);
            })
        });
        let handle = Some(spawned.map_err(Refusal::SpawnFailed)?);
        state.thread = Thread { is_running: true, handle, sleep: None };
        Ok(())
    }

    /// Waits for the timer thread of a terminated pool to be gone.
    pub(crate) fn join_thread(&self) {
        let mut state = self.state.lock();
        let handle = state.thread.handle.take();
        Self::unlock_for(Moment::START, state);
        self.engine.callbacks().join(handle);
    }

    /// Does all that is due, and says when to do so again.
    fn take_turn(self: &Arc<Self>, memory: &mut Memory, waker: &Waker) -> ControlFlow<(), Moment> {
        self.ring_alarms();
        self.review_line();
        self.expire_tasks();
        self.state.lock().queue.advance(Moment::now(), |due| self.expiry(due));
        self.admit_in_turn(memory, waker);
        self.remove_lapsed();

        let mut state = self.state.lock();
        // A shut-down pool still has queued tasks to expire, and a draining one has submitters.
        let next_check = state.next_check();
        let is_idle = next_check == Moment::NEVER && self.len() == 0 && state.series == 0;
        let exit_at = match is_idle {
            true if state.intake != Intake::Open => Moment::START,
            true => {
                *memory.idle_since.get_or_insert_with(Moment::now)
                    + self.engine.spec().get().keep_alive()
            }
            false if self.engine.phase() >= Phase::Tidying => Moment::START,
            false => Moment::NEVER,
        };
        memory.idle_since.take_if(|_| !is_idle);
        if exit_at.has_passed() {
            (state.thread.is_running, state.thread.sleep) = (false, None);
            // Only stale entries are left.
            drop(state.queue.take_all());
            return Break(());
        }
        let next_event = state.queue.next_event(|due| self.expiry(due));
        let until =
            next_event.min(next_check).min(exit_at).min(memory.retry_at.unwrap_or(Moment::NEVER));
        state.thread.sleep = Some((until, waker.clone()));
        Continue(until)
    }

    fn expiry(&self, due: Moment) -> Moment {
        self.engine.spec().expiry(|| Some(due))
    }

    fn ring_alarms(&self) {
        let mut state = self.state.lock();
        let later = state.alarms.split_off(&(Moment::now(), u64::MAX));
        let ringing = mem::replace(&mut state.alarms, later);
        drop(state);
        self.engine.callbacks().wake(ringing.into_values());
    }

    fn review_line(&self) {
        if take_if_passed(&mut self.state.lock().line_review) {
            let next = self.engine.review_line(Moment::now());
            let mut state = self.state.lock();
            state.line_review = state.line_review.min(next);
        }
    }

    fn expire_tasks(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if !take_if_passed(&mut state.expiry_check) {
            return;
        }
        self.is_watching_expiry.store(false, SeqCst);
        drop(state);
        let next = self.engine.expire_overdue();
        if next != Moment::NEVER {
            self.check_expiry_by(|| next.max(Moment::after(EXPIRY_GAP)));
        }
    }

    /// Moves due tasks into the pool, each when its turn in line comes.
    fn admit_in_turn(
        self: &Arc<Self>,
        Memory { tickets, retry_at, .. }: &mut Memory,
        waker: &Waker,
    ) {
        let (engine, mut must_wait) = (&self.engine, tickets.each_ref().map(Ticket::is_in_line));
        if retry_at.is_some_and(|retry_at| !retry_at.has_passed()) && !must_wait.contains(&true) {
            return;
        }
        let mut may_wait = retry_at.take_if(|retry_at| retry_at.has_passed()).is_none();
        let mut is_blocked = ByClass::default();
        while let Some((since, terms)) = self.first_waiting(is_blocked) {
            let class = class_of(terms);
            let (ticket, want) = (
                &mut tickets[class],
                Want { kind: WaiterKind::Timers, since, weight: terms.weight },
            );
            if must_wait[class] && !engine.enter_line(ticket, want, waker) && may_wait {
                is_blocked[class] = true;
                continue;
            }
            may_wait = true;
            match self
                .admit_first(terms, if ticket.has_offer() { Turn::Now } else { Turn::AfterLine })
            {
                Ok(()) => {}
                Err(Refusal::Saturated) => must_wait[class] = true,
                Err(Refusal::ShutDown) => break,
                Err(Refusal::SpawnFailed(error)) => {
                    engine.callbacks().thread_refused(&error);
                    *retry_at = Some(Moment::after(SPAWN_RETRY));
                    // The workers that there are will make room.
                    if !engine.is_staffed() {
                        break;
                    }
                    must_wait[class] = true;
                }
            }
        }
        let unblocked = tickets.iter_mut().zip(is_blocked).filter(|(_, is_blocked)| !is_blocked);
        unblocked.for_each(|(ticket, _)| engine.leave_line(ticket));
    }

    /// For a pool that is about to drain, so that a task whose time has come is not lost to a race
    /// with the timer thread. What does not fit stays pending, and is reported.
    pub(super) fn admit_what_fits(self: &Arc<Self>) {
        let mut is_blocked = ByClass::default();
        while let Some((_, terms)) = self.first_waiting(is_blocked) {
            is_blocked[class_of(terms)] = self.admit_first(terms, Turn::Now).is_err();
        }
    }

    fn first_waiting(&self, is_blocked: ByClass<bool>) -> Option<(Moment, Terms)> {
        self.state.lock().queue.first_waiting(is_blocked)
    }

    /// Admits the first due task of its class, if it still has these terms.
    fn admit_first(self: &Arc<Self>, terms: Terms, turn: Turn) -> Result<(), Refusal> {
        self.admit(terms, turn, |queue| {
            queue.pop_due(terms).map(|entry| (entry.task, entry.priority))
        })
    }

    /// For the pool's own worker that joins a due task, and cannot wait for room.
    pub(crate) fn admit_now(self: &Arc<Self>, task: &TaskRef) {
        let terms = task.terms().unwrap_or_default();
        let pick = |_: &mut TimerQueue| Some((task.clone(), 0));
        if task.waits_in(Home::Timer) && self.admit(terms, Turn::PastBound, pick).is_ok() {
            self.tidy();
        }
    }

    /// `pick` gives the task and its priority.
    fn admit(
        self: &Arc<Self>,
        terms: Terms,
        turn: Turn,
        pick: impl FnOnce(&mut TimerQueue) -> Option<(TaskRef, i32)>,
    ) -> Result<(), Refusal> {
        let (engine, limits) = (&self.engine, self.engine.spec().limits());
        // The task was counted as submitted when it was scheduled.
        engine.record(Event::Readmitted);
        let permit =
            engine.admit(Application { limits, turn, terms, applicant: Applicant::Accepted });
        let mut permit = permit.inspect_err(|_| engine.record(Event::Offered))?;
        permit.release_slot();
        // It leaves under the lock, so that a shutdown finds it in one place or the other.
        let picked = pick(&mut self.state.lock().queue)
            .take_if(|it| it.0.relocate(Home::Timer, Home::Queue));
        match picked {
            Some((task, priority)) => {
                self.count_out();
                let due = task.submitted();
                permit.fill(|| Job::Cell(task), priority);
                self.watch_expiry(due);
            }
            None => permit.give_back(),
        }
        Ok(())
    }

    /// Skips the ticks whose successors are due, and expires what has waited for `queue_timeout`.
    fn remove_lapsed(&self) {
        let now = Moment::now();
        loop {
            let lapsed = self.state.lock().queue.pop_lapsed(now, |due| self.expiry(due));
            let Some(entry) = lapsed else { return };
            let why = entry.lapse(self.expiry(entry.due()));
            if let Some(task) = self.claim(entry) {
                self.engine.remove(task, Held::Nothing, why);
            }
        }
    }
}

/// Returns whether the moment had passed, and then makes it never.
fn take_if_passed(moment: &mut Moment) -> bool {
    moment.has_passed() && mem::replace(moment, Moment::NEVER) != Moment::NEVER
}

impl State {
    /// When the thread next has something to do besides admitting tasks.
    fn next_check(&self) -> Moment {
        let alarm = self.alarms.keys().next().map_or(Moment::NEVER, |&(deadline, _)| deadline);
        alarm.min(self.expiry_check).min(self.line_review)
    }
}
