//! Finding places for a batch's runners. It waits for room whatever the policy, and blocks nobody.
//!
//! Where there is no room, the hirer stands in line itself. It is its own waker, so whoever makes room goes on
//! with the hiring, while the batch's user is elsewhere.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Wake, Waker};

use super::Engine;
use super::admission::{Applicant, Application, Refusal, Turn};
use super::batch::{Batch, Chunk, Supplier};
use super::ctl::Phase;
use super::line::{Ticket, WaiterKind, Want};
use super::remove::Held;
use super::spawn::SPAWN_RETRY;
use crate::stats::Event;
use crate::sync::{AtomicBool, AtomicUsize, Moment, SpinLock, thread_local};
use crate::task::{Removal, Terms};

/// Besides `max` items with terms, a batch may admit this many that have keys, so that those which wait for one
/// key leave threads to the others. They take no more than half of the queue.
const KEY_WAITERS: u64 = 64;

/// What may pass the bound, because one of the pool's own workers asks for it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    #[default]
    None,
    Runners,
    /// The first item that is to be admitted alone, too, if the batch's [changes](Batch::changes) are still these.
    /// Otherwise an item has got in, or ended, since the worker found that it must not wait.
    Everything {
        changes: u64,
    },
}

enum Hire {
    Runner,
    /// For this item alone.
    Solo(Arc<Chunk>),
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
    /// The requests that were left in a closing pool. Each pins it.
    late_requests: usize,
}

#[derive(Default)]
struct Memory {
    ticket: Ticket,
    waiting_since: Option<Moment>,
    /// The system has refused a thread, so until then only those that the pool has are worth filling.
    retry_at: Option<Moment>,
    has_pin: bool,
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
        let hirer = Arc::new(Self { engine, batch, desk, is_in_line, reserved });
        hirer.batch.set_hirer(Arc::<Self>::downgrade(&hirer));
        hirer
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
                self.engine.state.pin();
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
        let late_requests = mem::take(&mut desk.late_requests);
        drop(desk);
        if late_requests > 0 {
            self.engine.release(late_requests, Held::Pin);
        }
    }

    fn hire_wanted(self: &Arc<Self>, memory: &mut Memory, mut urgency: Urgency) {
        let (engine, was_in_line) = (&self.engine, memory.ticket.is_in_line());
        if was_in_line {
            self.is_in_line.store(false, SeqCst);
        }
        if memory.retry_at.take_if(|retry_at| retry_at.has_passed()).is_some() {
            engine.grow_to(self.batch.runners());
            let is_short = engine.threads() < self.batch.runners();
            memory.retry_at = is_short.then(|| Moment::after(SPAWN_RETRY));
        }
        let (mut must_wait, mut is_news) = (was_in_line, false);
        if urgency != (Urgency::Everything { changes: self.batch.changes() }) {
            urgency = urgency.min(Urgency::Runners);
        }
        while let Some(hire) = self.wanted(memory, urgency) {
            let (solo, is_urgent) = match hire {
                Hire::Runner => (None, urgency >= Urgency::Runners),
                Hire::Solo(chunk) => (Some(chunk), urgency > Urgency::Runners),
            };
            let terms = solo.as_ref().map_or(Terms::NONE, |chunk| chunk.plan().meta.terms);
            let turn = match is_urgent {
                true => Turn::PastBound,
                false if !must_wait => Turn::AfterLine,
                false if self.enter_line(memory, terms) => Turn::Now,
                false if engine.state.is_stopped() => break,
                false => {
                    self.is_in_line.store(true, SeqCst);
                    // A pool that is closing finishes what it has accepted.
                    if engine.phase() > Phase::Running && !mem::replace(&mut memory.has_pin, true) {
                        engine.state.pin();
                    }
                    return self.announce(is_news);
                }
            };
            is_news |= was_in_line || solo.is_some();
            match self.admit(solo, terms, turn) {
                Ok(has_thread) => {
                    if !has_thread {
                        memory.retry_at = Some(Moment::after(SPAWN_RETRY));
                    }
                    memory.waiting_since = None;
                    (must_wait, urgency) = (false, urgency.min(Urgency::Runners));
                    engine.leave_line(&mut memory.ticket);
                }
                Err(Refusal::Saturated) => must_wait = true,
                // The workers that there are will make room.
                Err(Refusal::SpawnFailed(_)) if engine.is_staffed() && turn != Turn::PastBound => {
                    (memory.retry_at, must_wait) = (Some(Moment::after(SPAWN_RETRY)), true);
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
        if mem::take(&mut memory.has_pin) {
            engine.release(1, Held::Pin);
        }
    }

    fn wanted(&self, memory: &Memory, urgency: Urgency) -> Option<Hire> {
        let limits = self.engine.spec.limits();
        let threads = match memory.retry_at {
            Some(_) => self.engine.threads().max(1),
            None => limits.max(),
        };
        let reserved = if urgency == Urgency::None { 0 } else { self.reserved.load(SeqCst) };
        // There is always one, since the user may stop helping.
        let (most, staff) = (threads.saturating_sub(reserved).max(1), self.batch.staff(threads));
        if staff.is_cancelled {
            return None;
        } else if staff.unstarted > 0 && staff.runners < (staff.active + staff.unstarted).min(most)
        {
            return Some(Hire::Runner);
        }
        let next = (staff.pending > 0).then(|| self.batch.next_pending())??;
        let has_key = next.plan().meta.terms.key.is_some();
        let waiting = if has_key { KEY_WAITERS.min(limits.bound() / 2) as usize } else { 0 };
        (staff.solos < limits.max() + waiting || urgency > Urgency::Runners)
            .then_some(Hire::Solo(next))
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
    /// One that leaves the line wakes the next, so they take turns in a loop and not on the stack.
    fn wake(self: Arc<Self>) {
        thread_local! {
            static WOKEN: RefCell<ManuallyDrop<VecDeque<Arc<Hirer>>>> =
                const { RefCell::new(ManuallyDrop::new(VecDeque::new())) };
        }
        let is_first = WOKEN.with(|woken| {
            woken.borrow_mut().push_back(self);
            woken.borrow().len() == 1
        });
        if is_first {
            while let Some(hirer) = WOKEN.with(|woken| woken.borrow().front().cloned()) {
                hirer.hire(Urgency::None);
                WOKEN.with(|woken| woken.borrow_mut().pop_front());
            }
            WOKEN.with(|woken| woken.borrow_mut().shrink_to_fit());
        }
    }
}
