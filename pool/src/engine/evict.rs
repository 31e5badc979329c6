//! Taking waiting tasks out: for `discard_oldest`, and for `queue_timeout`.

use std::sync::Arc;

use super::Engine;
use super::admission::{Applicant, Application, Turn};
use super::permit::Permit;
use super::queue::Victim;
use super::remove::Held;
use crate::raw::cell::{Kind, Purpose};
use crate::sync::Moment;
use crate::task::{Claimed, Removal, TaskRef, Terms};

/// What `discard_oldest` finds in a saturated pool.
pub(crate) enum Eviction<'a> {
    /// The newcomer takes this task's place. The task is to be removed once the permit is filled.
    Of(Claimed, Held, Permit<'a>),
    /// A task has been dropped, and the newcomer may try for its room ahead of the line. A lowered bound left
    /// the pool with this many tasks too many, which cost no others their places.
    Done {
        excess: u64,
    },
    OfNewcomer,
}

impl Engine {
    /// `None` if the pool has changed since it was found saturated.
    pub(crate) fn evict(
        self: &Arc<Self>,
        priority: i32,
        terms: Terms,
        turn: Turn,
    ) -> Option<Eviction<'_>> {
        if turn == Turn::AfterLine
            && terms.weight > 0
            && (self.line.needs_weight() || self.has_items_that_need_weight())
        {
            // Whatever weight it freed would go to those.
            return Some(Eviction::OfNewcomer);
        }
        if let shortfall @ 1.. = self.budget().shortfall(terms.weight) {
            return self.evict_weight(priority, shortfall);
        }
        let queued = || {
            let load = self.state.load();
            let (limits, threads) = (self.spec.limits(), load.ctl.threads());
            let held = if turn == Turn::AfterLine { self.line.held() } else { 0 };
            let is_full = limits.room(threads, load.unfinished) <= held + load.parked;
            (is_full && self.accepts_tasks()).then(|| load.queued())
        };
        let (is_any_queued, mut parked) = (queued()? > 0, None);
        if self.state.parked() > 0 {
            self.lanes.survey(|task, level| {
                level <= priority
                    && parked.replace(((level, task.submitted()), task.clone())).is_none()
            });
        }
        let rival = parked.as_ref().map(|&(rank, _)| rank);
        let victim = match is_any_queued {
            true => self.queue.evict(priority, rival, || queued().filter(|&queued| queued > 0))?,
            false => Victim::Other,
        };
        match victim {
            Victim::Queued(victim) if self.take_weight(terms.weight, Turn::Now) => {
                Some(Eviction::Of(victim, Held::Terms, Permit { terms, ..self.kept_place() }))
            }
            Victim::Queued(victim) => {
                self.remove(victim, Held::Place, Removal::Discarded);
                None
            }
            Victim::Other => {
                parked.map_or(Some(Eviction::OfNewcomer), |(_, it)| self.replace_parked(&it, terms))
            }
        }
    }

    /// Admits the newcomer before the victim's room is free, or the line would take that.
    fn replace_parked(self: &Arc<Self>, victim: &TaskRef, terms: Terms) -> Option<Eviction<'_>> {
        let (victim, held) = self.claim(victim, Purpose::Remove)?;
        let (limits, turn) =
            (self.spec.limits(), Turn::AfterEviction { excess: self.excess() + 1 });
        Some(
            match self.admit(Application { limits, turn, terms, applicant: Applicant::Newcomer }) {
                Ok(permit) => Eviction::Of(victim, held, permit),
                Err(_) => self.discard(victim, held),
            },
        )
    }

    /// Drops the oldest task that has a weight, if dropping enough of those would make up the `shortfall`.
    fn evict_weight(&self, priority: i32, shortfall: u64) -> Option<Eviction<'_>> {
        let (mut firsts, mut found) = ([None, None], 0_u64);
        let mut is_enough = |first: &mut Option<_>, task: &TaskRef, level| {
            if let Some(terms) = task.terms().filter(|terms| terms.weight > 0 && level <= priority)
            {
                first.get_or_insert_with(|| ((level, task.submitted()), task.clone()));
                found = found.saturating_add(terms.weight);
            }
            first.is_some() && found >= shortfall
        };
        self.queue.survey(|task, level| is_enough(&mut firsts[0], task, level));
        self.lanes.survey(|task, level| is_enough(&mut firsts[1], task, level));
        let oldest = firsts.into_iter().flatten().min_by_key(|&(rank, _)| rank);
        let Some((_, victim)) = oldest.filter(|_| found >= shortfall) else {
            return Some(Eviction::OfNewcomer);
        };
        let (victim, held) = self.claim(&victim, Purpose::Remove)?;
        Some(self.discard(victim, held))
    }

    fn discard(&self, victim: Claimed, held: Held) -> Eviction<'_> {
        let excess = self.excess();
        self.remove(victim, held, Removal::Discarded);
        Eviction::Done { excess }
    }

    /// How many more tasks the pool has than its limits allow. None counts twice, or the bound would creep.
    fn excess(&self) -> u64 {
        let (load, limits) = (self.lanes.at_rest(|| self.state.load()), self.spec.limits());
        let places = load.ctl.threads().max(limits.max()) as u64 + limits.bound();
        (load.unfinished + load.parked).saturating_sub(places)
    }

    /// Removes the tasks that have waited too long, and returns when the next one will have.
    pub(crate) fn expire_overdue(&self) -> Moment {
        let (now, expiry) = (Moment::now(), |submitted| self.spec.expiry(|| submitted));
        // The lanes first, so that no overdue task becomes a head.
        let (parked, oldest) = self.lanes.take_overdue(|submitted| expiry(submitted) <= now);
        let (mut queued, next) = self.queue.take_overdue(expiry);
        for runner in queued.extract_if(.., |task| task.kind() == Kind::Runner) {
            self.requeue_claimed(runner);
        }
        self.remove_all(queued, Held::Place, Removal::Expired);
        self.remove_all(parked, Held::Lane, Removal::Expired);
        next.min(oldest.map_or(Moment::NEVER, expiry))
    }
}
