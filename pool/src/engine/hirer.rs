//! Finding places for a batch's runners. It waits for room whatever the policy, and blocks nobody.
//!
//! Where there is no room, the hirer stands in line itself. It is its own waker, so whoever makes room goes on
//! with the hiring, while the batch's user is elsewhere.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Wake, Waker};

use super::Engine;
use super::admission::{Applicant, Application, Refusal, Turn};
use super::batch::{Batch, Chunk, Supplier};
use super::ctl::Phase;
use super::line::{Ticket, WaiterKind, Want};
use super::remove::Held;
use crate::stats::Event;
use crate::sync::{AtomicBool, AtomicUsize, Moment, SpinLock};
use crate::task::{Removal, Terms};

/// What may pass the bound, because one of the pool's own workers asks for it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    #[default]
    None,
    Runners,
    /// The first item that is to be admitted alone, too.
    Everything,
}

pub(crate) struct Hirer {
    engine: Arc<Engine>,
    batch: Arc<Batch>,
    desk: SpinLock<Desk>,
    /// Cleared before each look at the batch, so whoever finds it set can rely on a later look.
    is_in_line: AtomicBool,
    /// How many threads are kept for the batch's own user, who is one of the pool's workers and will help.
    reserved: AtomicUsize,
}

/// One thread at a time hires. The others leave a request, which that one sees to before it stops.
struct Desk {
    /// `None` while a thread is hiring.
    memory: Option<Memory>,
    request: Option<Urgency>,
    /// The requests that were left in a closing pool. Each counts as an inline run, so that the pool waits for it.
    late_requests: usize,
}

#[derive(Default)]
struct Memory {
    ticket: Ticket,
    waiting_since: Option<Moment>,
    /// Whether the system has refused a thread, so that only those that the pool has are worth filling.
    was_refused: bool,
}

impl Hirer {
    pub(crate) fn new(engine: &Arc<Engine>, batch: &Arc<Batch>) -> Arc<Self> {
        let (engine, batch) = (Arc::clone(engine), Arc::clone(batch));
        let desk = SpinLock::new(Desk {
            memory: Some(Memory::default()),
            request: None,
            late_requests: 0,
        });
        let (is_in_line, reserved) = Default::default();
        Arc::new(Self { engine, batch, desk, is_in_line, reserved })
    }

    #[inline]
    pub(crate) fn is_in_line(&self) -> bool {
        self.is_in_line.load(SeqCst)
    }

    pub(crate) fn reserve_threads(&self, threads: usize) {
        if self.reserved.load(SeqCst) != threads {
            self.reserved.store(threads, SeqCst);
        }
    }

    /// Hires what the items call for, and leaves the line if that is nothing.
    pub(crate) fn hire(self: &Arc<Self>, urgency: Urgency) {
        let mut desk = self.desk.lock();
        desk.request = desk.request.max(Some(urgency));
        let Some(mut memory) = desk.memory.take() else {
            if self.engine.phase() > Phase::Running {
                self.engine.state.begin_inline_run();
                desk.late_requests += 1;
            }
            return;
        };
        while let Some(urgency) = desk.request.take() {
            drop(desk);
            self.hire_wanted(&mut memory, urgency);
            desk = self.desk.lock();
        }
        desk.memory = Some(memory);
        let late_requests = std::mem::take(&mut desk.late_requests);
        drop(desk);
        if late_requests > 0 {
            self.engine.release(late_requests, Held::Inline);
        }
    }

    fn hire_wanted(self: &Arc<Self>, memory: &mut Memory, mut urgency: Urgency) {
        let (engine, was_in_line) = (&self.engine, memory.ticket.is_in_line());
        if was_in_line {
            self.is_in_line.store(false, SeqCst);
        }
        let (mut must_wait, mut is_news) = (was_in_line, false);
        while let Some(solo) = self.wanted(memory, urgency) {
            let terms = solo.as_ref().map_or(Terms::NONE, |chunk| chunk.plan().meta.terms);
            let needed = if solo.is_some() { Urgency::Everything } else { Urgency::Runners };
            // A pool that is shutting down finishes what it has accepted.
            let turn = match urgency >= needed || engine.phase() > Phase::Running {
                true => Turn::PastBound,
                false if !must_wait => Turn::AfterLine,
                false if self.enter_line(memory, terms) => Turn::Now,
                false if engine.phase() > Phase::Running => continue,
                false => {
                    self.is_in_line.store(true, SeqCst);
                    return self.announce(is_news);
                }
            };
            is_news |= was_in_line || solo.is_some();
            match self.admit(solo, terms, turn) {
                Ok(has_thread) => {
                    (memory.was_refused, memory.waiting_since) =
                        (memory.was_refused || !has_thread, None);
                    (must_wait, urgency) = (false, urgency.min(Urgency::Runners));
                    engine.leave_line(&mut memory.ticket);
                }
                Err(Refusal::Saturated) => must_wait = true,
                // The workers that there are will make room.
                Err(Refusal::SpawnFailed(_)) if engine.is_staffed() && turn != Turn::PastBound => {
                    (memory.was_refused, must_wait) = (true, true);
                }
                Err(refusal) => {
                    self.give_up(&refusal);
                    break;
                }
            }
        }
        memory.waiting_since = None;
        engine.leave_line(&mut memory.ticket);
        self.announce(is_news || was_in_line);
    }

    /// `Some(None)` for a runner, and `Some(Some(_))` for an item that is to be admitted alone.
    fn wanted(&self, memory: &Memory, urgency: Urgency) -> Option<Option<Arc<Chunk>>> {
        let threads = match memory.was_refused {
            true => self.engine.threads().max(1),
            false => self.engine.spec.limits().max(),
        };
        let reserved = if urgency == Urgency::None { 0 } else { self.reserved.load(SeqCst) };
        let staff = self.batch.staff(threads);
        let wants_runner =
            staff.runners < (staff.active + staff.unstarted).min(threads.saturating_sub(reserved));
        match wants_runner && staff.unstarted > 0 {
            _ if staff.is_cancelled => None,
            true => Some(None),
            false => (staff.pending > 0).then(|| self.batch.next_pending())?.map(Some),
        }
    }

    /// Returns whether room is on offer.
    fn enter_line(self: &Arc<Self>, memory: &mut Memory, terms: Terms) -> bool {
        let since = *memory.waiting_since.get_or_insert_with(Moment::now);
        let want = Want { kind: WaiterKind::Thread, since, weight: terms.weight };
        self.engine.enter_line(&mut memory.ticket, want, &Waker::from(Arc::clone(self)))
    }

    /// Returns whether the runner has the thread that it needs.
    fn admit(&self, solo: Option<Arc<Chunk>>, terms: Terms, turn: Turn) -> Result<bool, Refusal> {
        let (engine, limits) = (&self.engine, self.engine.spec.limits());
        // The items were counted as they were added.
        engine.record(Event::Readmitted);
        let permit =
            engine.admit(Application { limits, turn, terms, applicant: Applicant::Accepted });
        let permit = permit.inspect_err(|_| engine.record(Event::Offered))?;
        let is_task = solo.is_some();
        let has_thread = engine.hire(&self.batch, solo, permit);
        if let Some(clock) = is_task.then(|| engine.clock()).flatten() {
            clock.watch_expiry();
        }
        Ok(has_thread)
    }

    /// Fails the items, unless a runner or a stop will see to them.
    fn give_up(&self, refusal: &Refusal) {
        let is_stopped = self.engine.phase() == Phase::Stop || self.engine.state.is_stopped();
        if self.batch.runners() == 0 && !is_stopped {
            let why = Removal::Refused(refusal.reason());
            self.engine.remove_listed(&self.batch, why, || why.error());
        }
    }

    fn announce(&self, is_news: bool) {
        if is_news {
            self.batch.note_change();
            self.engine.wake_watchers(&self.batch);
        }
    }
}

impl Supplier for Hirer {
    fn flush(self: Arc<Self>) {
        self.hire(Urgency::None);
    }
}

impl Wake for Hirer {
    fn wake(self: Arc<Self>) {
        self.hire(Urgency::None);
    }
}
