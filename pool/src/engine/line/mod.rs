//! The one line in which threads, futures and timers wait for room.
//!
//! Each free place is *offered* to one waiter, oldest first, who is woken to come and take it. At first
//! a newcomer may still take it sooner, which saves waiting for a wake-up. Once the first in line has
//! waited for [`PATIENCE`], a place is *held* for each waiter, and newcomers get only what is left.
//!
//! Tasks with a weight get their offers strictly in order, so light ones cannot starve a heavy one. Tasks with
//! none pass them, as they take nothing that the heavy one lacks.
//!
//! A future may never be polled again. One that leaves its offer for [`GRACE`] is *passed over*: it
//! keeps its position, but counts for nothing until it is polled. If it comes back, it was only late, and
//! gets twice as long next time.

mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use self::waiting::{Position, Waiter, Waiting};
use super::weights::Budget;
use crate::sync::{AtomicBool, AtomicU64, Moment, Mutex};

const PATIENCE: Duration = Duration::from_millis(1);
const GRACE: Duration = Duration::from_millis(2);
/// So the longest grace is about a quarter of a second.
const MOST_DOUBLINGS: u8 = 7;
/// Each future that comes back from being passed over puts the next roll call off by this much. So
/// roll calls take a small share of a runtime that is merely late, however long the line is.
const ROLL_CALL_PAUSE: Duration = Duration::from_micros(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaiterKind {
    Thread,
    /// One of the pool's own workers, which may also use its extra room.
    Worker,
    Future,
    /// A future that one of the pool's own workers polls.
    WorkersFuture,
    /// The timer thread, on behalf of its longest-due task that has a weight, or that has none.
    Timers,
}

impl WaiterKind {
    fn is_future(self) -> bool {
        matches!(self, Self::Future | Self::WorkersFuture)
    }

    fn is_own(self) -> bool {
        matches!(self, Self::Worker | Self::WorkersFuture)
    }
}

/// What a waiter tells the line.
#[derive(Clone, Copy)]
pub(crate) struct Want {
    pub(crate) kind: WaiterKind,
    pub(crate) since: Moment,
    pub(crate) weight: u64,
}

/// What there is to offer.
pub(super) struct Room {
    pub(super) places: u64,
    pub(super) budget: Budget,
}

/// What a waiter keeps. It must [leave](Line::leave) before this is dropped.
#[derive(Default)]
pub(crate) struct Ticket {
    position: Option<Position>,
    has_offer: bool,
    /// How often it has come back to find that its offer had lapsed.
    lapsed_offers: u8,
    is_behind_weight: bool,
}

impl Ticket {
    #[inline]
    pub(crate) fn is_in_line(&self) -> bool {
        self.position.is_some()
    }

    #[inline]
    pub(crate) fn has_offer(&self) -> bool {
        self.has_offer
    }

    /// Whether it has a weight, and an earlier waiter with one had no offer when it last came.
    #[inline]
    pub(crate) fn is_behind_weight(&self) -> bool {
        self.is_behind_weight
    }
}

/// What to do once the line is unlocked.
#[derive(Default)]
#[must_use]
pub(super) struct Wakeups {
    pub(super) wake: Vec<Waker>,
    /// A waker's destructor is user code too.
    pub(super) replaced: Option<Waker>,
    /// Whether [`Line::review`] is due sooner than it last said.
    pub(super) needs_review: bool,
}

/// The atomics are copies of what `waiters` says, written under its lock.
pub(super) struct Line {
    waiters: CachePadded<Mutex<Waiters>>,
    /// Whether anyone lacks an offer. A waiter sets this and then looks for room, and whoever frees
    /// room then reads it, so one of them makes the offer.
    needs_room: AtomicBool,
    /// How many wait and have not been passed over.
    active: AtomicU64,
    /// Whether any of those has a weight.
    needs_weight: AtomicBool,
    /// From when room is held for those.
    holds_from: AtomicU64,
}

/// What a future that was passed over did not answer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Absence {
    Offer,
    RollCall,
}

struct Waiters {
    waiting: Waiting,
    offered: BTreeMap<Position, Waiter>,
    passed_over: BTreeMap<Position, Absence>,
    /// The pool's own workers among `waiting`, as far as they are asleep.
    workers: BTreeSet<Position>,
    timers: BTreeSet<Position>,
    arrivals: u64,
    /// No offer lapses before this.
    next_lapse: Moment,
    /// When the reviewer has said that it will come.
    next_review: Moment,
    next_roll_call: Moment,
}

impl Line {
    pub(super) fn new() -> Self {
        let waiters = Waiters {
            waiting: Waiting::default(),
            offered: BTreeMap::new(),
            passed_over: BTreeMap::new(),
            workers: BTreeSet::new(),
            timers: BTreeSet::new(),
            arrivals: 0,
            next_lapse: Moment::NEVER,
            next_review: Moment::NEVER,
            next_roll_call: Moment::START,
        };
        Self {
            waiters: Mutex::new(waiters).into(),
            needs_room: AtomicBool::new(false),
            active: AtomicU64::new(0),
            needs_weight: AtomicBool::new(false),
            holds_from: AtomicU64::new(Moment::NEVER.to_bits()),
        }
    }

    #[inline(always)]
    pub(super) fn needs_room(&self) -> bool {
        self.needs_room.load(SeqCst)
    }

    /// How many places a newcomer must leave free.
    #[inline(always)]
    pub(super) fn held(&self) -> u64 {
        match self.active.load(SeqCst) {
            active @ 1.. if Moment::from_bits(self.holds_from.load(SeqCst)).has_passed() => active,
            _ => 0,
        }
    }

    #[inline]
    pub(super) fn needs_weight(&self) -> bool {
        self.needs_weight.load(SeqCst)
    }

    /// Whether a newcomer must leave all free weight to the line.
    #[inline]
    pub(super) fn holds_weight(&self) -> bool {
        self.needs_weight() && self.held() > 0
    }

    /// How many submitters wait, passed over or not.
    pub(super) fn len(&self) -> usize {
        let all = self.waiters.lock();
        all.waiting.len() + all.offered.len() + all.passed_over.len() - all.timers.len()
    }

    /// Takes a position by `since`, or comes back to it. An offer that the ticket had counts as used.
    /// Unless the ticket has an offer afterwards, `waker` is woken when it does.
    pub(super) fn enter(
        &self,
        ticket: &mut Ticket,
        Want { kind, since, weight }: Want,
        waker: &Waker,
        room: impl FnOnce() -> Room,
    ) -> Wakeups {
        let mut waker = Some(waker.clone());
        let (mut all, now) = (self.waiters.lock(), Moment::now());
        let mut wakeups = Wakeups::default();
        let earlier =
            ticket.position.map(|position| (position, all.offered.contains_key(&position)));
        let serial = earlier.map_or(all.arrivals, |(position, _)| position.1);
        all.arrivals += 1;
        let position = *ticket.position.insert((since, serial));
        if let Some((earlier, _)) = earlier {
            if let Some(&absence) = all.passed_over.get(&earlier) {
                ticket.lapsed_offers =
                    MOST_DOUBLINGS.min(ticket.lapsed_offers + u8::from(absence == Absence::Offer));
                all.next_roll_call = all.next_roll_call.max(now) + ROLL_CALL_PAUSE;
            }
            wakeups.replaced = all.remove(earlier);
        }

        let grace = GRACE * (1 << ticket.lapsed_offers);
        let waiter = Waiter { kind, weight, grace, waker: None, lapses: Moment::NEVER };
        match earlier == Some((position, true)) && !ticket.has_offer {
            true => _ = all.offered.insert(position, waiter),
            false => all.waiting.insert(position, waiter),
        }
        if kind == WaiterKind::Timers {
            all.timers.insert(position);
        }
        self.make_offers(&mut all, now, room, &mut wakeups);

        ticket.has_offer = all.offered.contains_key(&position);
        ticket.is_behind_weight = weight > 0 && all.waiting.has_weight_before(position);
        if let Some(waiter) = all.offered.get_mut(&position) {
            waiter.lapses = Moment::NEVER;
        } else if let Some(waiter) = all.waiting.get_mut(&position) {
            waiter.waker = waker.take();
            all.workers.extend(kind.is_own().then_some(position));
        } else {
            // A roll call has just passed it over.
            wakeups.wake.extend(waker.take());
        }
        drop(all);
        wakeups
    }

    /// An offer that goes unused passes to the next in line.
    pub(super) fn leave(&self, ticket: Ticket, room: impl FnOnce() -> Room) -> Wakeups {
        let mut all = self.waiters.lock();
        let replaced = ticket.position.and_then(|position| all.remove(position));
        let mut wakeups = Wakeups { replaced, ..Wakeups::default() };
        self.make_offers(&mut all, Moment::now(), room, &mut wakeups);
        wakeups
    }

    /// Offers the room that has come, and passes over those whose offers have lapsed by `now`.
    pub(super) fn offer(&self, now: Moment, room: impl FnOnce() -> Room) -> Wakeups {
        let mut wakeups = Wakeups::default();
        self.make_offers(&mut self.waiters.lock(), now, room, &mut wakeups);
        wakeups
    }

    /// Like [`offer`](Self::offer), for the one who will do so again at the moment that is returned.
    pub(super) fn review(&self, now: Moment, room: impl FnOnce() -> Room) -> (Wakeups, Moment) {
        let (mut all, mut wakeups) = (self.waiters.lock(), Wakeups::default());
        self.make_offers(&mut all, now, room, &mut wakeups);
        all.next_review = all.review_due();
        (Wakeups { needs_review: false, ..wakeups }, all.next_review)
    }

    /// Wakes up to `count` of the pool's own workers out of turn, for its extra room.
    pub(super) fn take_workers(&self, count: usize) -> Vec<Waker> {
        let Waiters { waiting, workers, .. } = &mut *self.waiters.lock();
        let asleep = std::iter::from_fn(|| workers.pop_first());
        asleep.filter_map(|position| waiting.get_mut(&position)?.waker.take()).take(count).collect()
    }

    /// Wakes everyone, after a change of settings or phase. They keep their positions.
    pub(super) fn take_all(&self) -> Vec<Waker> {
        self.waiters.lock().waiting.iter_mut().filter_map(|waiter| waiter.waker.take()).collect()
    }

    fn make_offers(
        &self,
        all: &mut Waiters,
        now: Moment,
        room: impl FnOnce() -> Room,
        wakeups: &mut Wakeups,
    ) {
        if all.next_lapse <= now {
            all.pass_over(now, &mut wakeups.wake);
        }
        self.publish(all);
        let Room { places, mut budget } = room();
        if all.waiting.has_weight() {
            all.offered.values().for_each(|waiter| budget.spend(waiter.weight));
        }
        while let Some(first) = all.waiting.first_that_fits(budget) {
            if all.offered.len() as u64 >= places {
                // One that comes back to its position takes the offer of one that came after it.
                let Some(last) = all.offered.last_entry().filter(|last| *last.key() > first) else {
                    break;
                };
                let (position, waiter) = last.remove_entry();
                all.waiting.insert(position, waiter);
            }
            let mut waiter = all.waiting.remove(&first).expect("it is waiting");
            budget.spend(waiter.weight);
            wakeups.wake.extend(waiter.waker.take());
            if waiter.kind.is_future() {
                waiter.lapses = Moment::after(waiter.grace);
                all.next_lapse = all.next_lapse.min(waiter.lapses);
            }
            all.offered.insert(first, waiter);
        }
        self.publish(all);
        wakeups.needs_review = all.review_due() < all.next_review;
        all.next_review = all.next_review.min(all.review_due());
    }

    /// Writes only what has changed, since every submit and every run reads this cache line.
    fn publish(&self, all: &Waiters) {
        let first = all.waiting.firsts().chain(all.offered.keys().take(1)).min();
        let holds_from = first.map_or(Moment::NEVER, |&(since, _)| since + PATIENCE).to_bits();
        let active = (all.waiting.len() + all.offered.len()) as u64;
        for (copy, value) in [(&self.holds_from, holds_from), (&self.active, active)] {
            if copy.load(SeqCst) != value {
                copy.store(value, SeqCst);
            }
        }
        let was_weighted = self.needs_weight();
        let is_weighted = all.waiting.has_weight()
            || was_weighted && all.offered.values().any(|waiter| waiter.weight > 0);
        if was_weighted != is_weighted {
            self.needs_weight.store(is_weighted, SeqCst);
        }
        if self.needs_room.load(SeqCst) == all.waiting.is_empty() {
            self.needs_room.store(!all.waiting.is_empty(), SeqCst);
        }
    }
}

impl Waiters {
    fn remove(&mut self, position: Position) -> Option<Waker> {
        self.passed_over.remove(&position);
        self.workers.remove(&position);
        self.timers.remove(&position);
        self.waiting.remove(&position).or_else(|| self.offered.remove(&position))?.waker
    }

    /// A lapse matters only to someone behind it. A newcomer looks for itself.
    fn review_due(&self) -> Moment {
        let is_blocking = !self.waiting.is_empty() && !self.offered.is_empty();
        if is_blocking { self.next_lapse } else { Moment::NEVER }
    }

    fn pass_over(&mut self, now: Moment, wake: &mut Vec<Waker>) {
        let before = self.passed_over.len();
        self.offered.retain(|&position, waiter| {
            let has_lapsed = waiter.lapses != Moment::NEVER && waiter.lapses <= now;
            self.passed_over.extend(has_lapsed.then_some((position, Absence::Offer)));
            !has_lapsed
        });
        self.next_lapse = self.offered.values().map(|it| it.lapses).min().unwrap_or(Moment::NEVER);

        // Where one future is not polled there may be thousands, and finding them one by one would take
        // too long. So a roll call wakes them all, and those that are polled come back.
        if self.passed_over.len() > before && self.next_roll_call <= now {
            self.waiting.retain(|&position, waiter| {
                let is_called = waiter.kind.is_future();
                wake.extend(waiter.waker.take_if(|_| is_called));
                self.passed_over.extend(is_called.then_some((position, Absence::RollCall)));
                !is_called
            });
        }
    }
}
