//! Finding the lists of waiting tasks that have one overdue, without looking at the others.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::sync::Moment;

/// When a task was submitted, if it bears that.
pub(crate) type Age = Option<Moment>;

/// For each list, named by a `K`, an age no later than its oldest task's. Expiry makes the index, so a pool
/// with no `queue_timeout` has none.
pub(super) struct Ages<K>(Option<BinaryHeap<Reverse<(Age, K)>>>);

impl<K> Default for Ages<K> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: Copy + Ord> Ages<K> {
    /// For a task that is put in an empty list.
    #[inline]
    pub(super) fn note(&mut self, age: impl FnOnce() -> Age, list: K) {
        if let Some(ages) = &mut self.0 {
            ages.push(Reverse((age(), list)));
        }
    }

    /// Drops the index once most of its lists have gone.
    #[inline]
    pub(super) fn trim(&mut self, lists: usize) {
        self.0.take_if(|ages| ages.len() > 2 * lists + 16);
    }

    /// Makes the index from every list's oldest task, unless it is there.
    pub(super) fn index(&mut self, oldest: impl Iterator<Item = (Age, K)>) {
        self.0.get_or_insert_with(|| oldest.map(Reverse).collect());
    }

    /// Calls `take` on each list whose age `is_overdue`, to remove the tasks that are and give the age of the
    /// next. Returns the oldest age that is left.
    pub(super) fn take_overdue(
        &mut self,
        is_overdue: impl Fn(Age) -> bool,
        mut take: impl FnMut(K) -> Option<Age>,
    ) -> Option<Age> {
        let ages = self.0.as_mut()?;
        while let Some(&Reverse((age, list))) = ages.peek() {
            if !is_overdue(age) {
                return Some(age);
            }
            ages.pop();
            ages.extend(take(list).map(|age| Reverse((age, list))));
        }
        None
    }
}
