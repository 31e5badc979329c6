//! A batch whose consumer drives it: read ahead, wait, and take a result.

use std::iter::{Fuse, repeat_with};
use std::sync::Arc;
use std::time::Duration;

use super::crew::{Crew, Helping, Wait};
use super::inlet::{Inlet, Ticket};
use super::outlet::Outlet;
use super::slots::Slots;
use super::window::{Limit, Measures, Window};
use super::work::Work;
use crate::engine::{Order, estimate};
use crate::pool::PoolRef;
use crate::sync::Moment;
use crate::task::JoinError;

/// An input of unknown length is slow once one call of `next` has spent this long filling the window.
const SLOW_INPUT: Duration = Duration::from_millis(1);
/// A look at the clock costs as much as an item, so a quick input is timed in runs of this many.
const TIMED_RUN: u32 = 32;

/// How a stream differs from the others.
#[derive(Clone, Copy)]
pub(super) struct Manner {
    pub(super) order: Order,
    pub(super) limit: Limit,
    pub(super) helping: Helping,
    pub(super) deadline: Moment,
}

impl Manner {
    pub(super) fn streaming(order: Order) -> Self {
        Self { order, limit: Limit::Adaptive, helping: Helping::Eager, deadline: Moment::NEVER }
    }
}

/// It is given its input with each call, since a scope can own all but that.
pub(super) struct Stream<'w, A, O> {
    inlet: Inlet<'w, A, O>,
    outlet: Outlet<'w, O>,
    crew: Crew,
    manner: Manner,
    /// How long an item has lately taken to read.
    making: Duration,
    /// The window's, as of the last fill.
    low_water: usize,
    has_ended: bool,
    is_closed: bool,
}

impl<'w, A: Send + 'w, O: Send + 'w> Stream<'w, A, O> {
    pub(super) fn new(pool: &PoolRef, work: impl Work<'w, A, O> + 'w, manner: Manner) -> Self {
        Self::with_crew(Crew::new(pool, manner.order), work, manner)
    }

    pub(super) fn with_crew(crew: Crew, work: impl Work<'w, A, O> + 'w, manner: Manner) -> Self {
        Self {
            inlet: Inlet::new(Arc::new(work)),
            outlet: Outlet::new(manner.order),
            crew,
            manner,
            making: Duration::MAX,
            low_water: usize::MAX,
            has_ended: false,
            is_closed: false,
        }
    }

    pub(super) fn set_window(&mut self, items: usize) {
        self.manner.limit = Limit::Exactly(items);
    }

    /// `None` at the end of the input, or at the deadline.
    #[inline]
    pub(super) fn next(
        &mut self,
        input: &mut Fuse<impl Iterator<Item = A>>,
    ) -> Option<Result<O, JoinError>> {
        let is_stocked = self.in_flight() > self.low_water && self.outlet.gather();
        if !is_stocked {
            self.advance(input);
        }
        self.outlet.pop()
    }

    #[inline(never)]
    fn advance(&mut self, input: &mut Fuse<impl Iterator<Item = A>>) {
        let (deadline, mut may_doze) = (self.manner.deadline, !self.crew.is_on_worker());
        self.crew.count_on_user();
        while !self.is_closed {
            if !self.has_ended {
                self.fill(input);
            }
            let (window, in_flight) = (self.window(), self.in_flight());
            self.low_water = if self.has_ended { 0 } else { window.low_water };
            if self.outlet.gather() || deadline.has_passed() {
                return;
            } else if in_flight == 0 && self.has_ended {
                return self.close();
            } else if in_flight == 0
                || !self.has_ended && in_flight < window.size && !self.crew.is_stranded()
            {
                continue;
            }
            let Self { outlet, crew, manner, has_ended, .. } = self;
            let doze =
                std::mem::take(&mut may_doze).then(|| outlet.doze(in_flight, *has_ended, &window));
            let (watch, until) = doze.flatten().unwrap_or((outlet.next_result(), deadline));
            let wait = Wait {
                until: until.min(deadline),
                deadline,
                ..Wait::for_results(watch, &mut manner.helping)
            };
            crew.wait(wait, |_, _| outlet.has_come(watch));
        }
    }

    fn window(&self) -> Window {
        let (making, yielded, bytes_each) =
            (self.making, self.outlet.popped(), Slots::<A, O>::BYTES_EACH);
        Window::new(self.manner.limit, &self.crew, Measures { making, yielded, bytes_each })
    }

    /// Reads until the window is full. It stops sooner at the deadline, if the batch can get no runner, or
    /// if the input is slow and there is a result.
    fn fill(&mut self, input: &mut Fuse<impl Iterator<Item = A>>) {
        let (mut window, start) = (self.window(), Moment::now());
        let (mut now, mut untimed, mut shares_span) = (start, 0, false);
        self.crew.batch().set_feeding(true);
        self.crew.top_up();
        while self.in_flight() < window.size
            && now < self.manner.deadline
            && !self.crew.is_stranded()
        {
            // An input that promises another item, as a collection does, is not expected to wait for it.
            let is_promised = input.size_hint().0 > 0;
            if !is_promised && now > start + SLOW_INPUT && self.outlet.gather() {
                break;
            }
            let Some(item) = input.next() else {
                self.has_ended = true;
                break;
            };
            untimed += 1;
            let is_quick = self.making < SLOW_INPUT / (8 * TIMED_RUN);
            if untimed == TIMED_RUN || !is_promised || !is_quick {
                let earlier = std::mem::replace(&mut now, Moment::now());
                self.making = estimate(self.making, now.since(earlier) / untimed);
                if untimed == TIMED_RUN
                    || !is_quick
                    || self.inlet.added().is_multiple_of(TIMED_RUN.into())
                {
                    window = self.window();
                }
                untimed = 0;
            }
            let Self { inlet, outlet, crew, .. } = self;
            let class = inlet.work().class(crew.pool(), &item);
            let ticket = Ticket::new(crew.pool(), class, std::mem::replace(&mut shares_span, true));
            let left = || input.size_hint().1.map_or(usize::MAX, |most| most.saturating_add(1));
            inlet
                .add(item, ticket, crew, || (window, left()), |part| outlet.track(part))
                .publish(crew);
        }
        self.crew.batch().set_feeding(false);
    }

    /// One result for each item. Those unfinished at the deadline are cancelled.
    pub(super) fn finish(mut self, input: impl Iterator<Item = A>) -> Vec<Result<O, JoinError>> {
        let (mut results, mut input) = (Vec::with_capacity(input.size_hint().0), input.fuse());
        results.extend(std::iter::from_fn(|| self.next(&mut input)));
        results.extend(
            self.abandon().into_iter().map(|late| late.unwrap_or(Err(JoinError::TimedOut))),
        );
        results.extend(repeat_with(|| Err(JoinError::TimedOut)).take(input.count()));
        results
    }
}

impl<A, O> Stream<'_, A, O> {
    #[inline]
    pub(super) fn in_flight(&self) -> usize {
        (self.inlet.added() - self.outlet.popped()) as usize
    }

    /// Bounds on how many results are to come.
    pub(super) fn size_hint(&self, input: &impl Iterator) -> (usize, Option<usize>) {
        let ((least, most), in_flight) = (input.size_hint(), self.in_flight());
        (least.saturating_add(in_flight), most.and_then(|most| most.checked_add(in_flight)))
    }

    /// Cancels what is in flight, and takes the results that there are. An item that has not ended gives `None`.
    fn abandon(&mut self) -> Vec<Option<Result<O, JoinError>>> {
        self.close();
        self.outlet.drain()
    }

    fn close(&mut self) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.crew.dismiss();
            if self.in_flight() == 0 {
                self.crew.departure().wait(self.manner.deadline);
            }
        }
    }
}

impl<A, O> Drop for Stream<'_, A, O> {
    /// A runner may outlive this, and with it a chunk, so the results are dropped here.
    fn drop(&mut self) {
        for result in self.abandon().into_iter().flatten() {
            self.crew
                .engine()
                .callbacks()
                .contain("a destructor", || self.inlet.work().discard(result));
        }
    }
}
