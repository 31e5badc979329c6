//! Wakers that wait for conditions kept elsewhere, each under a topic.
//!
//! A waiter registers and then checks its condition. A notifier changes the condition and then looks
//! for waiters. All four accesses are `SeqCst`, so at least one side sees the other.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::clock::Moment;
use super::machine::AtomicBool;
use super::mutex::Mutex;
use super::parker::block_until;

/// Wakers leave it by being returned, so that they are woken and dropped outside its lock.
#[derive(Default)]
pub(crate) struct WaitList<Topic> {
    is_occupied: AtomicBool,
    entries: Mutex<Entries<Topic>>,
}

#[derive(Default)]
struct Entries<Topic> {
    wakers: BTreeMap<WaitKey<Topic>, Waker>,
    arrivals: u64,
}

/// A waiter's position, which it keeps however often it is woken in vain.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WaitKey<Topic>(Topic, u64);

impl<Topic: Copy + Ord> WaitList<Topic> {
    /// Blocks until `condition` holds or the deadline passes, and returns whether it held.
    pub(crate) fn wait(
        &self,
        topic: Topic,
        deadline: Moment,
        mut condition: impl FnMut(&Waker) -> bool,
    ) -> bool {
        let mut key = None;
        let held = block_until(deadline, |waker| {
            self.register(&mut key, topic, waker);
            condition(waker)
        });
        key.and_then(|key| self.remove(key));
        held
    }

    /// Asks for one wake-up. The caller checks its condition afterwards.
    pub(crate) fn register(&self, key: &mut Option<WaitKey<Topic>>, topic: Topic, waker: &Waker) {
        let waker = waker.clone();
        self.edit(|entries| {
            entries.arrivals += 1;
            entries.wakers.insert(*key.get_or_insert(WaitKey(topic, entries.arrivals)), waker)
        });
    }

    /// `None` if the waker has been taken to be woken.
    pub(crate) fn remove(&self, key: WaitKey<Topic>) -> Option<Waker> {
        self.edit(|entries| entries.wakers.remove(&key))
    }

    #[inline]
    pub(crate) fn is_occupied(&self) -> bool {
        self.is_occupied.load(SeqCst)
    }

    pub(crate) fn take_first(&self) -> Option<Waker> {
        self.is_occupied().then(|| self.edit(|entries| entries.wakers.pop_first()))?.map(|it| it.1)
    }

    pub(crate) fn take(&self, topic: Topic) -> Vec<Waker> {
        let topic = WaitKey(topic, 0)..WaitKey(topic, u64::MAX);
        self.edit(|Entries { wakers, .. }| {
            let keys = Vec::from_iter(wakers.range(topic).map(|(&key, _)| key));
            keys.iter().filter_map(|key| wakers.remove(key)).collect()
        })
    }

    pub(crate) fn take_all(&self) -> impl Iterator<Item = Waker> + use<Topic> {
        let all = self.is_occupied().then(|| self.edit(|entries| mem::take(&mut entries.wakers)));
        all.unwrap_or_default().into_values()
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Entries<Topic>) -> R) -> R {
        let mut entries = self.entries.lock();
        let removed = change(&mut entries);
        self.is_occupied.store(!entries.wakers.is_empty(), SeqCst);
        removed
    }
}
