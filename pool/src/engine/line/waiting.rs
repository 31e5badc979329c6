//! Those in line who have no offer. The ones with a weight are kept apart, so that the others can pass them.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::Duration;

use super::WaiterKind;
use crate::engine::weights::Budget;
use crate::sync::Moment;

/// Since when a waiter has waited, and a number that tells it from the others.
pub(super) type Position = (Moment, u64);

pub(super) struct Waiter {
    pub(super) kind: WaiterKind,
    pub(super) weight: u64,
    /// `None` from its wake-up until it next comes.
    pub(super) waker: Option<Waker>,
    /// How long a future may leave an offer.
    pub(super) grace: Duration,
    /// When its offer lapses.
    pub(super) lapses: Moment,
}

#[derive(Default)]
pub(super) struct Waiting {
    weightless: BTreeMap<Position, Waiter>,
    weighted: BTreeMap<Position, Waiter>,
}

impl Waiting {
    pub(super) fn len(&self) -> usize {
        self.weightless.len() + self.weighted.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn has_weight(&self) -> bool {
        !self.weighted.is_empty()
    }

    pub(super) fn has_weight_before(&self, position: Position) -> bool {
        self.weighted.range(..position).next().is_some()
    }

    pub(super) fn insert(&mut self, position: Position, waiter: Waiter) {
        let list = if waiter.weight == 0 { &mut self.weightless } else { &mut self.weighted };
        list.insert(position, waiter);
    }

    pub(super) fn remove(&mut self, position: &Position) -> Option<Waiter> {
        self.weightless.remove(position).or_else(|| self.weighted.remove(position))
    }

    pub(super) fn get_mut(&mut self, position: &Position) -> Option<&mut Waiter> {
        self.weightless.get_mut(position).or_else(|| self.weighted.get_mut(position))
    }

    /// The first of each list.
    pub(super) fn firsts(&self) -> impl Iterator<Item = &Position> {
        self.weightless.keys().take(1).chain(self.weighted.keys().take(1))
    }

    pub(super) fn first_that_fits(&self, budget: Budget) -> Option<Position> {
        let weighted = self.weighted.first_key_value().filter(|(_, it)| budget.fits(it.weight));
        weighted.into_iter().chain(self.weightless.first_key_value()).map(|(&at, _)| at).min()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Waiter> {
        self.weightless.values_mut().chain(self.weighted.values_mut())
    }

    pub(super) fn retain(&mut self, mut stays: impl FnMut(&Position, &mut Waiter) -> bool) {
        self.weightless.retain(&mut stays);
        self.weighted.retain(stays);
    }
}
